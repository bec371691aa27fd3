"""Use cases that the Team window calls. Any may wait for a network, so none runs on its thread."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from PySide6.QtCore import QObject, Signal

from dubito.errors import DubitoError
from dubito_app.workers import Pool

T = TypeVar("T")


class Requests(QObject):
    """They are made in turn."""

    refused = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool, self._open = Pool(self, threads=1), 0

    @property
    def is_busy(self) -> bool:
        return self._open > 0

    def make(self, work: Callable[[], T], then: Callable[[T], object]) -> None:
        def finish(future: Future[T]) -> None:
            self._open -= 1
            try:
                result = future.result()
            except DubitoError as error:
                self.refused.emit(str(error))
            else:
                then(result)

        self._open += 1
        self._pool.run(work, finish)
