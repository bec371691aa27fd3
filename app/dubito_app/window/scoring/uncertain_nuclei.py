"""Going from one doubtful nucleus to the next, and answering each with a key."""

import numpy as np
from PySide6.QtCore import QObject, QPointF, Signal

from dubito.quantify.nuclei import Verdict, stable_ids
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.scoring.slide_controller import SlideController

_MIN_ZOOM = 2
"""Of the working scale."""


class UncertainNucleusReview(QObject):
    changed = Signal()
    ended = Signal(str)

    def __init__(self, controller: SlideController, canvas: Canvas) -> None:
        super().__init__(controller)
        self._controller, self._current, self._canvas = controller, controller.current, canvas
        self._seen: set[int] = set()
        self.at: tuple[float, float] | None = None
        self.left = 0
        controller.opened.connect(self._seen.clear)
        controller.opened.connect(self.leave)
        canvas.view_changed.connect(self._leave_if_out_of_view)

    def visit_next(self) -> None:
        if (scored := self._current.scored) is None:
            return
        rows = scored.doubtful()
        rows = rows[~self._current.hides_model_at(rows["x"], rows["y"])]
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
            max(1, _MIN_ZOOM / (self._canvas.zoom * scored.score.basis.downsample))
        )
        self._canvas.mark_spot(QPointF(x, y))
        self.at, self.left = (x, y), len(unseen) - 1
        self.changed.emit()

    def answer(self, verdict: Verdict) -> None:
        scored = self._current.scored
        nucleus = scored.nucleus_at(*self.at) if scored and self.at else None
        correct = self._controller.editor.correct
        if nucleus is None or self._controller.attempt(correct, nucleus, verdict):
            self.visit_next()

    def leave(self) -> None:
        if self.at is not None:
            self.at = None
            self._canvas.mark_spot(None)
            self.changed.emit()

    def _leave_if_out_of_view(self) -> None:
        """So that no key answers for a nucleus that nobody sees."""
        if self.at and not self._canvas.is_in_view(QPointF(*self.at)):
            self.leave()
