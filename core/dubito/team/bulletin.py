"""What the server tells every laptop a few times a second, over its WebSocket."""

from dataclasses import dataclass

from dubito.learning.events import Counted, Failed, Working
from dubito.study.catalogue.items import ItemCounts

BULLETIN, PREDICTION = b"b", b"p"
"""The first byte of a message says which it is."""
REVOKED, JOINED_ELSEWHERE = 4001, 4002
"""Codes with which the server closes a connection for good."""


@dataclass(frozen=True, kw_only=True)
class LoopState:
    device_name: str
    working: Working
    failure: Failed | None
    is_paused: bool
    active_id: int | None
    newest_id: int
    """Of the versions."""


@dataclass(frozen=True, kw_only=True)
class Bulletin:
    state: LoopState
    counts: ItemCounts
    changed: tuple[int, ...] | None = ()
    """The items whose labels, status or messages have. None if any may have."""
    scored: tuple[int, ...] = ()
    slides: tuple[int, ...] | None = ()
    counted: tuple[Counted, ...] = ()
    has_finished_counting: bool = False
    has_new_work: bool = False
    """Whether this member should ask for their queue again."""
