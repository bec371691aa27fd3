"""The tools, answers, history and settings of a day's labelling, by mouse and keys."""

import json

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants as hub_settings
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QPointingDevice, QTabletEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QDialog,
    QDockWidget,
    QHeaderView,
    QInputDialog,
    QLineEdit,
    QSlider,
)

from dubito.editing.raster import UNPAINTED
from dubito.learning.model_io.downloads import SAM, is_downloaded
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split, Status, View
from dubito_app.window.actions.keys_dialog import KeysDialog
from dubito_app.window.labelling.history.dialog import HistoryDialog
from dubito_app.window.study.classes_dialog import ClassesDialog
from tests.support.annotator import LEFT, PLAIN, shown
from tests.support.synthetic import dice, label, save

Key, SHIFT, CTRL = Qt.Key, Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
REAL_HUB = hub_settings.HF_HUB_CACHE
Y, X = np.indices((96, 96))
DISC = np.hypot(Y - 30, X - 30) < 14


@pytest.fixture
def plain(tmp_path, opened, window):
    """Three images of one disc, with two classes, no model and no quick fit."""
    study, rng = Study.create(tmp_path / "s", ["one", "two"]), np.random.default_rng(0)
    pictures = ((40 + 150 * DISC + rng.normal(0, 4, DISC.shape)).astype(np.uint8) for _ in "abc")
    paths = [save(tmp_path / f"{k}.png", picture) for k, picture in enumerate(pictures)]
    study.catalogue.add(paths, split=Split.TRAIN)
    window.preferences.quick_fit = False
    workspace = opened(study)
    window.commands["pause"].trigger()
    return workspace


@pytest.fixture
def back(window, until):
    def give_keys_back():
        window.activateWindow()
        until(window.isActiveWindow)
        until(lambda: window.workspace.editor.item and window.workspace.canvas.pyramid.drawn)
        window.workspace.canvas.setFocus()

    return give_keys_back


def square(hand, x, y, side=20):
    hand.key(Key.Key_P)
    hand.stroke((x, y), (x + side - 1, y), (x + side - 1, y + side - 1), (x, y + side - 1))


def objects_of(workspace):
    ids = workspace.editor.object_tools(workspace.editor.draft).ids
    return sorted(np.unique(ids[ids > 0], return_counts=True)[1].tolist())


def test_objects_are_drawn_split_merged_changed_and_still_undone_after_enter(plain, hand, back):
    item_id = plain.editor.item.id
    for x in (10, 30, 60):
        square(hand, x, 10)
    assert objects_of(plain) == [400] * 3
    for key, path in {Key.Key_J: [(20, 20), (40, 20)], Key.Key_X: [(70, 20)]}.items():
        hand.key(key)
        hand.stroke(*path)
    assert objects_of(plain) == [800]
    hand.key(Key.Key_K)
    hand.stroke((20, 2), (20, 40))
    hand.key(Key.Key_C)
    hand.key(Key.Key_2)
    hand.stroke((5, 5), (22, 5), (22, 35), (5, 35))
    hand.key(Key.Key_Return)
    revision_id = plain.session.study.items.get(item_id).revision_id
    raster, ids = (
        plain.session.study.labels.raster(revision_id),
        plain.session.study.labels.objects(revision_id),
    )
    assert (raster[20, [15, 40, 70]] == [2, 1, 0]).all() and len(np.unique(ids)) == 3
    back()
    hand.key(Key.Key_Backspace)
    assert not plain.editor.touched
    for _ in ("background", "class", "split", "delete"):
        hand.key(Key.Key_Z, CTRL)
    assert objects_of(plain) == [400, 800] and plain.editor.draft.strokes.max() == 1


def test_keys_act_on_an_open_polygon_and_not_on_the_item(plain, hand):
    item_id = plain.editor.item.id
    hand.key(Key.Key_P)
    for corner in ((10, 10), (29, 10), (29, 29), (80, 80)):
        hand.stroke(corner)
    hand.key(Key.Key_Backspace)
    hand.stroke((10, 29))
    hand.key(Key.Key_Return)
    hand.stroke((50, 50))
    hand.key(Key.Key_Escape)
    assert plain.editor.item.id == item_id and objects_of(plain) == [400]
    assert not plain.toolbox.is_drawing


def test_the_wand_the_fill_and_a_brush_that_spares(plain, hand, until):
    hand.key(Key.Key_W)
    until(lambda: hand.stroke((30, 30)) or plain.editor.touched)
    strokes = plain.editor.draft.strokes
    assert dice(strokes == 1, DISC) > 0.95
    before = strokes == 1
    for key in ((Key.Key_B,), (Key.Key_B, SHIFT), (Key.Key_2,)):
        hand.key(*key)
    hand.stroke((0, 30), (95, 30))
    assert ((strokes == 1) == before).all() and strokes[30, 70] == 2
    hand.key(Key.Key_F)
    hand.key(Key.Key_0)
    hand.stroke((5, 90))
    assert (strokes[[5, 90], 90] == [UNPAINTED, 0]).all()


def test_a_light_stylus_paints_a_thinner_line(plain, hand):
    plain.pen.resize(21)
    for y, pressure in ((20, 0.1), (60, 1)):
        place = QPointF(5, 5)
        how = pressure, 0, 0, 0, 0, 0, PLAIN, LEFT, LEFT
        pen = QPointingDevice.primaryPointingDevice()
        event = QTabletEvent(QEvent.Type.TabletPress, pen, place, place, *how)
        QApplication.sendEvent(plain.canvas.viewport(), event)
        hand.stroke((10, y), (80, y))
    painted = plain.editor.draft.strokes[:, 40] == 1
    assert (painted[:40].sum(), painted[40:].sum()) == (7, 21)


def test_a_stroke_with_no_mouse(plain, hand):
    hand.key(Key.Key_Right)
    QTest.keyPress(plain.canvas, Key.Key_Z)
    for _ in range(4):
        hand.key(Key.Key_Right, SHIFT)
    QTest.keyRelease(plain.canvas, Key.Key_Z)
    assert len(plain.editor.draft.patches) == 1 and (plain.editor.draft.strokes[48] == 1).sum() > 25


def test_empty_unusable_and_a_question_are_different_answers(plain, hand, window, back, until):
    study, ids = plain.session.study, []
    for key, words in ((Key.Key_E, None), (Key.Key_U, "Blurred"), (Key.Key_A, "<b>Fold?")):
        back()
        ids.append(plain.editor.item.id)
        hand.key(key, SHIFT)
        if words:
            QTest.keyClicks(shown(window, QInputDialog).findChild(QLineEdit), f"{words}\r")
    items = study.items.several(ids)
    assert [item.status for item in items] == [Status.LABELLED, Status.UNUSABLE, Status.REFERRED]
    assert not study.labels.raster(items[0].revision_id).any()
    plain.queues.setCurrentWidget(plain.queues.review)
    until(lambda: "“<b>Fold?”" in plain.image_area.banner.advice.text)
    back()
    hand.key(Key.Key_R, SHIFT)
    QTest.keyClicks(shown(window, QInputDialog).findChild(QLineEdit), "No\r")
    assert (study.items.get(ids[2]).status, study.items.get(ids[2]).comment) == (Status.OPEN, "No")


def test_a_second_opinion_is_unswayed_and_a_disagreement_is_settled(
    plain, hand, window, back, until
):
    item_id = plain.editor.item.id
    label(plain.session.study, item_id, DISC.astype(np.int16))
    plain.queues.show_view(View.SECOND)
    until(lambda: plain.editor.item.is_second_opinion)
    back()
    assert (
        plain.editor.draft.strokes.max() == UNPAINTED and not window.commands["history"].isEnabled()
    )
    square(hand, 20, 20, 12)
    plain.editor.open(plain.session.study.items.get(item_id))
    square(hand, 60, 60)
    assert not plain.editor.touched and not window.commands["accept"].isEnabled()
    plain.navigator.reopen()
    back()
    hand.key(Key.Key_G)
    hand.key(Key.Key_Return)
    plain.queues.loaded.emit()
    assert plain.editor.item is None
    plain.queues.show_view(View.DISPUTES)
    until(lambda: plain.editor.item and plain.editor.item.is_disputed)
    hand.key(Key.Key_H, CTRL | SHIFT)
    history = shown(window, HistoryDialog)
    until(history.sides[0].use.isEnabled)
    assert f"Dice {288 / (144 + DISC.sum()):.2f}" in history.agreement.text()
    QTest.mouseClick(history.sides[0].use, LEFT)
    *_, settled = plain.session.study.labels.history(item_id)
    assert (
        settled.choice is SelectionReason.SETTLED
        and (plain.session.study.labels.raster(settled.id) == DISC).all()
    )


def test_back_after_a_second_opinion_shows_ones_own_and_mends_it(plain, hand, back, until):
    item_id, labels = plain.editor.item.id, plain.session.study.labels
    label(plain.session.study, item_id, DISC.astype(np.int16))
    plain.queues.show_view(View.SECOND)
    until(lambda: plain.editor.item.is_second_opinion)
    back()
    square(hand, 60, 60)
    hand.key(Key.Key_Return)
    plain.queues.reload()
    until(lambda: not plain.queues.review.is_loading)
    hand.key(Key.Key_Backspace)
    back()
    assert plain.editor.is_blind and "your own" in plain.image_area.banner.advice.text
    assert plain.editor.draft.strokes[65, 65] == 1 and not plain.editor.draft.strokes[DISC].any()
    hand.key(Key.Key_Z, CTRL)
    square(hand, 20, 20, 12)
    hand.key(Key.Key_Return)
    first, slip, mended = labels.history(item_id)
    assert (slip.is_opinion, mended.is_opinion) == (False, True)
    assert mended.choice is SelectionReason.SECOND_OPINION
    assert plain.session.study.items.get(item_id).revision_id == first.id
    hand.key(Key.Key_Backspace)
    plain.queues.show_view(View.DISPUTES)
    until(lambda: plain.editor.item.is_disputed)


def test_blind_mode_shows_the_prediction_only_after_the_answer(
    trained, opened, window, hand, until
):
    window.preferences.blind = True
    workspace = opened(trained)
    item_id = workspace.editor.item.id
    assert (
        workspace.editor.draft.proposal is None and not workspace.image_area.confidence.dhc.text()
    )
    hand.key(Key.Key_E, SHIFT)
    assert "Dice 0.00" in workspace.image_area.banner.advice.text
    assert not workspace.session.study.labels.history(item_id)[0].prediction_shown
    hand.key(Key.Key_Backspace)
    until(lambda: workspace.editor.draft.proposal)


def test_one_key_goes_to_the_most_doubtful_spot(trained, opened, hand, until):
    workspace = opened(trained)
    entropy = np.zeros((64, 64), np.float16)
    entropy[8:13, 48:53] = 0.69
    workspace.editor.proposals.maps["entropy"] = entropy
    hand.key(Key.Key_V)
    until(lambda: workspace.canvas.pose.centre.toTuple() == pytest.approx((50.5, 10.5)))


def test_classes_change_around_unfinished_work(plain, hand, window, back, until):
    item_id = plain.editor.item.id
    square(hand, 10, 10)
    hand.key(Key.Key_L, CTRL)
    dialog = shown(window, ClassesDialog)
    QTest.mouseClick(dialog.add, LEFT)
    QTest.keyClicks(dialog.names[2], "Two\r")
    assert "already a class" in dialog.problem.text()
    QTest.keyClick(dialog.merges[0], Key.Key_Down)
    QTest.keyClicks(dialog.names[2], " more\r")
    until(lambda: window.workspace)
    back()
    workspace = window.workspace
    assert [c.name for c in workspace.session.study.classes] == ["two", "Two more"]
    assert (
        workspace.editor.item.id == item_id and (workspace.editor.draft.strokes == 2).sum() == 400
    )


def test_keys_theme_panels_and_the_place_are_remembered(plain, hand, window, back):
    hand.key(Key.Key_PageDown)
    item_id = plain.editor.item.id
    plain.findChild(QDockWidget, "Learning").close()
    hand.key(Key.Key_F1)
    keys = shown(window, KeysDialog)
    keys.choose("accept")
    QTest.keyClick(keys.new_key, Key.Key_S)
    assert "Skip" in keys.said.text()
    keys.accept()
    for is_light in (True, False):
        window.commands["light"].trigger()
        window.turns.finish()
        back()
        assert (window.palette().window().color().lightness() > 200) == is_light
    workspace = window.workspace
    assert (
        workspace.editor.item.id == item_id
        and "press S." in workspace.image_area.banner._words.text()
    )
    assert workspace.findChild(QDockWidget, "Learning").isHidden()
    square(hand, 10, 10)
    hand.key(Key.Key_S)
    assert workspace.session.study.items.get(item_id).status is Status.LABELLED


def test_every_control_has_a_name_and_all_fits_a_small_screen(plain, window):
    assert window.minimumSizeHint().width() <= 1200 and window.minimumSizeHint().height() <= 650
    for kind in (QAbstractButton, QComboBox, QSlider, QLineEdit, QAbstractItemView):
        for control in window.findChildren(kind):
            is_qt_s_own = control.objectName().startswith("qt_") or isinstance(control, QHeaderView)
            if control.isVisible() and not is_qt_s_own:
                assert control.accessibleName() or getattr(control, "text", str)(), control


def test_click_to_outline_asks_before_it_downloads(plain, hand, window, until, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: pytest.fail("Unasked"))
    hand.key(Key.Key_A)
    until(lambda: shown(window, QDialog, "Download the network for this tool?"))
    shown(window, QDialog).reject()
    assert plain.toolbox.name == "brush"


def test_a_click_outlines_a_disc_and_more_clicks_stay_one_gesture(plain, hand, until, monkeypatch):
    monkeypatch.setattr(hub_settings, "HF_HUB_CACHE", REAL_HUB)
    if not is_downloaded(SAM):
        pytest.skip("needs SAM 2.1, which the tool “Click to outline” downloads")
    hand.key(Key.Key_A)
    until(lambda: plain.clicks.is_ready_for(plain.editor.item))
    draft = plain.editor.draft
    hand.stroke((30, 30))
    until(lambda: draft.patches)
    first = draft.patches[0]
    assert dice(draft.strokes == 1, DISC) > 0.9
    hand.stroke((36, 30), modifier=SHIFT)
    until(lambda: draft.patches[0] is not first)
    assert len(draft.patches) == 1 and dice(draft.strokes == 1, DISC) > 0.9
    plain.toolbox.take("brush")


def test_the_commands_on_classes_and_raters(dubito, trained_folder):
    dubito("classes", trained_folder, "--add", "b", "--rename", "BLOB=a", "--colour", "b=#123456")
    rows = json.loads(dubito("classes", trained_folder, "--merge", "a=b", "--json").out)
    assert [(r["name"], r["merged_into"]) for r in rows] == [("a", 2), ("b", None)]
    assert "no colour" in dubito("classes", trained_folder, "--colour", "b=red", status=1).err
    assert "two raters" in dubito("agreement", trained_folder).out
