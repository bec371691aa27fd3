"""Damaged forms of every kind of file, each with 10 seconds and 3 GB to be read or refused in.

python -m tests.benchmarks.fuzz [--each 500]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.harness import Measure, report
from tests.support.fuzzing import fuzz, write_samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=500)
    each, measures = parser.parse_args().each, []
    with tempfile.TemporaryDirectory() as name:
        for sample in write_samples(Path(name)):
            outcomes, faults = fuzz(Path(name), sample, each)
            for fault, number in {fault: number for number, fault in faults.items()}.items():
                print(f"{sample.name}, number {number}: {fault}", flush=True)
            title = f"{sample.name}: faults, beside {outcomes['refused']} refusals"
            measures.append(Measure(title, [len(faults)], at_most=0))
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
