"""The preview that follows the strokes, and the models that a study can start from."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog
from scipy import ndimage

from dubito.editing.raster import UNPAINTED
from dubito.service.create import create_study
from dubito.service.labelling import editor as editing
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.vocabulary import Origin, Outcome, SelectionReason, Split
from dubito_app.window.study.new_study import NewStudyDialog
from tests.app.test_labelling import advice, latest
from tests.support.annotator import drop
from tests.support.matching import object_f1
from tests.support.synthetic import crowd, dice, save, truth_of

Key = Qt.Key
CTRL = Qt.KeyboardModifier.ControlModifier


def deepest(inside):
    depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return int(x), int(y)


@pytest.fixture
def dab(hand, until, window):
    """Paints one dab with a class key, and waits for the quick fit."""

    def paint(key, *points):
        hand.key(key)
        hand.stroke(*points)
        until(lambda: not window.workspace.quick_fit.is_waiting)

    return paint


@pytest.fixture
def previewed(opened, study, dab):
    workspace = opened(study)
    truth = truth_of(workspace.editor.item)
    dab(Key.Key_1, deepest(truth))
    assert workspace.editor.draft.proposal is None, "one class alone teaches nothing"
    dab(Key.Key_0, deepest(1 - truth))
    return workspace


def test_two_dabs_outline_the_rest_before_there_is_any_model(previewed, hand):
    item, draft = previewed.editor.item, previewed.editor.draft
    assert dice(draft.corrected(), truth_of(item)) > 0.7 and "follows" in advice(previewed)
    assert (draft.strokes == UNPAINTED).mean() > 0.9
    assert previewed.session.study.versions.all() == [] and previewed.editor.proposals.maps
    shown = draft.corrected()
    hand.key(Key.Key_Return)
    revision, raster = latest(previewed, item)
    assert (revision.origin, revision.version_id) == (Origin.ACCEPTED, None)
    assert np.array_equal(raster, shown)


def test_paint_is_never_redrawn_and_undo_takes_back_its_effect(previewed, hand, dab, until):
    draft, truth = previewed.editor.draft, truth_of(previewed.editor.item)
    before, (x, y) = draft.corrected(), deepest(truth)
    previewed.pen.resize(1)
    dab(Key.Key_0, (x, y))
    assert draft.corrected()[y, x] == 0 and draft.proposal.mask[y, x] == 1
    hand.key(Key.Key_Z, CTRL)
    until(lambda: not previewed.quick_fit.is_waiting)
    assert np.array_equal(draft.corrected(), before)
    hand.key(Key.Key_Z, CTRL)
    hand.key(Key.Key_Z, CTRL)
    assert draft.proposal is None


def test_nothing_moves_under_the_brush_or_once_it_is_turned_off(previewed, hand, qtbot, until):
    draft, before = previewed.editor.draft, previewed.editor.draft.proposal
    with qtbot.waitSignal(previewed.loop_bridge.refitted, timeout=60_000):
        hand.stroke((1, 1))
        hand.stroke((1, 62), release=False)
    assert draft.proposal is before
    hand.release()
    hand.key(Key.Key_F, Qt.KeyboardModifier.ShiftModifier)
    hand.stroke((62, 62))
    assert draft.proposal is before and not previewed.quick_fit.is_waiting
    assert (
        previewed.session.study.drafts.open(previewed.editor.item).draft.proposal.mask.tolist()
        == before.mask.tolist()
    )


def test_enter_takes_the_outline_that_was_seen(previewed, hand, dab, monkeypatch):
    item, draft = previewed.editor.item, previewed.editor.draft
    seen = draft.proposal
    dab(Key.Key_1, (0, 0), (63, 0), (63, 63))
    assert not np.array_equal(draft.corrected(), expected := draft.corrected(seen))
    monkeypatch.setattr(editing, "SETTLE_SECONDS", 600)
    hand.key(Key.Key_Return)
    assert np.array_equal(latest(previewed, item)[1], expected)


def test_one_correction_leaves_a_good_prediction_good(opened, trained_folder, dab):
    workspace = opened(trained_folder)
    draft, truth = workspace.editor.draft, truth_of(workspace.editor.item)
    before = draft.proposal
    dab(Key.Key_0, deepest(1 - truth))
    assert draft.proposal is not before and draft.proposal.version_id == before.version_id
    assert dice(draft.proposal.mask, before.mask) > 0.95


@pytest.mark.parametrize(
    ("preset", "warning"), [("ihc-nuclei", "classes apart"), ("nuclei", "unfamiliar")]
)
def test_a_warning_keeps_the_reason_for_the_query_in_sight(
    opened, tmp_path, monkeypatch, until, preset, warning
):
    monkeypatch.setattr(editing.Editor, "is_unfamiliar", True)
    with create_study(tmp_path / "s", [], Settings(), preset_named(preset)) as study:
        study.catalogue.add([save(tmp_path / "a.png", crowd(0)[0])], split=Split.TRAIN)
        study.queues.ask([(1, SelectionReason.DOUBT_OF_NEW_KIND)])
    workspace = opened(tmp_path / "s")
    until(lambda: warning in advice(workspace))
    assert advice(workspace).startswith("Chosen because the model was unsure")


def test_strokes_teach_the_starter_a_second_class(opened, tmp_path, dab, hand):
    grey, ids = crowd(0)
    positive = (ids - 1) // 2 % 2 == 1
    tint = np.where(positive[..., None], (0.6, 1, 1.3), (0.9, 0.8, 0.3))
    picture = save(tmp_path / "ki67.png", (235 - grey[..., None] * tint).clip(0).astype(np.uint8))
    with create_study(tmp_path / "s", ["A", "B"], Settings(), preset_named("nuclei")) as study:
        study.catalogue.add([picture])
    workspace = opened(tmp_path / "s")
    hand.key(Key.Key_Return)
    assert "cannot tell your classes apart" in advice(workspace)
    assert not workspace.session.study.labels.in_force()
    dab(Key.Key_1, deepest(ids == 1))
    hand.key(Key.Key_Return)
    assert "at least two" in advice(workspace) and not workspace.session.study.labels.in_force()
    dab(Key.Key_2, deepest(ids == 3))
    item = workspace.editor.item
    hand.key(Key.Key_Return)
    revision, raster = latest(workspace, item)
    assert dice(raster == 2, positive * ids) > 0.8 and dice(raster == 1, ~positive * ids) > 0.8
    assert object_f1(workspace.session.study.labels.objects(revision.id), ids) > 0.9


@pytest.mark.parametrize("key", [Key.Key_E, Key.Key_0])
def test_rubbing_out_nuclei_twice_removes_them_and_no_others(opened, tmp_path, dab, key):
    grey, ids = crowd(0)
    with create_study(tmp_path / "s", [], Settings(), preset_named("nuclei")) as study:
        study.catalogue.add([save(tmp_path / "field.png", grey)])
    editor = (workspace := opened(tmp_path / "s")).editor
    workspace.pen.resize(22)
    before = editor.draft.corrected()
    for number in (1, 2, 3, 4, 1):
        dab(key, deepest(ids == number))
    after = editor.draft.corrected()
    assert not after[(ids > 0) & (ids <= 4)].any()
    assert after[ids > 4].sum() > 0.9 * before[ids > 4].sum()


def new_study(window, tmp_path, name):
    drop(window, tmp_path / "images")
    dialog = next(d for d in window.findChildren(NewStudyDialog) if d.isVisible())
    dialog.name.setText(name)
    dialog.place.setText(str(tmp_path))
    return dialog


def test_a_preset_starts_with_outlines_and_its_model_starts_another_study(window, tmp_path, until):
    save(tmp_path / "images/field.png", crowd(0)[0])
    dialog = new_study(window, tmp_path, "first")
    QTest.keyClick(dialog.preset, Key.Key_Down)
    assert (dialog.classes.text(), dialog.start.currentData()) == ("Nucleus", "starter")
    QTest.keyClick(dialog.classes, Key.Key_Return)
    until(lambda: window.workspace)
    until(lambda: window.workspace.editor.shown and not window.workspace.file_actions.busy)
    assert "starter" in window.workspace.learning.version.text()
    assert "separates objects that touch" in window.workspace.learning.version.toolTip()
    mask = window.workspace.editor.draft.proposal.mask

    window.commands["save_model"].trigger()
    window.findChild(QFileDialog).accept()
    until(lambda: "Saved the model" in advice(window.workspace))
    window.close_study()
    dialog = new_study(window, tmp_path, "second")
    (tmp_path / "torn.dubito-model").write_bytes(b"torn")
    drop(dialog, tmp_path / "torn.dubito-model")
    assert "not a model" in dialog.error.text() and dialog.start.currentData() is None
    drop(dialog, tmp_path / "first.dubito-model")
    QTest.keyClick(dialog.classes, Key.Key_Return)
    until(lambda: window.workspace and window.workspace.editor.shown)
    assert window.workspace.loop_bridge.active.outcome is Outcome.FROM_FILE
    assert np.array_equal(window.workspace.editor.draft.proposal.mask, mask)
