"""Work that the interface thread must not do itself."""

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QThread, Signal
from shiboken6 import isValid

from dubito.foreground import FOREGROUND, lower_thread_priority

T = TypeVar("T")


def yield_to_the_window() -> None:
    """Lower the calling thread's priority, so that a frame never waits for a core."""
    if sys.platform == "linux":
        lower_thread_priority()  # Qt's priorities do nothing there.
    else:
        QThread.currentThread().setPriority(QThread.Priority.LowPriority)


class _Courier(QObject):
    """It is never destroyed. A pool may be, at the very moment that its thread sends a result."""

    sent = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.sent.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def _deliver(self, call: Callable[[], None]) -> None:
        call()


@cache
def _courier() -> _Courier:
    return _Courier()


class Pool(QObject):
    """Runs functions on other threads, and hands each finished future back on this one."""

    def __init__(self, parent: QObject, threads: int) -> None:
        super().__init__(parent)
        self._executor = ThreadPoolExecutor(threads, "dubito-pool", yield_to_the_window)
        self._closed = False
        self._courier = _courier()

    def run(self, work: Callable[[], T], then: Callable[[Future[T]], None]) -> Future[T]:
        """`then` is not called if the future is cancelled or the pool is closed."""
        if self._closed:
            return Future()
        future = self._executor.submit(_in_turn, work)
        future.add_done_callback(partial(self._send, then))
        return future

    def close(self) -> None:
        self._closed = True
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _send(self, then: Callable[[Future[Any]], None], future: Future[Any]) -> None:
        if not self._closed:
            self._courier.sent.emit(partial(self._deliver, then, future))

    def _deliver(self, then: Callable[[Future[Any]], None], future: Future[Any]) -> None:
        if isValid(self) and not self._closed and not future.cancelled():
            FOREGROUND.begin_work()
            then(future)


def _in_turn(work: Callable[[], T]) -> T:
    FOREGROUND.give_way()
    return work()


def close_pools(owner: QObject) -> None:
    for pool in owner.findChildren(Pool):
        pool.close()
