"""The rows of unsubmitted work, as plain values that can travel between a laptop and a server."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self
from zlib import crc32

import numpy as np
from sqlalchemy import Connection, Table, delete, func, insert, select, update

from dubito.editing.draft import Patch
from dubito.editing.findings import Findings
from dubito.editing.raster import unpack
from dubito.errors import DubitoError
from dubito.study.db.database import Database
from dubito.study.db.schema import drafts, gestures, items, revisions
from dubito.study.labels.labels import Labels
from dubito.study.labels.revisions import columns_of, marks_of
from dubito.study.records import AT_WORKSTATION, OWN_SLOT, Item, LabelSubmission, Revision

_FIRST_GESTURE = 0
"""The number of a draft's first patch. Its dropped patches are numbered up to just below."""


@dataclass(frozen=True, kw_only=True)
class DraftKey:
    """Which of an item's drafts is meant, and what its rater sees as the item's label."""

    item_id: int
    slot: int = OWN_SLOT
    second_rater: str | None = None
    label_id: int | None = None
    proposal_id: int | None = None
    is_sent_back: bool = False

    @classmethod
    def of(cls, item: Item) -> "DraftKey":
        return cls(
            item_id=item.id,
            slot=item.draft_slot,
            second_rater=item.draft_owner,
            label_id=item.revision_id,
            proposal_id=item.proposal_id,
            is_sent_back=item.is_sent_back,
        )


@dataclass(frozen=True, kw_only=True)
class DraftState:
    """A draft's row, and the patches of a mask. In a change, some are in the store already."""

    amends_id: int | None
    version_id: int | None
    applied: int
    anchor: int
    is_begun: bool
    seconds: float
    merges: dict[int, int] = field(default_factory=dict)
    findings: list[str] | None = None
    shape: tuple[int, int] | None = None
    proposal: bytes | None = None
    keeps_proposal: bool = False
    kept: int = 0
    """How many stored patches come before `patches`."""
    kept_checksum: int = 0
    patches: list[Patch] = field(default_factory=list)
    dropped: list[Patch] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class StoredLabel:
    """With its marks in their stored form, and so with the ids of classes since merged."""

    revision: Revision
    raster: bytes | None
    objects: bytes | None
    findings: str | None

    def marks(self, merges: dict[int, int]) -> np.ndarray | Findings:
        return marks_of(self.raster, self.findings, merges)

    def object_ids(self) -> np.ndarray | None:
        return None if self.objects is None else unpack(self.objects)


@dataclass(frozen=True, kw_only=True)
class StoredWork:
    """All that an editor reads to open an item."""

    draft: DraftState | None
    labels: dict[int, StoredLabel]
    """By revision: the key's label and proposal, and the label that the draft began on."""
    merges: dict[int, int]
    is_labelled: bool
    """Also by a label that a check hides."""
    newest_id: int
    """Of the item's revisions. An answer is stale if somebody else has added one since."""


class DraftStore(Protocol):
    def read(self, key: DraftKey) -> StoredWork: ...

    def write(self, key: DraftKey, change: DraftState) -> None: ...

    def submit(
        self, key: DraftKey, answer: LabelSubmission, kept: DraftState | None, newest_id: int
    ) -> object:
        """Store the answer in place of the draft. `kept` has the gestures that can be undone."""


def checksum(patches: Sequence[Patch]) -> int:
    return crc32(b"".join(patch.change for patch in patches))


class StoredDrafts:
    """Those of one member of a team, or else of the study's own computer."""

    def __init__(self, database: Database, labels: Labels, merges: dict[int, int]) -> None:
        self._database = database
        self._labels = labels
        self._merges = merges
        self.member_id = AT_WORKSTATION

    def for_member(self, member_id: int) -> Self:
        theirs = copy(self)
        theirs.member_id = member_id
        return theirs

    def count(self) -> int:
        """Of the items whose label anybody has begun, and not submitted."""
        begun = select(func.count(drafts.c.item_id.distinct()))
        with self._database.reading() as connection:
            query = begun.where(drafts.c.is_begun, drafts.c.slot == OWN_SLOT)
            return connection.execute(query).scalar_one()

    def read(self, key: DraftKey) -> StoredWork:
        is_theirs = drafts.c.second_rater.is_not_distinct_from(key.second_rater)
        if key.second_rater is not None and key.label_id is not None:
            # The gestures that were kept with their opinion name no rater.
            is_theirs |= drafts.c.amends_id == key.label_id
        newest = select(func.max(revisions.c.id)).where(revisions.c.item_id == key.item_id)
        standing = select(items.c.revision_id, newest.scalar_subquery())
        with self._database.reading() as connection:
            row = connection.execute(select(drafts).where(self._of(drafts, key), is_theirs)).first()
            draft = self._state(connection, key, row) if row else None
            found = connection.execute(standing.where(items.c.id == key.item_id)).first()
        in_force_id, newest_id = found or (None, None)
        wanted = key.label_id, key.proposal_id, draft.amends_id if draft else None
        return StoredWork(
            draft=draft,
            labels=self.labels(key.item_id, [k for k in wanted if k]),
            merges=dict(self._merges),
            is_labelled=in_force_id is not None,
            newest_id=newest_id or 0,
        )

    def labels(self, item_id: int, revision_ids: Sequence[int]) -> dict[int, StoredLabel]:
        """Those of these revisions that are the item's."""
        if not revision_ids:
            return {}
        described = self._labels.revisions(revision_ids)
        marks = revisions.c.raster, revisions.c.objects, revisions.c.findings
        theirs = revisions.c.id.in_(revision_ids), revisions.c.item_id == item_id
        with self._database.reading() as connection:
            rows = connection.execute(select(revisions.c.id, *marks).where(*theirs)).all()
        return {
            k: StoredLabel(revision=described[k], raster=raster, objects=objects, findings=findings)
            for k, raster, objects, findings in rows
        }

    def write(self, key: DraftKey, change: DraftState) -> None:
        height, width = change.shape or (None, None)
        values: dict[str, object] = {
            "amends_id": change.amends_id,
            "version_id": change.version_id,
            "applied": change.applied,
            "anchor": change.anchor,
            "is_begun": change.is_begun,
            "second_rater": key.second_rater,
            "merges": list(change.merges.items()),
            "seconds": change.seconds,
            "findings": change.findings,
            "width": width,
            "height": height,
        }
        if not change.keeps_proposal:
            values["proposal"] = change.proposal
        own = {"item_id": key.item_id, "slot": key.slot, "member_id": self.member_id}
        numbered = (
            *enumerate(change.dropped, _FIRST_GESTURE - len(change.dropped)),
            *enumerate(change.patches, change.kept),
        )
        added = [{**own, "number": number, **vars(patch)} for number, patch in numbered]
        with self._database.writing() as connection:
            if self.member_id != AT_WORKSTATION and change.kept:
                self._require_continued(connection, key, change)
            if not connection.execute(update(drafts).where(self._of(drafts, key)), values).rowcount:
                connection.execute(insert(drafts), {**own, **values})
            outdated = ~gestures.c.number.between(_FIRST_GESTURE, change.kept - 1)
            connection.execute(delete(gestures).where(self._of(gestures, key), outdated))
            if added:
                connection.execute(insert(gestures), added)

    def submit(
        self,
        key: DraftKey,
        answer: LabelSubmission,
        kept: DraftState | None,
        newest_id: int = 0,
        keeps_dispute: bool = False,
    ) -> int:
        """Returns the new revision's id."""
        columns = columns_of(answer)
        with self._database.all_or_nothing(), self._database.writing() as connection:
            revision_id = self._labels.add(key.item_id, columns, keeps_dispute)
            connection.execute(delete(drafts).where(self._of(drafts, key)))
            if kept is not None:
                self.write(replace(key, second_rater=None), replace(kept, amends_id=revision_id))
        return revision_id

    def _of(self, table: Table, key: DraftKey) -> Any:
        is_theirs = table.c.member_id == self.member_id
        return (table.c.item_id == key.item_id) & (table.c.slot == key.slot) & is_theirs

    def _gestures(self, connection: Connection, key: DraftKey) -> tuple[list[Patch], list[Patch]]:
        """Its patches, and the dropped ones."""
        query = select(gestures).where(self._of(gestures, key)).order_by(gestures.c.number)
        steps = connection.execute(query).all()
        return (
            [Patch(s.x, s.y, s.change) for s in steps if s.number >= _FIRST_GESTURE],
            [Patch(s.x, s.y, s.change) for s in steps if s.number < _FIRST_GESTURE],
        )

    def _state(self, connection: Connection, key: DraftKey, row: Any) -> DraftState:
        patches, dropped = self._gestures(connection, key)
        return DraftState(
            amends_id=row.amends_id,
            version_id=row.version_id,
            applied=row.applied,
            anchor=row.anchor,
            is_begun=row.is_begun,
            seconds=row.seconds,
            merges=dict(row.merges),
            findings=row.findings,
            shape=row.height and (row.height, row.width),
            proposal=row.proposal,
            patches=patches,
            dropped=dropped,
        )

    def _require_continued(self, connection: Connection, key: DraftKey, change: DraftState) -> None:
        """Patches on top of another draft's would make a mask that nobody drew."""
        if checksum(self._gestures(connection, key)[0][: change.kept]) != change.kept_checksum:
            raise DubitoError("You have since changed this item on another computer.")
