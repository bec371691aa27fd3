"""From launching each demo to its image and heatmap on screen, and the time of `dubito --help`.

    xvfb-run -a -s "-screen 0 1400x860x24 -noreset" python -m tests.benchmarks.starting [--quick]

It needs an X display with nothing else on it, whose pixels it watches. `--program` names a bundle.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
from PIL import ImageGrab

from dubito.demo.catalogue import DEMOS
from dubito.demo.studies import demo_folder
from tests.benchmarks.harness import DATA, Measure, report

STILL_SECONDS, LIMIT_SECONDS = 4, 90
BASELINE = "import PySide6.QtWidgets, torch"


def seconds_of(*command):
    began = perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return perf_counter() - began


def look():
    """Whether an image shows in the dark window, and which pixels have the heatmaps' lime."""
    red, green, blue = np.asarray(ImageGrab.grab().reduce(3)).astype(np.int16).T[:3]
    is_bright = np.minimum(red, np.minimum(green, blue)) > 100
    return is_bright.mean() > 0.04, (green > red + 10) & (green > blue + 35) & (red > blue)


@contextmanager
def launched(home, *command):
    """Yields the frames, each with the seconds since the launch."""

    def frames():
        while (seconds := perf_counter() - began) < LIMIT_SECONDS:
            if process.poll() is not None:
                raise RuntimeError("Dubito has ended.")
            seen = look()
            yield perf_counter() - began, *seen
            sleep(0.1)
        raise TimeoutError(f"No heatmap showed within {seconds:.0f} s.")

    while look()[0]:
        sleep(0.1)
    began = perf_counter()
    with subprocess.Popen(command, env=os.environ | {"DUBITO_HOME": home}) as process:
        try:
            yield frames()
        finally:
            process.kill()


def covers(lime, heatmap):
    """The legend is lime too, but is far less than this of the whole."""
    return lime[heatmap].mean() >= 0.9


def settled_launch(program, home, key):
    """Seconds to an image and to its heatmap, and that heatmap once it has stopped changing."""
    seen, changed_at, folder = [], 0, demo_folder(Path(home) / "Demos", key)
    with launched(home, program, "demo", key, "--samples", DATA) as frames:
        for seconds, has_image, lime in frames:
            if not (folder.exists() and has_image and lime.any()) or (lime != seen[-1][2]).any():
                changed_at = seconds
            seen.append((seconds, has_image, lime))
            if seconds - changed_at > STILL_SECONDS:
                break
    image_at = next(seconds for seconds, has_image, _ in seen if has_image)
    return image_at, next(seconds for seconds, _, then in seen if covers(then, lime)), lime


def later_launch(program, home, key, heatmap, *options):
    with launched(home, program, "demo", key, *options) as frames:
        return next(at for at, has_image, lime in frames if has_image and covers(lime, heatmap))


def measures_of(program, key, runs, bare):
    with tempfile.TemporaryDirectory() as home:
        image_at, made_at, first_heatmap = settled_launch(program, home, key)
        # A new demo offers its tour above the image, which moves the heatmap.
        _, second_at, heatmap = settled_launch(program, home, key)
        later = [second_at, *(later_launch(program, home, key, heatmap) for _ in range(runs - 1))]
        reset = later_launch(program, home, key, first_heatmap, "--reset")
    return [
        Measure(f"{key}: first launch, to an image (s)", [image_at], at_most=10),
        Measure("  to the study with its heatmap (s)", [made_at]),
        Measure("  a later launch, to the heatmap (s)", later, at_most=5),
        Measure("    over Python importing Qt and torch", np.divide(later, bare)),
        Measure("  a launch with --reset (s)", [reset]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=str(Path(sys.executable).with_name("dubito")))
    parser.add_argument("--demos", nargs="+", default=[k for k in DEMOS if DEMOS[k].has_model])
    parser.add_argument("--quick", action="store_true", help="one later launch in place of five")
    options = parser.parse_args()
    program, runs = options.program, 1 if options.quick else 5
    for package in ("core", "app"):  # As an installation has them.
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    bare, qt_alone = (
        np.median([seconds_of(sys.executable, "-c", code) for _ in range(runs)])
        for code in (BASELINE, "import PySide6.QtWidgets")
    )
    helps = [seconds_of(program, "--help") for _ in range(runs)]
    return report(
        [
            Measure("Python importing Qt and torch (s)", [bare]),
            *(m for key in options.demos for m in measures_of(program, key, runs, bare)),
            Measure("--help (s)", helps, at_most=0.3),
            Measure("  over Python importing Qt", np.divide(helps, qt_alone)),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
