"""From a new study of whole images to its first ranked queue, beside release 0.1.0.

python -m tests.benchmarks.first_queue [--quick] [--set NAME] [--parts ...] [--today-only]

Every study is new, so no feature is cached. The backbone is the default one, downloaded beforehand.
The labels of seven images in ten are imported, except in the part `by-hand`.
"""

import argparse
import csv
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time

from dubito.learning.tasks.whole_image.backbones import DEFAULT_BACKBONE, find_backbone
from tests.benchmarks.baseline import Checkout
from tests.benchmarks.harness import DATA, Measure, report
from tests.benchmarks.image_sets import rows_of

WINDOW = Path(__file__).with_name("first_queue_window.py")
QUICK_IMAGES = 300
FASTER, FIRST_PREDICTION_SECONDS = 2.5, 15


class Inputs:
    def __init__(self, name, count, folder):
        rows = rows_of(name)
        rows = [rows[k * len(rows) // count] for k in range(count)] if count else rows
        self.classes = sorted({row["label"] for row in rows})
        self.images, self.labels, self.keys = (folder / k for k in ("images", "l.csv", "k.json"))
        self.images.mkdir()
        for row in rows:
            shutil.copyfile(DATA / name / "images" / row["file"], self.images / row["file"])
        with self.labels.open("w", newline="") as table:
            given = ((row["file"], row["label"]) for k, row in enumerate(rows) if k % 10 < 7)
            csv.writer(table).writerows([("file", "label"), *given])
        keys = {row["file"]: str(1 + self.classes.index(row["label"])) for row in rows}
        self.keys.write_text(json.dumps(keys))

    def start(self, checkout, study, with_labels=True):
        classes = ",".join(self.classes)
        checkout.dubito("new", study, "--task", "classify", "--classes", classes, "--download")
        checkout.dubito("add", study, self.images)
        if with_labels:
            checkout.dubito("import", study, self.labels)


def commands(checkout, inputs, study):
    began = time()
    inputs.start(checkout, study)
    learning = checkout.dubito("learn", study)
    queue = json.loads(checkout.dubito("queue", study, "--json").output)
    assert queue and all(row["dhc"] is not None for row in queue[: len(queue) // 2])
    return {
        "`new` to `queue`": time() - began,
        "`learn`": learning.seconds,
        "`learn`, of the processor": learning.processor_seconds,
    }


def imported(checkout, inputs, study, *keys):
    began = time()
    inputs.start(checkout, study, with_labels=not keys)
    launched = time()
    times = json.loads(checkout.python(WINDOW, study, *keys).output)
    return {
        "launch to a prediction": times["prediction"] - launched,
        "`new` to a prediction": times["prediction"] - began,
        "`new` to a ranked queue": times["queue"] - began,
    }


def by_hand(checkout, inputs, study):
    return imported(checkout, inputs, study, inputs.keys)


PARTS = {"commands": commands, "imported": imported, "by-hand": by_hand}
TARGETS = {("commands", "`new` to `queue`"), ("imported", "`new` to a ranked queue")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help=f"only {QUICK_IMAGES} images")
    parser.add_argument("--set", default="chest-xray")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--today-only", action="store_true")
    options, measures = parser.parse_args(), []
    find_backbone(DEFAULT_BACKBONE, may_download=True)
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        inputs = Inputs(options.set, QUICK_IMAGES if options.quick else None, scratch)
        today = Checkout.today(scratch)
        release = None if options.today_only else Checkout.release(scratch)
        for part in options.parts:
            now = PARTS[part](today, inputs, scratch / f"{part} today")
            before = release and PARTS[part](release, inputs, scratch / f"{part} release")
            for name, seconds in now.items():
                limit = {"at_most": FIRST_PREDICTION_SECONDS} if "prediction" in name else {}
                measures.append(Measure(f"{part}: {name}, s", [seconds], **limit))
                if before:
                    least = {"at_least": FASTER} if (part, name) in TARGETS else {}
                    measures.append(Measure("  in the release", [before[name]]))
                    measures.append(Measure("  times as fast", [before[name] / seconds], **least))
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
