"""Unsubmitted work, stored gesture by gesture."""

from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import delete, func, insert, select, update

from dubito.editing.draft import Draft, Patch, Proposal
from dubito.editing.raster import blank, pack, resized, unpack
from dubito.study.database import Database
from dubito.study.records import Item
from dubito.study.schema import drafts, gestures, revisions


@dataclass
class OpenDraft:
    """An item's draft, and how much of it the store holds."""

    item: Item
    draft: Draft
    amends_id: int | None
    seconds: float = 0
    stored_patches: list[Patch] = field(default_factory=list)
    stored_proposal: Proposal | None = None


class Drafts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def count(self) -> int:
        with self._database.reading() as connection:
            return connection.execute(select(func.count()).where(drafts.c.applied > 0)).scalar_one()

    def open(self, item: Item) -> OpenDraft:
        """The item's draft as it was left, or a new one that starts from its label."""
        with self._database.reading() as connection:
            row = connection.execute(select(drafts).where(drafts.c.item_id == item.id)).first()
            steps = connection.execute(
                select(gestures.c.x, gestures.c.y, gestures.c.change)
                .where(gestures.c.item_id == item.id)
                .order_by(gestures.c.number)
            ).all()
        if row is None:
            return OpenDraft(
                item, Draft(self._start(item.revision_id, item.working.shape)), item.revision_id
            )
        start = self._start(row.amends_id, (row.height, row.width))
        draft = Draft(start)
        draft.patches = [Patch(*step) for step in steps]
        for _ in range(row.applied):
            draft.redo()
        if row.amends_id != item.revision_id:
            return OpenDraft(
                item, self._carried_over(draft, start, item), item.revision_id, row.seconds
            )
        if row.proposal is not None:
            draft.proposal = Proposal(row.version_id, unpack(row.proposal))
        return OpenDraft(item, draft, row.amends_id, row.seconds, draft.patches[:], draft.proposal)

    def _start(self, revision_id: int | None, shape: tuple[int, int]) -> np.ndarray:
        with self._database.reading() as connection:
            label = connection.scalar(
                select(revisions.c.raster).where(revisions.c.id == revision_id)
            )
        return unpack(label) if label else blank(shape)

    def _carried_over(self, old: Draft, start: np.ndarray, item: Item) -> Draft:
        """A label was imported under the strokes. They become one gesture on top of it."""
        draft = Draft(self._start(item.revision_id, item.working.shape))
        strokes, painted = (
            resized(a, draft.strokes.shape) for a in (old.strokes, old.strokes != start)
        )
        for value in np.unique(strokes[painted]).tolist():
            draft.paint(draft.bounds, painted & (strokes == value), value)
        draft.end_gesture()
        return draft

    def save(self, opened: OpenDraft) -> None:
        """Write what the store lacks. After a failure, a later call makes up for it."""
        draft, item_id = opened.draft, opened.item.id
        same = 0
        for stored, current in zip(opened.stored_patches, draft.patches, strict=False):
            if stored is not current:
                break
            same += 1
        version_id = draft.proposal.version_id if draft.proposal else None
        values: dict[str, object] = {
            "amends_id": opened.amends_id,
            "width": draft.bounds.width,
            "height": draft.bounds.height,
            "applied": draft.applied,
            "seconds": opened.seconds,
            "version_id": version_id,
        }
        if draft.proposal is not opened.stored_proposal or not opened.stored_patches:
            values["proposal"] = pack(draft.proposal.mask) if draft.proposal else None
        added = [
            {"item_id": item_id, "number": number, **vars(patch)}
            for number, patch in enumerate(draft.patches[same:], same)
        ]
        with self._database.writing() as connection:
            if not connection.execute(
                update(drafts).where(drafts.c.item_id == item_id), values
            ).rowcount:
                connection.execute(insert(drafts), {"item_id": item_id, **values})
            connection.execute(
                delete(gestures).where(gestures.c.item_id == item_id, gestures.c.number >= same)
            )
            if added:
                connection.execute(insert(gestures), added)
        opened.stored_patches = draft.patches[:]
        opened.stored_proposal = draft.proposal
