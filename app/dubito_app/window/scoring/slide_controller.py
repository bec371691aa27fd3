"""The slide in hand for a view: loading it in the background, and telling of its changes."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from time import monotonic
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal
from shapely import LineString

from dubito.errors import DubitoError, OfflineError
from dubito.quantify.nuclei import Verdict
from dubito.service.cases.current_slide import LoadedSlide
from dubito.service.cases.editing import SlideEditor, SlidePart
from dubito.service.session import Session
from dubito_app.workers import Pool

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
_ADDED = {
    Verdict.NEGATIVE: "Added as negative, by its stain. If it is positive, press {positive}.",
    Verdict.POSITIVE: "Added as positive, by its stain. If it is negative, press {negative}.",
}
_MIN_WAIT_SECONDS = 0.7
_WAIT_PER_WORK = 4
"""While fields come in, working out the slide takes a fifth of the time at most."""


class SlideController(QObject):
    opened = Signal()
    changed = Signal()
    edited = Signal()
    regions_changed = Signal()
    strokes_changed = Signal()
    """Whoever listens has the slide loaded again, after a preview."""
    loaded = Signal()
    regraded = Signal(int)
    refused = Signal(str)
    said = Signal(str)

    def __init__(self, parent: QObject, session: Session, rater: str) -> None:
        super().__init__(parent)
        self.editor = SlideEditor(session, rater, self._edited)
        self.current = self.editor.current
        self._pool, self._outlining = Pool(self, threads=1), Pool(self, threads=1)
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self.reload)
        self._loading: Future[LoadedSlide | None] | None = None
        self._is_outdated = False
        self._took = 0.0
        self._waiting: list[Callable[[], object]] = []

    @property
    def is_settled(self) -> bool:
        return self._loading is None and not self._soon.isActive()

    def open(self, slide_id: int | None) -> None:
        """Without a connection, the slide in hand stays."""
        if not self.attempt(self.current.select, slide_id):
            return
        self._waiting = []
        self.opened.emit()
        self.changed.emit()
        self.reload()

    def reload(self) -> None:
        self._soon.stop()
        self._is_outdated = self._loading is not None
        if self._loading is None and self.current.slide is not None:
            then = partial(self._loaded, self.current.slide.id, monotonic())
            self._loading = self._pool.run(self.current.prepare_loading(), then)

    def reload_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start(round(1000 * max(_MIN_WAIT_SECONDS, _WAIT_PER_WORK * self._took)))

    def when_settled(self, then: Callable[[], object]) -> None:
        """Once what is on screen follows from all that has been stored."""
        self._waiting = [then]
        self.reload()

    def attempt(self, change: Callable[[*Ts], object], *arguments: *Ts) -> bool:
        """False if it was refused, and then the banner says why."""
        try:
            change(*arguments)
        except DubitoError as error:
            self.refused.emit(str(error))
            return False
        return True

    def is_unanswered(self, future: Future[Any]) -> bool:
        """Whether a laptop's question got no answer. All is asked again with a new connection."""
        error = future.exception()
        if not (self.current.session.is_remote and isinstance(error, DubitoError)):
            return False
        if not isinstance(error, OfflineError):  # The banner says that already.
            self.refused.emit(str(error))
        return True

    def clear_history(self) -> None:
        """A slot of this object, so that a job's signal reaches the editor on this thread."""
        self.editor.clear_history()

    def add_nucleus(self, x: float, y: float, verdict: Verdict | None = None) -> None:
        def add(nucleus: np.ndarray) -> None:
            graded, scorer = self.editor.add_nucleus(nucleus, verdict), self.current.scorer
            if graded and not verdict and scorer and scorer.inputs.basis.has_index:
                self.said.emit(_ADDED[graded])

        self._after_reading(partial(self.editor.outline_nucleus, x, y), add)

    def redraw(self, stroke: LineString, splits: bool) -> None:
        self._after_reading(
            partial(self.editor.outline_redrawn, stroke, splits), self.editor.redraw
        )

    def _after_reading(self, outline: Callable[[], T], store: Callable[[T], object]) -> None:
        def outlined(future: Future[T]) -> None:
            if self.current.is_editable and self.current.slide_id == slide_id:
                self.attempt(lambda: store(future.result()))

        slide_id = self.current.slide_id
        self._outlining.run(outline, outlined)

    def _edited(self, part: SlidePart) -> None:
        if part is SlidePart.REGIONS:
            self.reload()
            self.regions_changed.emit()
        elif part is SlidePart.STROKES:
            self.strokes_changed.emit()
        else:
            self.changed.emit()
        if part is SlidePart.NUCLEI:
            # Other nuclei are graded again once the person pauses.
            self._soon.start(round(1000 * _MIN_WAIT_SECONDS))
        self.edited.emit()

    def _loaded(self, slide_id: int, began: float, future: Future[LoadedSlide | None]) -> None:
        self._loading, self._took = None, monotonic() - began
        is_outdated, item = self._is_outdated, self.current.item
        if not self.is_unanswered(future) and self.current.slide_id == slide_id:
            loaded = future.result()
            self.current.take(loaded, keep_preview=is_outdated)
            if self.current.item is not item:
                self.opened.emit()
            self.loaded.emit()
            self.changed.emit()
            if loaded and loaded.regraded:
                self.regraded.emit(loaded.regraded)
        if is_outdated:
            self.reload()
        while self._waiting and self._loading is None:
            self._waiting.pop()()
