"""Rolling copies of a study's database, and the way back to one."""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from threading import Lock
from urllib.parse import quote

from dubito.errors import DamagedStudyError, DubitoError, StorageError
from dubito.images.files import STUDY_MARKER
from dubito.saving import put_in_place, replacing
from dubito.study.db.database import Database
from dubito.study.db.locking import write_lock

EVERY = timedelta(minutes=15)
LATEST, DAYS = 4, 7
"""So many of the latest are kept, and the last of each of so many days."""
MAX_BYTES = 2_000_000_000
"""Beyond this the oldest go, but two always stay."""
_CARRYING = """
INSERT INTO members (name, role, token_hash, is_revoked) VALUES (?, ?, ?, ?)
ON CONFLICT (name) DO UPDATE
SET role = excluded.role, token_hash = excluded.token_hash, is_revoked = excluded.is_revoked
"""

_NAME = re.compile(r"(\d{8}-\d{6}-\d{6})(-replaced)?\.db")
_TIME = "%Y%m%d-%H%M%S-%f"
_OUT_OF_REACH = "SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_BUSY"
_CITING = (
    "SELECT active_version_id FROM study",
    "SELECT DISTINCT version_id FROM trials",
    "SELECT DISTINCT version_id FROM results",
)


@dataclass(frozen=True)
class Backup:
    path: Path
    made_at: datetime
    is_replaced: bool
    """Whether it is a database that a restored one took the place of."""

    def cited_versions(self) -> set[int]:
        """The model versions that the study could not do without, were this restored.

        A damaged backup cites none. One that is only out of reach raises `StorageError`.
        """
        cited = set[int]()
        for query in _CITING:
            try:
                with closing(self._opened()) as connection:
                    cited |= {version_id for (version_id,) in connection.execute(query)}
            except sqlite3.DatabaseError as error:
                if _is_out_of_reach(error):
                    raise StorageError("A backup cannot be read just now.") from error
        return cited

    def contents(self) -> str:
        """How much work it holds."""
        counting = "SELECT count(*) FROM items WHERE revision_id IS NOT NULL"
        try:
            with closing(self._opened()) as connection:
                words = f"{connection.execute(counting).fetchone()[0]:,} labelled"
                if connection.execute(
                    "SELECT 1 FROM sqlite_master WHERE name = 'results'"
                ).fetchone():
                    signed = connection.execute(
                        "SELECT count(DISTINCT case_id) FROM results"
                    ).fetchone()[0]
                    if signed:
                        words += f", {signed:,} signed"
        except sqlite3.DatabaseError as error:
            return "cannot be read just now" if _is_out_of_reach(error) else "damaged"
        return f"{words}, before a backup was restored" if self.is_replaced else words

    def _opened(self) -> sqlite3.Connection:
        # `as_uri` would make a Windows share's server the URI's host, which SQLite refuses.
        return sqlite3.connect(f"file:{quote(os.fsencode(self.path), safe='')}?mode=ro", uri=True)


def _is_out_of_reach(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(_OUT_OF_REACH)


def backups_in(folder: Path) -> list[Backup]:
    """Latest first."""
    named = (
        (path, _NAME.fullmatch(path.name)) for path in (folder.resolve() / "backups").glob("*.db")
    )
    found = [
        Backup(path, datetime.strptime(name[1], _TIME).replace(tzinfo=UTC), bool(name[2]))
        for path, name in named
        if name
    ]
    return sorted(found, key=lambda backup: backup.made_at, reverse=True)


class Backups:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder
        self._making = Lock()

    def make_on_leaving(self) -> None:
        """If the study has changed, and there is room."""
        with suppress(DubitoError):
            self.make_if_due(after=timedelta())

    def make_if_due(self, after: timedelta = EVERY) -> None:
        """If the last is a while ago, and the study has changed since."""
        last = next((b.made_at for b in backups_in(self._folder) if not b.is_replaced), None)
        with _explained():
            changed_at = datetime.fromtimestamp((self._folder / STUDY_MARKER).stat().st_mtime, UTC)
        if last is None or (changed_at > last and abs(datetime.now(UTC) - last) >= after):
            self.make()

    def make(self) -> None:
        """A damaged database gives no backup, and so never pushes a good one out."""
        unfinished = self._folder / "backups" / "unfinished"
        with self._making, _explained():
            unfinished.parent.mkdir(exist_ok=True)
            try:
                self._database.copy_to(unfinished)
                _require_sound(unfinished, "The study’s database is damaged. Restore a backup.")
                put_in_place(unfinished, _new_path(self._folder, ""))
            finally:
                unfinished.unlink(missing_ok=True)
            _thin_out(backups_in(self._folder))


def restore(folder: Path, backup: Backup) -> None:
    """The database that it takes the place of is kept among the backups."""
    current, unfinished = folder / STUDY_MARKER, folder / f"{STUDY_MARKER}.restored"
    lock = write_lock(folder)
    try:
        with _explained():
            shutil.copyfile(backup.path, unfinished)
            _require_sound(unfinished, "That backup is damaged. Choose another.")
            # Opening it also plays back the journal of an interrupted write.
            is_sound = current.exists() and _is_sound(current)
            _carry_access(_members_in(current) if is_sound else [], unfinished)
            if current.exists():
                with replacing(_new_path(folder, "-replaced")) as kept:
                    shutil.copyfile(current, kept)
            Path(f"{current}-journal").unlink(missing_ok=True)
            # Cached maps go by ids that the restored study may give out again.
            shutil.rmtree(folder / "cache", ignore_errors=True)
            put_in_place(unfinished, current)
    finally:
        unfinished.unlink(missing_ok=True)
        lock.release()


def _members_in(path: Path) -> list[tuple[object, ...]]:
    with closing(sqlite3.connect(path)) as connection:
        listing = "SELECT name, role, token_hash, is_revoked FROM members"
        return connection.execute(listing).fetchall() if _has_team(connection) else []


def _carry_access(members: list[tuple[object, ...]], path: Path) -> None:
    """Only today's invitations hold in a restored study, so that none comes back to life."""
    try:
        with closing(sqlite3.connect(path)) as connection, connection:
            if _has_team(connection):
                connection.execute("UPDATE members SET token_hash = NULL")
                connection.executemany(_CARRYING, members)
    except sqlite3.Error as error:
        raise StorageError(f"The backup could not be restored ({error}).") from error


def _has_team(connection: sqlite3.Connection) -> bool:
    """A study of format 2 has no such table."""
    return bool(connection.execute("PRAGMA table_info(members)").fetchall())


def _new_path(folder: Path, ending: str) -> Path:
    return folder / "backups" / f"{datetime.now(UTC):{_TIME}}{ending}.db"


def _thin_out(backups: list[Backup]) -> None:
    """A replaced database holds work that is nowhere else, and is left for a person to delete."""
    backups = [backup for backup in backups if not backup.is_replaced]
    if len(backups) > 2 and backups[1].made_at - backups[2].made_at < EVERY:
        backups.pop(1).path.unlink()  # A run of short visits must not push the older ones out.
    days, room = set[date](), MAX_BYTES
    for number, backup in enumerate(backups):
        day = backup.made_at.astimezone().date()
        is_wanted = number < LATEST or (day not in days and len(days) < DAYS)
        days.add(day)
        room -= backup.path.stat().st_size * is_wanted
        if number >= 2 and not (is_wanted and room >= 0):
            backup.path.unlink()


def _is_sound(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as connection:
            is_study = connection.execute("SELECT 1 FROM study").fetchone() is not None
            return is_study and connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError:
        return False


def _require_sound(path: Path, otherwise: str) -> None:
    if not _is_sound(path):
        raise DamagedStudyError(otherwise)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"A backup could not be read or written: {error.strerror}.") from error
