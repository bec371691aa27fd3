"""Early versions, for a person who waits while many labelled images are read for the first time."""

from collections.abc import Sequence

from dubito.editing.findings import Presence
from dubito.learning.task import FeatureCaching
from dubito.study.labels.labels import CurrentLabel
from dubito.study.study import Study
from dubito.study.vocabulary import Split

FIRST_LABELS = 40
_GROWTH = 5
_WORTH_IT = 2
"""A full round must have this many times as much to read as a provisional one may."""


def provisional_labels(study: Study, task: FeatureCaching) -> list[CurrentLabel]:
    """The train labels of the next provisional version, or none if a full round is due.

    They are those whose images are read, and the next in the fixed random order.
    """
    active = study.versions.active()
    before = active.figures.provisional_labels if active else 0
    if active and not before:
        return []
    labels, count = study.labels.in_force(Split.TRAIN), max(FIRST_LABELS, _GROWTH * before)
    unread = set(task.unread([label.item_id for label in study.labels.in_force()]))
    if before >= len(labels) or len(unread) <= _WORTH_IT * count:
        return []
    chosen = _one_of_each_answer(labels) | {k.item_id for k in labels if k.item_id not in unread}
    more = [label.item_id for label in labels if label.item_id not in chosen]
    chosen.update(more[: max(0, count - len(chosen))])
    return [label for label in labels if label.item_id in chosen]


def _one_of_each_answer(labels: Sequence[CurrentLabel]) -> set[int]:
    """Their items. A random few would often miss a rare class."""
    first: dict[tuple[int, Presence], int] = {}
    for label in labels:
        for class_id, finding in label.findings.items():
            if not finding.by_model:
                first.setdefault((class_id, finding.presence), label.item_id)
    return set(first.values())
