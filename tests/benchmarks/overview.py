"""The overview with 100,000 items, against 1,000 in the same run.

    python -m tests.benchmarks.overview [--quick images|outlines] [--keep FOLDER]

One study is of whole images, half of them labelled, each with features as long as ResNet-18's. The
other is of fields with outlines, a twentieth of them labelled. Labels, scores and embeddings are
random. The learning loop is paused. The larger study of whole images takes 1.3 GB.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from sqlalchemy import update

from dubito.editing.findings import PRESENT
from dubito.learning.events import Activity
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.study.db import schema
from dubito.study.db.database import in_chunks
from dubito.study.records import ItemScore, LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason
from dubito_app.window.training.loop_bridge import TORCH_THREAD
from tests.benchmarks import long_queues
from tests.benchmarks.harness import Measure, open_window, report, rest, wait_for
from tests.benchmarks.window_actions import Stalls
from tests.benchmarks.window_studies import make_sorting

SMALL, LARGE, FEATURES, APPEARANCE, KINDS = 1000, 100_000, 2806, 11, 12
TARGET_MS = 300


def label_at_random(study, item_ids, marks, rng):
    for some in in_chunks(item_ids, 5000):
        how = Origin.DRAWN, SelectionReason.REVIEW
        labels = {k: LabelSubmission(marks(), f"Rater {rng.integers(3)}", *how) for k in some}
        study.labels.import_many(labels)


def clustered(centres, count, rng):
    noise = rng.standard_normal((count, centres.shape[1]), np.float32)
    return centres[rng.integers(len(centres), size=count)] + 0.5 * noise


def make_images(folder, count):
    TORCH_THREAD.submit(make_sorting, folder, count).result()
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((KINDS, FEATURES), np.float32)
    with Study(folder / "study") as study:
        with study.database.writing() as connection:  # So that no two copies share their features.
            images = schema.images
            connection.execute(update(images).values(downsample=1 + images.c.id * 1e-12))
        sight, ids = FeatureConfig.of(study.options.get()), study.item_columns.ids().tolist()
        for some in in_chunks(ids, 5000):
            keys = [sight.key_of(*shown) for shown in study.items.contents(some).values()]
            vectors = np.tile(clustered(centres, len(keys), rng).astype("f2"), sight.views)
            study.features.put(dict(zip(keys, vectors, strict=True)))
            chances = rng.dirichlet([0.5] * 3, len(some)).tolist()
            scores = (ItemScore(rng.random(), rng.random(), p, strangeness=0) for p in chances)
            study.scores.store(1, dict(zip(some, scores, strict=True)))
        label_at_random(study, ids[220::2], lambda: {int(rng.integers(1, 4)): PRESENT}, rng)


def make_outlines(folder, count):
    long_queues.make_study(folder / "study", count // 200, 200)
    rng, side = np.random.default_rng(0), long_queues.FIELD
    centres = rng.standard_normal((KINDS, APPEARANCE), np.float32)
    with Study(folder / "study") as study:
        for some in in_chunks(range(1, count + 1), 5000):
            study.embeddings.store(dict(zip(some, clustered(centres, len(some), rng), strict=True)))
            shares = rng.random(len(some)).tolist()
            score = partial(ItemScore, expected_quality=0.5, shown_ids=[1], strangeness=0)
            scores = (score(rng.random(), rng.random(), [1 - k, k]) for k in shares)
            study.scores.store(1, dict(zip(some, scores, strict=True)))
        mask = lambda: (rng.random((side, side)) < rng.random()).astype(np.int16)  # noqa: E731
        label_at_random(study, range(1, count + 1, 20), mask, rng)


def gestures(filters):
    """Each sets or clears one filter."""
    boxes = "label", "prediction", "agreement", "state", "rater", "origin", "split"
    for box in (getattr(filters, name) for name in boxes):
        for k in (*range(1, min(4, box.count())), 0):
            yield partial(box.setCurrentIndex, k)
    for box, values in ((filters.most, (0.9, 1)), (filters.least, (0.5, 0))):
        yield from (partial(box.setValue, value) for value in values)
    for box, texts in ((filters.name, ("o", "copy12", "")), (filters.patient, ("1", ""))):
        yield from (partial(box.setText, text) for text in texts)
    yield from (filters.only_selected.click, filters.clear.click)


def measure(window, folder, stalls):
    def painted(act, is_done=lambda: True):
        """Milliseconds until the window has been painted with the result."""
        rest(0.03)
        began = perf_counter()
        act()
        wait_for(is_done, every=0.001)
        QApplication.processEvents()
        window.workspace.overview.repaint()
        return 1000 * (perf_counter() - began)

    def in_background(name, act, is_done):
        with stalls.during(name):
            found[f"{name} (ms)"] = painted(act, is_done)
        found[f"  longest stall, {name.lower()} (ms)"] = stalls.longest.pop(name)[0]

    def shows_a_change(revision_ids):
        return edits.jobs.dialog is None and (browsing.table.revision_ids != revision_ids).any()

    def lasso():
        canvas, left = overview.map.canvas, Qt.MouseButton.LeftButton
        QTest.mousePress(canvas, left, pos=QPoint(1, 1))
        for corner in (QPoint(canvas.width(), 1), QPoint(1, canvas.height())):
            QTest.mouseMove(canvas, corner)
        QTest.mouseRelease(canvas, left, pos=corner)

    window.open_study(folder)
    window.switch_view(is_scoring=False)
    window.turns.finish()
    workspace, found = window.workspace, {}
    window.commands["pause"].trigger()
    wait_for(lambda: workspace.loop_bridge.runner.working.activity is Activity.PAUSED)
    wait_for(lambda: workspace.is_ready)
    rest(3)  # The loop is still looking for items to score.
    in_background(
        "Opening", window.commands["overview"].trigger, lambda: workspace.overview.browsing.table
    )
    overview = workspace.overview
    browsing, edits = overview.browsing, overview.edits
    wait_for(lambda: not overview.loader.is_loading)
    mapper = overview.map.loader
    show_map = partial(overview.tabs.setCurrentIndex, 2)
    in_background("First dots on the map", show_map, lambda: len(mapper.map.ids))
    in_background("Placing the rest", lambda: None, lambda: not mapper.is_loading)
    assert len(mapper.map.ids) == len(browsing.table)
    found["A lasso around half of the map (ms)"] = painted(lasso)
    for page, name in enumerate(("table", "grid", "map")):
        overview.tabs.setCurrentIndex(page)
        times = []
        for gesture in gestures(overview.filters):
            browsing.pick(browsing.rows[::2])
            times.append(painted(gesture))
        found[f"Slowest filter, {name} (ms)"] = max(times)
        found[f"  median, {name} (ms)"] = np.median(times)
    overview.tabs.setCurrentIndex(0)
    sort = overview.table.horizontalHeader().sectionClicked.emit
    found["Slowest sorting (ms)"] = max(
        painted(partial(sort, k)) for k in range(len(overview.table.columns))
    )
    browsing.sort(None)
    browsing.pick(browsing.rows[-len(browsing.rows) // 10 :])
    relabel = edits.relabel.menu().actions()[0].trigger
    for name, act in {"Relabelling a tenth": relabel, "Undoing that": edits.undo.click}.items():
        wait_for(lambda: not overview.loader.is_loading)
        in_background(name, act, partial(shows_a_change, browsing.table.revision_ids))
        print(edits.words.text(), file=sys.stderr)
    overview.reject()
    window.close_study()
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", choices=("images", "outlines"), help="Only that large study.")
    parser.add_argument("--keep", type=Path, help="Where to keep them for another run.")
    options, measures = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        window, stalls = open_window(Path(scratch)), Stalls()
        for kind, make in {"images": make_images, "outlines": make_outlines}.items():
            runs = {}
            for size in (SMALL, LARGE) if not options.quick else [LARGE] * (kind == options.quick):
                folder = (options.keep or Path(scratch)) / f"{kind}-{size}"
                if not folder.exists():
                    folder.mkdir(parents=True)
                    make(folder, size)
                runs[size] = measure(window, folder / "study", stalls)
            for name, value in runs.get(LARGE, {}).items():
                limit = TARGET_MS if name.startswith("Slowest filter") else np.inf
                measures.append(Measure(f"{kind}: {name}", [value], at_most=limit))
                if SMALL in runs and not name.startswith((" ", "Placing")):
                    measures.append(Measure("  over 1,000 items", [value / runs[SMALL][name]]))
    return report(measures)


if __name__ == "__main__":
    sys.exit(main())
