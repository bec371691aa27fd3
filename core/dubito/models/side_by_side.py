"""Several jobs at once, each on a core of its own."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import torch

from dubito.steps import Steps

_STEP_SECONDS = 0.05


def side_by_side(jobs: Sequence[Steps[None]]) -> Steps[None]:
    """Torch would share each operation among the cores, but leave them idle between operations.

    The jobs go on between this one's steps, and end if it is dropped.
    """
    if len(jobs) == 1:
        yield from jobs[0]
        return
    cores, dropped = torch.get_num_threads(), Event()
    pool = ThreadPoolExecutor(len(jobs), "dubito-core")
    running = [pool.submit(_run, job, max(1, cores // len(jobs)), dropped) for job in jobs]
    pool.shutdown(wait=False)
    try:
        while wait(running, _STEP_SECONDS).not_done:
            yield
    finally:
        dropped.set()
        pool.shutdown()
        torch.set_num_threads(cores)  # A new thread begins with the number that was last set.
    for job in running:
        job.result()


def _run(job: Steps[None], cores: int, dropped: Event) -> None:
    torch.get_num_threads()  # A thread's first call takes that number, and would undo the next.
    torch.set_num_threads(cores)
    for _ in job:
        if dropped.is_set():
            break
