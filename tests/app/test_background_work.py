"""What the window does on other threads keeps its order, and loses nothing."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event, Timer

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from dubito import foreground
from dubito.errors import StorageError
from dubito.study.db.backups import Backups, backups_in
from dubito.study.labels.drafts import Drafts
from dubito_app.viewer import overlay
from dubito_app.window.labelling.segment import workspace as mask_workspace
from tests.support.synthetic import label

Key = Qt.Key


@pytest.fixture
def hold(monkeypatch):
    """Makes a method wait until the event that is returned is set."""
    released = Event()

    def hold(owner, name):
        usual = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *own: released.wait(30) and usual(*own))
        return released

    yield hold
    released.set()


@pytest.fixture
def painted(study, opened, hand, monkeypatch):
    """A view with a stroke on an item, whose label will be stored in the background."""
    monkeypatch.setattr(mask_workspace, "_MOST_PIXELS_AT_ONCE", 0)
    view = opened(study)
    view.loop_bridge.loop.set_paused(True)
    view.quick_fit.set_on(False)
    hand.stroke((10, 10), (30, 10))
    return view


def test_a_key_waits_for_the_label_before_it(painted, hand, hold):
    editor, store = painted.editor, painted.session.study
    first, strokes, released = editor.item, editor.draft.strokes.copy(), hold(Drafts, "submit")
    (second,) = painted.navigator.ahead(1)
    hand.key(Key.Key_Return)
    assert "Saving" in painted.image_area.banner.advice.text
    hand.stroke((10, 40), (30, 40))
    Timer(0.05, released.set).start()
    hand.key(Key.Key_S)
    (revision,) = store.labels.history(first.id)
    assert np.array_equal(store.labels.raster(revision.id), strokes)
    assert store.items.get(second.id).status == "skipped" and store.drafts.count() == 0
    assert editor.item.id not in (first.id, second.id)


def test_a_label_that_cannot_be_stored_stays_in_hand(painted, hand, until, monkeypatch):
    def fail(*_):
        raise StorageError("The disk is full.")

    first = painted.editor.item
    with monkeypatch.context() as patch:
        patch.setattr(Drafts, "submit", fail)
        hand.key(Key.Key_Return)
        until(lambda: "disk is full" in painted.image_area.banner.advice.text)
    assert painted.editor.item is first and painted.editor.touched
    hand.key(Key.Key_Return)
    until(lambda: painted.editor.item.id != first.id)
    assert painted.counts.labelled == 1


def test_a_study_is_opened_again_only_after_its_backup(study, opened, window, until, hold):
    label(study, 1)
    released = hold(Backups, "make")
    opened(study)
    window.commands["close"].trigger()
    window.open_study(study.folder)
    assert window.workspace is None and window.jobs.dialog.isVisible()
    released.set()
    until(lambda: window.workspace)
    assert window.session.writable
    assert [backup.contents() for backup in backups_in(study.folder)] == ["1 labelled"]


def test_a_zoomed_overlay_is_worked_out_only_where_it_newly_shows(painted, qtbot, monkeypatch):
    canvas, areas, indices = painted.canvas, [], overlay._indices
    monkeypatch.setattr(overlay, "_indices", lambda a, *b: areas.append(a.area) or indices(a, *b))
    view = canvas.width() * canvas.height()
    canvas.zoom_by(4)
    canvas.centre_on(QPointF(20, 12))
    canvas.grab()
    assert 0 < max(areas) < 1.1 * view
    areas.clear()
    canvas.pan_on_screen(QPointF(20, 20))
    dragged = canvas.grab().toImage()
    assert 0 < max(areas) < 0.1 * view
    canvas.overlay.update()
    assert canvas.grab().toImage() == dragged


def test_other_threads_give_way_but_not_for_ever(monkeypatch):
    turn = foreground.Foreground()
    with ThreadPoolExecutor(1) as other:
        monkeypatch.setattr(foreground, "_LONGEST_WAIT_SECONDS", 30)
        turn.begin_work()
        turn.give_way()
        waiting = other.submit(turn.give_way)
        with pytest.raises(TimeoutError):
            waiting.result(0.05)
        turn.end_work()
        waiting.result(10)
        monkeypatch.setattr(foreground, "_LONGEST_WAIT_SECONDS", 0.01)
        turn.begin_work()
        other.submit(turn.give_way).result(10)
