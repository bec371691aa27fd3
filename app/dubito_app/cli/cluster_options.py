"""What the commands that can use a cluster share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Annotated

import typer

from dubito.cluster.choice import STOPPED, TIMEOUT_SECONDS
from dubito_app.cli import console

_LINE_EVERY_SECONDS = 60

ClusterOption = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        metavar="local|ADDRESS",
        help="Share the work among this computer’s cores, or the workers of a Dask scheduler. "
        "An address is sent the model and the files’ names.",
    ),
]
WorkerCount = Annotated[
    int | None,
    typer.Option(
        "--workers", metavar="N", help="Of a local cluster. Default: one for each core that fits."
    ),
]
Dashboard = Annotated[
    bool, typer.Option("--dashboard", help="Serve a local cluster’s dashboard on this computer.")
]
Timeout = Annotated[
    float | None,
    typer.Option(
        "--timeout",
        metavar="SECONDS",
        help=f"End a worker that spends so long on one image or field. Default: {TIMEOUT_SECONDS}.",
    ),
]


@contextmanager
def lasting_progress(title: str) -> Iterator[Callable[..., bool]]:
    """As `console.progress_bar`. A batch job has no terminal, and its log gets a line a minute."""
    from dubito.cluster.interrupts import interrupt_once

    written_at = monotonic()
    with interrupt_once(), console.progress_bar(title) as bar:

        def advance(done: int, total: int, title: str = title) -> bool:
            nonlocal written_at
            if monotonic() - written_at >= _LINE_EVERY_SECONDS and not sys.stderr.isatty():
                written_at = monotonic()
                console.warn(f"{title}: {done:,} of {total:,}" if total else title)
            return bar(done, total or None, title)

        try:
            yield advance
        except KeyboardInterrupt:
            console.warn(STOPPED)
            raise
