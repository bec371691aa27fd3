"""A blind check of a mask, in the window."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from dubito.editing.draft import Proposal
from dubito.editing.raster import UNPAINTED
from dubito.geometry import Rect
from dubito.service.evaluation import compare_checks
from dubito.service.labelling.navigation import item_for_rater
from dubito.study.vocabulary import SelectionReason, Split, View
from dubito_app.viewer.pyramid import to_qt
from dubito_app.window.trust.check_dialog import CheckDialog
from dubito_app.window.trust.view import TrustView
from dubito_app.window.widgets.dialogs import Message
from tests.support.annotator import shown
from tests.support.checks import draw_check, write_fields

Key = Qt.Key


def test_a_crop_is_framed_drawn_blind_and_amended(opened, trained, tmp_path, hand, until, window):
    trained.catalogue.add(write_fields(tmp_path / "more", 1), split=Split.AUDIT)
    workspace = opened(trained)
    editor, checks = workspace.editor, workspace.session.study.checks
    hand.key(Key.Key_P, Qt.KeyboardModifier.ControlModifier)
    window.commands["checks"].trigger()
    until(lambda: workspace.queues.current.filter().view is View.RANDOM_CHECKS)
    until(lambda: not workspace.queues.current.is_loading)
    workspace.navigator.go_to(13)
    until(lambda: workspace.is_ready)
    crop, view = editor.item.crop, workspace.canvas.view.viewRect()
    assert view.contains(to_qt(crop)) and min(view.width(), view.height()) < 2 * crop.width
    assert editor.has_prediction and not (editor.draft.proposal or editor.proposals.maps)
    line = workspace.image_area.confidence
    assert not (line.dhc.text() or line.forecast.text())

    for _ in range(2):
        hand.key(Key.Key_Return)
    assert (
        "Nothing is outlined" in workspace.image_area.banner.advice.text
        and editor.item.crop == crop
    )
    x, y = crop.x + 20, crop.y + 20
    hand.key(Key.Key_P)
    turn = np.linspace(0, 2 * np.pi, 30)
    hand.stroke(*zip(x + 20 + 20 * np.cos(turn), y + 20 + 20 * np.sin(turn), strict=True))
    assert not workspace.quick_fit.is_waiting
    hand.key(Key.Key_Return)
    raster = workspace.session.study.labels.raster(checks.answers([13])[13].revision_id)
    assert raster[y + 20, x + 20] == 1 and (raster != UNPAINTED).sum() == crop.area

    hand.key(Key.Key_Backspace)
    assert editor.item.crop == crop and np.array_equal(editor.draft.strokes, raster)
    until(lambda: workspace.is_ready)
    assert editor.draft.proposal is None
    hand.key(Key.Key_E, Qt.KeyboardModifier.ShiftModifier)
    assert checks.answers([13])[13].class_ids == [0]
    workspace.navigator.go_to(13)
    assert editor.item.crop not in (None, crop)


def test_a_check_is_not_amended_once_the_model_has_been_seen(
    opened, trained, tmp_path, hand, until, window
):
    trained.catalogue.add(write_fields(tmp_path / "more", 1), split=Split.TUNE)
    trained.queues.ask([(13, SelectionReason.RANDOM)])
    workspace = opened(trained)
    editor = workspace.editor
    workspace.navigator.go_to(13)
    until(lambda: workspace.is_ready)
    check = editor.item.check
    editor.submit_empty("reader")
    editor.open(workspace.session.study.items.get(13))
    workspace.navigator.reopen()
    until(lambda: editor.draft.proposal is not None)
    editor.open(item_for_rater(workspace.session, 13, "reader", check=check))
    hand.stroke((check.crop.x + 9, check.crop.y + 9), (check.crop.x + 40, check.crop.y + 40))
    assert not editor.touched and not window.commands["accept"].isEnabled()
    assert "cannot be changed" in workspace.image_area.banner.advice.text
    editor.undo()
    assert not editor.touched and not window.commands["undo"].isEnabled()

    queue = workspace.queues.review
    workspace.queues.setCurrentWidget(queue)
    until(lambda: not queue.is_loading)
    workspace.navigator.go_to(13)
    editor.open(item_for_rater(workspace.session, 13, "reader", check=check))
    queue.table.clicked.emit(queue.table.currentIndex())
    assert editor.item.id == 13 and editor.item.crop is None


def test_keys_meant_for_a_check_do_not_label_an_unfinished_item(
    opened, trained, tmp_path, until, window
):
    trained.catalogue.add(write_fields(tmp_path / "more", 1), split=Split.AUDIT)
    begun = trained.drafts.open(trained.items.get(13))
    begun.draft.proposal = Proposal(None, np.zeros_like(begun.draft.strokes))
    begun.draft.paint(Rect(0, 0, 5, 5), np.ones((5, 5), bool), 1)
    begun.draft.end_gesture()
    trained.drafts.save(begun)
    trained.queues.ask([(13, SelectionReason.RANDOM)])
    workspace = opened(trained)
    study = workspace.session.study
    workspace.navigator.go_to(13)
    until(lambda: workspace.is_ready)
    assert "This is not a check" in workspace.image_area.banner.advice.text
    for command in ("empty", "accept"):
        window.commands[command].trigger()
        QTest.keyClick(shown(window, Message), Key.Key_Return)
        assert not shown(window, Message) and study.items.get(13).revision_id is None
    window.commands["strokes"].trigger()
    (label,) = (b for b in shown(window, Message).buttons.buttons() if "whole" in b.text())
    label.click()
    assert study.items.get(13).revision_id and study.items.get(13).crop


def test_checks_show_their_progress_and_are_inspected_from_the_trust_view(
    opened, trained, tmp_path, until, window
):
    trained.catalogue.add(write_fields(tmp_path / "more", 1), split=Split.AUDIT)
    trained.queues.ask([(13, SelectionReason.RANDOM)])
    workspace = opened(trained)
    workspace.loop_bridge.loop.set_paused(True)
    crop = workspace.session.study.items.get(13).crop
    draw_check(workspace.session, 13)
    workspace.session.study.queues.ask([(13, SelectionReason.RANDOM)])
    crops = [crop, workspace.session.study.items.get(13).crop]
    draw_check(workspace.session, 13)
    workspace.session.study.queues.ask([(13, SelectionReason.RANDOM)])
    workspace.queues.show_view(View.RANDOM_CHECKS)
    until(lambda: not workspace.queues.review.is_loading)
    labels = workspace.queues.review.findChildren(QLabel)
    assert any(label.text().startswith("2 answered, ") for label in labels)

    until(lambda: not workspace.file_actions.busy)
    workspace.trust.show_view()
    until(lambda: shown(window, TrustView))
    _, check = compare_checks(workspace.session, 13, workspace.loop_bridge.active_id)
    crop, view = crops[check.number], shown(window, TrustView)
    view.check_chosen.emit(13, workspace.loop_bridge.active_id, check.number)
    until(lambda: shown(window, CheckDialog))
    dialog = shown(window, CheckDialog)
    assert [canvas.item.crop for canvas in dialog.canvases] == [crop, crop]
    assert [(raster != UNPAINTED).sum() for raster in check.rasters] == [crop.area] * 2
    assert f"Dice {check.dice:.3f}" in dialog.summary.text()
    assert dialog.open_item.text() == "Answer its next check"
    dialog.open_item.click()
    assert workspace.editor.item.id == 13 and not shown(window, TrustView)
