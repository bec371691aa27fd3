"""The Label queue against random choice on chest-xray, as `simulate` plays it.

python -m tests.benchmarks.image_queue [--dev] [--seeds ...] [--strategies ...] [--cache DIR]
"""

import argparse
import sys

from dubito.learning.simulation.annotator import SimulationSchedule, simulate
from dubito.study.settings import Settings, Strategy
from tests.benchmarks import image_sets
from tests.benchmarks.harness import report
from tests.benchmarks.label_queue import against_random


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    image_sets.add_options(parser)
    parser.add_argument("--strategies", type=Strategy, nargs="+", default=[Settings.strategy])
    options = parser.parse_args()
    runs = []
    with image_sets.cache_folder(options) as cache:
        for seed in options.seeds:
            with image_sets.labelled_study("chest-xray", seed, options.dev, cache, 1 / 8) as study:
                strategies = [*options.strategies, Strategy.RANDOM]
                runs += simulate(
                    study.folder, strategies, [seed], SimulationSchedule.usual(study.settings)
                )
    return report(against_random(runs, "accuracy", (30, 50, 100, 130, 200), goal=130))


if __name__ == "__main__":
    sys.exit(main())
