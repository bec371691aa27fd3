"""A laptop's gestures and answers, on its own disk until the server has them. It holds no pixel."""

import secrets
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from dubito.errors import StorageError, StudyInUseError

_TABLES = """
CREATE TABLE IF NOT EXISTS journal (id TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    use_case TEXT NOT NULL,
    item_id INTEGER,
    is_answer BOOLEAN NOT NULL,
    arguments BLOB NOT NULL,
    refusal TEXT
);
"""


@dataclass(frozen=True)
class Entry:
    number: int
    use_case: str
    item_id: int | None
    is_answer: bool


class Journal:
    """Threads may share it. An entry that the server refuses stays in the file, with the reason."""

    def __init__(self, path: Path) -> None:
        self._lock = Lock()
        with self._explained():
            self._file = sqlite3.connect(path, timeout=0, check_same_thread=False)
            try:
                # With one process alone, WAL needs no shared memory, and is safe on a share.
                for setting in ("locking_mode = EXCLUSIVE", "journal_mode = WAL"):
                    self._file.execute(f"PRAGMA {setting}")
                self._file.executescript(
                    f"PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;{_TABLES}"
                )
                self.id = self._own_id()
                listed = (
                    "SELECT number, use_case, item_id, is_answer FROM entries WHERE refusal IS NULL"
                )
                self._waiting = deque(
                    Entry(*row) for row in self._file.execute(f"{listed} ORDER BY 1")
                )
            except sqlite3.Error:
                self._file.close()
                raise

    @property
    def waiting(self) -> list[Entry]:
        """Oldest first."""
        return list(self._waiting)

    def add(self, use_case: str, item_id: int | None, is_answer: bool, arguments: bytes) -> None:
        """It is on disk when this returns."""
        adding = "INSERT INTO entries (use_case, item_id, is_answer, arguments) VALUES (?, ?, ?, ?)"
        with self._lock, self._explained():
            with self._file:
                row = self._file.execute(adding, (use_case, item_id, is_answer, arguments))
            self._waiting.append(Entry(row.lastrowid or 0, use_case, item_id, is_answer))

    def arguments(self, entry: Entry) -> bytes:
        with self._lock, self._explained():
            query = "SELECT arguments FROM entries WHERE number = ?"
            return self._file.execute(query, [entry.number]).fetchone()[0]

    def settle(self, entry: Entry, refusal: str | None = None) -> None:
        """The oldest entry, which the server has applied or refused."""
        with self._lock, self._explained():
            with self._file:
                if refusal is None:
                    self._file.execute("DELETE FROM entries WHERE number = ?", [entry.number])
                else:
                    refusing = "UPDATE entries SET refusal = ? WHERE number = ?"
                    self._file.execute(refusing, (refusal, entry.number))
            self._waiting.popleft()

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _own_id(self) -> str:
        """The server counts each journal's entries by itself."""
        with self._file:
            adding = "INSERT INTO journal SELECT ? WHERE NOT EXISTS (SELECT * FROM journal)"
            self._file.execute(adding, [secrets.token_hex(16)])
        return self._file.execute("SELECT id FROM journal").fetchone()[0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
                raise StudyInUseError("You have this study open in another window.") from error
            raise StorageError(f"This computer could not keep your work ({error}).") from error
