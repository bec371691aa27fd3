"""Unsubmitted findings, stored at each gesture."""

from dataclasses import dataclass

from sqlalchemy import delete, insert, select

from dubito.editing.findings import FindingDraft, Findings, as_text, from_text
from dubito.study.database import Database
from dubito.study.records import Item
from dubito.study.schema import drafts, revisions


@dataclass
class OpenFindings:
    item: Item
    label: Findings | None
    """The label in force."""
    draft: FindingDraft
    version_id: int | None = None
    """The version whose prediction the draft began as."""
    seconds: float = 0


class FindingDrafts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, item: Item) -> OpenFindings:
        with self._database.reading() as connection:
            row = connection.execute(select(drafts).where(drafts.c.item_id == item.id)).first()
            text = connection.scalar(
                select(revisions.c.findings).where(revisions.c.id == item.revision_id)
            )
        label = from_text(text) if text else None
        if row is None:
            return OpenFindings(item, label, FindingDraft())
        draft = FindingDraft([from_text(state) for state in row.findings], row.applied)
        return OpenFindings(item, label, draft, row.version_id, row.seconds)

    def save(self, opened: OpenFindings) -> None:
        values = {
            "item_id": opened.item.id,
            "amends_id": opened.item.revision_id,
            "version_id": opened.version_id,
            "applied": opened.draft.applied,
            "seconds": opened.seconds,
            "findings": [as_text(state) for state in opened.draft.states],
        }
        with self._database.writing() as connection:
            connection.execute(delete(drafts).where(drafts.c.item_id == opened.item.id))
            connection.execute(insert(drafts), values)
