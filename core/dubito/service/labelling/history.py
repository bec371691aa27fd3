"""An item's history: comparing its labels, restoring one, and settling a disagreement."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dubito.editing.draft import Draft
from dubito.editing.findings import Findings, Presence
from dubito.editing.raster import resized
from dubito.metrics.agreement import agreement
from dubito.service.session import Session
from dubito.study.labels.notes import Note
from dubito.study.records import Revision, StudyClass
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason

__all__ = ["ComparedLabel", "ItemHistory", "LabelComparison", "Note", "in_words"]


class ComparedLabel(NamedTuple):
    marks: Draft | Findings
    only_here: np.ndarray | None = None
    """Of a mask: its classes wherever the other label differs."""


class LabelComparison(NamedTuple):
    agreement: float | None
    labels: list[ComparedLabel]


class ItemHistory:
    def __init__(self, session: Session, item_id: int, is_blind: bool = False) -> None:
        """A check's history, and a blind one, leaves out what would give away a model's answer."""
        self._session, self._labels = session, session.study.labels
        self.item = item = session.study.items.get(item_id)
        revisions = self._labels.history(item_id)
        if is_blind or item.is_blind:
            revisions = [r for r in revisions if r.id == item.revision_id or not _shows_model(r)]
        self.labels = [revision for revision in revisions if not revision.is_withdrawal]
        """Oldest first."""
        events: list[Revision | Note] = [*revisions, *session.study.notes.of(item_id)]
        self.events = sorted(events, key=lambda event: event.created_at, reverse=True)

    def marks(self, label: Revision) -> np.ndarray | Findings:
        return self._labels.marks(label.id)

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
        return ComparedLabel(Draft(own, ids=self._labels.objects(label.id)), own * differs)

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
        return self._session.writable and is_change

    def restore(self, label: Revision, rater: str) -> None:
        """Put it in force, as a new revision. That settles a disagreement."""
        self._labels.restore(self.item, label, rater)
        self._session.labels_changed()


def in_words(findings: Findings, classes: Sequence[StudyClass]) -> str:
    def named(presence: Presence) -> list[str]:
        said = ((c, f) for c in classes if (f := findings.get(c.id)) and f.presence is presence)
        return [" ".join([c.name, *f.staining]) for c, f in said]

    present, unsure = named(Presence.PRESENT), named(Presence.UNSURE)
    if len(unsure) == len(classes):
        return "Not sure"
    words = ", ".join(present) or "No finding"
    return f"{words}. Unsure of {', '.join(unsure)}" if unsure else words


def _shows_model(revision: Revision) -> bool:
    """Whether it is a model's answer, or came in a file that was made in sight of one."""
    is_model_assisted = revision.origin is Origin.ACCEPTED or revision.prediction_shown
    return revision.origin in UNREVIEWED or (
        is_model_assisted and revision.choice is SelectionReason.IMPORT and not revision.is_opinion
    )
