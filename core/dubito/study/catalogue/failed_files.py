"""Files that were meant for the study and could not be read, so that none is overlooked."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import delete, insert, select

from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import unread
from dubito.study.records import Problem


class FailedFiles:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Problem]:
        with self._database.reading() as connection:
            rows = connection.execute(select(unread).order_by(unread.c.path))
            return [Problem(Path(row.path), row.reason) for row in rows]

    def note(self, tried: Sequence[Path], problems: Sequence[Problem]) -> None:
        """Those that were tried, and have no problem, come off the list."""
        rows = [{"path": _stored(p.path), "reason": p.reason} for p in problems]
        with self._database.writing(background=True) as connection:
            for chunk in in_chunks(list(map(_stored, tried))):
                connection.execute(delete(unread).where(unread.c.path.in_(chunk)))
            if rows:
                connection.execute(insert(unread), rows)


def _stored(path: Path) -> str:
    return path.as_posix().encode(errors="replace").decode()
