"""A generated slide with half a million nuclei, against one with a hundredth of them.

    python -m tests.benchmarks.many_nuclei [--keep FOLDER]

Both are counted by the starter model, which takes about ten minutes. `--keep` does that once.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtWidgets import QApplication

from dubito.scoring.field_detector import count_slides
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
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
from tests.support.annotator import LEFT, NONE, Annotator
from tests.support.ki67 import truth, write_repeated

BLOCKS_ACROSS = {"small": 2, "large": 22}
FRAMES, FLIPS = 200, 40


def make(folder, across):
    """Returns how many nuclei there are."""
    if not folder.exists():
        with create_study(folder, [], Settings(), preset_named("ihc-nuclei")) as study:
            study.catalogue.add([write_repeated(folder / "generated.svs", across)])
            count_slides(study)
    return truth("block")[0] * across**2


def play(scratch, folder, screenshot):
    copy = scratch / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    window = open_window(scratch)
    began = perf_counter()
    window.open_study(shutil.copytree(folder, copy))
    workspace, hand = window.workspace, Annotator(window)
    current, canvas = workspace.current, workspace.canvas
    wait_for(lambda: workspace.is_ready)
    opening, counted = perf_counter() - began, current.scored.score.whole.nuclei
    wait_for(lambda: workspace.loop_bridge.runner.device_name and workspace.controller.is_settled)

    frames, alt = [], Qt.KeyboardModifier.AltModifier
    for key in (None, Qt.Key.Key_1, Qt.Key.Key_3, Qt.Key.Key_5, Qt.Key.Key_4):
        if key is not None:
            hand.key(key, alt)
        rest(3)
        if screenshot:
            window.grab().save(f"{screenshot}-{len(frames) // FRAMES}.png")
        reach, turn = 1200 if key else 200, 2 * np.pi / FRAMES
        frames += pan_times(
            hand,
            FRAMES,
            lambda k, r=reach, t=turn: r * QPointF(np.sin(t * k), np.sin(2 * t * k) / 2),
        )

    rows, middle = current.scored.nuclei(), canvas.view.viewRect().center()
    nearest = rows[np.argsort(np.hypot(rows["x"] - middle.x(), rows["y"] - middle.y()))[:FLIPS]]
    before, flips, undos = current.scored.score.whole, [], []
    del rows
    for number, nucleus in enumerate(nearest):
        place = canvas.to_widget(QPointF(float(nucleus["x"]), float(nucleus["y"])))
        said, began = workspace.scores.meaning.text(), perf_counter()
        hand.mouse(QEvent.Type.MouseButtonPress, place, LEFT, LEFT)
        hand.mouse(QEvent.Type.MouseButtonRelease, place, LEFT, NONE)
        QApplication.processEvents()
        flips.append(1000 * (perf_counter() - began))
        assert workspace.scores.meaning.text() != said
        rest((0.3, 1.2)[number % 2])  # Some come while the last is being learned from.
    for _ in nearest:
        began = perf_counter()
        hand.key(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
        QApplication.processEvents()
        undos.append(1000 * (perf_counter() - began))
    wait_for(lambda: workspace.controller.is_settled)
    assert current.scored.score.whole == before

    began = perf_counter()
    workspace.stains.boxes[0].setValue(0.35)
    wait_for(lambda: current.scored.score.whole != before)
    regrading = perf_counter() - began
    window.close()
    frame = np.median(frames), np.percentile(frames, 99)
    return (
        counted,
        opening,
        *frame,
        np.median(flips),
        max(flips),
        max(undos),
        regrading,
        peak_memory_gb(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the counted studies")
    parser.add_argument("--screenshot", help="the start of the names of pictures to save")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folders = [(options.keep or scratch) / size for size in BLOCKS_ACROSS]
        _, drawn = (in_own_process(make, folder, BLOCKS_ACROSS[folder.name]) for folder in folders)
        runs = [
            [in_own_process(play, scratch, folder, options.screenshot) for folder in folders]
            for _ in range(options.runs)
        ]
    if not runs:
        return 0
    small, large = np.transpose(runs, (1, 2, 0))
    targets = {
        "From opening the study to its score (s)": np.inf,
        "Median frame while dragging (ms)": np.inf,
        "99th-percentile frame (ms)": 33,
        "From a flip to its score, median (ms)": np.inf,
        "From a flip to its score, slowest (ms)": 100,
        "Slowest undo (ms)": np.inf,
        "From a new threshold to its score (s)": np.inf,
        "Peak memory (GB)": 3,
    }
    measures = [Measure("Nuclei drawn", [drawn], at_least=500_000), Measure("  counted", large[0])]
    for row, (title, most) in enumerate(targets.items(), 1):
        measures.append(Measure(title, large[row], at_most=most))
        measures.append(Measure("  over the small slide's", large[row] / small[row]))
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
