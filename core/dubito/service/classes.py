"""A study's classes, with those that were merged, and changing them. No label is lost."""

from collections.abc import Sequence

from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.classes import ClassRow, resolved_merges, with_added

__all__ = ["ClassRow", "with_added"]


@use_case(access=Access.KEPT)
def class_rows(session: Session) -> list[ClassRow]:
    return list(session.study.class_list.rows)


@use_case(access=Access.KEPT)
def class_colours(session: Session) -> tuple[tuple[int, str], ...]:
    """By id, of the merged classes too, which cached maps may still hold."""
    return session.study.class_list.colours


def merged_ids(session: Session) -> dict[int, int]:
    """For each class that was merged, the one that stays."""
    return resolved_merges(class_rows(session))


def require_valid(session: Session, rows: Sequence[ClassRow]) -> None:
    session.study.class_list.checked(rows)


def change_classes(session: Session, rows: Sequence[ClassRow]) -> bool:
    """Returns whether the model must learn again. A loop in the background cannot follow this."""
    return list(rows) != class_rows(session) and session.study.class_list.change(rows)
