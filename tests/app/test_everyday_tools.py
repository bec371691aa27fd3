"""Hiding a class, colouring objects, copying slices, guidelines and removing an image."""

import io
import sys
import threading

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QPushButton

from dubito.editing.findings import Presence, having
from dubito.editing.object_colours import ObjectColours
from dubito.editing.raster import UNPAINTED
from dubito.service.guidelines import GuidelineChanges, NewExample, picture_of
from dubito.study.db.schema import queries
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split
from dubito_app.cli import console
from dubito_app.window.labelling.guidelines.dialog import GuidelinesDialog
from dubito_app.window.labelling.guidelines.reader import GuidelinesReader
from dubito_app.window.team.confirming import Confirmation
from dubito_app.window.widgets.dialogs import Message
from tests.support.annotator import LEFT, shown
from tests.support.dicom_sources import write_series

Key, SHIFT, CTRL = Qt.Key, Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def open_files(tmp_path, opened, window, until):
    def open_study(paths, task=TaskKind.SEGMENT):
        study = Study.create(tmp_path / "s", ["one", "two"], Settings(task=task))
        study.catalogue.add(paths, split=Split.TRAIN)
        window.preferences.quick_fit = False
        workspace = opened(study)
        window.commands["pause"].trigger()
        workspace.image_area.frames.setValue(0)
        until(lambda: workspace.canvas.is_sharp)
        return workspace

    return open_study


@pytest.fixture
def stack(tmp_path, open_files):
    pixels = np.random.default_rng(0).integers(90, 110, (4, 96, 96), np.uint8)
    tifffile.imwrite(path := tmp_path / "stack.tif", pixels, imagej=True, metadata={"axes": "ZYX"})
    return open_files([path])


@pytest.fixture
def back(window, until):
    def give_keys_back():
        window.activateWindow()
        until(window.isActiveWindow)
        until(lambda: window.workspace.canvas.is_sharp)
        window.workspace.canvas.setFocus()

    return give_keys_back


def square(hand, x, y, side=20):
    hand.key(Key.Key_P)
    hand.stroke((x, y), (x + side - 1, y), (x + side - 1, y + side - 1), (x, y + side - 1))


def banner(workspace):
    return workspace.image_area.banner.advice.text


def make_check(workspace, item_id):
    with workspace.session.study.database.writing() as connection:
        connection.execute(queries.delete().where(queries.c.item_id == item_id))
        connection.execute(queries.insert(), {"item_id": item_id, "choice": SelectionReason.RANDOM})


def test_a_hidden_class_is_neither_changed_nor_accepted_unseen(stack, hand):
    plain, draft, item = hand.colour_of(20, 20), stack.editor.draft, stack.editor.item
    square(hand, 10, 10)
    hand.key(Key.Key_2)
    square(hand, 50, 10)
    ones = draft.strokes == 1
    QTest.mouseClick(stack.class_panel.eyes[1], LEFT)
    assert np.array_equal(hand.colour_of(20, 20), plain)
    assert stack.canvas.title.isVisible() and list(stack.canvas.title.lines) == ["Hidden: one"]
    for tool in (Key.Key_B, Key.Key_E, Key.Key_J, Key.Key_K):
        hand.key(tool)
        hand.stroke((5, 20), (60, 20))
    for tool in (Key.Key_P, Key.Key_C, Key.Key_X):
        hand.key(tool)
        hand.stroke((5, 5), (40, 5), (40, 40), (5, 40))
    assert np.array_equal(draft.strokes == 1, ones)

    for key, modifier in (Key.Key_Return, Qt.KeyboardModifier.NoModifier), (Key.Key_E, SHIFT):
        hand.key(key, modifier)
        assert stack.editor.item is item and "what was hidden" in banner(stack)
        assert not stack.canvas.title.isVisible() and np.array_equal(draft.strokes == 1, ones)
        hand.key(Key.Key_1)
        hand.key(Key.Key_H, SHIFT)
    applied = draft.applied
    hand.stroke((80, 80), (90, 80))
    assert draft.applied == applied and not stack.hidden.ids
    hand.stroke((80, 80), (90, 80))
    hand.key(Key.Key_H, SHIFT)
    hand.key(Key.Key_Z, CTRL)
    assert draft.applied == applied and not stack.hidden.ids


def test_touching_objects_get_colours_that_differ_and_stay(stack, hand, until):
    def hue(x):
        until(lambda: not stack.object_colouring.is_busy)
        colour = hand.colour_of(x, 20)
        return colour - colour.mean()

    square(hand, 10, 10)
    square(hand, 30, 10)
    assert np.abs(hue(20) - hue(40)).max() < 3
    hand.key(Key.Key_O, SHIFT)
    first, second = hue(20), hue(40)
    assert stack.overlays.by_object.isChecked() and np.abs(first - second).max() > 20
    square(hand, 50, 10)
    hand.key(Key.Key_X)
    hand.stroke((20, 20))
    assert np.array_equal(hue(40), second) and np.abs(hue(60) - second).max() > 10
    hand.key(Key.Key_Z, CTRL)
    assert np.array_equal(hue(20), first)


def test_a_label_is_copied_through_a_stack_and_replaces_nothing_unasked(stack, hand, window, back):
    study, editor, first = stack.session.study, stack.editor, stack.editor.item
    square(hand, 10, 10)
    square(hand, 30, 10)
    hand.key(Key.Key_Greater)
    label = study.labels.raster(study.items.get(first.id).revision_id)
    assert (editor.item.frame, editor.item.revision_id) == (1, None) and "a copy" in banner(stack)
    assert np.array_equal(editor.draft.strokes, label) and editor.objects(editor.draft).max() == 2
    hand.key(Key.Key_Z, CTRL)
    assert (editor.draft.strokes == UNPAINTED).all() and "a copy" not in banner(stack)
    hand.key(Key.Key_Y, CTRL)
    for key in (Key.Key_Period, Key.Key_Comma):
        hand.key(key)
    hand.key(Key.Key_E)
    hand.stroke((20, 20))
    assert editor.draft.strokes[20, 20] == 0 and editor.draft.amends_whole_label

    back()
    hand.key(Key.Key_Less)
    assert "already has a label" in shown(window, Confirmation).findChild(QLabel).text()
    QTest.keyClick(shown(window, Confirmation), Key.Key_Return)
    assert editor.item.id == first.id and not editor.touched
    back()
    hand.key(Key.Key_Period)
    back()
    hand.key(Key.Key_Less)
    shown(window, Confirmation).accept()
    assert editor.draft.strokes[20, 20] == 0 and editor.item.id == first.id
    editor.undo()
    assert np.array_equal(editor.draft.strokes, label)

    make_check(stack, study.items.at(first.image.id, 2, first.level0).id)
    back()
    hand.key(Key.Key_Period)
    back()
    hand.key(Key.Key_Greater)
    assert editor.item.check and not editor.touched and "Nothing was copied" in banner(stack)
    assert not window.commands["copy_next"].isEnabled()


def test_findings_are_copied_through_a_series_of_files(tmp_path, open_files, hand):
    workspace = open_files(write_series(tmp_path), TaskKind.MULTILABEL)
    hand.key(Key.Key_2)
    hand.key(Key.Key_Greater)
    editor = workspace.editor
    assert workspace.navigator.place_in_stack() == (1, 4) and workspace.counts.labelled == 1
    assert editor.touched and having(editor.answer, Presence.PRESENT) == [2]
    assert "Slice 2 of 4" in [label.text() for label in workspace.findChildren(QLabel)]
    hand.key(Key.Key_Z, CTRL)
    assert not editor.touched


def test_guidelines_are_written_with_the_view_and_show_for_the_chosen_class(
    stack, hand, window, until, back, tmp_path
):
    card, library, item = stack.guidelines.card, stack.guidelines.library, stack.editor.item
    until(window.commands["example"].isEnabled)
    assert not card.isVisible()
    hand.key(Key.Key_2)
    square(hand, 10, 10, 70)
    seen = hand.colour_of(48, 48)
    hand.key(Key.Key_G, CTRL | SHIFT)
    dialog = shown(window, GuidelinesDialog)
    QTest.keyClicks(dialog.caption, "<i>Typical</i>")
    dialog.text.setPlainText("x" * 10_001)
    dialog.accept()
    assert "at most 10,000" in dialog.problem.text()
    dialog.text.setPlainText("<b>Square</b>")
    (tmp_path / "broken.png").write_text("no picture")
    dialog.add_files([tmp_path / "broken.png"])
    until(lambda: "“broken.png” was not added" in dialog.problem.text())
    dialog.reject()
    shown(window, Confirmation).reject()
    dialog.accept()
    until(lambda: card.isVisible() and library.picture(1))
    assert card.words.text() == "<b>Square</b>" and card.pictures[0].isVisible()
    picture = picture_of(stack.session.study.guidelines.picture(1))
    middle = picture[len(picture) // 2, picture.shape[1] // 2].astype(int)
    assert np.abs(np.diff(middle) - np.diff(seen)).max() < 8

    back()
    hand.key(Key.Key_1)
    assert not card.pictures[0].isVisible()
    hand.key(Key.Key_G, SHIFT)
    reader = shown(window, GuidelinesReader)
    reader.buttons[1].click()
    assert reader.large.isVisible()
    make_check(stack, item.id)
    stack.navigator.reopen()
    assert not (reader.large.isVisible() or reader.buttons) and "1 example" in reader.note.text()
    window.commands["present"].trigger()
    assert not reader.isVisible()
    window.turns.finish()
    library = window.workspace.guidelines.library
    until(lambda: library.rows)
    assert library.sections() == []
    window.commands["present"].trigger()
    window.turns.finish()


def test_an_image_is_removed_only_after_a_yes(stack, hand, window, until, back):
    study = stack.session.study
    window.commands["remove"].trigger()
    assert "4 unlabelled items" in shown(window, Confirmation).words.text()
    buttons = shown(window, Confirmation).findChildren(QPushButton)
    assert [button.text() for button in buttons if button.font().bold()] == ["Cancel"]
    QTest.keyClick(shown(window, Confirmation), Key.Key_Return)
    assert QApplication.activeModalWidget() is None and study.catalogue.images()
    back()
    square(hand, 10, 10)
    window.commands["remove"].trigger()
    assert "unfinished work" in shown(window, Message).words.text()
    shown(window, Message).accept()
    stack.editor.undo()
    window.commands["remove"].trigger()
    shown(window, Confirmation).accept()
    until(lambda: not study.catalogue.images())


def test_the_command_asks_a_person_before_it_removes(trained_folder, dubito, monkeypatch):
    with Study(trained_folder) as study:
        words = "remove", trained_folder, study.items.get(1).path.parent
    monkeypatch.setattr(console, "is_attended", lambda: True)
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ny\n"))
    said = dubito(*words, status=1).err
    assert "would lose 6 labels" in said and "Remove 6 images? [y/N]" in said
    assert "Removed 6 images" in dubito(*words).out


def test_objects_are_coloured_off_the_interface_thread_and_all_at_one_go(
    stack, hand, until, monkeypatch
):
    go_on, threads, follow = threading.Event(), [], ObjectColours.follow

    def held(colours, ids):
        threads.append(threading.current_thread())
        assert threads[-1] is not threading.main_thread() and go_on.wait(20)
        follow(colours, ids)

    monkeypatch.setattr(ObjectColours, "follow", held)
    square(hand, 10, 10)
    hand.key(Key.Key_O, SHIFT)
    hand.key(Key.Key_Period)
    until(lambda: stack.canvas.is_sharp)
    for x in (10, 30, 50):
        square(hand, x, 10)
    meanwhile = np.diff(hand.colour_of(20, 20) - hand.colour_of(40, 20))
    go_on.set()
    assert np.abs(meanwhile).max() < 3
    until(lambda: not stack.object_colouring.is_busy)
    assert len(threads) == 2 and np.abs(hand.colour_of(20, 20) - hand.colour_of(40, 20)).max() > 30


def test_copying_on_first_closes_the_shape_that_is_being_drawn(stack, hand):
    square(hand, 10, 10)
    for corner in (50, 50), (80, 50), (80, 80):
        hand.stroke(corner)
    hand.key(Key.Key_Greater)
    assert stack.editor.item.frame == 0 and stack.editor.draft.strokes[55, 75] == 1


def test_the_advice_names_the_key_that_copies_further_if_there_is_one(stack, hand, back):
    stack.image_area.frames.setValue(2)
    back()
    square(hand, 10, 10)
    hand.key(Key.Key_Less)
    assert "{copy_previous}" in banner(stack)
    back()
    hand.key(Key.Key_Less)
    assert banner(stack).endswith("then press Enter.") and stack.editor.item.frame == 0


def test_a_class_that_is_hidden_on_the_next_slice_does_not_lose_the_copy(stack, hand, window, back):
    hand.key(Key.Key_Period)
    hand.key(Key.Key_2)
    square(hand, 50, 50)
    hand.key(Key.Key_H, SHIFT)
    hand.key(Key.Key_Comma)
    back()
    hand.key(Key.Key_1)
    square(hand, 10, 10)
    hand.key(Key.Key_Greater)
    assert not stack.hidden.ids
    shown(window, Confirmation).accept()
    assert stack.editor.draft.strokes[[20, 60], [20, 60]].tolist() == [1, 0]


def test_no_picture_file_is_dropped_unsaid_or_takes_the_keys(stack, window, until, tmp_path):
    until(window.commands["edit_guidelines"].isEnabled)
    window.commands["edit_guidelines"].trigger()
    dialog = shown(window, GuidelinesDialog)
    Image.new("RGB", (40, 30)).save(tmp_path / "good.png")
    Image.new("RGB", (9000, 3)).save(tmp_path / "thin.png")
    (tmp_path / "empty.png").touch()
    dialog.add_files([tmp_path / f"{name}.png" for name in ("empty", "thin", "good")])
    dialog.accept()
    assert dialog.isVisible()
    until(dialog.pictures.count)
    assert "empty.png" in dialog.problem.text() and "thin.png" in dialog.problem.text()
    assert dialog.focusWidget() is dialog.text
    dialog.accept()
    assert len(stack.session.study.guidelines.read().examples) == 1


@pytest.mark.parametrize("task", [TaskKind.CLASSIFY, TaskKind.SEGMENT])
def test_a_guideline_pushes_no_control_out_of_a_small_window(
    task, tmp_path, open_files, window, until
):
    window.resize(1280, 720)
    workspace = open_files(write_series(tmp_path), task)
    card, controls = workspace.guidelines.card, workspace.overlay_controls
    before = controls.visibleRegion().boundingRect()
    example = NewExample(class_id=1, rgb=np.zeros((8, 8, 3), np.uint8))
    changes = GuidelineChanges(is_public=False, texts={1: "Round"}, added=[example])
    workspace.session.study.guidelines.change(changes)
    workspace.guidelines.library.reload()
    until(lambda: card.pictures[0].visibleRegion().boundingRect() == card.pictures[0].rect())
    QApplication.processEvents()
    assert controls.visibleRegion().boundingRect() == before == controls.rect()
