"""Who did what in a shared study, and how far each laptop's journal has been applied."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import insert, select

from dubito.study.db.database import Database
from dubito.study.db.schema import activity, receipts
from dubito.study.records import Member


@dataclass(frozen=True, kw_only=True)
class Deed:
    id: int
    name: str
    words: str
    """Such as "submitted a label"."""
    item_id: int | None
    slide_id: int | None
    created_at: datetime


class ActivityLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self, name: str, words: str, item_id: int | None = None, slide_id: int | None = None
    ) -> None:
        deed = {"name": name, "deed": words, "item_id": item_id, "case_id": slide_id}
        with self._database.writing() as connection:
            connection.execute(insert(activity), deed | {"created_at": datetime.now(UTC)})

    def latest(self, limit: int, before_id: int | None = None) -> list[Deed]:
        """Newest first."""
        query = select(activity).order_by(activity.c.id.desc()).limit(limit)
        if before_id is not None:
            query = query.where(activity.c.id < before_id)
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query).all()
        return [
            Deed(
                id=row.id,
                name=row.name,
                words=row.deed,
                item_id=row.item_id,
                slide_id=row.case_id,
                created_at=row.created_at.replace(tzinfo=UTC),
            )
            for row in rows
        ]

    def take_receipt(self, member: Member, journal: str, number: int) -> bool:
        """False if that entry has been applied before. Call it in the entry's own transaction."""
        last = select(receipts.c.number).where(
            receipts.c.member_id == member.id, receipts.c.journal == journal
        )
        receipt = {"member_id": member.id, "journal": journal, "number": number}
        with self._database.writing() as connection:
            if number <= (connection.scalar(last) or 0):
                return False
            connection.execute(insert(receipts).prefix_with("OR REPLACE"), receipt)
        return True
