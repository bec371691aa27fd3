"""What the commands print. Results go to standard output, and all else to standard error."""

import errno
import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from dubito.study.records import Problem

_SHOWN_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code != 10}


class _PipeSafeStream:
    """A stream whose reader may leave, as `head` does, without stopping the work."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._discarding_once_broken():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discarding_once_broken():
            self._stream.flush()

    @contextmanager
    def _discarding_once_broken(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_broken_on_windows = os.name == "nt" and error.errno == errno.EINVAL
            if not (isinstance(error, ConnectionError) or is_broken_on_windows):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def prepare() -> None:
    for name in ("stdout", "stderr"):
        # A program that was started with no terminal has no streams at all.
        stream: Any = getattr(sys, name) or io.TextIOWrapper(io.BytesIO())
        if not isinstance(stream, _PipeSafeStream):
            setattr(sys, name, _PipeSafeStream(stream))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def say(text: str) -> None:
    print(text.translate(_SHOWN_CONTROLS), flush=True)


def warn(text: str) -> None:
    print(text.translate(_SHOWN_CONTROLS), file=sys.stderr)


def is_attended() -> bool:
    """Whether a person at a terminal would see a question, and could answer it."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().casefold() in ("y", "yes")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)


def print_columns(rows: Sequence[Sequence[str | float]]) -> None:
    cells = [[cell if isinstance(cell, str) else f"{cell:g}" for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *others in cells:
        say("  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]))


def list_problems(problems: Sequence["Problem"]) -> None:
    for problem in problems:
        warn(f"{problem.path}: {problem.reason}")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., bool]]:
    """Yields a function that takes how many of how many are done, and perhaps a new title."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)

        def advance(done: float, total: float, title: str = title) -> bool:
            bar.update(task, completed=done, total=total, description=title)
            return True

        yield advance
