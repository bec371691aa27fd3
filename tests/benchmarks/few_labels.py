"""Learning from a few labelled images in minutes, beside the forest. No preset and no starter.

python -m tests.benchmarks.few_labels [DATA...] [--dev] [--seeds 0 1 2]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from dubito.learning.loop import LearningLoop
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.tasks.registry import task_for
from dubito.metrics.masks import overlap
from dubito.study.settings import Settings
from dubito.study.study import Study
from tests.benchmarks import data
from tests.benchmarks.forest import Forest, features
from tests.benchmarks.measures import Measure, report

SECONDS = {"nuclei": 60, "ihc-ki67": 120, "retina-vessels": 600, "chest-anatomy": 300}
MIN_LEAD = {"nuclei": 0.01, "ihc-ki67": 0.02}
MIN_DICE = {"retina-vessels": 0.777, "chest-anatomy": 0.88}


def mean_dice(paths, predict):
    return np.mean([overlap(predict(path), data.classes_of(path)).mean_dice for path in paths])


def dubito_dice(name, parts, seed, seconds):
    with (
        tempfile.TemporaryDirectory() as scratch,
        Study.create(Path(scratch), data.CLASSES[name], Settings(seed=seed)) as study,
    ):
        data.add_labelled(study, parts.train)
        loop = LearningLoop(study, lambda event: None, schedule=None)
        loop.train(seconds)
        loop.run(lambda: task_for(study), until_idle=True)
        version, _, model = model_in_use(study)
        print(f"{name}, seed {seed}:", version.config["preparation"], flush=True)
        return mean_dice(parts.held_out, lambda path: data.predicted(model, path).mask)


def forest_dice(parts, seed):
    labelled = ((features(data.pixels_of(path)), data.classes_of(path)) for path in parts.train)
    forest = Forest(labelled, len(parts.train), seed)
    return mean_dice(parts.held_out, lambda path: forest.predict(features(data.pixels_of(path))))


def measures(name, seeds, dev, share):
    ours, theirs = [], []
    for seed in seeds:
        parts = data.split(name, seed, dev)
        ours.append(dubito_dice(name, parts, seed, share * SECONDS[name]))
        # Where the seed does not change the images, one forest says enough.
        if name in MIN_LEAD or not theirs:
            theirs.append(forest_dice(parts, seed))
        print(f"  Dubito {ours[-1]:.4f}, forest {theirs[-1]:.4f}", flush=True)
    return [
        Measure(f"{name}: Dice", ours, MIN_DICE.get(name, -np.inf)),
        Measure(f"{name}: the forest's Dice", theirs),
        Measure(f"{name}: lead", list(np.subtract(ours, theirs)), MIN_LEAD.get(name, -np.inf)),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SECONDS))
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--share", type=float, default=1, help="of the usual training time")
    options = parser.parse_args()
    choices = options.seeds, options.dev, options.share
    return report([measure for name in options.names for measure in measures(name, *choices)])


if __name__ == "__main__":
    sys.exit(main())
