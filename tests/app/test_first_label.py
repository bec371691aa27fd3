"""Closed shapes on a blank image become structures on background, and can be had back."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from dubito.editing.raster import UNPAINTED
from dubito.learning.tasks.registry import task_for
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split
from tests.app.test_labelling import advice, latest
from tests.app.test_tools_and_raters import square
from tests.support.synthetic import save

Key, CTRL = Qt.Key, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def blank(tmp_path, opened, window):
    """Two classes, the quick fit, and no model."""
    study, rng = Study.create(tmp_path / "s", ["one", "two"]), np.random.default_rng(0)
    ramp = np.linspace(30, 220, 96) + np.zeros((96, 1))
    pictures = ((ramp + rng.normal(0, 4, ramp.shape)).astype(np.uint8) for _ in range(2))
    paths = [save(tmp_path / f"{k}.png", picture) for k, picture in enumerate(pictures)]
    study.catalogue.add(paths, split=Split.TRAIN)
    workspace = opened(study)
    window.commands["pause"].trigger()
    return workspace


def ring(hand, x, y, degrees=360):
    hand.key(Key.Key_B)
    angles = np.radians(np.arange(0, degrees + 1, 10))
    hand.stroke(*zip(x + 15 * np.cos(angles), y + 15 * np.sin(angles), strict=True))


@pytest.mark.parametrize("shape", ["polygon", "loop", "loop with a gap"])
def test_outlines_and_enter_give_structures_on_background(blank, hand, until, shape):
    item, editor = blank.editor.item, blank.editor
    blank.pen.resize(3)
    for key, x in ((Key.Key_1, 22), (Key.Key_2, 70)):
        hand.key(key)
        if shape == "polygon":
            square(hand, x - 15, 25, 30)
        else:
            ring(hand, x, 40, 360 if shape == "loop" else 340)
    hand.key(Key.Key_B)
    hand.key(Key.Key_0)
    hand.stroke((22, 20), (22, 27))  # A trim, which is no sample of the background.
    until(lambda: not blank.quick_fit.is_waiting)
    drawn = editor.draft.strokes.copy()
    assert editor.draft.proposal is None and "becomes background" in advice(blank)
    hand.key(Key.Key_Return)
    revision, raster = latest(blank, item)
    assert (revision.origin, revision.complete) == (Origin.DRAWN, True)
    assert (raster[40, 22], raster[40, 70]) == (1, 2) and np.array_equal(raster, drawn.clip(0))
    hand.key(Key.Key_Backspace)
    hand.key(Key.Key_Z, CTRL)
    assert np.array_equal(editor.draft.strokes, drawn)


def test_strokes_of_classes_alone_claim_nothing_and_train_no_first_model(blank, hand, until):
    item = blank.editor.item
    hand.stroke((10, 10), (30, 30), (30, 10), (10, 30))
    hand.key(Key.Key_2)
    hand.stroke((80, 10), (80, 80))
    until(lambda: not blank.quick_fit.is_waiting)
    assert blank.editor.draft.proposal is None
    hand.key(Key.Key_Return)
    assert (latest(blank, item)[1] == UNPAINTED).mean() > 0.7
    study = blank.session.study
    assert "background" in task_for(study).missing_labels(study.labels.in_force())
    whole = LabelSubmission(
        np.eye(96, dtype=np.int16) + 1, "A", Origin.DRAWN, SelectionReason.REVIEW
    )
    study.labels.submit(blank.editor.item.id, whole)
    assert task_for(study).missing_labels(study.labels.in_force()) is None


def test_a_loose_stroke_beside_outlines_is_asked_about(blank, hand):
    square(hand, 10, 10)
    hand.key(Key.Key_B)
    hand.stroke((80, 10), (80, 80))
    hand.key(Key.Key_Return)
    assert "press G" in advice(blank) and not blank.session.study.labels.in_force()


def test_an_outline_left_wide_open_is_asked_about(blank, hand):
    blank.pen.resize(3)
    ring(hand, 40, 40, 280)
    hand.key(Key.Key_Return)
    assert "outline is open" in advice(blank) and not blank.session.study.labels.in_force()


def test_undo_after_enter_takes_away_the_quick_fit_and_leaves_the_strokes(blank, hand, until):
    hand.stroke((5, 10), (5, 80))
    hand.key(Key.Key_0)
    hand.stroke((90, 10), (90, 80))
    until(lambda: blank.editor.draft.proposal and not blank.quick_fit.is_waiting)
    drawn = blank.editor.draft.strokes.copy()
    hand.key(Key.Key_Return)
    hand.key(Key.Key_Backspace)
    assert blank.editor.draft.strokes.min() == 0
    hand.key(Key.Key_Z, CTRL)
    assert np.array_equal(blank.editor.draft.strokes, drawn)


@pytest.mark.parametrize("tool", ["polygon", "brush"])
def test_with_a_model_much_paint_and_no_background_floods_nothing(
    opened, trained, hand, until, tool
):
    workspace = opened(trained)
    draft = workspace.editor.draft
    background = draft.corrected()[:, 36:] == 0
    if tool == "polygon":
        square(hand, 0, 0, 30)
    else:
        workspace.pen.resize(12)
        hand.stroke((8, 0), (8, 63))
    until(lambda: not workspace.quick_fit.is_waiting)
    assert (draft.corrected()[:, 36:][background] == 0).mean() > 0.9
