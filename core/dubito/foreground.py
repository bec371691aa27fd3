"""Letting a window's thread finish what it is doing before other threads go on.

Threads that run Python share the interpreter evenly, whatever their priority. So one busy thread in
the background doubles the time that a frame or a gesture takes, unless it waits of its own accord.
"""

import os
import sys
from threading import Event, get_ident
from time import monotonic

_LONGEST_WAIT_SECONDS = 0.2
"""After this, the foreground may itself be waiting for another thread."""


class ForegroundThread:
    def __init__(self) -> None:
        self._is_idle = Event()
        self._is_idle.set()
        self._thread, self._deadline = 0, 0.0

    def begin_work(self) -> None:
        """Until `end_work`, which the window calls whenever it has no more events to handle."""
        self._thread = get_ident()
        if self._is_idle.is_set():
            self._deadline = monotonic() + _LONGEST_WAIT_SECONDS
            self._is_idle.clear()

    def end_work(self) -> None:
        self._is_idle.set()

    @property
    def is_this_thread(self) -> bool:
        return get_ident() == self._thread

    def give_way(self) -> None:
        """Long work calls this often. Without a window, it returns at once."""
        if not self._is_idle.is_set() and not self.is_this_thread:
            self._is_idle.wait(self._deadline - monotonic())


FOREGROUND = ForegroundThread()


def lower_thread_priority() -> None:
    """Of the calling thread. Only on Linux does this concern one thread, and not the process."""
    if sys.platform == "linux":
        os.nice(10)
