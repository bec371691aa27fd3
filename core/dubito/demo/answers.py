"""Answering for the audience with the labels that came with a demo."""

from dubito.demo import generated, xrays
from dubito.errors import DubitoError
from dubito.service.session import Session
from dubito.study.records import Item, StudyClass
from dubito.study.vocabulary import Split


def taught(session: Session) -> set[int]:
    """The revision ids of the labels that the model may learn from.

    The X-ray demo begins with `xrays.FIRST_LABELS` of each class, and the others with none.
    """
    return {label.revision_id for label in session.study.labels.in_force(Split.TRAIN)}


def has_learned_first(session: Session, version_id: int, count: int) -> bool:
    """Whether a version has learned from the first so many labels that it was taught."""
    return {*sorted(taught(session))[:count]} <= session.study.versions.learned_from(version_id)


def physicians_label(session: Session, item: Item) -> StudyClass | None:
    """Of one of the X-ray demo's radiographs, whether it is labelled or not. It stores nothing.

    None for any other image, or if the demo's classes have been changed.
    """
    return xrays.given_class(session.study, item)


def can_answer(session: Session, item: Item) -> bool:
    """Whether it has a physicians' label, no label in the study yet, and would teach the model."""
    study = session.study
    if item.split is not Split.TRAIN or item.revision_id:
        return False
    if study.is_synthetic(item.image):
        return not study.drafts.open(item).draft.patches
    return physicians_label(session, item) is not None


def answer_truly(session: Session, item: Item) -> None:
    """Store the physicians' label as an imported one, by `xrays.PHYSICIANS`, and tell the loop."""
    if session.study.is_synthetic(item.image):
        label = generated.true_label(session.study, item)
    elif given := physicians_label(session, item):
        label = xrays.as_label(given, item.choice)
    else:
        raise DubitoError("No physician’s label came with this image.")
    session.study.labels.submit(item.id, label)
    session.labels_changed()
