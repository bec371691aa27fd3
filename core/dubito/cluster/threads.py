"""Working in this process, with a thread for each core.

Each keeps its core busy through the steps that torch cannot spread. On a graphics card, one
thread finds its objects while the card works for another.
"""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from threading import Event, Lock
from typing import Any

import torch

from dubito.cluster.work import Shard, ShardResult, ShardRunner, Work
from dubito.errors import DubitoError
from dubito.models.device import usable_cores

MAX_THREADS = 4
"""More would wait for Python's lock, and each takes half a gigabyte."""
_WAIT_SECONDS = 0.2


class _Thread:
    """It loads a model of its own, when its first shard comes."""

    def __init__(self, runner: ShardRunner[Any, Any]) -> None:
        self.runner = runner
        self.executor = ThreadPoolExecutor(1, "dubito-worker")


class ThreadBackend:
    def __init__(self, work: Work[Any, Any]) -> None:
        self._torch_threads = torch.get_num_threads()
        self._cores = min(self._torch_threads, usable_cores())
        self._closed, self._loading = Event(), Lock()
        count = min(self._cores, MAX_THREADS)
        self._threads = [_Thread(ShardRunner(work, self._beat)) for _ in range(count)]
        self._idle = self._threads.copy()
        self._under_way: dict[Future[ShardResult[Any]], tuple[Shard[Any], _Thread]] = {}

    def room(self) -> int:
        return len(self._threads)

    def submit(self, shard: Shard[Any]) -> None:
        thread = self._idle.pop()
        self._under_way[thread.executor.submit(self._run, thread.runner, shard)] = shard, thread

    def finished(self) -> list[tuple[Shard[Any], ShardResult[Any] | None]]:
        results: list[tuple[Shard[Any], ShardResult[Any] | None]] = []
        for future in wait(self._under_way, _WAIT_SECONDS, FIRST_COMPLETED).done:
            shard, thread = self._under_way.pop(future)
            self._idle.append(thread)
            results.append((shard, future.result()))
        return results

    def close(self) -> None:
        self._closed.set()
        for thread in self._threads:
            closing = thread.executor.submit(thread.runner.close)
            thread.executor.shutdown()
            closing.result()
        torch.set_num_threads(self._torch_threads)  # It is also the default of later threads.

    def _run(self, runner: ShardRunner[Any, Any], shard: Shard[Any]) -> ShardResult[Any]:
        with self._loading:  # Making a network borrows torch's one random generator.
            runner.load()
        return runner.run(shard.units)

    def _beat(self) -> None:
        """A thread that is left alone takes all the cores."""
        if self._closed.is_set():
            raise DubitoError("The work was stopped.")
        torch.set_num_threads(self._cores // max(1, len(self._threads) - len(self._idle)))
