"""Answering for the audience with the labels that came with a demo."""

from collections.abc import Collection
from typing import NamedTuple

from dubito.demo import xrays
from dubito.demo.catalogue import XRAY_DEMO
from dubito.errors import DubitoError
from dubito.service.session import Session
from dubito.study.records import Item, StudyClass
from dubito.study.vocabulary import Split


class Tally(NamedTuple):
    by_audience: int
    agreed: int
    """Those of the audience's that the physicians' labels bear out."""
    by_physicians: int


def physicians_label(session: Session, item: Item) -> StudyClass | None:
    """Of one of the X-ray demo's radiographs, whether it is labelled or not. It stores nothing.

    None for any other image, or if the demo's classes have been changed.
    """
    return xrays.given_class(session.study, item)


def can_answer(session: Session, item: Item) -> bool:
    """Whether it has a physicians' label, no label in the study yet, and would teach the model."""
    is_open = item.split is Split.TRAIN and not item.revision_id
    return is_open and physicians_label(session, item) is not None


def answer_truly(session: Session, item: Item) -> None:
    """Store the physicians' label as an imported one, by `xrays.PHYSICIANS`, and tell the loop."""
    if (given := physicians_label(session, item)) is None:
        raise DubitoError("No physician’s label came with this image.")
    session.study.labels.submit(item.id, xrays.as_label(given, item.choice))
    session.labels_changed()


def tally(session: Session, item_ids: Collection[int]) -> Tally:
    """Of the labels of these radiographs."""
    study = session.study
    theirs = [k for k in study.items.several(list(item_ids)) if k.rater != xrays.PHYSICIANS]
    said = {label.item_id: label.class_ids for label in study.labels.in_force(Split.TRAIN)}
    given = ((item.id, physicians_label(session, item)) for item in theirs)
    agreed = sum(truth is not None and truth.id in said[item_id] for item_id, truth in given)
    return Tally(len(theirs), agreed, len(item_ids) - len(theirs))


def has_been_taught(session: Session, key: str) -> bool:
    """Whether a demo has more labels to learn from than it was made with."""
    first = xrays.FIRST_LABELS * len(session.classes) if key == XRAY_DEMO else 0
    return len(session.study.labels.in_force(Split.TRAIN)) > first
