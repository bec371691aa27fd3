"""A generated slide of 100,000 × 80,000 pixels, against one of a tenth its area.

    python -m tests.benchmarks.large_slide

Each is added through the window to a study with a model, and dragged about at five
magnifications with all overlays on, while the model computes what is in view.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from PySide6.QtCore import QPointF, Qt

from dubito.learning.loop import LearningLoop
from dubito.learning.tasks.registry import task_for
from dubito.study.study import Study
from tests.benchmarks.harness import (
    Measure,
    in_own_process,
    open_window,
    pan_times,
    peak_memory_gb,
    report,
    rest,
    wait_for,
)
from tests.support.annotator import Annotator
from tests.support.clinical import stained, write_huge_slide
from tests.support.synthetic import label, save

SIZES = {"small": (31_623, 25_298), "large": (100_000, 80_000)}
FRAMES = 300


def make_study(folder):
    pixels, mask = stained((512, 512))
    with Study.create(folder, ["Nucleus"]) as study:
        study.catalogue.add([save(folder / "generated.png", pixels)])
        label(study, 1, mask.astype(np.int16))
        loop = LearningLoop(study, lambda event: None, schedule=None)
        loop.train(10)
        loop.run(lambda: task_for(study), until_idle=True)


def play(scratch, name, screenshot):
    folder = scratch / "copy"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(scratch / "study", folder)
    window = open_window(scratch)
    window.open_study(folder)
    workspace, hand = window.workspace, Annotator(window)
    wait_for(lambda: workspace.loop_bridge.runner.device_name)
    dropped = perf_counter()
    workspace.file_actions.add([scratch / f"{name}.svs"])
    wait_for(lambda: workspace.editor.item and workspace.canvas.is_sharp, every=0.005)
    first_view = perf_counter() - dropped
    window.close_study()

    opened = perf_counter()
    window.open_study(folder)
    workspace, canvas = window.workspace, window.workspace.canvas
    wait_for(lambda: workspace.editor.item and canvas.is_sharp, every=0.005)
    reopening = perf_counter() - opened
    wait_for(lambda: workspace.is_ready and window.isActiveWindow())
    frames = []
    for key in (Qt.Key.Key_5, Qt.Key.Key_4, Qt.Key.Key_3, Qt.Key.Key_1, Qt.Key.Key_O):
        hand.key(
            key,
            Qt.KeyboardModifier.NoModifier
            if key == Qt.Key.Key_O
            else Qt.KeyboardModifier.AltModifier,
        )
        rest(4)
        reach = 200 if key == Qt.Key.Key_O else 1200
        if screenshot:
            window.grab().save(f"{screenshot}-{key.name}.png")
        frames += pan_times(
            hand,
            FRAMES,
            lambda k, r=reach: (
                r * QPointF(np.sin(2 * np.pi * k / FRAMES), np.sin(4 * np.pi * k / FRAMES) / 2)
            ),
        )
    window.close()
    return first_view, reopening, np.median(frames), np.percentile(frames, 99), peak_memory_gb()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--screenshot", help="the start of the names of pictures to save")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        in_own_process(make_study, scratch / "study")
        for size, (width, height) in SIZES.items():
            write_huge_slide(scratch / f"{size}.svs", width, height)
        runs = [
            [in_own_process(play, scratch, size, options.screenshot) for size in SIZES]
            for _ in range(options.runs)
        ]
    small, large = np.transpose(runs, (1, 2, 0))
    return report(
        [
            Measure("From dropping the slide to its first view (s)", large[0], at_most=2),
            Measure("From opening the study to its first view (s)", large[1], at_most=2),
            Measure("Median frame while dragging (ms)", large[2]),
            Measure("99th-percentile frame (ms)", large[3], at_most=33),
            Measure("  over the small slide's", large[3] / small[3]),
            Measure("Peak memory (GB)", large[4], at_most=2),
            Measure("  over the small slide's", large[4] / small[4], at_most=1),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
