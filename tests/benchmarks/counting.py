"""Counting Ki-67 from a cold start, beside release 0.1.0.

    python -m tests.benchmarks.counting [--quick] [fields] [slide]

Each version adds the images to a new study and exports their scores, as two commands.
"""

import argparse
import compileall
import csv
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from dubito.images.files import open_image
from tests.benchmarks.baseline import ROOT, Checkout
from tests.benchmarks.measures import Measure, report
from tests.support.clinical import write_slide

DATA = ROOT.parent / "shared" / "data"
SLIDE_SIDE = 4608


def mirrored_slide(path, side):
    """One real field at 0.5 µm, mirrored again and again."""
    source = open_image(DATA / "demo" / "OS-2-vsi.ome.tif")
    pixels = cv2.resize(
        source.read(0, source.info.bounds), (1000, 1000), interpolation=cv2.INTER_AREA
    )
    more = [(0, side - 1000), (0, side - 1000), (0, 0)]
    return write_slide(path, np.pad(pixels, more, mode="symmetric"), compression="jpeg")


def counted(checkout, folder, images):
    """Processor seconds, seconds, peak memory and nuclei."""
    study, how = folder / "study", ["--task", "segment", "--preset", "ihc-nuclei"]
    checkout.dubito("new", study, *how, "--classes", "Negative,Positive")
    costs = [
        checkout.dubito("add", study, *images),
        checkout.dubito("export", study, "--format", "scores", "--out", folder / "out"),
    ]
    with (folder / "out" / "scores.csv").open(encoding="utf-8-sig") as table:
        nuclei = sum(int(row["nuclei"] or 0) for row in csv.DictReader(table))
    spent = np.sum([(cost.processor_seconds, cost.seconds) for cost in costs], axis=0)
    return *spent, max(cost.peak_gb for cost in costs), nuclei


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*", default=["fields", "slide"])
    parser.add_argument("--quick", action="store_true", help="one run in place of three")
    arguments, measures = parser.parse_args(), []
    for package in ("core", "app"):  # As an installation does, and as is done for the release.
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        checkouts = Checkout.release(scratch), Checkout.today(scratch)
        sets = {
            "fields": lambda: [DATA / "ki67-specimens" / "images"],
            "slide": lambda: [mirrored_slide(scratch / "ki67.svs", SLIDE_SIDE)],
        }
        for title in arguments.sets:
            images = sets[title]()
            runs = [
                [
                    counted(checkout, scratch / f"{title}-{run}-{k}", images)
                    for k, checkout in enumerate(checkouts)
                ]
                for run in range(1 if arguments.quick else 3)
            ]
            release, today = np.transpose(runs, (1, 2, 0))
            for k, what in enumerate(["processor seconds", "seconds", "GB", "nuclei"]):
                measures.append(Measure(f"{title}: {what}, release", list(release[k])))
                measures.append(Measure(f"{title}: {what}, today", list(today[k])))
            faster = release[:2] / today[:2]
            measures.append(
                Measure(f"{title}: times faster, in processor seconds", [*faster[0]], 2)
            )
            measures.append(Measure(f"{title}: times faster, by the clock", [*faster[1]]))
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
