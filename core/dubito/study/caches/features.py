"""Images' feature vectors, as a disposable cache that processes may share."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from dubito.study.db.database import in_chunks

CACHE_BYTES = 4_000_000_000
_SIZES = "page_count", "freelist_count", "page_size"
_DROP_OLDER_HALF = """DELETE FROM features WHERE rowid IN
    (SELECT rowid FROM features ORDER BY rowid LIMIT (SELECT count(*) / 2 FROM features))"""
_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


class FeatureCache:
    """What cannot be written or read is computed again. A key names all that decides it."""

    def __init__(self, folder: Path, limit_bytes: int = CACHE_BYTES) -> None:
        self._limit_bytes = limit_bytes
        self._path = folder / "features.db"

    def get(self, keys: Sequence[str]) -> dict[str, np.ndarray]:
        """Read-only float16 vectors, for the keys that have one."""
        found = {}
        with self._tolerated(), self._opened() as connection:
            for chunk in in_chunks(keys):
                marks = ",".join("?" * len(chunk))
                rows = connection.execute(f"SELECT * FROM features WHERE key IN ({marks})", chunk)
                found.update({key: np.frombuffer(vector, "<f2") for key, vector in rows})
        return found

    def put(self, vectors: Mapping[str, np.ndarray]) -> None:
        rows = [(key, vector.astype("<f2").tobytes()) for key, vector in vectors.items()]
        with self._tolerated(), self._opened() as connection, connection:
            connection.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
            pages, free, size = (
                connection.execute(f"PRAGMA {name}").fetchone()[0] for name in _SIZES
            )
            if (pages - free) * size > self._limit_bytes:
                connection.execute(_DROP_OLDER_HALF)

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
