"""Answers that are no label: skipped, unusable, or a question for a pathologist."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, case, insert, select, update

from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import items, notes, raters
from dubito.study.labels.revisions import rater_id, withdraw_labels
from dubito.study.vocabulary import Status
from dubito.text import checked_comment


@dataclass(frozen=True)
class Note:
    status: Status
    """LABELLED stands for the undoing of a change to many items."""
    rater: str
    text: str
    created_at: datetime


class Notes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self, item_id: int, status: Status, rater: str, text: str = "", withdraws: bool = False
    ) -> None:
        """The item's draft is kept. One with a label is not put aside, but can be asked about.

        OPEN puts it back as it was. With `withdraws`, it first loses its label: both or neither.
        """
        is_unlabelled = items.c.revision_id.is_(None)
        changing = update(items).where(items.c.id == item_id).values(status=status)
        if status is Status.OPEN:
            changing = changing.values(status=case((is_unlabelled, status), else_=Status.LABELLED))
        elif status is not Status.REFERRED:
            changing = changing.where(is_unlabelled)
        if status is Status.SKIPPED:
            changing = changing.where(items.c.status == Status.OPEN)
        with self._database.writing() as connection:
            if withdraws:
                withdraw_labels(connection, [item_id], rater)
            connection.execute(changing)
            write_notes(connection, {item_id: text}, status, rater)

    def record(self, item_id: int, status: Status, rater: str, text: str) -> None:
        """In the item's history only. Its status stays."""
        with self._database.writing() as connection:
            write_notes(connection, {item_id: text}, status, rater)

    def refer_all(self, item_ids: Sequence[int], rater: str, text: str) -> None:
        """Ask the same of many items. Their labels stay in force."""
        with self._database.writing(background=True) as connection:
            for chunk in in_chunks(item_ids):
                write_notes(connection, dict.fromkeys(chunk, text), Status.REFERRED, rater)
                referred = update(items).values(status=Status.REFERRED)
                connection.execute(referred.where(items.c.id.in_(chunk)))

    def of(self, item_id: int) -> list[Note]:
        """Oldest first."""
        query = select(notes, raters.c.name).join_from(notes, raters).order_by(notes.c.id)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(notes.c.item_id == item_id)).all()
        return [
            Note(Status(row.status), row.name, row.text, row.created_at.replace(tzinfo=UTC))
            for row in rows
        ]


def write_notes(
    connection: Connection, texts: Mapping[int, str], status: Status, rater: str
) -> None:
    """By item. No status changes."""
    by = {"rater_id": rater_id(connection, rater), "created_at": datetime.now(UTC)}
    rows = [{"item_id": item_id, "text": checked_comment(text)} for item_id, text in texts.items()]
    connection.execute(insert(notes).values(status=status, **by), rows)
