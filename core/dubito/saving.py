"""Writing a file so that it appears whole or not at all, even if the power fails."""

import os
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from dubito.errors import StorageError

_SYNCED_AT_ONCE = 16
"""Each waits for the disk, which can then write them together."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a hidden file to write, with the same suffix. It then takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".unfinished-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield unfinished
        put_in_place(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as unfinished:
            unfinished.write_bytes(content)
    except OSError as error:
        raise StorageError(f"Cannot write “{path}”: {error.strerror}.") from error


def put_in_place(finished: Path, path: Path) -> None:
    """Rename a file, or a folder of files, once all of it is on the disk."""
    sync = partial(_sync, mode=os.O_RDWR)  # Windows flushes only what is open for writing.
    if finished.is_dir():
        with ThreadPoolExecutor(_SYNCED_AT_ONCE) as threads:
            list(threads.map(sync, filter(Path.is_file, finished.rglob("*"))))
    elif finished.is_file():
        sync(finished)
    finished.replace(path)
    with suppress(OSError):  # Windows, and some network shares, cannot sync a folder.
        _sync(path.parent, os.O_RDONLY)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replacing_privately(path: Path, content: bytes) -> None:
    """With a file that only its owner may read, from before anything is in it."""
    with replacing(path) as unfinished:
        unfinished.unlink(missing_ok=True)
        unfinished.touch(0o600)
        unfinished.write_bytes(content)
