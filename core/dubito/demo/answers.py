"""Answering for the audience with the labels that came with a demo."""

from collections.abc import Collection
from dataclasses import replace

from dubito.demo import xrays
from dubito.demo.catalogue import XRAY_DEMO
from dubito.errors import DubitoError
from dubito.service.session import Session
from dubito.study.records import Item, StudyClass
from dubito.study.vocabulary import Split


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
    label = replace(xrays.as_label(given, item.choice), amends=item.revision_id is not None)
    session.study.labels.submit(item.id, label)
    session.labels_changed()


def overrule(session: Session, item_ids: Collection[int]) -> set[int]:
    """Answer truly for those of these train items that are labelled otherwise, and return them."""
    study, overruled = session.study, set()
    for label in study.labels.in_force(Split.TRAIN):
        if label.item_id in item_ids:
            given = physicians_label(session, item := study.items.get(label.item_id))
            if given is not None and given.id not in label.class_ids:
                answer_truly(session, item)
                overruled.add(item.id)
    return overruled


def has_been_taught(session: Session, key: str) -> bool:
    """Whether a demo has more labels to learn from than it was made with."""
    first = xrays.FIRST_LABELS * len(session.classes) if key == XRAY_DEMO else 0
    return len(session.study.labels.in_force(Split.TRAIN)) > first
