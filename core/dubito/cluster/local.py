"""A cluster on this computer, which only this run can reach."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import dask
import psutil
from dask.system import CPU_COUNT
from distributed import LocalCluster
from distributed.system import MEMORY_LIMIT

from dubito.cluster import dask_worker
from dubito.cluster.choice import Cluster
from dubito.cluster.interrupts import interrupt_deferred
from dubito.errors import DubitoError

WORKER_BYTES = 1_500_000_000
_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.low-level-log-length": 100,
    # Dask's own value hands every large array back to the system, which slows the networks.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


def worker_count(cores: int, free_bytes: int) -> int:
    return max(1, min(cores, free_bytes // WORKER_BYTES))


@contextmanager
def local_cluster(cluster: Cluster) -> Iterator[LocalCluster]:
    """Its key is made afresh and kept in memory, so that no other user can send it work."""
    if cluster.dashboard and not find_spec("bokeh"):
        raise DubitoError("The dashboard needs Bokeh. To add it, run “pip install bokeh”.")
    free = min(psutil.virtual_memory().available, MEMORY_LIMIT)
    if cluster.workers and cluster.workers > (most := 2 * CPU_COUNT):
        raise DubitoError(f"This computer takes at most {most} workers, two for each core.")
    pages: dict[str, object] = (
        {} if cluster.dashboard else {"distributed.scheduler.http.routes": []}
    )
    with (
        _keeping_environment(),
        dask.config.set(_SETTINGS | pages),
        TemporaryDirectory(prefix="dubito-workers-", ignore_cleanup_errors=True) as folder,
        ExitStack() as stack,
    ):
        with interrupt_deferred():
            local = LocalCluster(
                n_workers=cluster.workers or worker_count(CPU_COUNT, free),
                threads_per_worker=1,
                memory_limit=0,  # Dask would pause a worker for good, with nothing to spill.
                host=_LOOPBACK,
                security=True,
                dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": cluster.dashboard},
                local_directory=folder,
                preload=[dask_worker.__name__],
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(local)
        yield local


@contextmanager
def _keeping_environment() -> Iterator[None]:
    """Dask sets the workers' variables, such as their one thread, in this process too."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
