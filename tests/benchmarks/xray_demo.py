"""How well the X-ray demo ranks its mistakes, and how much it learns from a few answers.

    python -m tests.benchmarks.xray_demo [--seeds 0 1 2]

The demo itself has the seed 0. The others show how typical its draw is.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from dubito.demo.answers import answer_truly, can_answer
from dubito.demo.catalogue import XRAY_DEMO
from dubito.demo.making import make_demo
from dubito.demo.samples import Samples
from dubito.demo.studies import take_samples
from dubito.evaluation.audit_results import of_images
from dubito.metrics.findings import most_confident
from dubito.service.session import Session
from dubito.service.training import train
from dubito.steps import unwatched
from dubito.study.ranking.queues import Filter
from tests.benchmarks.harness import DATA, Measure, report

REVIEWED = 0.28, 0.5
NAMES = (
    "Accuracy at first",
    "Mistakes among the least sure 28%",
    "Mistakes among the least sure half",
    "Gain from 3 answers in Review",
    "Gain from 6 answers in Review",
    "Gain from 3 answers in Label",
    "Gain from 6 answers in Label",
)


def accuracies(session, queue):
    """After each of two turns of three answers, from the head of the queue."""
    for _ in range(2):
        items = session.study.items.several(getattr(session.study.queues, queue)(Filter())[:15])
        for item in [item for item in items if can_answer(session, item)][:3]:
            answer_truly(session, item)
        train(session, 60)
        yield session.study.versions.active().figures.audit_mean


def one_draw(home, seed):
    folder = home / f"draw {seed}"
    for features in [*home.glob("draw */cache")][:1]:
        shutil.copytree(features, folder / "cache")
    make_demo(folder, XRAY_DEMO, Samples(home), unwatched, seed)
    with Session.open(folder, writable=False) as session:
        audit = of_images(session.study)
    wrong, first = ~audit.right, audit.right.mean()
    missed = [wrong[most_confident(audit.dhc, 1 - share)].sum() for share in REVIEWED]
    found = [first, *(1 - np.divide(missed, wrong.sum()))]
    for queue in ("review", "label"):
        with Session.open(shutil.copytree(folder, home / f"{queue} {seed}")) as session:
            found += [later - first for later in accuracies(session, queue)]
    print(f"Seed {seed}, on {len(wrong)} held-out images:", np.round(found, 3), flush=True)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    with tempfile.TemporaryDirectory() as home:
        take_samples(Path(home), XRAY_DEMO, DATA / "demo")
        found = [one_draw(Path(home), seed) for seed in parser.parse_args().seeds]
    return report([*map(Measure, NAMES, np.transpose(found))])


if __name__ == "__main__":
    sys.exit(main())
