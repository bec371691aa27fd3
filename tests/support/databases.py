"""Work that would be the same for each of the suite's many studies is done once in a process."""

from functools import cache

import sqlalchemy
from sqlalchemy.util import LRUCache

from dubito.study.db import database


def share_compiled_statements():
    """SQLAlchemy keeps them by engine and dialect, and each opening of a study makes new ones."""
    compiled, first = LRUCache(2000), sqlalchemy.create_engine("sqlite://")
    first.connect().close()  # A dialect learns about SQLite from its first connection.
    first.dispose()

    def create_engine(url, **options):
        engine = sqlalchemy.create_engine(
            url, execution_options={"compiled_cache": compiled}, **options
        )
        engine.dialect = first.dialect
        return engine

    database.create_engine = create_engine


def copy_new_databases():
    """An empty database becomes a copy of one that has been through the real migrations."""
    migrate = database.Database.migrate

    @cache
    def migrated():
        first = database.Database(":memory:", writable=True)
        migrate(first)
        return first

    def copy_or_migrate(self, then=None):
        with database._explained():
            connection = self._raw()
            if then is None and connection.execute("PRAGMA page_count").fetchone() == (0,):
                return migrated()._raw().backup(connection)
        return migrate(self, then)

    database.Database.migrate = copy_or_migrate
