"""Asking for a quick fit after each stroke, and showing its answer when no brush is moving."""

import numpy as np
from PySide6.QtCore import QObject

from dubito.editing.draft import Draft
from dubito.editing.raster import BACKGROUND, UNPAINTED
from dubito.learning.events import QuickFitDone
from dubito.learning.quick_fit import QuickFitRequest
from dubito.service.labelling.mask_editor import MaskEditor
from dubito_app.window.training.loop_bridge import LoopBridge


class QuickFitController(QObject):
    def __init__(self, editor: MaskEditor, loop_bridge: LoopBridge, is_on: bool) -> None:
        super().__init__(loop_bridge)
        self._editor = editor
        self._loop_bridge = loop_bridge
        self._is_on = is_on
        self._ticket = 0
        self.is_waiting = False
        self._answer: QuickFitDone | None = None
        self._asked: tuple[Draft, object, np.ndarray] | None = None
        editor.strokes_changed.connect(self._ask)
        editor.stroke_began.connect(self._make_ready)
        editor.stroke_ended.connect(self._show)
        loop_bridge.refitted.connect(self._received)

    def set_on(self, is_on: bool) -> None:
        """Turning it off leaves the outline as it is."""
        self._is_on = is_on
        self._ask()

    def _request(self, with_strokes: bool) -> bool:
        item, draft = self._editor.item, self._editor.draft
        is_on = self._is_on and not (self._editor.is_blind or self._editor.proposals.is_imported)
        if not (is_on and item and draft and (draft.strokes == UNPAINTED).any()):
            return False
        version_id = draft.proposal.version_id if draft.proposal else None
        strokes = draft.lessons() if with_strokes else None
        if strokes is not None and self._editor.is_outlined and not (strokes == BACKGROUND).any():
            return False  # Nor does a model that has come since take over the rest.
        self._loop_bridge.loop.refit(QuickFitRequest(self._ticket, item, version_id, strokes))
        return True

    def _make_ready(self) -> None:
        if not self.is_waiting:
            self._request(with_strokes=False)

    def _ask(self) -> None:
        """Whatever was asked before is void, unless it was the same."""
        draft, last = self._editor.draft, self._asked
        if self._is_on and draft is not None and draft.touched and last is not None:
            is_same = last[0] is draft and last[1] is self._editor.shown
            if is_same and np.array_equal(last[2], draft.lessons()):
                self._show()
                return
        self._ticket += 1
        self._answer = None
        self.is_waiting = bool(draft and draft.touched) and self._request(with_strokes=True)
        self._asked = None
        if draft is not None and self.is_waiting:
            self._asked = draft, self._editor.shown, draft.lessons()
        if draft is not None and not draft.touched:
            self._editor.drop_preview()

    def _received(self, answer: QuickFitDone) -> None:
        if answer.ticket == self._ticket:
            self._answer = answer
            self._show()

    def _show(self) -> None:
        draft = self._editor.draft
        if self._answer is None or draft is None or draft.in_gesture:
            return
        answer, self._answer, self.is_waiting = self._answer, None, False
        if answer.prediction is None:
            self._editor.drop_preview()
        else:
            self._editor.show_preview(answer.version_id, answer.prediction)
