"""An item's history: comparing its labels, restoring one, and settling a disagreement."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dubito.editing.draft import Draft
from dubito.editing.findings import Findings
from dubito.editing.raster import resized
from dubito.errors import DubitoError
from dubito.metrics.agreement import agreement
from dubito.service.labelling.answers import GONE
from dubito.service.session import Session
from dubito.service.team.conversation import label_added
from dubito.service.team.visibility import may_see, seen_items, shows_model
from dubito.service.use_case import Access, use_case
from dubito.study.labels.label_text import in_words
from dubito.study.labels.notes import Note
from dubito.study.labels.stored_drafts import StoredLabel
from dubito.study.records import Item, Review, Revision
from dubito.study.vocabulary import TeamRole

__all__ = ["ComparedLabel", "ItemHistory", "LabelComparison", "Note", "in_words"]


class ComparedLabel(NamedTuple):
    marks: Draft | Findings
    only_here: np.ndarray | None = None
    """Of a mask: its classes wherever the other label differs."""


class LabelComparison(NamedTuple):
    agreement: float | None
    labels: list[ComparedLabel]


@dataclass(frozen=True, kw_only=True)
class StoredHistory:
    item: Item
    revisions: list[Revision]
    notes: list[Note]
    reviews: dict[int, Review]
    """By revision."""
    merges: dict[int, int]


@use_case()
def stored_history(session: Session, item_id: int, is_blind: bool) -> StoredHistory:
    """A check's history, and a blind one, leaves out what would give away a model's answer."""
    study, item = session.study, _seen(session, item_id)
    revisions = [r for r in study.labels.history(item_id) if may_see(session, item, r)]
    if is_blind or item.is_blind:
        revisions = [r for r in revisions if r.id == item.revision_id or not shows_model(r)]
    is_hidden = session.member is not None and (item.check or item.is_second_opinion)
    return StoredHistory(
        item=item,
        revisions=revisions,
        notes=[] if is_hidden else study.notes.of(item_id),
        reviews={} if is_hidden else study.reviews.of_item(item_id),
        merges=dict(study.class_list.merges),
    )


@use_case(access=Access.KEPT)
def stored_label(session: Session, item_id: int, revision_id: int) -> StoredLabel:
    label = session.study.stored_drafts.labels(item_id, [revision_id]).get(revision_id)
    if label is None or not may_see(session, _seen(session, item_id), label.revision):
        raise DubitoError("That label cannot be shown.")
    return label


@use_case(TeamRole.REVIEWER, Access.CHANGE, "restored a label")
def restore_label(
    session: Session, item_id: int, revision_id: int, rater: str, newest_id: int
) -> None:
    """Put it in force, as a new revision. That settles a disagreement."""
    study, label = session.study, stored_label(session, item_id, revision_id)
    if session.member and (rival := study.labels.rival(item_id, rater, newest_id)):
        raise DubitoError(f"“{rival}” has changed this label meanwhile. Open its history again.")
    study.labels.restore(study.items.get(item_id), label.revision, rater)
    label_added(session, item_id, rater)
    session.labels_changed([item_id])


def _seen(session: Session, item_id: int) -> Item:
    if not (found := seen_items(session, [item_id])):
        raise DubitoError(GONE)
    return found[0]


class ItemHistory:
    def __init__(self, session: Session, item_id: int, is_blind: bool = False) -> None:
        self._session = session
        self._stored = stored = stored_history(session, item_id, is_blind)
        self.item = stored.item
        self.labels = [revision for revision in stored.revisions if not revision.is_withdrawal]
        """Oldest first."""
        reviews = (stored.reviews[k.id] for k in self.labels if k.id in stored.reviews)
        events: list[Revision | Note | Review] = [*stored.revisions, *stored.notes, *reviews]
        self.events = sorted(events, key=lambda event: event.created_at, reverse=True)

    def marks(self, label: Revision) -> np.ndarray | Findings:
        return stored_label(self._session, self.item.id, label.id).marks(self._stored.merges)

    def compare(self, first: Revision, second: Revision) -> LabelComparison:
        """Any thread may call it."""
        a, b = self.marks(first), self.marks(second)
        labels = [self._compared(first, a, b), self._compared(second, b, a)]
        return LabelComparison(agreement(a, b), labels)

    def _compared(
        self, label: Revision, own: np.ndarray | Findings, other: np.ndarray | Findings
    ) -> ComparedLabel:
        if not isinstance(own, np.ndarray):
            return ComparedLabel(own)
        differs = (own > 0) & (own != resized(np.asarray(other), own.shape))
        objects = stored_label(self._session, self.item.id, label.id).object_ids()
        return ComparedLabel(Draft(own, ids=objects), own * differs)

    def pair_to_compare(self) -> tuple[Revision, Revision]:
        """In a dispute, the label in force and the opinion furthest from it. Else the last two."""
        if not self.item.is_disputed:
            return self.labels[-2:][0], self.labels[-1]
        in_force = next(label for label in self.labels if label.id == self.item.revision_id)
        marks = self.marks(in_force)
        return in_force, min(
            (label for label in self.labels if label.is_opinion and label is not in_force),
            key=lambda label: agreement(marks, self.marks(label)) or 0,
            default=in_force,
        )

    def can_restore(self, label: Revision) -> bool:
        is_change = label.id != self.item.revision_id or self.item.is_disputed
        return self._session.writable and self._session.may(TeamRole.REVIEWER) and is_change

    def restore(self, label: Revision, rater: str) -> None:
        newest_id = max(revision.id for revision in self._stored.revisions)
        restore_label(self._session, self.item.id, label.id, rater, newest_id)
