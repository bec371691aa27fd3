"""The SQLite file behind a study: one writer, short transactions, people's work first."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Condition, Lock, local
from typing import Any, TypeVar

from sqlalchemy import (
    Connection,
    Engine,
    Pool,
    Row,
    Select,
    StaticPool,
    create_engine,
    func,
    inspect,
    select,
    text,
)
from sqlalchemy.exc import DBAPIError, IntegrityError

from dubito.errors import DamagedStudyError, DubitoError, StorageError, StudyInUseError
from dubito.foreground import FOREGROUND
from dubito.study.db.schema import FORMAT

T = TypeVar("T")
MIN_SQLITE = 3, 34
"""That of Red Hat Enterprise Linux 9. It has no RETURNING, DROP COLUMN or `->>`."""
_TEMPORARY = ""
"""To SQLite, a database that no other program sees, and that ends with its connection."""
_BUSY_SECONDS = 30
_CAUSES = {
    "SQLITE_FULL": "The disk that holds the study is full. Free some space and try again.",
    "SQLITE_READONLY": "The study's folder is read-only.",
    "SQLITE_BUSY": "Another program is holding the study's database. Try again in a moment.",
    "SQLITE_CANTOPEN": "The study's folder is read-only, or can no longer be reached.",
    "SQLITE_IOERR": "The disk that holds the study is full, or can no longer be reached.",
}
_OF_DAMAGE = "SQLITE_NOTADB", "SQLITE_CORRUPT"
DAMAGED = "The study's database is damaged. Restore a backup."
_PAGES_AT_ONCE = 500


class Database:
    """Threads take turns on one connection, and background work lets the others go first.

    A window reads on a second connection, so that it never waits for another thread's long query.
    """

    def __init__(self, path: Path, writable: bool) -> None:
        if problem := sqlite_problem():
            raise DubitoError(problem)
        self.writable = writable
        self._engine = self._engine_on(path)
        self._window_pool: Pool | None = self._engine.pool.recreate()
        self._window_is_reading = Lock()
        self._turn = Condition()
        self._busy = False
        self._closed = False
        self._waiting_in_front = 0
        self._behind: list[object] = []
        self._cached_rows = 0
        self._joined = local()

    def _engine_on(self, path: Path | str) -> Engine:
        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            # The rollback journal, SQLite's default, is the one that is safe on a network share.
            # Deleting it is what commits, and only EXTRA syncs that.
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("PRAGMA fullfsync = ON")  # A Mac's usual sync stops at the cache.
            self._set_guards(connection, are_on=True)
            return connection

        return create_engine("sqlite://", creator=connect, poolclass=StaticPool)

    def _set_guards(self, connection: sqlite3.Connection, are_on: bool) -> None:
        connection.execute(f"PRAGMA foreign_keys = {int(are_on)}")
        connection.execute(f"PRAGMA query_only = {int(are_on and not self.writable)}")

    @contextmanager
    def reading(self, background: bool = False) -> Iterator[Connection]:
        is_beside = FOREGROUND.is_this_thread and self._whole is None
        pool = self._window_pool if is_beside else None
        with self._read_beside(pool) if pool else self._transaction("BEGIN", background) as reader:
            yield reader

    @contextmanager
    def writing(self, background: bool = False, is_cache: bool = False) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, or has left no trace.

        One that `is_cache` keeps only what follows from the rest, and is no new `revision`.
        """
        if not self.writable:
            raise StudyInUseError("This study is open for viewing only.")
        with self._transaction("BEGIN IMMEDIATE", background) as connection:
            before = _rows_written(connection) if is_cache else 0
            yield connection
            if is_cache:
                self._cached_rows += _rows_written(connection) - before

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Whatever this thread reads and writes in the block is one transaction."""
        if self._whole is not None:
            yield
            return
        with self.writing() as connection:
            self._joined.connection, self._joined.sequels = connection, []
            try:
                yield
            finally:
                self._joined.connection, sequels = None, self._joined.sequels
        for sequel in sequels:
            sequel()

    def after_commit(self, sequel: Callable[[], None]) -> None:
        """At once, or else when this thread's `all_or_nothing` is stored, if it ever is."""
        if self._whole is None:
            sequel()
        else:
            self._joined.sequels.append(sequel)

    @property
    def _whole(self) -> Connection | None:
        return getattr(self._joined, "connection", None)

    def revision(self) -> tuple[int, int]:
        """It changes with whatever this program or another writes."""
        with self._transaction("BEGIN", background=True) as connection:
            by_others = connection.exec_driver_sql("PRAGMA data_version").scalar_one()
            return _rows_written(connection) - self._cached_rows, by_others

    def rows_in(
        self, query: Select[Any], column: Any, values: Sequence[Any], at_once: int = 500
    ) -> Iterator[Row[Any]]:
        """Those whose `column` is one of `values`, read in parts so that no gesture waits."""
        for chunk in in_chunks(values, at_once):
            yield from self._rows(query.where(column.in_(chunk)))

    def rows_by(self, query: Select[Any], ids: Any, at_once: int = 5000) -> Iterator[Row[Any]]:
        """All of a long query's rows, read for one range of an indexed column of ids at a time."""
        with self.reading(background=True) as connection:
            last = connection.scalar(select(func.max(ids))) or 0
        for first in range(0, last + 1, at_once):
            yield from self._rows(query.where(ids.between(first, first + at_once - 1)))

    def _rows(self, query: Select[Any]) -> Iterator[Row[Any]]:
        with self.reading(background=True) as connection:
            rows = connection.execute(query).all()
        for row in rows:
            FOREGROUND.give_way()
            yield row

    @contextmanager
    def _transaction(self, begin: str, background: bool) -> Iterator[Connection]:
        if (whole := self._whole) is not None:
            yield whole
            return
        with self._turn_taken(background), _explained():
            self._require_open()
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection

    @contextmanager
    def _read_beside(self, pool: Pool) -> Iterator[Connection]:
        with self._window_is_reading, self._background_held(), _explained():
            self._require_open()
            # With the one engine, no statement is compiled twice.
            with Connection(self._engine, pool.connect()) as connection, connection.begin():
                connection.exec_driver_sql("BEGIN")
                yield connection

    @contextmanager
    def _background_held(self) -> Iterator[None]:
        """SQLite's own lock keeps no order, so one write after another would shut a reader out."""
        with self._turn:
            self._waiting_in_front += 1
        try:
            yield
        finally:
            with self._turn:
                self._waiting_in_front -= 1
                self._turn.notify_all()

    @contextmanager
    def _turn_taken(self, background: bool) -> Iterator[None]:
        background |= getattr(self._joined, "is_background", False)
        background &= not FOREGROUND.is_this_thread  # A window must not wait for its own read.
        FOREGROUND.give_way()
        with self._turn:
            if background:
                self._wait_behind()
            else:
                self._waiting_in_front += 1
                self._turn.wait_for(lambda: not self._busy)
                self._waiting_in_front -= 1
            self._busy = True
        try:
            yield
        finally:
            with self._turn:
                self._busy = False
                self._turn.notify_all()

    def _wait_behind(self) -> None:
        """In the order of coming, so that no thread keeps the others out."""
        self._behind.append(own := object())
        try:
            self._turn.wait_for(
                lambda: not (self._busy or self._waiting_in_front) and self._behind[0] is own
            )
        finally:
            self._behind.remove(own)

    def put_thread_in_background(self) -> None:
        """For a team's requests, which come so thickly that learning would never get a turn."""
        self._joined.is_background = True

    def copy_to(self, path: Path) -> None:
        """A whole copy, as of its end. Others take their turns while it is made."""

        def let_others_in(*_: int) -> None:
            turn.close()
            turn.enter_context(self._turn_taken(background=True))
            self._require_open()

        path.unlink(missing_ok=True)
        with _explained(), closing(sqlite3.connect(path)) as copy, ExitStack() as turn:
            let_others_in()
            copy.execute("PRAGMA journal_mode = OFF")
            self._raw().backup(copy, pages=_PAGES_AT_ONCE, progress=let_others_in)

    def _raw(self) -> Any:
        with self._engine.connect() as connection:
            return connection.connection.driver_connection

    def _require_open(self) -> None:
        if self._closed:
            raise StorageError("The study has been closed.")

    def stored_format(self) -> int:
        """Today's, or an older one that can be migrated. Any other is refused."""
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                raise DamagedStudyError(DAMAGED)
            found = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if not str(found).isdigit() or int(found) > int(FORMAT):
            raise DubitoError("This study was saved by a newer Dubito. Update Dubito to open it.")
        return int(found)

    def migrate(self, then: Callable[[Connection], None] | None = None) -> None:
        """Apply the missing migrations and `then`, all or none. A reader uses a private copy."""
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", "dubito.study:migrations")
        with _explained():
            if not self.writable:
                self._move_to_a_private_copy()
            # SQLite alters a table by copying it, which foreign keys would turn into deletions.
            self._set_guards(self._raw(), are_on=False)
            try:
                with self._transaction("BEGIN IMMEDIATE", background=False) as connection:
                    settings.attributes["connection"] = connection
                    command.upgrade(settings, "head")
                    if then is not None:
                        then(connection)
            finally:
                self._set_guards(self._raw(), are_on=True)

    def _move_to_a_private_copy(self) -> None:
        original, source = self._engine, self._raw()
        self._engine = self._engine_on(_TEMPORARY)
        self._close_window_pool()
        try:
            self._set_guards(self._raw(), are_on=False)
            source.backup(self._raw())
        finally:
            original.dispose()

    def close(self) -> None:
        with self._turn_taken(background=False):
            self._closed = True
            self._engine.dispose()
            self._close_window_pool()

    def _close_window_pool(self) -> None:
        with self._window_is_reading:
            if self._window_pool is not None:
                self._window_pool.dispose()
            self._window_pool = None


def _rows_written(connection: Connection) -> int:
    return int(connection.exec_driver_sql("SELECT total_changes()").scalar_one())


def sqlite_problem() -> str | None:
    """Python may use the system's SQLite, whatever its age."""
    if sqlite3.sqlite_version_info < MIN_SQLITE:
        needed = f"{'.'.join(map(str, MIN_SQLITE))} or later"
    elif not _has_json_functions():
        needed = "one that is built with its JSON functions"
    else:
        return None
    return (
        f"This Python has SQLite {sqlite3.sqlite_version}, and Dubito needs {needed}. Use Dubito’s "
        "bundle, or a Python that brings its own SQLite, such as conda’s."
    )


def _has_json_functions() -> bool:
    """They are optional before 3.38."""
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute("SELECT json_array()")
        except sqlite3.OperationalError:
            return False
    return True


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except IntegrityError:
        raise
    except (DBAPIError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "orig", error)
        code = "_".join(getattr(cause, "sqlite_errorname", "").split("_")[:2])
        if code in _OF_DAMAGE:
            raise DamagedStudyError(DAMAGED) from error
        words = _CAUSES.get(code, f"The study could not be read or written ({cause}).")
        raise StorageError(words) from error


def in_chunks(values: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Parts small enough for one `IN` clause or one short transaction."""
    return (values[start : start + size] for start in range(0, len(values), size))
