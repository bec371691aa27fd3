"""Adding 10,000 generated images, against 1,000 in the same run.

python -m tests.benchmarks.many_files
"""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

from dubito.exchange.imports.add_images import add_images
from dubito.study.study import Study
from tests.benchmarks.harness import Measure, report
from tests.support.synthetic import blobs, save


def seconds_to_add(images, folder):
    with Study.create(folder, ["a"]) as study:
        began = perf_counter()
        add_images(study, [images])
        return perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for seed in range(10_000):
            save(scratch / "images" / str(seed // 1000) / f"{seed}.png", blobs(seed, (128, 128))[0])
        few, many = (
            [seconds_to_add(scratch / images, scratch / f"{len(images)}-{run}") for run in range(3)]
            for images in ("images/0", "images")
        )
    ratios = [a / b for a, b in zip(many, few, strict=True)]
    return report([Measure("Adding 10,000 files (s)", many), Measure("  over 1,000 files", ratios)])


if __name__ == "__main__":
    sys.exit(main())
