"""300 queries of nuclei through the window while training runs, then a slide, then SAM.

python -m tests.benchmarks.annotation_day [--seeds 0 1] [--queries 300] [--screenshot FILE]

The day has no starter model. It downloads SAM 2.1 if that is not on this computer.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt

from dubito.learning.events import Activity
from dubito.learning.model_io.downloads import SAM, fetched
from dubito.learning.model_io.readiness import model_in_use
from dubito.service.create import create_study
from dubito.steps import unwatched
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.vocabulary import View
from tests.benchmarks import corrections, data
from tests.benchmarks.harness import (
    Measure,
    frame_times,
    in_own_process,
    memory_gb,
    open_window,
    report,
    rest,
    wait_for,
)
from tests.support.annotator import LEFT, NONE, Annotator
from tests.support.clinical import write_huge_slide
from tests.support.matching import object_f1

Key, CTRL = Qt.Key, Qt.KeyboardModifier.ControlModifier
LOOKING_SECONDS = 1.0
"""Before each answer. A person takes longer, and so gives the model more time."""
AROUND = 15
"""Queries each way, over which a figure "at" a query is a median."""
MOST = {
    "brush to paint on a small image, 99th percentile (ms)": 16,
    "brush to paint on a slide, 99th percentile (ms)": 16,
    "click to outline, slowest (ms)": 300,
    "time per item, last over query 30": 1.1,
    "memory, last over query 30": 1.1,
    "gestures over those from a blank field": 0.2,
}


class Day:
    def __init__(self, window):
        self.window, self.hand, self.workspace = window, Annotator(window), window.workspace
        self.log = defaultdict(list)

    def answer(self):
        editor, hand = self.workspace.editor, self.hand
        item, truth = editor.item, data.objects_of(editor.item.path)
        tried, gestures, stroke = set(), 0, self._time_a_stroke()
        self.workspace.canvas.zoom_by(8 / self.workspace.canvas.zoom)
        while True:
            if gesture := corrections.next_gesture(self._ids(), truth, tried):
                gestures += 1
                self._make(*gesture)
                continue
            rest(LOOKING_SECONDS)
            if not corrections.next_gesture(self._ids(), truth, set(tried)):
                break
        self.log["F1"].append(object_f1(self._ids(), truth))
        if editor.draft.proposal is None:
            hand.key(Key.Key_G)
        while editor.item.id == item.id:
            rest(0.4)
            pressed = perf_counter()
            hand.enter()
        wait_for(lambda: self.workspace.is_ready, every=0.002)
        self.log["seconds"].append(perf_counter() - pressed + stroke)
        self.log["memory"].append(memory_gb())
        self.log["gestures"].append(gestures)
        self.log["from blank"].append(corrections.gestures_from_blank(truth))

    def brush_times(self, count):
        """A long stroke that is then undone."""
        hand, centre = self.hand, QPointF(self.workspace.canvas.rect().center())

        def place(k):
            return centre + QPointF(200 * np.sin(k / 17), 150 * np.sin(k / 11))

        hand.key(Key.Key_B)
        hand.mouse(QEvent.Type.MouseButtonPress, place(0), LEFT, LEFT)
        times = frame_times(
            count, lambda k: hand.mouse(QEvent.Type.MouseMove, place(k), NONE, LEFT)
        )
        hand.release()
        hand.key(Key.Key_Z, CTRL)
        return times

    def click_times(self):
        """On ten nuclei of each of three items, while the next is being embedded."""
        editor, times = self.workspace.editor, []
        self.hand.key(Key.Key_A)
        for _ in range(3):
            wait_for(lambda: self.workspace.clicks.is_ready_for(editor.item))
            truth = data.objects_of(editor.item.path)
            for number in np.unique(truth[truth > 0])[:10]:
                began, before = perf_counter(), editor.draft.applied
                self.hand.stroke(corrections.deepest(truth == number))
                wait_for(lambda before=before: editor.draft.applied > before, 0.002, limit=20)
                times.append(1000 * (perf_counter() - began))
                rest(0.5)
            self.hand.key(Key.Key_PageDown)
        self.hand.key(Key.Key_B)
        return times

    def _time_a_stroke(self):
        """The same on every item, saved and undone, since the corrections differ."""
        self.hand.key(Key.Key_B)
        began = perf_counter()
        self.hand.stroke(*((20 + 4 * k, 20) for k in range(10)))
        self.hand.key(Key.Key_Z, CTRL)
        rest(0)
        return perf_counter() - began

    def _ids(self):
        editor = self.workspace.editor
        return editor.object_tools(editor.draft).ids

    def _make(self, key, path):
        self.hand.key(key)
        self.hand.stroke(*path)
        if self.workspace.toolbox.is_drawing:
            self.hand.key(Key.Key_Return)
        if self.workspace.editor.draft.proposal is not None:
            wait_for(lambda: not self.workspace.quick_fit.is_waiting)


def on_a_slide(day, scratch):
    workspace = day.workspace
    write_huge_slide(scratch / "generated.svs", 31_623, 25_298)
    workspace.file_actions.add([scratch / "generated.svs"])
    wait_for(lambda: not workspace.file_actions.busy)
    workspace.queues.show_view(View.ALL)
    workspace.queues.review.search.setText("generated")
    wait_for(lambda: any(i.image.grid for i in workspace.queues.review.following(None, 1)))
    workspace.navigator.go_to(workspace.queues.review.following(None, 1)[0].id)
    day.window.activateWindow()
    wait_for(lambda: workspace.is_ready and day.window.isActiveWindow())
    workspace.canvas.setFocus()
    workspace.loop_bridge.loop.train(120)
    wait_for(lambda: workspace.loop_bridge.runner.working.activity is Activity.TRAINING)
    return [time for _ in range(6) for time in day.brush_times(100)]


def play(seed, options):
    with TemporaryDirectory() as name:
        scratch, preset, brush = Path(name), preset_named("nuclei"), []
        with create_study(
            scratch / "Nuclei", [], Settings(seed=seed), preset, None, False
        ) as study:
            study.catalogue.add(data.images_in("nuclei/train"))
        window = open_window(scratch)
        window.open_study(scratch / "Nuclei")
        day = Day(window)
        wait_for(lambda: day.workspace.editor.item and day.workspace.is_ready)
        for number in range(1, options.queries + 1):
            if number % 30 == 0:
                brush += day.brush_times(100)
                print(
                    number, {k: f"{np.mean(v[-30:]):.3f}" for k, v in day.log.items()}, flush=True
                )
            day.answer()
        if options.screenshot:
            window.grab().save(options.screenshot)
        learned = day.workspace.loop_bridge.active.figures.labels
        clicks, slide = day.click_times(), on_a_slide(day, scratch)
        window.close()
    log = {name: np.array(values) for name, values in day.log.items()}
    early, late = (
        {name: np.median(values[part]) for name, values in log.items()}
        for part in (slice(30 - AROUND, 30 + AROUND), slice(-2 * AROUND, None))
    )
    figures = (
        *(np.percentile(times, 99) for times in (brush, slide)),
        max(clicks),
        *(late[name] / early[name] for name in ("seconds", "memory")),
        log["gestures"].sum() / log["from blank"].sum(),
    )
    return dict(zip(MOST, figures, strict=True)) | {
        "the same, on the last 100": log["gestures"][-100:].sum() / log["from blank"][-100:].sum(),
        "the same, on the median field": np.median(log["gestures"] / log["from blank"]),
        "share of gestures on the worst 5% of fields": np.sort(log["gestures"])[
            -options.queries // 20 :
        ].sum()
        / log["gestures"].sum(),
        "labels behind the last version in use": learned,
        "fields that reached the goal": np.mean(log["F1"] >= corrections.GOAL),
        "brush to paint, median (ms)": np.median(brush + slide),
        "click to outline, median (ms)": np.median(clicks),
        "time per item at query 30 (ms)": 1000 * early["seconds"],
        "memory at query 30 (GB)": early["memory"],
    }


def with_the_starter():
    """On the test images, from which nothing learns."""
    with (
        TemporaryDirectory() as scratch,
        create_study(Path(scratch), [], Settings(), preset_named("nuclei")) as study,
    ):
        model, counts = model_in_use(study)[-1], []
    for path in data.images_in("nuclei/test"):
        truth = data.objects_of(path)
        mending = corrections.gestures_to_mend(data.predicted(model, path), truth)
        counts.append((mending, corrections.gestures_from_blank(truth)))
    return np.divide(*np.sum(counts, 0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--screenshot", help="save a picture of the window after the last query")
    options = parser.parse_args()
    fetched(SAM, True, unwatched)
    runs = [in_own_process(play, seed, options) for seed in options.seeds]
    runs[0]["gestures over a blank field's, with the starter"] = in_own_process(with_the_starter)
    return report(
        Measure(name, [run[name] for run in runs if name in run], at_most=MOST.get(name, np.inf))
        for name in runs[0]
    )


if __name__ == "__main__":
    sys.exit(main())
