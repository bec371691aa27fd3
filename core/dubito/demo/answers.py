"""Answering for the audience with the labels that came with a demo."""

from dubito.demo import xrays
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
    session.study.labels.submit(item.id, xrays.as_label(given, item.choice))
    session.labels_changed()
