"""Whether more labels and longer training only ever help, and what ten corrected fields save.

python -m tests.benchmarks.more_labels [RUN...] [--short] [--dev] [--seeds 0 1 2]

A run is a set, with `:starter` or `:scratch`, or `gestures`. One study takes 5, 20 and 80 labels in
turn, or as many as its half of the set has, and learns for a minute after each. With 20 and with
80 it then learns for three minutes more. It has no tune labels, so every version is put in use.
Minutes are counted in steps, so that the figures do not depend on the computer.
"""

import argparse
import csv
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from dubito.editing.raster import resized
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.tasks.registry import task_for
from dubito.metrics.masks import overlap, standard_error
from dubito.quantify.objects import number_objects
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings
from dubito.study.vocabulary import Origin, SelectionReason, Split
from tests.benchmarks import corrections, data
from tests.benchmarks.harness import DATA, Measure, report
from tests.support.matching import object_f1
from tests.support.synthetic import save
from tests.support.training import learn

STEPS_PER_MINUTE = {"starter": 1200, "scratch": 2100}
"""Of one core, with the medium and the compact network."""
LABELS = (5, 20, 80)
MAX_FALL = 0.01
MIN_GAIN = 0.03
MAX_HELD_OUT = 24
CORRECTED_FIELDS, GOAL, MAX_GESTURE_SHARE = 10, 0.9, 0.25
SHORT_RUNS = ["gestures", "ihc-epcam:starter", "cpm15:starter", "ihc-ki67:starter"]


@dataclass(frozen=True, kw_only=True)
class LabelledSet:
    group: str
    """The column by which it is split."""
    preset: str | None = "nuclei"
    classes: tuple[str, ...] = ("Nucleus",)
    table: str = "groups.csv"
    objective: int = 20
    """Where its table gives none. Images are reduced to 20."""
    first_held_out: int = 1
    """Of its sorted groups, from 0. Every second one after it is held out too."""


SETS = {
    "ihc-epcam": LabelledSet(group="core"),
    "cpm15": LabelledSet(group="slide"),
    "ihc-ki67": LabelledSet(
        group="patient",
        preset="ihc-nuclei",
        classes=("Negative", "Positive"),
        table="patients.csv",
        first_held_out=2,
    ),
    "nuinsseg": LabelledSet(group="slide", objective=40),
    "glands-glas": LabelledSet(group="file", preset=None, classes=("Gland",)),
}
RUNS = [*SHORT_RUNS, *(f"{name}:scratch" for name in SETS)]


def split(name, folder, seed, dev):
    """Copies at the working scale. The seed orders the labelled ones, and `dev` swaps the parts."""
    spec = SETS[name]
    with (DATA / name / spec.table).open() as table:
        rows = list(csv.DictReader(table))
    groups = sorted({row[spec.group] for row in rows})[spec.first_held_out :: 2]
    held_out = [row for row in rows if (row[spec.group] in groups) != dev]
    train = np.random.default_rng(seed).permutation([row for row in rows if row not in held_out])
    return data.Parts(
        [copied(name, row, folder) for row in train[: LABELS[-1]]],
        [copied(name, row, folder) for row in held_out[:: -(-len(held_out) // MAX_HELD_OUT)]],
    )


def copied(name, row, folder):
    path = DATA / name / "images" / row["file"]
    zoom = 20 / int(row.get("objective", SETS[name].objective))
    if zoom == 1:
        return path
    pixels = cv2.resize(data.pixels_of(path), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    objects = resized(data.objects_of(path), pixels.shape[:2]).astype(np.uint16)
    save(folder / name / "masks" / f"{path.stem}.png", objects)
    return save(folder / name / "images" / f"{path.stem}.png", pixels)


def new_study(name, start, folder, seed):
    spec = SETS[name]
    preset = spec.preset and preset_named(spec.preset)
    return create_study(
        folder / "study", spec.classes, Settings(seed=seed), preset, with_starter=start == "starter"
    )


def scores(name, study, paths):
    """Each image's Dice and, for nuclei, object F1."""
    model, rows = task_for(study).restore(study.versions.active()), []
    for path in paths:
        prediction, classes = data.predicted(model, path), data.classes_of(path)
        objects = data.objects_of(path) if len(SETS[name].classes) == 1 else number_objects(classes)
        f1 = object_f1(number_objects(prediction.mask, prediction.objects), objects)
        rows.append((overlap(prediction.mask, classes).mean_dice, f1))
    dice, f1 = np.transpose(rows)
    return {"Dice": dice, "F1": f1} if SETS[name].preset else {"Dice": dice}


def curve(name, start, folder, seed, options):
    """The mean scores at each stage."""
    parts, stages = split(name, folder, seed, options.dev), {}
    counts = sorted({min(count, len(parts.train), options.labels) for count in LABELS})
    with new_study(name, start, folder, seed) as study:

        def measure(stage):
            found = scores(name, study, parts.held_out)
            stages[stage] = {metric: values.mean() for metric, values in found.items()}
            figures = (f"{k} {v.mean():.3f} ± {standard_error(v):.3f}" for k, v in found.items())
            steps = sum(version.figures.train_seconds for version in study.versions.all())
            print(f"{name}:{start}, seed {seed}, {stage}, {steps:.0f} steps:", *figures, flush=True)

        if start == "starter":
            measure("0 labels")
        for before, count in pairwise([0, *counts]):
            data.add_labelled(study, parts.train[before:count])
            learn(study, STEPS_PER_MINUTE[start])
            measure(f"{count} labels")
            if count == counts[-1] or (count > LABELS[0] and not options.short):
                learn(study, (1 if options.short else 3) * STEPS_PER_MINUTE[start])
                measure(f"{count}, longer")
    return stages


def curve_measures(run, curves):
    measures = []
    for metric in next(iter(curves[0].values())):
        values = np.array([[stage[metric] for stage in stages.values()] for stages in curves])
        measures += [
            Measure(f"{run}: {metric}, {stage}", list(column))
            for stage, column in zip(curves[0], values.T, strict=True)
        ]
        changes = np.diff(values)
        worst = changes[:, changes.mean(0).argmin()]
        measures.append(Measure(f"{run}: {metric}, worst step", list(worst), -MAX_FALL))
        if run.endswith(":starter"):
            measures.append(Measure(f"{run}: {metric}, gain", list(changes.sum(1)), MIN_GAIN))
    return measures


def gesture_share(study, paths):
    model, counts = model_in_use(study)[-1], []
    for path in paths:
        truth = data.objects_of(path)
        mending = corrections.gestures_to_mend(data.predicted(model, path), truth, GOAL)
        counts.append((mending, corrections.gestures_from_blank(truth, GOAL)))
    shares = np.divide(*np.transpose(counts))
    print(
        f"gestures, {study.items.counts().labelled} fields:", np.sort(shares).round(2), flush=True
    )
    return np.divide(*np.sum(counts, 0))


def gestures(folder, seed, options):
    """Before and after. The labels are the starter's predictions, mended only up to the goal."""
    parts = split("ihc-epcam", folder, seed, options.dev)
    with new_study("ihc-epcam", "starter", folder, seed) as study:
        before = gesture_share(study, parts.held_out)
        version, _, model = model_in_use(study)
        study.catalogue.add(parts.train[:CORRECTED_FIELDS], split=Split.TRAIN)
        for item in study.items.several(range(1, CORRECTED_FIELDS + 1)):
            prediction = data.predicted(model, item.path)
            draft, _ = corrections.mended(prediction, data.objects_of(item.path), GOAL)
            raster = draft.corrected()
            answer = LabelSubmission(
                raster,
                "simulated",
                Origin.ACCEPTED,
                SelectionReason.RANDOM,
                version.id,
                objects=draft.objects_in(raster, prediction.objects),
            )
            study.labels.submit(item.id, answer)
        learn(study, 2 * STEPS_PER_MINUTE["starter"])
        return before, gesture_share(study, parts.held_out)


def measures(run, options):
    results = []
    for seed in options.seeds or ([0] if options.short else [0, 1, 2]):
        with TemporaryDirectory() as scratch:
            arguments = Path(scratch), seed, options
            results.append(
                gestures(*arguments) if run == "gestures" else curve(*run.split(":"), *arguments)
            )
    if run != "gestures":
        return curve_measures(run, results)
    before, after = map(list, zip(*results, strict=True))
    return [
        Measure("gestures over a blank field's, with the starter", before),
        Measure("the same, after ten corrected fields", after, at_most=MAX_GESTURE_SHARE),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=", ".join(RUNS))
    parser.add_argument(
        "--short", action="store_true", help="the starter's runs, one seed, and one minute more"
    )
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--labels", type=int, default=LABELS[-1], help="the most that are taken")
    options = parser.parse_args()
    runs = options.runs or (SHORT_RUNS if options.short else RUNS)
    return report([measure for run in runs for measure in measures(run, options)])


if __name__ == "__main__":
    sys.exit(main())
