"""Keeping the list of slides up to date, and telling the model what to count."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from time import monotonic

from PySide6.QtCore import QObject, QTimer, Signal

from dubito.errors import DubitoError, OfflineError
from dubito.geometry import Rect
from dubito.learning.events import Counted
from dubito.service.cases.counting import count_visible_first, fields_to_count
from dubito.service.cases.current_slide import CurrentSlide
from dubito.service.cases.worklist import GradualWorklist, WorklistEntry, entry_of
from dubito.service.session import Session
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.workers import Pool

_MIN_WAIT_SECONDS = 1.5
_WAIT_PER_WORK = 5


class WorklistController(QObject):
    changed = Signal()

    def __init__(
        self, session: Session, controller: SlideController, loop_bridge: LoopBridge
    ) -> None:
        super().__init__(controller)
        self._session, self._controller, self._current = session, controller, controller.current
        self._worklist, self._loop = GradualWorklist(session, controller.current), loop_bridge.loop
        self._pool, self._orders = Pool(self, threads=1), Pool(self, threads=1)
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self.reload)
        self._reading: object = None
        self._ordering: Future[list[int]] | None = None
        self._took = 0.0
        self.entries: list[WorklistEntry] | None = None
        self.obstacle = ""
        """Why nothing can be counted."""
        self.left = self.total = 0
        """Of the fields to count."""
        loop_bridge.counted.connect(self._counted)
        loop_bridge.counting_finished.connect(partial(self._show_left, 0))
        loop_bridge.version_changed.connect(self.order_counting)
        controller.opened.connect(self.order_counting)
        controller.changed.connect(self._follow_case)
        loop_bridge.slides_changed.connect(self._follow_team)
        controller.loaded.connect(self._count_what_waits)

    def reload(self) -> None:
        self._soon.stop()
        self._reading = ticket = object()
        self._pool.run(self._worklist.stored, partial(self._listed, ticket, monotonic()))

    def reload_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start(round(1000 * max(_MIN_WAIT_SECONDS, _WAIT_PER_WORK * self._took)))

    @property
    def current_entry(self) -> WorklistEntry | None:
        """The pool of the slide in hand."""
        return entry_of(self.entries or (), self._current.slide_id)

    @property
    def is_stopped(self) -> bool:
        return self._session.runner.is_counting_stopped

    def set_stopped(self, is_stopped: bool) -> None:
        self._session.runner.set_counting_stopped(is_stopped)
        self.order_counting()

    def order_counting(self) -> None:
        work = partial(fields_to_count, self._session, self._current.slide_id)
        if self._ordering is not None:
            self._ordering.cancel()
        if self._session.writable:
            self._ordering = self._orders.run(work, self._ordered)

    def count_first(self, views: Sequence[tuple[CurrentSlide, Rect]]) -> None:
        if not (self.is_stopped or self.obstacle):
            count_visible_first(self._session, views)

    def _ordered(self, future: Future[list[int]]) -> None:
        try:
            order, self.obstacle = future.result(), ""
        except OfflineError:
            return
        except DubitoError as error:
            order, self.obstacle = [], str(error)
        self.total = self.total - self.left + len(order) if self.left else len(order)
        self.left = len(order)
        self._loop.count([] if self.is_stopped else order)
        self.changed.emit()

    def _follow_team(self, slide_ids: Sequence[int] | None) -> None:
        """Any slide's corrections and strokes may teach the one in hand."""
        self._controller.reload_soon()
        self.reload_soon()
        if slide_ids is None:
            self.order_counting()

    def _count_what_waits(self) -> None:
        """Another member's regions or labels may have left fields of the slide uncounted."""
        scorer = self._current.scorer if self._session.member else None
        if scorer and scorer.scored_slide.score.whole.uncounted and not self.left:
            self.order_counting()

    def _counted(self, event: Counted) -> None:
        if self._current.slide_id == event.slide_id:
            self._controller.reload_soon()
        self._show_left(event.left)

    def _show_left(self, left: int) -> None:
        self.left = self.left if self.is_stopped else left
        self.reload_soon()
        self.changed.emit()

    def _follow_case(self) -> None:
        if self.entries is not None:
            self._publish(self.entries)

    def _listed(self, ticket: object, began: float, future: Future[list[WorklistEntry]]) -> None:
        """Outdated scores are then worked out, a few at a time."""
        if self._controller.is_unanswered(future):
            return
        self._publish(listed := future.result())
        self._took = monotonic() - began
        if ticket is self._reading and any(map(self._worklist.needs_mending, listed)):
            work = partial(self._worklist.mended, listed)
            self._pool.run(work, partial(self._listed, ticket, monotonic()))

    def _publish(self, listed: list[WorklistEntry]) -> None:
        self.entries = self._worklist.ranked(listed)
        self.changed.emit()
