"""Keeping what was worked out from a study for as long as nothing in the study changes."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from dubito.study.db.database import Database

T = TypeVar("T")


class Memo(Generic[T]):
    """For what every slide asks of the whole study. Threads may share it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[Hashable, tuple[object, T]] = {}

    def get(self, work_out: Callable[[], T], key: Hashable = None) -> T:
        revision = self._database.revision()
        if (known := self._known.get(key)) is None or known[0] != revision:
            known = self._known[key] = revision, work_out()
        return known[1]
