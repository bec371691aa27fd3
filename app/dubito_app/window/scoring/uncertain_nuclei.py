"""Going from one doubtful nucleus to the next, and answering each with a key."""

import numpy as np
from PySide6.QtCore import QObject, QPointF, Signal

from dubito.quantify.nuclei import Verdict, stable_ids
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.scoring.case_editor import Edits
from dubito_app.window.scoring.case_session import Desk

_LEAST_ZOOM = 2
"""Of the working scale."""


class Doubts(QObject):
    changed = Signal()
    ended = Signal(str)

    def __init__(self, desk: Desk, edits: Edits, canvas: Canvas) -> None:
        super().__init__(desk)
        self._desk, self._edits, self._canvas = desk, edits, canvas
        self._seen: set[int] = set()
        self.at: tuple[float, float] | None = None
        self.left = 0
        desk.opened.connect(self._seen.clear)
        desk.opened.connect(self.leave)
        canvas.view_changed.connect(self._leave_if_out_of_view)

    def visit_next(self) -> None:
        if (sheet := self._desk.sheet) is None:
            return
        rows = sheet.doubtful()
        unseen = rows[~np.isin(stable_ids(rows), list(self._seen))]
        self.leave()
        if not len(unseen):
            self._seen.clear()
            self.ended.emit(
                "You have seen every doubtful nucleus." if len(rows) else "No nucleus is doubtful."
            )
            return
        self._seen.add(int(stable_ids(unseen[:1])[0]))
        x, y = float(unseen["x"][0]), float(unseen["y"][0])
        self._canvas.zoom_by(
            max(1, _LEAST_ZOOM / (self._canvas.zoom * sheet.score.basis.downsample))
        )
        self._canvas.mark_spot(QPointF(x, y))
        self.at, self.left = (x, y), len(unseen) - 1
        self.changed.emit()

    def answer(self, verdict: Verdict) -> None:
        sheet = self._desk.sheet
        if sheet and self.at and (nucleus := sheet.nucleus_at(*self.at)) is not None:
            self._edits.correct(nucleus, verdict)
            if self._desk.sheet is sheet:
                return  # It was not saved, and the banner says why.
        self.visit_next()

    def leave(self) -> None:
        if self.at is not None:
            self.at = None
            self._canvas.mark_spot(None)
            self.changed.emit()

    def _leave_if_out_of_view(self) -> None:
        """So that no key answers for a nucleus that nobody sees."""
        if self.at and not self._canvas.view.viewRect().contains(QPointF(*self.at)):
            self.leave()
