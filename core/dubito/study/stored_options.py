"""A study's options, in its database."""

from dataclasses import asdict

from sqlalchemy import delete, select, update

from dubito.study.db.database import Database
from dubito.study.db.schema import scores, study
from dubito.study.options import Options


class StoredOptions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self) -> Options:
        with self._database.reading() as connection:
            return Options(**connection.execute(select(study.c.options)).scalar_one())

    def set(self, options: Options, voids_scores: bool = False, owed_seconds: float = 0) -> None:
        owed = {"owed_seconds": owed_seconds} if owed_seconds else {}
        with self._database.writing() as connection:
            connection.execute(update(study).values(options=asdict(options), **owed))
            if voids_scores:
                connection.execute(delete(scores))
