"""What the window does on other threads keeps its order, and loses nothing."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event, Timer, get_ident

import numpy as np
import pytest
import shiboken6
from PySide6.QtCore import QObject, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton

from dubito import foreground
from dubito.errors import DamagedStudyError, StorageError
from dubito.service.session import Session
from dubito.study.db.backups import Backups, backups_in
from dubito.study.db.database import DAMAGED, Database
from dubito.study.labels.drafts import Drafts
from dubito.study.vocabulary import Split
from dubito_app.viewer import overlay
from dubito_app.window import main_window
from dubito_app.window.labelling.segment import workspace as mask_workspace
from dubito_app.window.study.maintenance_actions import RestoreDialog
from dubito_app.window.widgets.dialogs import Message
from dubito_app.workers import Pool
from tests.support.annotator import shown
from tests.support.checks import draw_check, write_fields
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
    assert store.items.get(second.id).status == "skipped" and store.stored_drafts.count() == 0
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


def test_what_follows_a_label_that_cannot_be_stored_is_dropped(painted, window, hand, monkeypatch):
    def fail(*_):
        raise StorageError("The disk is full.")

    monkeypatch.setattr(Drafts, "submit", fail)
    first, commands, (second,) = painted.editor.item, window.commands, painted.navigator.ahead(1)
    keys = [commands[name].trigger for name in ("skip", "close", "eraser", "blind")]
    for follow in (*keys, lambda: painted.queues.chosen.emit(second.id), window.close):
        commands["accept"].trigger()
        assert painted.editor.is_submitting
        follow()
        assert window.workspace is painted and painted.editor.item is first
        assert "disk is full" in painted.image_area.banner.advice.text
    assert "disk is full" in shown(window, Message).words.text()
    assert commands["brush"].isChecked() and not commands["blind"].isChecked()
    assert painted.canvas.viewport().cursor().shape() != Qt.CursorShape.BusyCursor


def test_a_label_that_is_being_stored_cannot_be_changed_and_shows_it(painted, hand, until, hold):
    editor, canvas, released = painted.editor, painted.canvas, hold(Drafts, "submit")
    hand.stroke((10, 40), (30, 40))
    editor.undo()
    strokes = editor.draft.strokes.copy()
    hand.key(Key.Key_Return)
    assert canvas.viewport().cursor().shape() == Qt.CursorShape.BusyCursor
    assert canvas.ring.path().isEmpty()
    for change in (editor.undo, editor.redo, editor.mark_as_background):
        change()
        assert np.array_equal(editor.draft.strokes, strokes)
    with pytest.raises(StorageError, match="still being saved"):
        editor.open(None)
    released.set()
    until(lambda: not editor.is_submitting)
    assert canvas.viewport().cursor().shape() != Qt.CursorShape.BusyCursor
    assert not canvas.ring.path().isEmpty()


def test_the_last_listed_check_is_followed_by_a_new_one(study, opened, tmp_path, window, until):
    study.catalogue.add(write_fields(tmp_path / "more", 2), split=Split.AUDIT)
    view = opened(study)
    view.loop_bridge.loop.set_paused(True)
    review, checks = view.queues.review, view.session.study.checks
    window.commands["checks"].trigger()
    until(lambda: review.model.ids and not review.is_loading)
    last = review.model.ids[-1]
    for _ in range(3):  # More may be drawn after the first are listed.
        for item_id in set(review.model.ids) - {last}:
            draw_check(view.session, item_id)
        review.reload()
        view.navigator.go_to(last)
        until(lambda: not review.is_loading and view.is_ready)
    assert review.model.ids == [last]
    window.commands["empty"].trigger()
    until(lambda: not (view.editor.is_submitting or review.is_loading))
    item = view.editor.item
    assert checks.answers([last])
    assert item.id == review.model.ids[0] and not item.check.answer_id


def test_a_change_cannot_be_stopped_or_lost_by_quitting(study, opened, window, until, hold):
    label(study, 1)
    released, may_change = hold(Backups, "make"), Event()
    opened(study)
    window.reopen(lambda: may_change.wait(30))
    for title, go_on in (("Backing the study up", released), ("Making the change", may_change)):
        until(lambda title=title: window.jobs.dialog.windowTitle() == title)
        dialog = window.jobs.dialog
        QTest.keyClick(dialog, Key.Key_Escape)
        assert not (dialog.close() or window.close() or dialog.findChild(QPushButton))
        assert dialog.isVisible()
        go_on.set()
    until(lambda: window.workspace)


def test_a_study_that_is_found_damaged_while_updated_offers_its_backups(
    study, window, until, monkeypatch
):
    def fail(_):
        raise DamagedStudyError(DAMAGED)

    study.backups.make()
    monkeypatch.setattr(main_window, "is_of_older_format", lambda _: True)
    monkeypatch.setattr(Session, "open_as_allowed", fail)
    window.open_study(study.folder)
    until(lambda: window.jobs.dialog is None)
    assert DAMAGED in shown(window, RestoreDialog).words.text()


def test_a_background_write_does_not_begin_while_the_window_reads(tmp_path, monkeypatch):
    def write():
        with database.writing(background=True):
            began.set()

    monkeypatch.setattr(foreground.FOREGROUND, "_thread", get_ident())
    sqlite3.connect(tmp_path / "empty.db").close()
    began = Event()
    with closing(Database(tmp_path / "empty.db", True)) as database, ThreadPoolExecutor(1) as other:
        with database.reading():
            writing = other.submit(write)
            assert database.revision() and not began.wait(0.3)
        writing.result(10)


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
    turn = foreground.ForegroundThread()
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


def test_a_result_for_a_pool_that_has_been_deleted_is_dropped(qtbot):
    owner, may_end, delivered = QObject(), threading.Event(), []
    orphan = Pool(owner, threads=1)
    future = orphan.run(may_end.wait, delivered.append)
    shiboken6.delete(owner)
    may_end.set()
    orphan._executor.shutdown()
    qtbot.wait(10)
    assert future.result() and not delivered
