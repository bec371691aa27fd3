"""Keeping the overview's table and its map up to date, in the background."""

from collections.abc import Collection, Iterator
from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from dubito.service.overview.browsing import Browsing
from dubito.service.overview.likeness import LikenessMap, growing_map
from dubito.service.overview.reading import Onlooker, OverviewReader
from dubito.service.overview.table import OverviewTable
from dubito.service.session import Session
from dubito_app.workers import Pool

_GATHERING_MILLISECONDS = 1500
"""Scores come in many small parts, and rows should not move under the pointer with each."""


class TableLoader(QObject):
    def __init__(self, parent: QObject, session: Session, browsing: Browsing) -> None:
        super().__init__(parent)
        self._session, self._browsing = session, browsing
        self._pool = Pool(self, threads=1)
        self._reader: OverviewReader | None = None
        self._reading: Future[OverviewTable] | None = None
        self._changed: set[int] | None = None
        self._is_due = False
        self._soon = QTimer(self, singleShot=True, interval=_GATHERING_MILLISECONDS)
        self._soon.timeout.connect(self.read_now)

    @property
    def is_loading(self) -> bool:
        return self._reading is not None or self._is_due

    def start(self, onlooker: Onlooker) -> None:
        self._reader, self._reading, self._changed = (
            OverviewReader(self._session, onlooker),
            None,
            None,
        )
        self.read_now()

    def stop(self) -> None:
        """The table is dropped, since it may show an item that becomes a blind check meanwhile."""
        self._reader = self._reading = None
        self._is_due = False
        self._soon.stop()
        self._browsing.take(None)

    def follow(self, item_ids: Collection[int] | None = ()) -> None:
        """Those items have changed, or any. So may have the model in use, and the checks."""
        if self._reader is None:
            return
        if item_ids is None:
            self._changed = None
        elif self._changed is not None:
            self._changed.update(item_ids)
        self._is_due = True
        if not self._soon.isActive():
            self._soon.start()

    def read_now(self) -> None:
        self._soon.stop()
        if self._reader is not None and self._reading is None:
            changed, self._changed, self._is_due = self._changed, set(), False
            self._reading = self._pool.run(partial(self._reader.read, changed), self._take)

    def _take(self, future: Future[OverviewTable]) -> None:
        if future is not self._reading:
            return
        self._reading, table = None, future.result()
        self._browsing.take(table)
        self._pool.run(table.prepare_sorting, Future.result)
        if len(table.unmeasured_ids) or (self._is_due and not self._soon.isActive()):
            self.read_now()


class MapLoader(QObject):
    grown = Signal()

    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self._session = session
        self._pool = Pool(self, threads=1)
        self._growing: Iterator[LikenessMap] | None = None
        self._again: OverviewTable | None = None
        self.map = LikenessMap()

    @property
    def is_loading(self) -> bool:
        return self._growing is not None

    def complete(self, table: OverviewTable) -> None:
        """Put on the map whatever it lacks of these items."""
        if self._growing is not None:
            self._again = table
        else:
            self._growing = growing_map(self._session, table.ids)
            self._go_on(self._growing)

    def stop(self) -> None:
        self._growing = self._again = None

    def _go_on(self, growing: Iterator[LikenessMap]) -> None:
        self._pool.run(partial(next, growing, None), partial(self._take, growing))

    def _take(self, growing: Iterator[LikenessMap], future: Future[LikenessMap | None]) -> None:
        if growing is not self._growing:
            return
        self._growing = None
        if (found := future.result()) is not None:
            self._growing, has_grown, self.map = growing, found is not self.map, found
            self._go_on(growing)
            if not has_grown:
                return
        elif (again := self._again) is not None:
            self._again = None
            self.complete(again)
        self.grown.emit()
