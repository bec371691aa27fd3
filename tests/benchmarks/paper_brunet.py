"""The thesis-size BRUNet beside the compact one, on nuclei and with no starter. It has no targets.

python -m tests.benchmarks.paper_brunet [--long] [--steps N] [--labels N] [--dev] [--seeds ...]

The thesis's network trains for some steps. The compact one is measured after as many steps, and
again after as much time. `--long` trains each on all the labels until Dubito itself would rest,
which takes hours on a processor.
"""

import argparse
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np

from dubito.learning.tasks.registry import task_for
from dubito.metrics.masks import overlap, standard_error
from dubito.models.segmentation.trunk_registry import ModelSize
from dubito.models.workload import DeviceBudget
from dubito.quantify.objects import number_objects
from dubito.steps import finish
from dubito.study.records import RoundMetrics
from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from tests.benchmarks import data
from tests.benchmarks.harness import Measure, report
from tests.support.matching import object_f1

STEPS, LABELS, SEEDS = 450, 100, (0, 1)
MEASURES = "Dice", "object F1"
CURVE_IMAGES = 20
"""Unlabelled images of the training set, which show whether a network is still improving."""


class LargeTiles(DeviceBudget):
    """Tiles never change a prediction, and large ones spare the work on their overlaps."""

    def tile(self, architecture):
        return 1024


@dataclass(frozen=True)
class Stage:
    steps: int
    seconds: float
    scores: np.ndarray
    """(images, MEASURES)."""


class Training:
    """One network on a study's labels, with the trainer that a round uses."""

    def __init__(self, study, size):
        study.settings = replace(study.settings, model_size=size, ensemble=1)
        task = task_for(study)
        self._trainer = task.trainer(None, study.settings.seed)
        finish(self._trainer.set_labels(study.labels.in_force(Split.TRAIN)))
        self._clock = process_time if task.device_name.startswith("Processor") else perf_counter
        self._name = f"Seed {study.settings.seed}, {size}"
        self.steps, self.seconds = 0, 0.0

    @property
    def steps_left(self):
        """Until Dubito would rest."""
        return self._trainer.with_progress(RoundMetrics(0, 0)).steps_due

    def train(self, steps=inf, seconds=inf):
        """Until either total is reached."""
        while self.steps < steps and self.seconds < seconds and not self._trainer.is_done:
            began = self._clock()
            self._trainer.step()
            self.steps, self.seconds = self.steps + 1, self.seconds + self._clock() - began

    def measured(self, paths):
        model = finish(self._trainer.candidate())
        model = replace(model, workload=LargeTiles(model.workload.device))
        scores = np.array([scores_of(model, path) for path in paths])
        print(
            f"{self._name}, {self.steps} steps with {self.steps_left} left, {self.seconds:.0f} s,",
            f"{len(paths)} images: {with_errors(scores)}",
            flush=True,
        )
        return Stage(self.steps, self.seconds, scores)


def scores_of(model, path):
    found = data.predicted(model, path)
    f1 = object_f1(number_objects(found.mask, found.objects), data.objects_of(path))
    return overlap(found.mask, data.classes_of(path)).mean_dice, f1


def with_errors(scores):
    columns = zip(MEASURES, scores.T, strict=True)
    return ", ".join(f"{name} {v.mean():.3f} ± {standard_error(v):.3f}" for name, v in columns)


def stages(seed, options):
    parts, found = data.nuclei(options.dev), {}
    pool = np.random.default_rng(seed).permutation(parts.train)
    curve, labelled = pool[:CURVE_IMAGES], list(pool[CURVE_IMAGES:][: options.labels])
    with (
        TemporaryDirectory() as scratch,
        Study.create(Path(scratch), data.CLASSES["nuclei"], Settings(seed=seed)) as study,
    ):
        data.add_labelled(study, labelled)
        large = Training(study, ModelSize.THESIS)
        steps = min(options.steps, large.steps_left)
        for name, reached in {"halfway": steps // 2, "at the end": steps}.items():
            large.train(reached)
            found[f"thesis's curve, {name}"] = large.measured(curve)
        found["thesis"] = large.measured(parts.held_out)
        compact = Training(study, ModelSize.COMPACT)
        compact.train(large.steps)
        found["compact, equal steps"] = compact.measured(parts.held_out)
        compact.train(seconds=large.seconds)
        found["compact, equal time"] = compact.measured(parts.held_out)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--labels", type=int, default=LABELS)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options = parser.parse_args()
    if options.long:
        options.steps, options.labels = inf, None
    runs = [stages(seed, options) for seed in options.seeds]
    for name in runs[0]:
        rows = [(run[name].steps, run[name].seconds, *run[name].scores.mean(0)) for run in runs]
        columns = zip(("steps", "seconds", *MEASURES), np.transpose(rows), strict=True)
        report([Measure(f"{name}: {measure}", list(values)) for measure, values in columns])
    for name in ("compact, equal steps", "compact, equal time"):
        leads = np.mean([run["thesis"].scores - run[name].scores for run in runs], axis=0)
        print(f"The thesis's lead over {name}, paired by image: {with_errors(leads)}")


if __name__ == "__main__":
    main()
