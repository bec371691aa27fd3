"""The Label queue against random choice, on uneven and even pools, as `simulate` plays it.

python -m tests.benchmarks.label_queue [--pools ...] [--dev] [--seeds ...] [--strategies ...]
"""

import argparse
import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dubito.learning.simulation.curves import summarise
from dubito.learning.simulation.measures import Measure as Figure
from dubito.learning.simulation.replay import SimulationSchedule, simulate
from dubito.metrics.masks import standard_error
from dubito.study.settings import Settings, Strategy, TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from tests.benchmarks import data, image_sets, mixed_nuclei
from tests.benchmarks.harness import Measure, report

RARE_CLASSES, RARE_SHARE = ("covid", "viral"), 0.04


@dataclass(frozen=True)
class Pool:
    study: Callable
    """From a seed, whether it is for development, and a cache folder, to a study's folder."""
    figure: Figure
    is_even: bool
    schedule: SimulationSchedule

    def schedule_of(self, strategy):
        """Heads are trained afresh each time, so one round gives random choice's final figure."""
        is_by_rounds = self.is_even or self.schedule is MASKS or strategy != Strategy.RANDOM
        return self.schedule if is_by_rounds else replace(self.schedule, every=self.schedule.labels)


def make_even_nuclei(folder, dev):
    parts = data.nuclei(dev)
    with Study.create(folder / "study", data.CLASSES["nuclei"]) as study:
        data.add_labelled(study, parts.train[mixed_nuclei.TUNE :])
        data.add_labelled(study, parts.train[: mixed_nuclei.TUNE], Split.TUNE)
        data.add_labelled(study, parts.held_out, Split.AUDIT)


@contextmanager
def of_masks(name, make, seed, dev, cache):
    """Every seed replays the same study."""
    if not (folder := cache / f"{name}{'-dev' * dev}").exists():
        make(folder, dev)
    yield folder / "study"


@contextmanager
def of_images(name, thin, seed, dev, cache):
    """Each seed has a split of its own."""
    with image_sets.labelled_study(
        name, seed, dev, cache, 1 / 8, thin=partial(thin, seed=seed)
    ) as study:
        yield study.folder


def as_they_are(rows, seed):
    return rows


def thinned(rows, seed):
    shuffled = [rows[k] for k in np.random.default_rng(seed).permutation(len(rows))]
    common = [row for row in rows if row["label"] not in RARE_CLASSES]
    count = round(len(common) * RARE_SHARE / (1 - RARE_SHARE * len(RARE_CLASSES)))
    rare = ([row for row in shuffled if row["label"] == name][:count] for name in RARE_CLASSES)
    return sum(rare, common)


MASKS = replace(SimulationSchedule.usual(Settings()), measured_at=(12, 20, 40))
IMAGES = SimulationSchedule.usual(Settings(TaskKind.CLASSIFY))
POOLS = {
    "mixed-nuclei": Pool(
        partial(of_masks, "mixed", mixed_nuclei.make_study), Figure.FOLDERS, False, MASKS
    ),
    "rare-xrays": Pool(partial(of_images, "chest-xray", thinned), Figure.BALANCED, False, IMAGES),
    "fundus": Pool(
        partial(of_images, "fundus-multilabel", as_they_are), Figure.BALANCED, False, IMAGES
    ),
    "nuclei": Pool(partial(of_masks, "even", make_even_nuclei), Figure.PLAIN, True, MASKS),
    "xrays": Pool(partial(of_images, "chest-xray", as_they_are), Figure.PLAIN, True, IMAGES),
}


def against_random(name, runs):
    """On an uneven pool, half the labels must do. On an even one, it must not fall behind."""
    pool, measures = POOLS[name], []
    at_random = np.array([r.quality(pool.figure) for r in runs if r.strategy == Strategy.RANDOM])
    errors = np.array([standard_error(values) or 0 for values in at_random.T])
    for curve in summarise(runs, pool.figure):
        title, is_default = f"{name}, {curve.strategy}", curve.strategy == Settings.strategy
        print(title, "labels, mean, least, most, gestures:")
        for row in zip(
            curve.labels, curve.mean, curve.least, curve.most, curve.gestures, strict=True
        ):
            print("{:5} {:.4f} {:.4f} {:.4f} {:6.0f}".format(*row))
        most = pool.schedule.labels / 2 if is_default and not pool.is_even else np.inf
        needed = curve.labels_to_match_random or np.inf
        measures.append(Measure(f"{title}: labels to match random", [needed], at_most=most))
        if is_default and pool.is_even:
            behind = (at_random.mean(0) - curve.mean) / errors.clip(1e-9)
            measures.append(Measure(f"{title}: standard errors behind", [behind.max()], at_most=1))
    return measures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    image_sets.add_options(parser)
    parser.add_argument("--pools", nargs="+", choices=POOLS, default=list(POOLS))
    parser.add_argument("--strategies", type=Strategy, nargs="+", default=[Settings.strategy])
    options, missed = parser.parse_args(), 0
    with image_sets.cache_folder(options) as cache:
        for name in options.pools:
            pool, runs = POOLS[name], []
            for seed in options.seeds:
                with pool.study(seed, options.dev, cache) as folder:
                    for strategy in (*options.strategies, Strategy.RANDOM):
                        runs += simulate(folder, [strategy], [seed], pool.schedule_of(strategy))
            missed |= report(against_random(name, runs))
    return missed


if __name__ == "__main__":
    sys.exit(main())
