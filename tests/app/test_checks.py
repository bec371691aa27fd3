"""A blind check of a mask, in the window."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from dubito.editing.raster import UNPAINTED
from dubito.service.evaluation import compare_checks
from dubito.service.labelling.navigation import item_for_rater
from dubito.study.vocabulary import SelectionReason, Split, View
from dubito_app.viewer.pyramid import to_qt
from dubito_app.window.trust.check_dialog import CheckDialog
from dubito_app.window.trust.view import TrustView
from tests.support.annotator import shown
from tests.support.checks import draw_check, write_fields

Key = Qt.Key


def test_a_crop_is_framed_drawn_blind_and_amended(opened, trained, tmp_path, hand, until, window):
    trained.catalogue.add(write_fields(tmp_path / "more", 1), split=Split.AUDIT)
    workspace = opened(trained)
    editor, checks = workspace.editor, workspace.session.study.checks
    hand.key(Key.Key_P, Qt.KeyboardModifier.ControlModifier)
    window.commands["checks"].trigger()
    assert workspace.queues.current.filter().view is View.RANDOM_CHECKS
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


def test_checks_show_their_progress_and_are_inspected_from_the_trust_view(
    opened, trained, tmp_path, until, window
):
    trained.catalogue.add(write_fields(tmp_path / "more", 1), split=Split.AUDIT)
    trained.queues.ask([(13, SelectionReason.RANDOM)])
    workspace = opened(trained)
    workspace.loop_bridge.loop.set_paused(True)
    crop = workspace.session.study.items.get(13).crop
    draw_check(workspace.session, 13)
    workspace.queues.show_view(View.RANDOM_CHECKS)
    until(lambda: not workspace.queues.review.is_loading)
    labels = workspace.queues.review.findChildren(QLabel)
    assert any(label.text().startswith("1 answered, ") for label in labels)

    until(lambda: not workspace.file_actions.busy)
    workspace.trust.show_view()
    until(lambda: shown(window, TrustView))
    shown(window, TrustView).check_chosen.emit(13, workspace.loop_bridge.active_id)
    until(lambda: shown(window, CheckDialog))
    dialog = shown(window, CheckDialog)
    assert [canvas.item.crop for canvas in dialog.canvases] == [crop, crop]
    (check,) = compare_checks(workspace.session, 13, workspace.loop_bridge.active_id)
    assert [(raster != UNPAINTED).sum() for raster in check.rasters] == [crop.area] * 2
    assert f"Dice {check.dice:.3f}" in dialog.summary.text()
    dialog.open_item.click()
    assert workspace.editor.item.id == 13 and not shown(window, TrustView)
