"""Whether a low DHC in the scoring view goes with real errors, on the three Ki-67 sets.

    python -m tests.benchmarks.score_doubt [--keep FOLDER]

Each set is one study with the `ihc-nuclei` preset, its defaults and no labels. `--keep` leaves the
studies in a folder, or uses those that are there.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.stats import spearmanr

from dubito.quantify.audit.reference import matched
from dubito.quantify.nuclei import centroids
from dubito.scoring.slide_loader import SlideLoader
from dubito.study.study import Study
from tests.benchmarks import data
from tests.benchmarks.harness import DATA, Measure, report, run_dubito
from tests.benchmarks.ki67_untaught import MIN_POINTS, points_of_mask

RADII = {"ki67-specimens": 8, "ki67-shidc": 20, "ihc-ki67/full": 30}


def counted_study(name, folder):
    folder = folder / name.split("/")[0]
    if not folder.exists():
        run_dubito("new", folder, "--preset", "ihc-nuclei")
        run_dubito("add", folder, *data.images_in(name))
        run_dubito("cases", folder)
    return folder


def counted(name, folder):
    with Study(counted_study(name, folder), writable=False) as study:
        return {s.image.path: SlideLoader(study).scored_slide(s) for s in study.slides.all()}


def points_of(name, path):
    if name.startswith("ihc-ki67"):
        return points_of_mask(path)
    marks = data.table_in(DATA / name / "points.csv")
    own = [row for row in marks if row["file"] == path.name and "lymph" not in row["label"]]
    points = [(row["x"], row["y"], int(row["label"] == "positive")) for row in own]
    return np.array(points, float).reshape(-1, 3)


def quality(name, path, nuclei, points):
    """F1 with the grade right too. Where many nuclei are unmarked, it is the recall."""
    regions = DATA / name / "regions" / f"{path.stem}.png"
    if regions.exists():
        x, y = centroids(nuclei).astype(int).T
        nuclei = nuclei[np.asarray(Image.open(regions))[y, x] > 0]
    ours, theirs = matched(centroids(nuclei), points[:, :2], RADII[name]).T
    right = np.sum((nuclei["grade"][ours] > 0) == (points[theirs, 2] > 0))
    return right / len(points) if name == "ki67-shidc" else 2 * right / (len(nuclei) + len(points))


def is_in(points, field):
    x, y = points[:, :2].T
    return (x >= field.x) & (x < field.right) & (y >= field.y) & (y < field.bottom)


def compared(name, pairs):
    """The range is a 95% bootstrap interval."""
    pairs = np.array(sorted(pairs))
    draws = np.random.default_rng(0).choice(pairs, (1000, len(pairs)))
    bounds = np.nanpercentile([spearmanr(*draw.T)[0] for draw in draws], [2.5, 97.5])
    third = max(1, len(pairs) // 3)
    return [
        Measure(f"{name}, {len(pairs)}: Spearman", [spearmanr(*pairs.T)[0]]),
        Measure("  its interval", bounds),
        Measure("  DHC", pairs[:, 0]),
        Measure("  quality of the least confident third", pairs[:third, 1]),
        Measure("  quality of the most confident third", pairs[-third:, 1]),
    ]


def measures(name, folder):
    slides, fields = [], []
    for path, scored in counted(name, folder).items():
        points = points_of(name, path)
        if len(points) >= MIN_POINTS:
            slides.append((scored.score.dhc, quality(name, path, scored.nuclei(), points)))
        nuclei = scored.nuclei()
        for dhc, field in scored.least_confident():
            if len(own := points[is_in(points, field)]) >= MIN_POINTS:
                found = nuclei[is_in(centroids(nuclei), field)]
                fields.append((dhc, quality(name, path, found, own)))
    by_field = compared(f"{name}, fields", fields) if len(fields) > len(slides) else []
    return compared(f"{name}, slides", slides) + by_field


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path)
    keep = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as scratch:
        return report([m for name in RADII for m in measures(name, keep or Path(scratch))])


if __name__ == "__main__":
    sys.exit(main())
