"""What `team_day` times in a real window, which has joined a team or works alone.

Each function is run in a process of its own.
"""

from pathlib import Path
from time import perf_counter

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from dubito.editing.raster import resized
from dubito.service.labelling.editor import SETTLE_SECONDS
from dubito_app.window.team.joining import JoinDialog
from tests.benchmarks import data
from tests.benchmarks.annotation_day import Day
from tests.benchmarks.harness import open_window, rest, wait_for
from tests.support.annotator import shown

LOOKING_SECONDS = 1.5
"""At each item. A person takes longer, and so leaves more time to fetch the next."""
STROKES, FRAMES = 3, 100
_PATIENCE_SECONDS, _MOST_PRESSES = 60, 5


def first_view(scratch, invitation, pasting_seconds):
    """Seconds from pressing Join until every tile in view is sharp, and painted."""
    window = open_window(scratch)
    dialog = _join_dialog(window, invitation)
    rest(pasting_seconds)
    began = perf_counter()
    dialog.accept()
    _wait_until_painted(lambda: window.workspace and _is_sharp(window.workspace))
    seconds = perf_counter() - began
    assert window.workspace.editor.item.image.grid
    window.close()
    return seconds


def answer_items(scratch, study, count, key_of):
    """Milliseconds from each answer to the next item, and of each frame of some brush strokes.

    `study` is an invitation or a folder.
    `key_of` has the key of each whole image's true class, by its name. Outlines have none.
    """
    window = open_window(scratch)
    if isinstance(study, Path):
        window.open_study(study)
    else:
        _join_dialog(window, study).accept()
    wait_for(lambda: window.workspace and _shows_all(window.workspace), limit=_PATIENCE_SECONDS)
    day, times = Day(window), []
    workspace, editor = day.workspace, day.workspace.editor
    window.activateWindow()
    wait_for(window.isActiveWindow, limit=_PATIENCE_SECONDS)
    workspace.canvas.setFocus()
    for _ in range(count):
        item, answer = editor.item, _prepared_answer(day, key_of)
        rest(LOOKING_SECONDS)
        for _ in range(_MOST_PRESSES):
            began = perf_counter()
            answer()
            if editor.item is not item or getattr(editor, "is_submitting", False):
                break
            rest(SETTLE_SECONDS)  # A prediction that has only just appeared cannot be accepted.
        _wait_until_painted(lambda left=item: _shows_all(workspace) and editor.item.id != left.id)
        times.append(1000 * (perf_counter() - began))
    frames = [] if key_of else [time for _ in range(STROKES) for time in day.brush_times(FRAMES)]
    window.close()
    return np.array(times), np.array(frames)


def _join_dialog(window, invitation):
    window.commands["join"].trigger()
    dialog = shown(window, JoinDialog)
    dialog.invitation.setText(invitation)
    return dialog


def _prepared_answer(day, key_of):
    """A prediction is accepted with Enter. A blind check, which has none, is answered truly."""
    editor = day.workspace.editor
    if key_of:
        key = Qt.Key(key_of[editor.item.path.name]) if editor.is_blind else Qt.Key.Key_Return
        return lambda: day.hand.key(key)
    if editor.is_blind:
        truth = data.classes_of(data.DATA / "nuclei/train/images" / editor.item.path.name)
        draft, shape = editor.draft, editor.draft.bounds.shape
        draft.paint(draft.bounds, np.ones(shape, bool), resized(truth, shape))
        editor.show_gesture()
    return day.hand.enter


def _is_sharp(workspace):
    item, drawn = workspace.editor.item, workspace.canvas.item
    return bool(item and drawn and drawn.id == item.id and workspace.canvas.is_sharp)


def _shows_all(workspace):
    editor = workspace.editor
    return _is_sharp(workspace) and (editor.is_blind or editor.has_prediction)


def _wait_until_painted(condition):
    wait_for(condition, every=0.002, limit=_PATIENCE_SECONDS)
    for _ in range(3):  # The scene tells the view, and the view asks for a repaint.
        QApplication.processEvents()
