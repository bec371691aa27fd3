"""Several jobs at once, each on a core of its own.

Torch would share each operation among the cores, but leave all but one idle between operations.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import Any, TypeVar

import torch

from dubito.steps import Steps

T = TypeVar("T")
_STEP_SECONDS = 0.05


def side_by_side(jobs: Sequence[Steps[None]]) -> Steps[None]:
    """The jobs go on between this one's steps, and end if it is dropped."""
    if len(jobs) == 1:
        yield from jobs[0]
        return
    dropped = Event()
    with _threads(len(jobs)) as start:
        running = [start(partial(_run, job, dropped)) for job in jobs]
        try:
            while wait(running, _STEP_SECONDS).not_done:
                yield
        finally:
            dropped.set()
    for job in running:
        job.result()


def worked_ahead(jobs: Iterable[Callable[[], T]], at_once: int) -> Iterator[T]:
    """Their results, in order. The next ones are worked on while the caller uses the last."""
    if at_once == 1:
        yield from (job() for job in jobs)
        return
    running: deque[Future[T]] = deque()
    with _threads(at_once) as start:
        for job in jobs:
            done = [running.popleft().result()] if len(running) == at_once else []
            running.append(start(job))
            yield from done
        yield from (job.result() for job in running)


def _run(job: Steps[None], dropped: Event) -> None:
    for _ in job:
        if dropped.is_set():
            break


@contextmanager
def _threads(at_once: int) -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
    """Each job gets its share of the caller's cores, and a thread that ends with it.

    A pool's threads would stay behind for as long as a stopped loop keeps its unfinished steps.
    """
    cores, unfinished = torch.get_num_threads(), list[Future[Any]]()

    def take_share() -> None:
        torch.get_num_threads()  # A thread's first call sets the number, and would undo the next.
        torch.set_num_threads(max(1, cores // at_once))

    def start(job: Callable[[], Any]) -> Future[Any]:
        thread = ThreadPoolExecutor(1, "dubito-core", take_share)
        unfinished[:] = *(k for k in unfinished if not k.done()), thread.submit(job)
        thread.shutdown(wait=False)
        return unfinished[-1]

    try:
        yield start
    finally:
        wait(unfinished)
        torch.set_num_threads(cores)  # New threads begin with the number that was last set.
