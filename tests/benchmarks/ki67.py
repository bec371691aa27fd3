"""The positive index of the five Ki-67 fields, each with its whole case left out.

    python -m tests.benchmarks.ki67 [--seeds 0 1 2] [--dev]

Every study has the `ihc-nuclei` preset and its defaults, and the images state no scale. `--dev`
compares only the upper half of each field.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.segmentation import watershed

from dubito.exchange.imports.add_images import add_images
from dubito.learning.loop import LearningLoop
from dubito.learning.tasks.registry import task_for
from dubito.quantify.nuclei import Verdict, outlines
from dubito.quantify.objects import main_classes, number_objects
from dubito.quantify.stain_estimation import estimate
from dubito.quantify.stains import density
from dubito.scoring.field_detector import count_slides
from dubito.scoring.slide_loader import SlideLoader
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.vocabulary import Split
from tests.benchmarks import data
from tests.benchmarks.harness import Measure, report
from tests.support.matching import object_f1

SECONDS = 60
CORRECTED = 40
"""Doubtful nuclei, in each field of the other cases."""


def reference(path, rows):
    classes = data.objects_of(path)[:rows].astype(np.int16)
    objects = number_objects(classes)
    return classes, objects, 100 * np.mean(main_classes(objects, classes)[1] == 2)


def compared(path, rows, objects, is_positive):
    """The error in points, and F1 without and with regard to the class."""
    classes, truth, index = reference(path, rows)
    positive = np.concatenate([[False], is_positive])[objects]
    pairs = [(objects * (positive == (k == 2)), truth * (classes == k)) for k in (1, 2)]
    sizes = [len(np.unique(ours)) + len(np.unique(theirs)) - 2 for ours, theirs in pairs]
    by_class = np.average([object_f1(*pair) for pair in pairs], weights=sizes)
    return 100 * np.mean(is_positive) - index, object_f1(objects, truth), by_class


def scored(study, paths, rows):
    """For each field: those three."""
    count_slides(study)
    found = []
    for case in study.slides.all():
        if case.image.path in paths:
            scored_slide = SlideLoader(study).scored_slide(case)
            nuclei = scored_slide.nuclei()
            nuclei = nuclei[(nuclei["grade"] >= 0) & (nuclei["y"] < rows)]
            objects = np.zeros((rows, case.image.bounds.width), np.int32)
            for number, corners in enumerate(outlines(nuclei), 1):
                cv2.fillPoly(objects, [(corners - 0.5).round().astype(np.int32)], number)
            found.append(compared(case.image.path, rows, objects, nuclei["grade"] > 0))
    return found


def classical(path, rows):
    """Deconvolution, a threshold for each stain, and a watershed, at a third of the size."""
    pixels = data.pixels_of(path)[:rows]
    small = cv2.resize(pixels, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    amounts = estimate(small.reshape(-1, 3)).amounts(density(small))
    blue, brown = np.moveaxis(cv2.GaussianBlur(amounts, (0, 0), 1.5), 2, 0)
    inside = ndimage.binary_opening(
        ndimage.binary_fill_holes((blue > 0.1) | (brown > 0.1)), iterations=2
    )
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside), 2)
    peaks, markers = peak_local_max(depth, 8, 2, exclude_border=False), np.zeros(inside.shape, int)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    objects = watershed(-depth, markers, mask=inside)
    objects = np.unique(objects, return_inverse=True)[1]
    is_positive = ndimage.mean(brown, objects, np.arange(1, objects.max() + 1)) >= 0.2
    return compared(path, rows, objects.repeat(3, 0).repeat(3, 1), is_positive)


def answer_doubts(study, paths):
    """As the reference would: what it does not outline does not count."""
    count_slides(study)
    for case in study.slides.all():
        if case.image.path in paths:
            scorer, classes = SlideLoader(study).scorer(case), data.objects_of(case.image.path)
            rows = scorer.scored_slide.doubtful()[:CORRECTED]
            said = classes[rows["y"].astype(int), rows["x"].astype(int)]
            made = [scorer.correction(rows[k : k + 1], Verdict(v or 3)) for k, v in enumerate(said)]
            study.corrections.add(case.id, made, "data set")


def fold(name, seed, rows, teach):
    paths = [path.resolve() for path in data.images_in("ihc-ki67/full")]
    own = [path for path in paths if path.stem.startswith(name)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        create_study(Path(scratch), [], Settings(seed=seed), preset_named("ihc-nuclei")) as study,
    ):
        teach(study, [path for path in paths if path not in own])
        add_images(study, own)
        return scored(study, own, rows)


def by_labels(study, paths):
    add_images(study, paths, split=Split.TRAIN)  # This estimates their scale.
    data.add_labelled(study, paths)
    loop = LearningLoop(study, lambda event: None, schedule=None)
    loop.train(SECONDS)
    loop.run(lambda: task_for(study), until_idle=True)


def by_corrections(study, paths):
    add_images(study, paths)
    answer_doubts(study, paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    rows, paths = 3072 // (1 + options.dev), data.images_in("ihc-ki67/full")

    def run(seed, teach):
        return [
            row for name in ("caseA", "caseB", "caseC") for row in fold(name, seed, rows, teach)
        ]

    runs = {
        "Classical": [[classical(path, rows) for path in paths]],
        "No labels": [run(0, lambda study, paths: None)],
        "Corrections": [run(0, by_corrections)],
        "Labels": [run(seed, by_labels) for seed in options.seeds],
    }
    measures = [Measure(f"Reference, {path.stem}", [reference(path, rows)[2]]) for path in paths]
    for name, found in runs.items():
        errors, f1, by_class = np.moveaxis(np.array(found, float), 2, 0)
        slack = 0 if name == "Labels" else np.inf
        measures += [
            Measure(f"{name}: error on {p.stem}", errors[:, k]) for k, p in enumerate(paths)
        ]
        measures += [
            Measure("  largest", abs(errors).max(1), at_most=5 + slack),
            Measure("  mean", abs(errors).mean(1), at_most=3 + slack),
            Measure("  object F1", f1.mean(1), at_least=0.65 - slack),
            Measure("  object F1 of the worst field", f1.min(1)),
            Measure("  object F1, with the class right too", by_class.mean(1)),
        ]
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
