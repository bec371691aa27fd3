"""Long work as a generator that yields wherever it may be interrupted."""

from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")
Steps = Generator[None, None, T]
Clock = Callable[[], float]
Progress = Callable[[int, int], bool]
"""Told how many of how many are done; answers whether to go on."""


def unwatched(done: int, total: int) -> bool:
    return True


def finish(steps: Steps[T]) -> T:
    """Run all the steps and return their result."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value
