"""Keeping the list of cases up to date, and telling the model what to count."""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from time import monotonic

from PySide6.QtCore import QObject, QTimer, Signal

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.learning.events import Counted
from dubito.quantify.scored_case import touching
from dubito.scoring.case_loader import CaseLoader
from dubito.scoring.field_detector import counting_order, version_for_counting
from dubito.scoring.worklist import WorklistEntry, refreshed, stored_entries
from dubito.study.study import Study
from dubito_app.window.scoring.case_session import CaseSession
from dubito_app.window.training.loop_bridge import LoopBridge
from dubito_app.workers import Pool

_MIN_WAIT_SECONDS = 1.5
_WAIT_PER_WORK = 5
_MAX_VISIBLE = 24
"""A wider view is counted in random order, which gives a fair score sooner."""


class WorklistController(QObject):
    changed = Signal()

    def __init__(
        self,
        case_session: CaseSession,
        study: Study,
        case_loader: CaseLoader,
        loop_bridge: LoopBridge,
    ) -> None:
        super().__init__(case_session)
        self._case_session, self._study, self._case_loader, self._loop_bridge = (
            case_session,
            study,
            case_loader,
            loop_bridge,
        )
        self._pool, self._orders = Pool(self, threads=1), Pool(self, threads=1)
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self.reload)
        self._reading: object = None
        self._ordering: Future[list[int]] | None = None
        self._took = 0.0
        self.entries: list[WorklistEntry] | None = None
        self.is_stopped = False
        self.obstacle = ""
        """Why nothing can be counted."""
        self.left = self.total = 0
        """Of the fields to count."""
        loop_bridge.counted.connect(self._counted)
        loop_bridge.counting_finished.connect(partial(self._show_left, 0))
        loop_bridge.version_changed.connect(self.order_counting)
        case_session.opened.connect(self.order_counting)
        case_session.changed.connect(self._follow_desk)

    def reload(self) -> None:
        self._soon.stop()
        self._reading = ticket = object()
        work = partial(stored_entries, self._study, self._case_loader)
        self._pool.run(work, partial(self._listed, ticket, monotonic()))

    def reload_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start(round(1000 * max(_MIN_WAIT_SECONDS, _WAIT_PER_WORK * self._took)))

    def set_stopped(self, is_stopped: bool) -> None:
        self.is_stopped = is_stopped
        self._loop_bridge.loop.count([], are_visible=True)
        self._loop_bridge.loop.count([])
        self.order_counting()

    def order_counting(self) -> None:
        def work() -> list[int]:
            version_for_counting(self._study)
            return counting_order(self._study, case.id if case else None)

        case = self._case_session.case
        if self._ordering is not None:
            self._ordering.cancel()
        if self._study.writable:
            self._ordering = self._orders.run(work, self._ordered)

    def count_first(self, view: Rect) -> None:
        scorer = self._case_session.scorer
        if scorer is None or self.is_stopped or self.obstacle or not self._study.writable:
            return
        seen = touching(scorer.sheet.boxes, view)
        waiting = [
            scorer.ground.fields[k].item_id for k in seen if scorer.sheet.fields[k].is_waiting
        ]
        self._loop_bridge.loop.count(waiting if len(seen) <= _MAX_VISIBLE else [], are_visible=True)

    def _ordered(self, future: Future[list[int]]) -> None:
        try:
            order, self.obstacle = future.result(), ""
        except DubitoError as error:
            order, self.obstacle = [], str(error)
        self.total = self.total - self.left + len(order) if self.left else len(order)
        self.left = len(order)
        self._loop_bridge.loop.count([] if self.is_stopped else order)
        self.changed.emit()

    def _counted(self, event: Counted) -> None:
        if self._case_session.case is not None and self._case_session.case.id == event.case_id:
            self._case_session.reload_soon()
        self._show_left(event.left)

    def _show_left(self, left: int) -> None:
        self.left = self.left if self.is_stopped else left
        self.reload_soon()
        self.changed.emit()

    def _follow_desk(self) -> None:
        if self.entries is not None:
            self._publish(self.entries)

    def _listed(self, ticket: object, began: float, future: Future[list[WorklistEntry]]) -> None:
        """Outdated scores are then worked out one by one. The case in hand has its own."""
        self._publish(listed := future.result())
        self._took = monotonic() - began
        in_hand = self._case_session.case.id if self._case_session.case else None
        outdated = next((e for e in listed if e.stamp and e.case.id != in_hand), None)
        if outdated is not None and ticket is self._reading:

            def work() -> list[WorklistEntry]:
                fresh = refreshed(self._study, self._case_loader, outdated)
                return [fresh if entry is outdated else entry for entry in listed]

            self._pool.run(work, partial(self._listed, ticket, monotonic()))

    def _publish(self, listed: list[WorklistEntry]) -> None:
        case, scorer = self._case_session.case, self._case_session.scorer
        if case is not None and scorer is not None and scorer.sheet.score.whole.area_px:
            score = scorer.sheet.score
            listed = [
                replace(e, case=case, score=score) if e.case.id == case.id else e for e in listed
            ]
        self.entries = sorted(listed, key=lambda entry: (entry.rank, entry.case.id))
        self.changed.emit()
