"""Unsubmitted findings, stored at each gesture. A submitted label keeps them, for undo."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, delete, insert

from dubito.editing.findings import FindingDraft, Findings, as_text, from_text
from dubito.editing.merges import Merges, merged_findings
from dubito.study.db.database import Database
from dubito.study.db.schema import drafts
from dubito.study.labels.drafts import draft_of
from dubito.study.labels.labels import Labels
from dubito.study.records import Item, LabelSubmission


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
    def __init__(self, database: Database, labels: Labels, merges: Merges) -> None:
        self._database = database
        self._labels = labels
        self._merges = merges

    def open(self, item: Item) -> OpenFindings:
        with self._database.reading() as connection:
            row = connection.execute(draft_of(item)).first()
        label = self._labels.findings(item.revision_id) if item.revision_id else None
        if row is None or not (row.is_begun or row.amends_id == item.revision_id):
            return OpenFindings(item, label, FindingDraft())
        states = [merged_findings(from_text(state), self._merges) for state in row.findings]
        draft = FindingDraft(states, row.applied, row.anchor)
        return OpenFindings(item, label, draft, row.version_id, row.seconds)

    def save(self, opened: OpenFindings) -> None:
        with self._database.writing() as connection:
            self._write(opened, connection, opened.item.revision_id)

    def submit(self, opened: OpenFindings, answer: LabelSubmission) -> None:
        draft = replace(opened.draft, anchor=opened.draft.applied)
        kept = replace(
            opened, item=replace(opened.item, is_second_opinion=False), draft=draft, seconds=0
        )
        has_history = opened.draft.current == answer.marks
        self._labels.submit(
            opened.item.id,
            answer,
            (lambda *made: self._write(kept, *made)) if has_history else None,
        )

    def _write(self, opened: OpenFindings, connection: Connection, label_id: int | None) -> None:
        values = {
            "item_id": opened.item.id,
            "amends_id": label_id,
            "version_id": opened.version_id,
            "applied": opened.draft.applied,
            "anchor": opened.draft.anchor,
            "is_begun": opened.draft.current is not None,
            "second_rater": opened.item.draft_owner,
            "merges": [],
            "seconds": opened.seconds,
            "findings": [as_text(state) for state in opened.draft.states],
        }
        connection.execute(delete(drafts).where(drafts.c.item_id == opened.item.id))
        connection.execute(insert(drafts), values)
