"""What a worker does with a shard, which is a few units of work that are sent together."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any, Generic, Protocol, TypeVar

from dubito.errors import DubitoError
from dubito.learning.failures import is_out_of_memory

_MAX_SHARD_SECONDS = 20
_MAX_ERRORS_IN_A_ROW = 25


class Unit(Protocol):
    @property
    def path(self) -> Path:
        """The file that it reads."""


U = TypeVar("U", bound=Unit)
R = TypeVar("R")
Beat = Callable[[], None]
"""Called after each image or field, to show that the worker has not hung."""


@dataclass(frozen=True)
class Failure:
    """Why a unit has no result."""

    reason: str
    is_unseen: bool = False
    """Whether the worker may not read the file, or does not find it."""

    @classmethod
    def of(cls, unit: Unit, reason: str) -> "Failure":
        return cls(reason, not os.access(unit.path, os.R_OK))


class Work(Protocol[U, R]):  # type: ignore[misc]
    """It is pickled once for each worker. Doing a unit twice must do no harm."""

    def loaded(self) -> AbstractContextManager[Callable[[Iterable[U], Beat], list[R | Failure]]]:
        """Load the model on this thread, and give the function that answers each unit in turn."""


@dataclass(frozen=True)
class Shard(Generic[U]):
    units: Sequence[U]
    losses: int = 0
    """How many workers have been lost while they were at its units."""


@dataclass(frozen=True)
class ShardResult(Generic[R]):
    answers: list[R | Failure]
    """For the first units. A shard that proves slow is cut short."""
    seconds: float


class ShardRunner(Generic[U, R]):
    """For one thread. It loads the model once, when the first shard comes."""

    def __init__(self, work: Work[U, R], beat: Beat = lambda: None) -> None:
        self._work, self._beat = work, beat
        self._stack = ExitStack()
        self._answer: Any = None
        self._errors_in_a_row = 0

    def load(self) -> None:
        if self._answer is None:
            self._answer = self._stack.enter_context(self._work.loaded())

    def run(self, units: Sequence[U]) -> ShardResult[R]:
        self.load()
        began = monotonic()
        answers = self._answers(units, began + _MAX_SHARD_SECONDS)
        return ShardResult(answers, monotonic() - began)

    def close(self) -> None:
        self._answer = None
        self._stack.close()

    def _answers(self, units: Sequence[U], deadline: float) -> list[R | Failure]:
        """One odd file must not end a run of millions, but a worker that always fails must."""
        try:
            answers = self._answer(self._until(deadline, units), self._beat)
        except (DubitoError, OSError):
            raise
        except Exception as error:
            if len(units) == 1:
                return [self._failure(units[0], error)]
        else:
            self._errors_in_a_row = 0
            return answers
        return [answer for unit in units for answer in self._answers([unit], deadline)]

    def _until(self, deadline: float, units: Sequence[U]) -> Iterator[U]:
        for unit in units:
            self._beat()
            yield unit
            if monotonic() > deadline:
                return

    def _failure(self, unit: U, error: Exception) -> Failure:
        logging.getLogger(__name__).error("A file could not be worked on", exc_info=error)
        reason = f"Dubito failed on it ({type(error).__name__})."
        if is_out_of_memory(error):
            reason = "The computer or its graphics card ran out of memory for it."
        self._errors_in_a_row += 1
        if self._errors_in_a_row >= _MAX_ERRORS_IN_A_ROW:
            raise DubitoError(
                f"The work failed {self._errors_in_a_row} times in a row, and has been stopped. "
                f"The last file was “{unit.path}”. {reason}"
            ) from error
        return Failure.of(unit, reason)
