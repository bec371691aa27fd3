"""Unsubmitted work, stored gesture by gesture. A submitted mask keeps its last ones, for undo."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, Table, delete, func, insert, select, update

from dubito.editing.draft import Draft, Patch, Proposal
from dubito.editing.merges import Merges, merged_raster
from dubito.editing.raster import blank, pack, resized, unpack
from dubito.quantify.objects import fresh_id
from dubito.study.db.database import Database
from dubito.study.db.schema import drafts, gestures, revisions
from dubito.study.labels.labels import Labels
from dubito.study.records import OWN_SLOT, Item, LabelSubmission

_FIRST_GESTURE = 0
"""The number of a draft's first patch. Its dropped patches are numbered up to just below."""


@dataclass
class OpenDraft:
    """An item's draft, and how much of it the store holds."""

    item: Item
    draft: Draft
    amends_id: int | None
    seconds: float = 0
    stored_patches: list[Patch] = field(default_factory=list)
    stored_proposal: Proposal | None = None


def draft_of(item: Item) -> Select[Any]:
    is_theirs = drafts.c.second_rater.is_not_distinct_from(item.draft_owner)
    if item.is_second_opinion and item.revision_id is not None:
        # The gestures that were kept with their opinion name no rater.
        is_theirs |= drafts.c.amends_id == item.revision_id
    return select(drafts).where(_in_slot(drafts, item), is_theirs)


def _in_slot(table: Table, item: Item) -> Any:
    return (table.c.item_id == item.id) & (table.c.slot == item.draft_slot)


class Drafts:
    def __init__(self, database: Database, labels: Labels, merges: Merges) -> None:
        self._database = database
        self._labels = labels
        self._merges = merges

    def count(self) -> int:
        """Of the items whose label is begun, and not submitted."""
        begun = select(func.count()).where(drafts.c.is_begun, drafts.c.slot == OWN_SLOT)
        with self._database.reading() as connection:
            return connection.execute(begun).scalar_one()

    def open(self, item: Item) -> OpenDraft:
        """The item's draft as it was left, or a new one that starts from its label."""
        with self._database.reading() as connection:
            row = connection.execute(draft_of(item)).first()
            steps = connection.execute(
                select(gestures).where(_in_slot(gestures, item)).order_by(gestures.c.number)
            ).all()
        label_id = item.revision_id
        is_current = row is not None and (row.amends_id, dict(row.merges)) == (
            label_id,
            self._merges,
        )
        if row is None or not (is_current or row.is_begun):
            return OpenDraft(
                item, self._start(label_id, item.working.shape, self._merges), label_id
            )
        draft = self._start(row.amends_id, (row.height, row.width), dict(row.merges))
        start = draft.strokes.copy(), draft.ids.copy()
        patches = [Patch(s.x, s.y, s.change) for s in steps if s.number >= _FIRST_GESTURE]
        dropped = [Patch(s.x, s.y, s.change) for s in steps if s.number < _FIRST_GESTURE]
        draft.resume(patches, row.applied, row.anchor, dropped)
        if not is_current:
            return OpenDraft(item, self._carried_over(draft, *start, item), label_id, row.seconds)
        if row.proposal is not None:
            draft.proposal = Proposal(row.version_id, unpack(row.proposal))
        return OpenDraft(item, draft, label_id, row.seconds, draft.patches[:], draft.proposal)

    def save(self, opened: OpenDraft) -> None:
        """Write what the store lacks. After a failure, a later call makes up for it."""
        with self._database.writing() as connection:
            self._write(opened, connection)
        opened.stored_patches = opened.draft.patches[:]
        opened.stored_proposal = opened.draft.proposal

    def submit(self, opened: OpenDraft, answer: LabelSubmission) -> None:
        label = Draft(np.asarray(answer.marks), ids=answer.objects)
        label.patches = opened.draft.history_of(label)
        label.applied = label.anchor = len(label.patches)
        keep = partial(self._keep, opened.item, label) if label.patches else None
        self._labels.submit(opened.item.id, answer, keep, opened.item.draft_slot)

    def _keep(self, item: Item, label: Draft, connection: Connection, revision_id: int) -> None:
        self._write(
            OpenDraft(replace(item, is_second_opinion=False), label, revision_id), connection
        )

    def _start(self, revision_id: int | None, shape: tuple[int, int], merges: Merges) -> Draft:
        query = select(revisions.c.raster, revisions.c.objects).where(revisions.c.id == revision_id)
        with self._database.reading() as connection:
            label = connection.execute(query).first()
        if label is None:
            return Draft(blank(shape))
        ids = None if label.objects is None else unpack(label.objects)
        return Draft(merged_raster(unpack(label.raster), merges), ids=ids)

    def _carried_over(self, old: Draft, start: np.ndarray, ids: np.ndarray, item: Item) -> Draft:
        """The label or the classes changed under the strokes, which become one gesture on top."""
        draft = self._start(item.revision_id, item.working.shape, self._merges)
        own_ids = np.where((old.ids != ids) & (old.ids > 0), old.ids + fresh_id(draft.ids), 0)
        changed = (old.strokes != start) | (old.ids != ids)
        strokes, painted, own_ids = (
            resized(a, draft.strokes.shape) for a in (old.strokes, changed, own_ids)
        )
        strokes = merged_raster(strokes, self._merges)
        draft.paint(draft.bounds, painted, strokes, own_ids if old.has_ids else None)
        draft.end_gesture()
        return draft

    def _write(self, opened: OpenDraft, connection: Connection) -> None:
        draft, item = opened.draft, opened.item
        key = {"item_id": item.id, "slot": item.draft_slot}
        same = 0
        for stored, current in zip(opened.stored_patches, draft.patches, strict=False):
            if stored is not current:
                break
            same += 1
        values: dict[str, object] = {
            "amends_id": opened.amends_id,
            "width": draft.bounds.width,
            "height": draft.bounds.height,
            "applied": draft.applied,
            "anchor": draft.anchor,
            "is_begun": draft.touched,
            "second_rater": opened.item.draft_owner,
            "merges": list(self._merges.items()),
            "seconds": opened.seconds,
            "version_id": draft.proposal.version_id if draft.proposal else None,
        }
        if draft.proposal is not opened.stored_proposal or not opened.stored_patches:
            values["proposal"] = pack(draft.proposal.mask) if draft.proposal else None
        numbered = (
            *enumerate(draft.dropped, _FIRST_GESTURE - len(draft.dropped)),
            *enumerate(draft.patches[same:], same),
        )
        added = [{**key, "number": number, **vars(patch)} for number, patch in numbered]
        if not connection.execute(update(drafts).where(_in_slot(drafts, item)), values).rowcount:
            connection.execute(insert(drafts), {**key, **values})
        outdated = ~gestures.c.number.between(_FIRST_GESTURE, same - 1)
        connection.execute(delete(gestures).where(_in_slot(gestures, item), outdated))
        if added:
            connection.execute(insert(gestures), added)
