"""Images' feature vectors, as a disposable cache that processes may share."""

import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from dubito.study.db.database import in_chunks

CACHE_BYTES = 4_000_000_000
"""Past this, it keeps only the features that are in use."""
SPARE_BYTES = 5_000_000_000
"""Past `CACHE_BYTES`, it grows only while the disk has this much free."""
_SIZES = "page_count", "freelist_count", "page_size"
_LAST_CHARACTER = chr(0x10FFFF)
_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


class FeatureCache:
    """What cannot be written or read is computed again. A key names all that decides it."""

    def __init__(self, folder: Path, limit_bytes: int = CACHE_BYTES) -> None:
        self._limit_bytes = limit_bytes
        self._path = folder / "features.db"

    def get(self, keys: Sequence[str]) -> dict[str, np.ndarray]:
        """Read-only float16 vectors, for the keys that have one."""
        return {key: np.frombuffer(vector, "<f2") for key, vector in self._rows("*", keys)}

    def known(self, keys: Sequence[str]) -> set[str]:
        return {key for (key,) in self._rows("key", keys)}

    def put(self, vectors: Mapping[str, np.ndarray], in_use: str = "") -> None:
        """Keys that begin with `in_use` are never dropped.

        Each round reads them all, so a cache that dropped the oldest would hold none when wanted.
        """
        with self._tolerated(), self._opened() as connection, connection:
            if self._is_full(connection):
                others = "DELETE FROM features WHERE key < ? OR key > ?"
                connection.execute(others, (in_use, in_use + _LAST_CHARACTER))
            if self._is_full(connection) and shutil.disk_usage(self._path).free < SPARE_BYTES:
                return
            rows = [(key, vector.astype("<f2").tobytes()) for key, vector in vectors.items()]
            connection.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)

    def _is_full(self, connection: sqlite3.Connection) -> bool:
        pages, free, size = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in _SIZES)
        return bool((pages - free) * size > self._limit_bytes)

    def _rows(self, columns: str, keys: Sequence[str]) -> list[Any]:
        rows = []
        with self._tolerated(), self._opened() as connection:
            for chunk in in_chunks(keys):
                marks = ",".join("?" * len(chunk))
                query = f"SELECT {columns} FROM features WHERE key IN ({marks})"
                rows += connection.execute(query, chunk).fetchall()
        return rows

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(self._path)) as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, vector)")
            yield connection

    @contextmanager
    def _tolerated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) in _DAMAGED:
                with suppress(OSError):
                    self._path.unlink()
