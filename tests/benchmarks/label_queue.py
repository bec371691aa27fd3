"""The Label queue against random choice, on nuclei with no starter, as `simulate` plays it.

python -m tests.benchmarks.label_queue [--dev] [--seeds 0 1 2 3 4] [--strategies ...] [--out DIR]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from dubito.exchange.exports.curves import write_curves
from dubito.learning.simulation.annotator import SimulationSchedule, simulate
from dubito.learning.simulation.curves import labels_to_reach, summarise
from dubito.study.settings import Settings, Strategy
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from tests.benchmarks import data
from tests.benchmarks.harness import Measure, report

TUNE = 30


def against_random(runs, metric, shown_at, goal):
    """Random choice's runs come last."""
    curves, measures = summarise(runs), []
    for curve in curves:
        theirs = [run for run in runs if run.strategy == curve.strategy]
        for labels in shown_at:
            values = [run.quality[run.labels.index(labels)] for run in theirs]
            measures.append(Measure(f"{curve.strategy}: {metric} at {labels} labels", values))
        each = [labels_to_reach(run.labels, run.quality, curves[-1].mean[-1]) for run in theirs]
        print(curve.strategy, np.round(curve.mean, 4), "labels needed by each run:", each)
        needed = [curve.labels_to_match_random or np.inf]
        most = goal if curve.strategy == Settings.strategy else np.inf
        measures.append(Measure(f"{curve.strategy}: labels to match random", needed, at_most=most))
    return measures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--strategies", type=Strategy, nargs="+", default=[Settings.strategy])
    parser.add_argument("--out", type=Path, help="where to draw the curves")
    options = parser.parse_args()
    parts, schedule = data.nuclei(options.dev), SimulationSchedule(labels=40, every=4)
    with tempfile.TemporaryDirectory() as scratch:
        with Study.create(Path(scratch), data.CLASSES["nuclei"]) as study:
            data.add_labelled(study, parts.train[TUNE:])
            data.add_labelled(study, parts.train[:TUNE], Split.TUNE)
            data.add_labelled(study, parts.held_out, Split.AUDIT)
        strategies = [*options.strategies, Strategy.RANDOM]
        runs = simulate(Path(scratch), strategies, options.seeds, schedule)
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        write_curves(options.out, runs, summarise(runs), "Dice")
    return report(against_random(runs, "Dice", (12, 20, 28, 40), goal=28))


if __name__ == "__main__":
    sys.exit(main())
