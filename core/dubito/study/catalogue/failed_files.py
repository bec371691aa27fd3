"""Files that were meant for the study and could not be read, so that none is overlooked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import delete, insert, select, update

from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import unread
from dubito.study.records import Problem


@dataclass(frozen=True)
class FailedFile(Problem):
    depth: int
    """How far it lay below the folder that was added."""
    stated: Mapping[str, str]
    """The patient, marker and part that a table or a person gave it, by name."""


class FailedFiles:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[FailedFile]:
        with self._database.reading() as connection:
            rows = connection.execute(select(unread).order_by(unread.c.path))
            return [FailedFile(Path(r.path), r.reason, r.folder_depth, r.stated) for r in rows]

    def note(
        self, tried: Sequence[Path], problems: Sequence[Problem], depths: Mapping[Path, int]
    ) -> None:
        """Those that were tried, and have no problem, come off the list."""
        stated = {file.path: file.stated for file in self.all()}
        rows = [
            {"path": _stored(p.path), "reason": p.reason}
            | {"folder_depth": depths.get(p.path, 0), "stated": stated.get(p.path, {})}
            for p in problems
        ]
        with self._database.writing(background=True) as connection:
            for chunk in in_chunks(list(map(_stored, tried))):
                connection.execute(delete(unread).where(unread.c.path.in_(chunk)))
            if rows:
                connection.execute(insert(unread), rows)

    def keep_stated(self, path: Path, stated: dict[str, str]) -> None:
        with self._database.writing(background=True) as connection:
            connection.execute(
                update(unread).where(unread.c.path == _stored(path)).values(stated=stated)
            )


def _stored(path: Path) -> str:
    return path.as_posix().encode(errors="replace").decode()
