"""The starter model on nuclei/test, and on stains and polarities that it never saw.

python -m tests.benchmarks.starter
python -m tests.benchmarks.starter --dev FILE    a model trained with --hold-out 100
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from dubito.exchange.annotations.reading import read_annotations
from dubito.learning.model_io.model_files import read_model, starter_model
from dubito.learning.model_io.readiness import model_in_use
from dubito.metrics.masks import overlap, standard_error
from dubito.outlines import fill
from dubito.quantify.objects import number_objects
from dubito.service.create import create_study
from dubito.study.settings import Settings
from tests.benchmarks import data
from tests.benchmarks.harness import DATA, Measure, report
from tests.support.matching import object_f1
from tests.support.synthetic import save

SEEDS = (0, 1, 2)
"""Of the passes' masks."""


def results(model, cases):
    """Dice, IoU, object F1 and DHC, a row for each image."""
    rows = []
    for path, objects in cases:
        prediction = data.predicted(model, path)
        found = overlap(prediction.mask, (objects > 0).astype(np.int16))
        f1 = object_f1(number_objects(prediction.mask, prediction.objects), objects)
        rows.append((found.mean_dice, found.mean_iou, f1, prediction.score.dhc))
    return np.array(rows)


def outlined(path):
    shape = data.pixels_of(path).shape[:2]
    objects = np.zeros(shape, np.int32)
    (marks,) = read_annotations(DATA / "he-nuclei/annotations" / f"{path.stem}.xml").per_image
    for number, drawn in enumerate(marks.shapes, 1):
        objects[fill(drawn.geometry, shape)] = number
    return objects


def other_looks(cases, scratch, dev):
    grey = [(path, objects) for path, objects in cases if data.pixels_of(path).shape[2] == 1]
    tiles = data.images_in("ihc-ki67")[1 - dev :: 2]
    return {
        "grey images, inverted": [
            (save(scratch / path.name, 255 - data.pixels_of(path)[..., 0]), objects)
            for path, objects in grey
        ],
        "Ki-67 tiles": [(path, number_objects(data.classes_of(path))) for path in tiles],
        "H&E fields": [(path, outlined(path)) for path in data.images_in("he-nuclei")],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", type=Path, metavar="FILE")
    dev = parser.parse_args().dev
    cases = [(path, data.objects_of(path)) for path in data.nuclei(dev).held_out]
    given = read_model(dev) if dev else starter_model()
    with (
        tempfile.TemporaryDirectory() as scratch,
        create_study(Path(scratch, "study"), [], Settings(), model=given) as study,
    ):
        model = model_in_use(study)[-1]
        runs = [
            results(replace(model, config=replace(model.config, seed=seed)), cases)
            for seed in SEEDS[: 1 if dev else None]
        ]
        others = {
            name: results(model, theirs)
            for name, theirs in other_looks(cases, Path(scratch), bool(dev)).items()
        }
    measures = []
    for column, (name, least) in enumerate({"Dice": 0.92, "IoU": 0.85, "Object F1": 0.86}.items()):
        measures.append(Measure(name, [run[:, column].mean() for run in runs], least))
        measures.append(Measure("  its standard error", [standard_error(runs[0][:, column])]))
    correlations = [spearmanr(run[:, 3], run[:, 0]).statistic for run in runs]
    measures.append(Measure("Spearman correlation of DHC with Dice", correlations, 0.65))
    for name, rows in others.items():
        measures.append(Measure(f"{name} ({len(rows)}): Dice", [rows[:, 0].mean()]))
        measures.append(Measure("  object F1", [rows[:, 2].mean()]))
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
