"""The part that runs on a Dask worker. The scheduler imports it too, so it imports little."""

import faulthandler
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any
from uuid import uuid4

from distributed import Event, Scheduler, Worker, WorkerPlugin, get_client, get_worker

from dubito.cluster.hardware import take_share
from dubito.cluster.work import Beat, ShardRunner
from dubito.errors import DubitoError

_PROCESS = uuid4()
_REARM_SECONDS = 0.5
_LOADING_SECONDS = 600
_PREFIX = "dubito-"


class Watchdog:
    """Ends this process once it has been silent for too long, even inside a library's C code."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._armed_at = 0.0

    def start(self, spare_seconds: float = 0) -> None:
        seconds = min(self._seconds + spare_seconds + _REARM_SECONDS, 1e6)
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
        self._armed_at = 0 if spare_seconds else monotonic()

    def beat(self) -> None:
        if monotonic() - self._armed_at > _REARM_SECONDS:
            self.start()

    def stop(self) -> None:
        faulthandler.cancel_dump_traceback_later()


class WorkPlugin(WorkerPlugin):
    """The scheduler hands it to every worker, also to one that joins later."""

    def __init__(self, work: bytes, dubito_version: str, timeout: float) -> None:
        self._work, self._version, self._timeout = work, dubito_version, timeout
        self._driver = _PROCESS

    def setup(self, worker: Worker) -> None:
        # Torch keeps its settings by thread, and one shard at a time has all the worker's cores.
        self._thread = ThreadPoolExecutor(1, "dubito-shards")
        self._runner: ShardRunner[Any, Any] | None = None
        # A worker that is a thread of the driver must not end it, or change its device.
        self._watchdog = None if self._driver == _PROCESS else Watchdog(self._timeout)
        self._machine_folder = Path(worker.local_directory).parent
        self._threads = worker.state.nthreads

    def teardown(self, worker: Worker) -> None:
        self._thread.submit(lambda: self._runner.close() if self._runner else None)
        self._thread.shutdown(wait=False)

    def run(self, mark: str, units: bytes) -> bytes | None:
        if self._watchdog is None:
            return self._thread.submit(self._run, units).result()
        begun = Event(mark, get_client())
        return self._thread.submit(self._run_once, units, begun, self._watchdog).result()

    def _run_once(self, units: bytes, begun: Event, watchdog: Watchdog) -> bytes | None:
        """Dask would give a shard that ends its worker to one worker after another."""
        if begun.is_set():
            begun.clear()
            return None
        begun.set()
        watchdog.start(_LOADING_SECONDS)
        try:
            take_share(self._machine_folder, self._threads)
            return self._run(units, watchdog.beat)
        finally:
            watchdog.stop()
            begun.clear()

    def _run(self, units: bytes, beat: Beat = lambda: None) -> bytes:
        if self._runner is None:
            if (own := version("dubito")) != self._version:
                raise DubitoError(f"A worker has Dubito {own}, and this computer {self._version}.")
            self._runner = ShardRunner(pickle.loads(self._work), beat)
        return pickle.dumps(self._runner.run(pickle.loads(units)))


def plugin_name(client_id: str) -> str:
    """No two runs share one, even if they share a client."""
    return f"{_PREFIX}{uuid4().hex}/{client_id}"


def abandoned_plugins(dask_scheduler: Scheduler) -> list[str]:
    """Those of runs that were killed. Each still holds a model on every worker."""
    return [
        name
        for name in dask_scheduler.worker_plugins
        if name.startswith(_PREFIX) and name.partition("/")[2] not in dask_scheduler.clients
    ]


def dask_setup(worker: Worker) -> None:
    """A local worker begins with this. Ctrl+C reaches it too, but is for its driver to act on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def run_shard(name: str, mark: str, units: bytes) -> bytes | None:
    """None if a worker that began this shard has been lost."""
    return get_worker().plugins[name].run(mark, units)
