"""From a stroke to the new overlay, in the window while a round runs, beside the forest.

python -m tests.benchmarks.quick_fit [--dev] [--seeds 0 1 2]

Five images get twelve strokes each, and are submitted as strokes only. There is no starter. The
forest then gets the same strokes, with both cores to itself and its features computed beforehand.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from dubito.learning.events import Activity
from dubito.metrics.masks import overlap
from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from tests.benchmarks import data, scribbles
from tests.benchmarks.forest import Forest, features
from tests.benchmarks.harness import Measure, in_own_process, open_window, report, rest, wait_for
from tests.support.annotator import Annotator
from tests.support.synthetic import save

BUSY = (Activity.TRAINING, Activity.CHECKING, Activity.RECALIBRATING, Activity.SCORING)
SECONDS_PER_STROKE = 0.7
FOREST_TIMED_EVERY = 6


def paint(hand, workspace, stroke):
    """Seconds from lifting the brush until the overlay is repainted, or None outside a round."""
    k, start, end = stroke
    hand.key(Qt.Key(Qt.Key.Key_0 + k))
    hand.stroke(start, end, release=False)
    rest(0.3)
    in_round, lifted = workspace.loop_bridge.runner.working.activity in BUSY, perf_counter()
    hand.release()
    wait_for(lambda: not workspace.quick_fit.is_waiting, every=0.002)
    for _ in range(3):
        QApplication.processEvents()
    seconds = perf_counter() - lifted
    rest(SECONDS_PER_STROKE - 0.3 - seconds)
    return seconds if in_round else None


def in_window(name, seed, dev):
    """The waits, each image's last Dice, and the strokes as they stood after each."""
    fields, rng = scribbles.fields(name, dev), np.random.default_rng(seed)
    waits, dices, rasters = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "study")
        with Study.create(folder, data.CLASSES[name], Settings(seed=seed)) as study:
            paths = [save(Path(scratch, f"{k}.png"), f[0].squeeze()) for k, f in enumerate(fields)]
            study.catalogue.add(paths, split=Split.TRAIN)
        window = open_window(Path(scratch))
        window.open_study(folder)
        hand, workspace = Annotator(window), window.workspace
        workspace.pen.resize(scribbles.BRUSH)
        for item_id, (_, truth) in enumerate(fields, 1):
            workspace.navigator.go_to(item_id)
            wait_for(lambda: workspace.is_ready)
            rasters.append([])
            for stroke in scribbles.strokes_on(truth, rng):
                waits.append(paint(hand, workspace, stroke))
                rasters[-1].append(workspace.editor.draft.strokes.copy())
            dices.append(overlap(workspace.editor.draft.corrected(), truth).mean_dice)
            hand.key(Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
        window.close()
    return [wait for wait in waits if wait is not None], dices, rasters


def with_forest(name, seed, dev, rasters):
    fields, earlier, waits, dices = scribbles.fields(name, dev), [], [], []
    for (pixels, truth), stages in zip(fields, rasters, strict=True):
        found = features(pixels)
        for strokes in stages[FOREST_TIMED_EVERY - 1 :: FOREST_TIMED_EVERY]:
            began = perf_counter()
            mask = Forest([*earlier, (found, strokes)], 1, seed).predict(found)
            waits.append(perf_counter() - began)
        earlier.append((found, strokes))
        dices.append(overlap(np.where(strokes >= 0, strokes, mask), truth).mean_dice)
    return waits, dices


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    measures = []
    for name in ("ihc-ki67", "nuclei"):
        rows = []
        for seed in options.seeds:
            waits, dices, rasters = in_own_process(in_window, name, seed, options.dev)
            their_waits, their_dices = with_forest(name, seed, options.dev, rasters)
            wait, their_wait = np.median(waits), np.median(their_waits)
            dice, their_dice = np.mean(dices), np.mean(their_dices)
            print(name, seed, np.round(dices, 3), np.round(their_dices, 3), flush=True)
            rows.append(
                [
                    wait,
                    max(waits),
                    their_wait,
                    their_wait / wait,
                    dice,
                    their_dice,
                    dice - their_dice,
                ]
            )
        targets = {
            "median wait (s)": {"at_most": 1},
            "longest wait (s)": {"at_most": 1},
            "the forest's median wait (s)": {},
            "times faster": {"at_least": 4},
            "Dice": {},
            "the forest's Dice": {},
            "lead": {"at_least": 0},
        }
        for (title, target), values in zip(targets.items(), np.transpose(rows), strict=True):
            measures.append(Measure(f"{name}: {title}", list(values), **target))
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
