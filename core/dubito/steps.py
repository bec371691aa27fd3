"""Long work as a generator that yields wherever it may be interrupted."""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")
Steps = Generator[None, None, T]


def finish(steps: Steps[T]) -> T:
    """Run all the steps and return their result."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value
