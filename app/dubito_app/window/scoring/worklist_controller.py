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
from dubito.scoring.case_loader import Assessor
from dubito.scoring.field_detector import counting_order, version_for_counting
from dubito.scoring.worklist import Entry, entries, refreshed
from dubito.study.study import Study
from dubito_app.window.scoring.case_session import Desk
from dubito_app.window.training.loop_bridge import Learner
from dubito_app.workers import Pool

_LEAST_WAIT_SECONDS = 1.5
_WAIT_PER_WORK = 5
_MOST_VISIBLE = 24
"""A wider view is counted in random order, which gives a fair score sooner."""


class Roster(QObject):
    changed = Signal()

    def __init__(self, desk: Desk, study: Study, assessor: Assessor, learner: Learner) -> None:
        super().__init__(desk)
        self._desk, self._study, self._assessor, self._learner = desk, study, assessor, learner
        self._pool, self._orders = Pool(self, threads=1), Pool(self, threads=1)
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self.reload)
        self._reading: object = None
        self._ordering: Future[list[int]] | None = None
        self._took = 0.0
        self.entries: list[Entry] | None = None
        self.is_stopped = False
        self.obstacle = ""
        """Why nothing can be counted."""
        self.left = self.total = 0
        """Of the fields to count."""
        learner.counted.connect(self._counted)
        learner.version_changed.connect(self.order_counting)
        desk.opened.connect(self.order_counting)
        desk.changed.connect(self._follow_desk)

    def reload(self) -> None:
        self._soon.stop()
        self._reading = ticket = object()
        work = partial(entries, self._study, self._assessor)
        self._pool.run(work, partial(self._listed, ticket, monotonic()))

    def reload_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start(round(1000 * max(_LEAST_WAIT_SECONDS, _WAIT_PER_WORK * self._took)))

    def set_stopped(self, is_stopped: bool) -> None:
        self.is_stopped = is_stopped
        self._learner.loop.count([], are_visible=True)
        self._learner.loop.count([])
        self.order_counting()

    def order_counting(self) -> None:
        def work() -> list[int]:
            version_for_counting(self._study)
            return counting_order(self._study, case.id if case else None)

        case = self._desk.case
        if self._ordering is not None:
            self._ordering.cancel()
        if self._study.writable:
            self._ordering = self._orders.run(work, self._ordered)

    def count_first(self, view: Rect) -> None:
        census = self._desk.census
        if census is None or self.is_stopped or self.obstacle or not self._study.writable:
            return
        seen = touching(census.sheet.boxes, view)
        waiting = [
            census.ground.fields[k].item_id for k in seen if census.sheet.fields[k].is_waiting
        ]
        self._learner.loop.count(waiting if len(seen) <= _MOST_VISIBLE else [], are_visible=True)

    def _ordered(self, future: Future[list[int]]) -> None:
        try:
            order, self.obstacle = future.result(), ""
        except DubitoError as error:
            order, self.obstacle = [], str(error)
        self.total = self.total - self.left + len(order) if self.left else len(order)
        self.left = len(order)
        self._learner.loop.count([] if self.is_stopped else order)
        self.changed.emit()

    def _counted(self, event: Counted) -> None:
        self.left = self.left if self.is_stopped else event.left
        if self._desk.case is not None and self._desk.case.id == event.case_id:
            self._desk.reload_soon()
        self.reload_soon()
        self.changed.emit()

    def _follow_desk(self) -> None:
        if self.entries is not None:
            self._publish(self.entries)

    def _listed(self, ticket: object, began: float, future: Future[list[Entry]]) -> None:
        """Outdated scores are then worked out one by one. The case in hand has its own."""
        self._publish(listed := future.result())
        self._took = monotonic() - began
        in_hand = self._desk.case.id if self._desk.case else None
        outdated = next((e for e in listed if e.stamp and e.case.id != in_hand), None)
        if outdated is not None and ticket is self._reading:

            def work() -> list[Entry]:
                fresh = refreshed(self._study, self._assessor, outdated)
                return [fresh if entry is outdated else entry for entry in listed]

            self._pool.run(work, partial(self._listed, ticket, monotonic()))

    def _publish(self, listed: list[Entry]) -> None:
        case, census = self._desk.case, self._desk.census
        if case is not None and census is not None and census.sheet.score.whole.area_px:
            score = census.sheet.score
            listed = [
                replace(e, case=case, score=score) if e.case.id == case.id else e for e in listed
            ]
        self.entries = sorted(listed, key=lambda entry: (entry.rank, entry.case.id))
        self.changed.emit()
