"""Kills at random moments of labelling, scoring, importing, training and migrating.

    python -m tests.benchmarks.kills [--each 50]

It stops at the first study that does not open, or has lost a gesture.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from dubito.scoring.field_detector import count_slides
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from tests.benchmarks.harness import Measure, report
from tests.support.ki67 import ki67_study
from tests.support.kills import KINDS, kill_repeatedly
from tests.support.synthetic import label, write_blobs
from tests.support.training import learn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=50)
    each, measures = parser.parse_args().each, []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with Study.create(scratch / "blobs", ["blob"]) as blobs:
            blobs.catalogue.add(write_blobs(scratch, 60), split=Split.TRAIN)
            for item_id in range(1, 7):
                label(blobs, item_id)
            learn(blobs, steps=30)
        with ki67_study(scratch, ["near"]) as cases:
            count_slides(cases)
        for kind in KINDS:
            checked = kill_repeatedly(
                kind, (cases if kind == "scoring" else blobs).folder, scratch, each
            )
            measures.append(Measure(f"{each} kills while {kind}: reports checked", [checked]))
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
