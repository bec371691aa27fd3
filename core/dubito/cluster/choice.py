"""Which cluster a person has asked for."""

from dataclasses import dataclass
from importlib.util import find_spec
from math import inf

from dubito.errors import DubitoError

LOCAL = "local"
TIMEOUT_SECONDS = 600
STOPPED = "Stopped. Run the same command again to continue."
ADD_THE_EXTRA = (
    'To add it, run “pip install ".[cluster]"” in the folder that Dubito was installed from, with '
    "the Python that runs Dubito."
)


@dataclass(frozen=True)
class Cluster:
    where: object
    """`LOCAL`, a scheduler's address, or a client or cluster of Dask's."""
    workers: int | None = None
    dashboard: bool = False
    """These two are for a local cluster."""
    timeout: float = TIMEOUT_SECONDS
    """A worker that spends so many seconds on one image or field is ended."""


def chosen_cluster(
    where: object, workers: int | None = None, dashboard: bool = False, timeout: float | None = None
) -> Cluster | None:
    """None stands for this process."""
    if where != LOCAL and (workers is not None or dashboard):
        raise DubitoError(f"Workers and a dashboard can be chosen only for the cluster “{LOCAL}”.")
    if where is None:
        if timeout is not None:
            raise DubitoError("A timeout is for the workers of a cluster, so name one too.")
        return None
    if workers is not None and workers < 1:
        raise DubitoError("A cluster needs at least one worker.")
    if timeout is not None and not 1 <= timeout < inf:
        raise DubitoError("The timeout is a number of seconds, from 1 upwards.")
    if not has_dask():
        raise DubitoError(f"A cluster needs Dask, which is not installed. {ADD_THE_EXTRA}")
    return Cluster(where, workers, dashboard, timeout or TIMEOUT_SECONDS)


def has_dask() -> bool:
    return all(map(find_spec, ("distributed", "cryptography")))
