"""The main job, through the window, with mouse and key events."""

from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
from PySide6.QtCore import Qt

from dubito.editing.raster import NOT_SURE, UNPAINTED
from dubito.learning.events import Activity
from dubito.learning.loop import LearningLoop
from dubito.models.segmentation.training import NetworkTrainer
from dubito.service import runner
from dubito.service.labelling import editor as editing
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, Status
from dubito_app.window.training import accuracy_text
from dubito_app.window.training.versions_dialog import VersionsDialog
from tests.support.synthetic import dice, label, truth_of

Key = Qt.Key
SHIFT, CTRL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


def advice(workspace):
    return workspace.image_area.banner.advice.text


def latest(workspace, item):
    revision = workspace.session.study.labels.history(item.id)[-1]
    return revision, workspace.session.study.labels.raster(revision.id)


def test_from_no_labels_to_a_measured_model(opened, study, hand, until, monkeypatch):
    thirty_steps_a_second = count(0, 1 / 30).__next__
    monkeypatch.setattr(runner, "LearningLoop", partial(LearningLoop, clock=thirty_steps_a_second))
    workspace = opened(study)
    assert "Teach the model" in advice(workspace)
    for answered in range(5):
        until(lambda n=answered: workspace.is_ready and (n in (0, 4) or workspace.editor.shown))
        item = workspace.editor.item
        hand.correct(truth_of(item))
        hand.key(Key.Key_Return)
        revision, raster = latest(workspace, item)
        assert np.array_equal(raster, truth_of(item))
        assert revision.origin is (Origin.ACCEPTED if 0 < answered < 4 else Origin.DRAWN)
        assert workspace.editor.item.id != item.id
    until(lambda: workspace.loop_bridge.versions[-1].figures.labels == 5)
    learning = workspace.learning
    assert learning.dice.text() == "Its accuracy shows after 10 checks. It has had 1."
    assert learning.curve is None
    monkeypatch.setattr(accuracy_text, "LEAST_FOR_A_FIGURE", 1)
    workspace.loop_bridge.version_changed.emit()
    assert "(Dice), in 1 check" in learning.dice.text()
    newest = workspace.loop_bridge.versions[-1]
    earlier = replace(newest, figures=replace(newest.figures, labels=2))
    for versions in ([newest, newest], [earlier, newest]):  # One dot makes no curve.
        monkeypatch.setattr(workspace.loop_bridge, "versions", versions)
        workspace.loop_bridge.version_changed.emit()
        assert learning.axis.isVisibleTo(learning) == (earlier in versions)
    assert learning.curve.line.getData()[0].tolist() == [2, 5]
    assert learning.version.text() == f"Version {newest.id}"
    workspace.loop_bridge.loop.train(60)
    until(lambda: dice(workspace.editor.draft.corrected(), truth_of(workspace.editor.item)) > 0.9)


def test_enter_takes_the_corrected_prediction_and_shift_enter_only_strokes(
    opened, trained_folder, hand, until
):
    workspace = opened(trained_folder)
    first, predicted = workspace.editor.item, workspace.editor.draft.proposal
    hand.key(Key.Key_F, Qt.KeyboardModifier.ShiftModifier)
    hand.stroke((2, 2), (20, 2))
    hand.key(Key.Key_U)
    hand.stroke((60, 60))
    hand.key(Key.Key_Return)
    revision, raster = latest(workspace, first)
    assert (revision.version_id, revision.prediction_shown) == (predicted.version_id, True)
    assert (raster[2, 2:21] == 1).all() and raster[60, 60] == NOT_SURE
    assert np.array_equal(raster[8:54], predicted.mask[8:54])

    until(lambda: workspace.is_ready)
    second = workspace.editor.item
    hand.key(Key.Key_0)
    hand.stroke((2, 2), (20, 2))
    hand.key(Key.Key_Return, SHIFT)
    revision, raster = latest(workspace, second)
    assert (revision.origin, revision.complete) == (Origin.DRAWN, False)
    assert (raster[2, 2:21] == 0).all() and (raster[8:] == UNPAINTED).all()


def test_erase_undo_redo_skip_and_amend(opened, study, hand, until):
    workspace = opened(study)
    first, draft = workspace.editor.item, workspace.editor.draft
    hand.key(Key.Key_Return)
    assert "Nothing is labelled" in advice(workspace)
    hand.stroke((5, 30), (60, 30))
    hand.key(Key.Key_E)
    hand.stroke((10, 30))
    hand.key(Key.Key_B)
    hand.stroke((50, 30), modifier=Qt.KeyboardModifier.AltModifier)
    assert draft.strokes[30, [10, 30, 50]].tolist() == [UNPAINTED, 1, UNPAINTED]
    hand.key(Key.Key_Z, CTRL)
    hand.key(Key.Key_Z, CTRL)
    hand.key(Key.Key_Y, CTRL)
    assert draft.strokes[30, [10, 30, 50]].tolist() == [UNPAINTED, 1, 1]
    hand.key(Key.Key_Return)
    skipped = workspace.editor.item
    hand.key(Key.Key_S)
    resume_at = workspace.editor.item
    assert workspace.session.study.items.get(skipped.id).status is Status.SKIPPED

    hand.key(Key.Key_Backspace)
    hand.key(Key.Key_Backspace)
    until(lambda: workspace.is_ready)
    hand.stroke((30, 5))
    hand.key(Key.Key_Return)
    assert len(workspace.session.study.labels.history(first.id)) == 2
    assert latest(workspace, first)[1][[5, 30], 30].tolist() == [1, 1]
    assert workspace.editor.item.id == resume_at.id


def test_a_label_can_be_withdrawn(opened, trained_folder, window):
    workspace = opened(trained_folder)
    workspace.navigator.go_to(1)
    window.commands["withdraw"].trigger()
    assert workspace.session.study.items.get(1).status is Status.OPEN
    assert not workspace.editor.draft.has_strokes
    assert workspace.session.study.labels.raster(
        workspace.session.study.labels.history(1)[0].id
    ).any()


def test_nothing_unseen_is_accepted(opened, trained_folder, hand, monkeypatch, until):
    workspace = opened(trained_folder)
    item = workspace.editor.item
    assert not workspace.window().commands["accept"].autoRepeat()
    hand.key(Key.Key_H)
    hand.key(Key.Key_Return)
    assert "was hidden" in advice(workspace)
    workspace.queues.label.search.setFocus()
    hand.key(Key.Key_Return)
    monkeypatch.setattr(editing, "SETTLE_SECONDS", 600)
    hand.key(Key.Key_Return)
    assert "only just appeared" in advice(workspace)
    assert workspace.session.study.labels.history(item.id) == []


def test_a_new_version_never_changes_the_mask_being_edited(opened, trained_folder, hand, until):
    workspace = opened(trained_folder)
    draft = workspace.editor.draft
    hand.key(Key.Key_F, Qt.KeyboardModifier.ShiftModifier)
    hand.stroke((5, 5), (25, 5), release=False)
    before, old_id = draft.corrected(), draft.proposal.version_id
    workspace.loop_bridge.loop.train(0.1)
    until(lambda: workspace.editor.newer)
    hand.release()
    assert np.array_equal(draft.corrected(), before) and draft.proposal.version_id == old_id
    hand.key(Key.Key_N)
    assert draft.proposal.version_id == old_id + 1
    assert (draft.corrected()[5, 5:26] == 1).all()


def test_the_review_queue_is_worked_least_confident_first(opened, trained_folder, hand, until):
    workspace = opened(trained_folder)
    hand.key(Key.Key_P, CTRL)
    hand.key(Key.Key_2, CTRL)
    until(lambda: not workspace.queues.review.is_loading)
    dhcs = []
    for _ in range(3):
        until(lambda: workspace.is_ready)
        dhcs.append(round(workspace.editor.item.dhc, 4))
        hand.key(Key.Key_Return)
    assert dhcs == sorted(dhcs)
    for _ in range(3):
        until(lambda: workspace.is_ready)
        assert workspace.editor.item.check
        hand.key(Key.Key_E, SHIFT)
    assert "Every item is labelled" in advice(workspace)
    until(lambda: workspace.loop_bridge.runner.working.activity is Activity.PAUSED)


def test_rolling_back_from_the_list_of_versions(opened, trained_folder, until, qtbot):
    workspace = opened(trained_folder)
    old_id = workspace.loop_bridge.active_id
    workspace.loop_bridge.loop.train(0.1)
    until(lambda: workspace.loop_bridge.active_id > old_id)
    workspace.window().commands["versions"].trigger()
    dialog = workspace.findChild(VersionsDialog)
    dialog.table.setCurrentItem(dialog.table.topLevelItem(1))
    qtbot.mouseClick(dialog.use, Qt.MouseButton.LeftButton)
    until(lambda: workspace.loop_bridge.active_id == workspace.editor.shown.version_id == old_id)
    assert workspace.learning.version.text() == f"Version {old_id}"


def test_a_failure_is_shown_and_labelling_goes_on(opened, study, hand, until, monkeypatch):
    label(study, 1)
    with monkeypatch.context() as broken:
        broken.setattr(NetworkTrainer, "step", lambda *_: 1 / 0)
        workspace = opened(study)
        until(lambda: "Something went wrong" in advice(workspace))
        hand.stroke((5, 5))
    hand.key(Key.Key_Return)
    assert workspace.counts.labelled == 2
    until(lambda: workspace.loop_bridge.versions and "went wrong" not in advice(workspace))


def test_a_full_disk_is_shown_at_once_and_the_strokes_are_saved_later(opened, study, hand):
    workspace = opened(study)
    item = workspace.editor.item

    def limit_pages(count):
        with workspace.session.study.database.writing() as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {count}")

    limit_pages(1)
    for k in range(200):
        hand.key(Key.Key_0 if k % 2 else Key.Key_1)
        hand.stroke((k % 64, 3), (60, 60))
    assert "not saved yet" in advice(workspace) and "is full" in advice(workspace)
    strokes = workspace.editor.draft.strokes.copy()
    hand.key(Key.Key_PageDown)
    assert workspace.editor.item.id == item.id
    limit_pages(10**6)
    hand.key(Key.Key_PageDown)
    assert workspace.editor.item.id != item.id
    assert np.array_equal(workspace.session.study.drafts.open(item).draft.strokes, strokes)


def test_a_second_window_only_looks(window, trained, hand, until):
    window.open_study(trained.folder)
    workspace = window.workspace
    until(lambda: workspace.editor.item and workspace.is_ready)
    before = (trained.folder / "study.db").read_bytes()
    hand.key(Key.Key_B)
    hand.stroke((5, 5), (30, 30))
    for key in (Key.Key_Return, Key.Key_S, Key.Key_G):
        hand.key(key)
    assert "viewing only" in advice(workspace)
    assert workspace.editor.shown and not workspace.editor.draft.touched
    window.close_study()
    assert (trained.folder / "study.db").read_bytes() == before


def test_work_resumes_where_it_stopped(opened, study, hand, window):
    item = opened(study).editor.item
    hand.stroke((5, 5), (30, 30), release=False)
    window.close_study()
    with Study(study.folder) as reopened:
        assert reopened.items.get(item.id).has_draft
    workspace = opened(study.folder)
    assert (workspace.editor.item.id, workspace.editor.draft.strokes[20, 20]) == (item.id, 1)
    hand.key(Key.Key_Z, CTRL)
    assert not workspace.editor.draft.touched
