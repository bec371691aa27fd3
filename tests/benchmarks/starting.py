"""From launching the demo to an image on screen, and the time of `dubito --help`.

    python -m tests.benchmarks.starting [--program dist/Dubito/dubito]

It needs an X display with nothing else on it, whose pixels it watches.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
from PIL import ImageGrab

from tests.benchmarks.harness import Measure, report

RUNS = 5


def seconds_of(*command):
    began = perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return perf_counter() - began


def shows_tissue():
    """The slide is lilac, and nothing of the window is."""
    red, green, blue = np.asarray(ImageGrab.grab().reduce(8)).astype(int).T[:3]
    return np.mean((green > 120) & (red > green + 2) & (blue > green + 8)) > 0.04


def launch(program, home):
    while shows_tissue():
        sleep(0.1)
    began = perf_counter()
    with subprocess.Popen([program, "demo"], env=os.environ | {"DUBITO_HOME": home}) as process:
        while not shows_tissue() and perf_counter() - began < 60:
            sleep(0.1)
        seconds = perf_counter() - began
        process.kill()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=str(Path(sys.executable).with_name("dubito")))
    program, launches = parser.parse_args().program, []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as home:
            launches.append([launch(program, home), launch(program, home)])
    helps = [seconds_of(program, "--help") for _ in range(RUNS)]
    bare = np.mean(
        [seconds_of(sys.executable, "-c", "import PySide6.QtWidgets") for _ in range(RUNS)]
    )
    first, later = np.transpose(launches)
    return report(
        [
            Measure("First launch, which makes the demo (s)", first, at_most=5),
            Measure("  over Python importing Qt", first / bare),
            Measure("A later launch (s)", later, at_most=5),
            Measure("--help (s)", helps, at_most=0.3),
            Measure("  over Python importing Qt", np.divide(helps, bare)),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
