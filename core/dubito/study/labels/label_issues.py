"""Labels that a model which never saw them contradicts. A new label for the item ends that."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, insert

from dubito.study.db.database import Database
from dubito.study.db.schema import suspicions


@dataclass(frozen=True)
class LabelIssue:
    revision_id: int
    strength: float
    """In 0..1."""
    instead: list[int]
    """The ids of the classes that the model gives a whole image."""


class LabelIssues:
    def __init__(self, database: Database) -> None:
        self._database = database

    def replace_all(self, found: Sequence[LabelIssue]) -> None:
        with self._database.writing(background=True) as connection:
            connection.execute(delete(suspicions))
            if found:
                connection.execute(insert(suspicions), [vars(one) for one in found])
