"""Confident items, gathered by what the model says of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubito.editing.findings import with_present
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.decider import Decider
from dubito.service.session import Session
from dubito.study.records import LabelSubmission, Version
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status

MAX_OFFERED = 5000


@dataclass(frozen=True)
class ConfidentGroup:
    version_id: int
    present: tuple[int, ...]
    item_ids: list[int]
    """Highest DHC first."""


def confident_groups(session: Session, version: Version, min_dhc: float) -> list[ConfidentGroup]:
    """The largest first. Held-out items are kept unseen, for the random checks."""
    study = session.study
    item_ids = list(study.queues.unreviewed(version.id, Split.TRAIN, min_dhc, MAX_OFFERED))
    found = study.scores.probabilities(version.id, item_ids)
    if not (item_ids := [k for k in item_ids if k in found]):
        return []
    decider = Decider(ClassifierConfig.from_stored(version.config), study.options.get())
    probabilities = np.array([found[k] for k in item_ids])
    # A class that wins only by its cost, or by a minority, is no confident answer.
    likeliest = probabilities.argmax(1) == decider.answers(probabilities)[:, 0]
    # With an onset, DHC says nothing of the exact grade.
    min_probability = 0.5 if decider.options.onset_id is None else min_dhc
    is_plain = likeliest & (probabilities.max(1) > min_probability) | (not study.settings.exclusive)
    groups: dict[tuple[int, ...], list[int]] = {}
    for item_id, present, plain in zip(
        item_ids, decider.present(probabilities), is_plain, strict=True
    ):
        if plain:
            groups.setdefault(present, []).append(item_id)
    return sorted(
        (ConfidentGroup(version.id, *group) for group in groups.items()),
        key=lambda p: -len(p.item_ids),
    )


def confirm(
    session: Session, group: ConfidentGroup, item_ids: Sequence[int], rater: str
) -> list[int]:
    """Accept the group's answer for those of the items that are still open, and return them."""
    study = session.study
    class_ids = [study_class.id for study_class in study.classes]
    findings = with_present(group.present, class_ids, study.settings.exclusive)
    answer = LabelSubmission(
        findings,
        rater,
        Origin.BULK,
        SelectionReason.REVIEW,
        version_id=group.version_id,
        prediction_shown=True,
    )
    items = study.items.several(item_ids)
    free = [i.id for i in items if i.status is Status.OPEN and not (i.query or i.has_draft)]
    study.labels.import_many(dict.fromkeys(free, answer))
    session.labels_changed(free)
    return free


def undo_confirmation(session: Session, item_ids: Sequence[int], rater: str) -> None:
    """A label that somebody has given one of them since stays."""
    study = session.study
    with study.database.all_or_nothing():
        confirmed = [i.id for i in study.items.several(item_ids) if i.origin is Origin.BULK]
        study.labels.withdraw_all(confirmed, rater, keep_drafts=False)
    session.labels_changed()
