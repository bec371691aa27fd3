"""Keeping Ctrl+C from the moments in which workers are half started or half stopped."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from multiprocessing import resource_tracker
from time import monotonic
from types import FrameType

_STOPPING_SECONDS = 10


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """It takes effect afterwards. Except on Windows, a process that starts meanwhile gets none."""
    pressed = threading.Event()
    with _handled_by(lambda *_: pressed.set()), _masked():
        yield
    if pressed.is_set():
        signal.raise_signal(signal.SIGINT)


@contextmanager
def interrupt_once() -> Iterator[None]:
    """A second press would break off the stopping, and so counts only if that takes long."""
    pressed_at = -inf

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal pressed_at
        if monotonic() - pressed_at > _STOPPING_SECONDS:
            pressed_at = monotonic()
            raise KeyboardInterrupt

    with _handled_by(interrupt):
        yield


@contextmanager
def _handled_by(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Only the main thread is ever interrupted, and not in a job that ignores Ctrl+C."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def _masked() -> Iterator[None]:
    """New threads and their processes inherit the mask."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting it lifts the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
