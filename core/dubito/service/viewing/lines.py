"""Drawing and changing rulers and arrows. Each change is stored at once, and can be undone."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from dubito.errors import DubitoError, NotAllowedError
from dubito.geometry import Rect
from dubito.service.session import Session
from dubito.service.team.visibility import seen_items
from dubito.service.use_case import Access, use_case
from dubito.study.records import Item
from dubito.study.viewing.lines import LineAnnotation, LineKind

__all__ = ["LineAnnotation", "LineEditor", "LineKind", "lines_on"]


def lines_on(session: Session, item: Item) -> list[LineAnnotation]:
    """Of its whole frame. A blind answer sees no arrow, whose note could give the answer away."""
    return lines_beside(session, item.id, item.image.id, item.frame, _is_blind(item))


@use_case(access=Access.KEPT)
def lines_beside(
    session: Session, item_id: int, image_id: int, frame: int, is_blind: bool
) -> list[LineAnnotation]:
    if session.member is not None:
        there = (
            i for i in seen_items(session, [item_id]) if (i.image.id, i.frame) == (image_id, frame)
        )
        is_blind |= all(map(_is_blind, there))
    lines = session.study.lines.on(image_id, frame)
    return [line for line in lines if line.kind is LineKind.RULER or not is_blind]


@use_case(access=Access.CHANGE, deed="drew or changed a ruler or an arrow")
def put_line(session: Session, line: LineAnnotation) -> LineAnnotation:
    if (member := session.member) is None:
        return session.study.lines.put(line)
    if not 0 <= line.frame < session.study.catalogue.image(line.image_id).frames:
        raise DubitoError("That is no frame of the image.")
    stored = _own_line(session, line.id)
    author = stored.author if stored and stored.note == line.note else member.name
    return session.study.lines.put(replace(line, author=author))


@use_case(access=Access.CHANGE, deed="deleted a ruler or an arrow")
def remove_line(session: Session, line: LineAnnotation) -> None:
    _own_line(session, line.id)
    session.study.lines.remove(line)


def _own_line(session: Session, line_id: int | None) -> LineAnnotation | None:
    """As it is stored. Refused if it is somebody else's, and the member is no reviewer."""
    stored, member = session.study.lines.get(line_id), session.member
    if stored and member and not member.may_review and stored.author != member.name:
        raise NotAllowedError(f"Only a reviewer may change what “{stored.author}” has drawn.")
    return stored


def _is_blind(item: Item) -> bool:
    return item.is_second_opinion or item.check is not None


class _Step(NamedTuple):
    before: LineAnnotation | None
    after: LineAnnotation | None
    depth: int


class LineEditor:
    """A change that cannot be stored raises `DubitoError`, and leaves no trace.

    Its steps are undone in turn with those of the view's own editor, which `depth` counts.
    """

    def __init__(self, session: Session, depth: Callable[[], int] = int) -> None:
        self._session, self._depth = session, depth
        self.item: Item | None = None
        self.lines: list[LineAnnotation] = []
        self._histories: dict[tuple[int, Rect] | None, tuple[list[_Step], list[_Step]]]
        self._histories = defaultdict(lambda: ([], []))
        self._done, self._undone = self._histories[None]

    @property
    def shows_arrows(self) -> bool:
        return self.item is not None and not _is_blind(self.item)

    def open(self, item: Item | None) -> None:
        self.item, self.lines = item, lines_on(self._session, item) if item else []
        self._done, self._undone = self._histories[(item.id, item.level0) if item else None]

    def can_undo(self, out_of_turn: bool = False) -> bool:
        return bool(self._done) and (out_of_turn or self._depth() <= self._done[-1].depth)

    def can_redo(self, out_of_turn: bool = False) -> bool:
        return bool(self._undone) and (out_of_turn or self._depth() == self._undone[-1].depth)

    def undo(self) -> None:
        self._swap(self._done[-1].after, self._done[-1].before)
        self._undone.append(self._done.pop())

    def redo(self) -> None:
        self._swap(self._undone[-1].before, self._undone[-1].after)
        self._done.append(self._undone.pop())

    def put(self, line: LineAnnotation) -> None:
        """A new one, or a change to the one that has its id."""
        if line != (before := self.with_id(line.id)):
            self._make(before, line)

    def remove(self, line: LineAnnotation) -> None:
        self._make(line, None)

    def write_note(self, arrow: LineAnnotation, note: str, author: str) -> None:
        """Whoever wrote its words is its author. A new arrow and its note are undone together."""
        if note.strip() != arrow.note:
            is_new = bool(self._done) and self._done[-1][:2] == (None, arrow) and not arrow.note
            self.put(replace(arrow, note=note, author=author))
            if is_new:
                self._done[-2:] = [self._done[-1]._replace(before=None)]

    def with_id(self, line_id: int | None) -> LineAnnotation | None:
        return next((line for line in self.lines if line.id == line_id), None)

    def _make(self, before: LineAnnotation | None, after: LineAnnotation | None) -> None:
        self._done.append(_Step(before, self._swap(before, after), self._depth()))
        self._undone.clear()

    def _swap(
        self, old: LineAnnotation | None, new: LineAnnotation | None
    ) -> LineAnnotation | None:
        if new is not None:
            new = put_line(self._session, new)
        elif old is not None:
            remove_line(self._session, old)
        self.open(self.item)
        return new and self.with_id(new.id)
