"""The grade that a click gives to a nucleus which the model missed, on the three Ki-67 sets.

    python -m tests.benchmarks.added_nuclei [--keep FOLDER] [--dev]

A simulated reader clicks the reference's points, with an error of 2.5 working pixels each way. For
more pale positives, some that the model did find are taken away first. `--dev` keeps to the 1st,
3rd, 5th... image, and otherwise the others are used. `--keep` is as in `score_doubt`.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.quantify.audit.reference import matched
from dubito.quantify.nuclei import centroids
from dubito.scoring.manual_nucleus import nucleus_at
from dubito.scoring.slide_loader import SlideLoader
from dubito.study.study import Study
from tests.benchmarks.harness import Measure, report
from tests.benchmarks.score_doubt import RADII, counted_study, points_of

OF_EACH_KIND = 12
"""In one image."""


def clicks(scored, points, radius):
    """By kind: each point, and the row to take away."""
    rows, slack = scored.nuclei(), 3 * scored.score.basis.downsample
    kinds = defaultdict(list)
    pairs = matched(centroids(rows), points[:, :2], radius)
    for row, point in pairs:
        if points[point, 2] and rows["grade"][row] == 1:
            kinds["Weak positives, taken away"].append((points[point], rows[row]))
    found = set(pairs[:, 1])
    for k, point in enumerate(points):
        if k not in found and scored.nucleus_at(*point[:2], slack) is None:
            kinds["Missed positives" if point[2] else "Missed negatives"].append((point, None))
    return kinds


def grades(study, slide, name):
    scorer, rng = SlideLoader(study).scorer(slide), np.random.default_rng(0)
    image = ScaledImage(study.images.get(slide.image.file), 0, slide.image.downsample)
    points, scored = points_of(name, slide.image.path), scorer.scored_slide
    for kind, each in clicks(scored, points, RADII[name]).items() if len(points) else ():
        for point, gone in (each[k] for k in rng.permutation(len(each))[:OF_EACH_KIND]):
            aimed = point[:2] + rng.normal(0, 2.5, 2) * image.downsample
            x, y = aimed.clip(0, np.array(slide.image.bounds.shape[::-1]) - 1)
            near = scored.nuclei(Rect(int(x), int(y), 1, 1))
            if gone is not None:
                near = near[(near["x"] != gone["x"]) | (near["y"] != gone["y"])]
            rows, _ = scorer.inputs.grading.grade(nucleus_at(image, x, y, near))
            yield kind, (rows["grade"][0] > 0) == bool(point[2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--dev", action="store_true")
    options, right = parser.parse_args(), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for name in RADII:
            with Study(counted_study(name, options.keep or Path(scratch))) as study:
                for slide in study.slides.all()[1 - options.dev :: 2]:
                    for kind, is_right in grades(study, slide, name):
                        right[kind].append(is_right)
    return report(
        [Measure(f"{k}: right of {len(each)}", [sum(each)]) for k, each in sorted(right.items())]
    )


if __name__ == "__main__":
    sys.exit(main())
