"""Sending shards to a Dask cluster, and hearing what became of them."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError
from distributed.deploy.cluster import Cluster as DaskCluster

from dubito.cluster.choice import LOCAL, Cluster
from dubito.cluster.dask_worker import WorkPlugin, abandoned_plugins, plugin_name, run_shard
from dubito.cluster.local import local_cluster
from dubito.cluster.work import Shard, ShardResult, Work
from dubito.errors import DubitoError

_CONNECT_SECONDS = 10
_WAIT_SECONDS = 0.25
_COUNT_EVERY_SECONDS = 2
_EMPTY_COUNTS = 5
"""A worker that has crashed is back sooner."""
_LOST = "The connection to the cluster was lost. Run the same command again to continue."


class DaskBackend:
    def __init__(self, client: Client, name: str, tell: Callable[[str], None]) -> None:
        self._client, self._name, self._tell = client, name, tell
        self._under_way: dict[Future, Shard[Any]] = {}
        self._done = SimpleQueue[Future]()
        self._workers: int | None = None
        self._empty_counts = 0
        self._counted_at = -float(_COUNT_EVERY_SECONDS)

    def room(self) -> int:
        """Two for each worker, so that none waits for its next."""
        if monotonic() - self._counted_at >= _COUNT_EVERY_SECONDS:
            with _losing_the_cluster(self._client):
                workers = len(self._client.nthreads())
            if not workers and self._workers is None:
                self._tell("The cluster has no workers yet. The work begins when one joins.")
                self._empty_counts = _EMPTY_COUNTS
            self._empty_counts = 0 if workers else self._empty_counts + 1
            if self._empty_counts == _EMPTY_COUNTS:
                self._tell("The cluster has lost all its workers. The work goes on when one joins.")
            self._workers, self._counted_at = workers, monotonic()
        return 2 * max(1, self._workers or 0)

    def submit(self, shard: Shard[Any]) -> None:
        # As bytes, so that the scheduler neither looks into them nor imports what they need.
        units, key = pickle.dumps(shard.units), f"dubito-{uuid4().hex}"
        with _losing_the_cluster(self._client):
            future = self._client.submit(run_shard, self._name, f"begun-{key}", units, key=key)
        self._under_way[future] = shard
        future.add_done_callback(self._done.put)

    def finished(self) -> list[tuple[Shard[Any], ShardResult[Any] | None]]:
        try:
            future = self._done.get(timeout=_WAIT_SECONDS)
        except Empty:
            return []
        with _losing_the_cluster(self._client):
            try:
                result = future.result()
            except KilledWorker:
                result = None
        future.release()
        return [(self._under_way.pop(future), result and pickle.loads(result))]

    def cancel(self) -> None:
        self._client.cancel(list(self._under_way))


@contextmanager
def dask_backend(
    work: Work[Any, Any], cluster: Cluster, tell: Callable[[str], None]
) -> Iterator[DaskBackend]:
    plugin = WorkPlugin(pickle.dumps(work), version("dubito"), cluster.timeout)
    with _client_of(cluster, tell) as client:
        name = plugin_name(client.id)
        try:
            for abandoned in client.run_on_scheduler(abandoned_plugins):
                with suppress(ValueError):  # Another run has just removed it.
                    client.unregister_worker_plugin(abandoned)
            client.register_plugin(plugin, name)
        except Exception as error:  # Each missing or different library fails in its own way.
            raise DubitoError(
                f"The cluster cannot run Dubito ({type(error).__name__}: {error}). Its scheduler "
                "and its workers need the same versions of Dubito and Dask as this computer."
            ) from error
        backend = DaskBackend(client, name, tell)
        try:
            yield backend
        finally:
            if cluster.where != LOCAL and client.status == "running":
                with suppress(OSError):
                    backend.cancel()
                    client.unregister_worker_plugin(name)


@contextmanager
def _client_of(cluster: Cluster, tell: Callable[[str], None]) -> Iterator[Client]:
    """What the caller has started is left running."""
    where = cluster.where
    if isinstance(where, Client):
        yield where
    elif where == LOCAL:
        with local_cluster(cluster) as local, _connected(local) as client:
            if cluster.dashboard:
                tell(f"The dashboard is at {local.dashboard_link}.")
            yield client
    elif isinstance(where, str | DaskCluster):
        with _connected(where) as client:
            yield client
    else:
        raise DubitoError(
            f"A cluster is “{LOCAL}”, an address, or a client or cluster of Dask’s, not "
            f"{type(where).__name__}."
        )


def _connected(where: str | DaskCluster) -> Client:
    if isinstance(where, str) and not where.rpartition(":")[2].isdecimal():
        raise DubitoError(
            f"“{where}” is no cluster. Give “{LOCAL}”, or a scheduler’s address such as "
            "tcp://10.0.0.5:8786."
        )
    try:
        return Client(where, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise DubitoError(f"No Dask scheduler could be reached at “{where}” ({error}).") from error


@contextmanager
def _losing_the_cluster(client: Client) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            raise DubitoError(_LOST) from error
        raise
