"""A study as a folder: finding, unpacking, backing up and restoring it."""

from dubito.exchange.packing import unpack_study
from dubito.service.session import Session
from dubito.study.db.backups import Backup, backups_in, restore
from dubito.study.db.database import sqlite_problem
from dubito.study.study import is_of_older_format, is_study, require_study

__all__ = [
    "Backup",
    "backups_in",
    "is_of_older_format",
    "is_study",
    "require_study",
    "restore",
    "sqlite_problem",
    "unpack_study",
]


def back_up_if_due(session: Session) -> None:
    session.study.backups.make_if_due()
