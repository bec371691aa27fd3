"""Handing units of work out in shards, so that each unit gets exactly one answer."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any, Generic, Protocol

from dubito.cluster.choice import Cluster
from dubito.cluster.work import Failure, R, Shard, ShardResult, U, Work
from dubito.errors import DubitoError

SHARD_SECONDS = 2.0
MAX_SHARD_UNITS = 500
_MAX_LOSSES = 3
_MAX_LOSSES_IN_A_ROW = 30
ENDS_ITS_WORKER = (
    f"Its worker crashed or hung on it {_MAX_LOSSES} times. It may be damaged, or too large for a "
    "worker’s memory or timeout."
)


class Backend(Protocol):
    def room(self) -> int:
        """How many shards should be under way at once."""

    def submit(self, shard: Shard[Any]) -> None: ...

    def finished(self) -> list[tuple[Shard[Any], ShardResult[Any] | None]]:
        """It waits a moment at most for others' work. None means that the worker was lost."""


class Workers(Generic[U, R]):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._losses_in_a_row = 0

    def answers(self, units: Iterable[U], count: int) -> Iterator[list[tuple[U, R | Failure]]]:
        """Those that have come, again and again and in any order. A list may be empty.

        The units, of which there are about `count`, are taken only as workers have room for them.
        """
        fresh, again = iter(units), deque[Shard[U]]()
        size, under_way = 1, 0
        while True:
            room = self._backend.room()
            while under_way < room:
                if again:
                    shard = again.popleft()
                else:
                    # Shards shrink towards the end, so that the workers finish together.
                    shard = Shard(list(islice(fresh, max(1, min(size, count // room)))))
                    count -= len(shard.units)
                if not shard.units:
                    break
                self._backend.submit(shard)
                under_way += 1
            if not under_way:
                return
            answered: list[tuple[U, R | Failure]] = []
            for shard, result in self._backend.finished():
                under_way -= 1
                if result is None:
                    answered += self._after_loss(shard, again)
                    continue
                self._losses_in_a_row, done = 0, len(result.answers)
                answered += map(_checked, shard.units, result.answers)
                again.extend(Shard([unit], shard.losses) for unit in shard.units[done:])
                fitting = int(done * SHARD_SECONDS / max(result.seconds, 1e-6))
                size = min(fitting, max(size, 4 * done), MAX_SHARD_UNITS)
            yield answered

    def _after_loss(self, shard: Shard[U], again: deque[Shard[U]]) -> list[tuple[U, Failure]]:
        """Each unit is tried by itself, so that one which ends its worker takes no other along."""
        self._losses_in_a_row += 1
        if self._losses_in_a_row >= max(_MAX_LOSSES_IN_A_ROW, 2 * self._backend.room()):
            raise DubitoError(
                "Workers keep being lost before they finish anything. They may have too little "
                "memory, or too short a timeout."
            )
        if shard.losses + 1 >= _MAX_LOSSES:
            return [(unit, Failure(ENDS_ITS_WORKER)) for unit in shard.units]
        again.extend(Shard([unit], shard.losses + 1) for unit in shard.units)
        return []


def _checked(unit: U, answer: R | Failure) -> tuple[U, R | Failure]:
    if isinstance(answer, Failure) and answer.is_unseen and os.access(unit.path, os.R_OK):
        raise DubitoError(
            f"A worker cannot read “{unit.path}”. Every worker must see the images under the same "
            "path as this computer does."
        )
    return unit, answer


@contextmanager
def workers_for(
    work: Work[U, R], cluster: Cluster | None, tell: Callable[[str], None] = lambda words: None
) -> Iterator[Workers[U, R]]:
    """With no cluster, the work is done in this process. `tell` takes news of the cluster."""
    with ExitStack() as stack:
        if cluster is None:
            from dubito.cluster.threads import ThreadBackend

            yield Workers(stack.enter_context(closing(ThreadBackend(work))))
            return
        from dubito.cluster.dask_backend import dask_backend

        yield Workers(stack.enter_context(dask_backend(work, cluster, tell)))
