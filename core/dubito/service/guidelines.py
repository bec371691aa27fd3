"""Reading and changing the labelling guidelines. The owner writes them, and everybody reads."""

from dataclasses import replace
from pathlib import Path

from dubito.errors import DubitoError
from dubito.images.display import render
from dubito.images.identity import ImageFile
from dubito.service.news import WorkChanged
from dubito.service.session import Session
from dubito.service.team.people import team_members
from dubito.service.team.visibility import second_readings
from dubito.service.use_case import Access, use_case
from dubito.study.guidelines import (
    MAX_CAPTION,
    MAX_EXAMPLES,
    MAX_PICTURE_SIDE,
    NO_ROOM,
    WHOLE_STUDY,
    ExampleSource,
    GuidelineChanges,
    GuidelineExample,
    Guidelines,
    NewExample,
    picture_of,
)
from dubito.study.records import Item
from dubito.study.vocabulary import TeamRole

__all__ = [
    "MAX_CAPTION",
    "MAX_EXAMPLES",
    "MAX_PICTURE_SIDE",
    "NO_ROOM",
    "WHOLE_STUDY",
    "ExampleSource",
    "GuidelineChanges",
    "GuidelineExample",
    "Guidelines",
    "NewExample",
    "picture_of",
]

_MOST_OBLONG = 50


@use_case(access=Access.KEPT)
def stored_guidelines(session: Session) -> Guidelines:
    return session.study.guidelines.read(second_readings(session))


@use_case()
def example_picture(session: Session, example_id: int) -> bytes | None:
    return session.study.guidelines.picture(example_id, second_readings(session))


@use_case(TeamRole.OWNER, Access.CHANGE, "changed the guidelines")
def change_guidelines(session: Session, changes: GuidelineChanges) -> None:
    session.study.guidelines.change(changes)
    if session.member is not None:
        session.announce(WorkChanged(tuple(member.name for member in team_members(session))))


def example_from_file(path: Path, class_id: int) -> NewExample:
    """Of its first frame, reduced to fit. Raises `DubitoError` if it cannot be one."""
    file = ImageFile.at(path)
    source = file.open()
    bounds = source.info.bounds
    if max(bounds.shape) > _MOST_OBLONG * min(bounds.shape):
        raise DubitoError("It is too long and thin to show anything.")
    downsample = max(1, max(bounds.shape) / MAX_PICTURE_SIDE)
    rgb = render(source, 0, bounds.reduced(downsample), downsample)
    fitting = rgb[:MAX_PICTURE_SIDE, :MAX_PICTURE_SIDE].copy()
    return NewExample(class_id=class_id, rgb=fitting, fingerprint=file.fingerprint)


def beside(guidelines: Guidelines, item: Item | None) -> Guidelines:
    """What may show while an item is open, which may have become a check since they were read."""
    if item is None or not (item.check or item.is_second_opinion):
        return guidelines
    kept = tuple(each for each in guidelines.examples if not _shows(each.source, item))
    withheld = guidelines.withheld + len(guidelines.examples) - len(kept)
    return replace(guidelines, examples=kept, withheld=withheld)


def for_an_audience(guidelines: Guidelines) -> Guidelines:
    """Only what is known to name nobody."""
    return replace(
        guidelines,
        texts=guidelines.texts if guidelines.is_public else {},
        examples=tuple(e for e in guidelines.examples if e.is_public and not e.may_show_name),
    )


def _shows(source: ExampleSource | None, item: Item) -> bool:
    if source is None or (source.image_id, source.frame) != (item.image.id, item.frame):
        return False
    return source.level0.clipped(item.level0).area > 0
