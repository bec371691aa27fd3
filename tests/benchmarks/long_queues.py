"""The queues with 100,000 items, against 1,000 in the same run.

    python -m tests.benchmarks.long_queues [--today-only]

The items are fields of one generated image, and their scores are random numbers.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from dubito.learning.events import Activity
from dubito.learning.tasks.registry import task_for
from dubito.steps import finish
from dubito.study.db.database import in_chunks
from dubito.study.records import ItemScore, RoundMetrics
from dubito.study.settings import Settings
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome
from dubito_app.window.training.loop_bridge import TORCH_THREAD
from tests.benchmarks.harness import Measure, frame_times, open_window, report, rest, wait_for
from tests.benchmarks.released_figures import released_figures
from tests.support.annotator import Annotator
from tests.support.synthetic import save

FIELD = 16
FILTERING, SLOWEST = "Filtering it, in the background", "Slowest view or filter, in the background"


def make_study(folder, rows, columns):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 255, (rows * FIELD, columns * FIELD), np.uint8)
    with Study.create(folder, ["a"], Settings(whole_up_to=FIELD, field_side=FIELD)) as study:
        study.catalogue.add([save(folder / "noise.png", pixels)])
        model = TORCH_THREAD.submit(
            lambda: finish(task_for(study, 1).trainer(None, 0).candidate())
        ).result()
        study.versions.add(
            model.weights(), model.stored_config, Outcome.UNCHECKED, RoundMetrics(0, 0), (), 0
        )
        for ids in in_chunks(range(1, rows * columns + 1), 5000):
            study.scores.store(1, {k: ItemScore(rng.random(), rng.random(), []) for k in ids})


def measure(window, folder):
    def until_listed(act):
        began = perf_counter()
        act()
        wait_for(lambda: not window.workspace.queues.current.is_loading, every=0.001)
        return 1000 * (perf_counter() - began)

    hand = Annotator(window)
    opening = until_listed(lambda: window.open_study(folder))
    workspace, review = window.workspace, window.workspace.queues.review
    hand.key(Qt.Key.Key_P, Qt.KeyboardModifier.ControlModifier)
    wait_for(lambda: workspace.loop_bridge.runner.working.activity is Activity.PAUSED)
    sorting = until_listed(lambda: hand.key(Qt.Key.Key_2, Qt.KeyboardModifier.ControlModifier))
    filtering = until_listed(lambda: review.split.setCurrentText("Teaching"))
    others = []
    for box in (review.view, review.status, review.dhc):
        choices = [*range(1, box.count()), 0]
        others += [until_listed(partial(box.setCurrentIndex, k)) for k in choices]
    for text in ("noise", ""):
        review.search.setText(text)
        others.append(until_listed(review.reload))
        rest(0.6)
    bar = review.table.verticalScrollBar()
    scrolling = frame_times(200, lambda k: bar.setValue(bar.maximum() * k // 200))
    enters = []
    for _ in range(20):
        wait_for(lambda: workspace.is_ready)
        rest(0.6)
        pressed = perf_counter()
        hand.key(Qt.Key.Key_Return)
        while not workspace.canvas.pyramid.drawn:
            QApplication.processEvents()
        enters.append(1000 * (perf_counter() - pressed))
    window.close_study()
    return {
        "Opening the study": opening,
        "Sorting the Review queue, in the background": sorting,
        FILTERING: filtering,
        SLOWEST: max(filtering, *others),
        "99th-percentile frame while dragging the scroll bar": np.percentile(scrolling, 99),
        "Enter to the next item, median": np.median(enters),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--today-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        window = open_window(Path(scratch))
        make_study(Path(scratch, "short"), 25, 40)
        make_study(Path(scratch, "long"), 250, 400)
        runs = [
            [measure(window, Path(scratch, name)) for name in ("short", "long")] for _ in range(3)
        ]
    measures = []
    for name in runs[0][0]:
        limit = 300 if name == SLOWEST else np.inf
        measures.append(Measure(f"{name} (ms)", [long[name] for _, long in runs], at_most=limit))
        measures.append(
            Measure("  over 1,000 items", [long[name] / short[name] for short, long in runs])
        )
    if not options.today_only:
        released = released_figures("long_queues")[f"{FILTERING} (ms)"]
        measures.append(Measure("Filtering in the release (ms)", [released]))
        measures.append(
            Measure("  times as fast", [released / long[FILTERING] for _, long in runs])
        )
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
