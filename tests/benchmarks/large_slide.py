"""A generated slide of 100,000 × 80,000 pixels, against one of a tenth its area.

    python -m tests.benchmarks.large_slide

Each is added through the window to a study with a model, and dragged about at five
magnifications with all overlays on, while the model computes what is in view. The large one is
then dragged in the scoring view, while the starter model counts it.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from PySide6.QtCore import QPointF

from dubito.learning.loop import LearningLoop
from dubito.learning.tasks.registry import task_for
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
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
    shutil.rmtree(scratch / "home", ignore_errors=True)
    shutil.copytree(scratch / "study", folder)
    window = open_window(scratch)
    window.open_study(folder)
    workspace = window.workspace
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
    wait_for(lambda: workspace.is_ready)
    frames = drag_about(window, screenshot)
    window.close()
    return first_view, reopening, np.median(frames), np.percentile(frames, 99), peak_memory_gb()


def play_counting(scratch, screenshot):
    shutil.rmtree(folder := scratch / "counting", ignore_errors=True)
    with create_study(folder, [], Settings(), preset_named("ihc-nuclei")) as study:
        study.catalogue.add([scratch / "large.svs"])
    window = open_window(scratch)
    window.open_study(folder)
    worklist = window.workspace.worklist
    wait_for(lambda: window.workspace.is_ready and worklist.left < worklist.total)
    left, frames = worklist.left, drag_about(window, screenshot and f"{screenshot}-counting")
    counted = left - worklist.left
    assert counted and worklist.left
    window.close()
    return np.median(frames), np.percentile(frames, 99), counted


def drag_about(window, screenshot):
    """The times of its frames, at 40×, 20×, 10×, 2× and the whole view."""
    hand, frames, turn = Annotator(window), [], 2 * np.pi / FRAMES
    for view in ("power_40", "power_20", "power_10", "power_2", "fit"):
        if view == "fit":
            window.workspace.canvas.show_whole_image()
        else:
            window.commands[view].trigger()
        rest(2)
        if screenshot:
            window.grab().save(f"{screenshot}-{view}.png")
        reach = 200 if view == "fit" else 1200
        frames += pan_times(
            hand, FRAMES, lambda k, r=reach: r * QPointF(np.sin(turn * k), np.sin(2 * turn * k) / 2)
        )
    return frames


def make_inputs(scratch):
    if not (scratch / "study").exists():
        for size, (width, height) in SIZES.items():
            write_huge_slide(scratch / f"{size}.svs", width, height)
        in_own_process(make_study, scratch / "study")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the slides and the model")
    parser.add_argument("--screenshot", help="the start of the names of pictures to save")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, runs, countings = options.keep or Path(name), [], []
        make_inputs(scratch)
        for _ in range(options.runs):
            runs.append([in_own_process(play, scratch, size, options.screenshot) for size in SIZES])
            countings.append(in_own_process(play_counting, scratch, options.screenshot))
    (small, large), counting = np.transpose(runs, (1, 2, 0)), np.transpose(countings)
    return report(
        [
            Measure("From dropping the slide to its first view (s)", large[0], at_most=2),
            Measure("From opening the study to its first view (s)", large[1], at_most=2),
            Measure("Median frame while dragging (ms)", large[2]),
            Measure("99th-percentile frame (ms)", large[3], at_most=33),
            Measure("  over the small slide's", large[3] / small[3]),
            Measure("Peak memory (GB)", large[4], at_most=2),
            Measure("  over the small slide's", large[4] / small[4], at_most=1),
            Measure("Median frame while counting (ms)", counting[0]),
            Measure("99th-percentile frame while counting (ms)", counting[1], at_most=33),
            Measure("Fields counted meanwhile", counting[2]),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
