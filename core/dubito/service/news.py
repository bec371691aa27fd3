"""What a view of a shared study hears, besides the learning loop's events."""

from dataclasses import dataclass

from dubito.learning.events import Event


@dataclass(frozen=True)
class ItemsChanged:
    """Their labels, status or messages."""

    item_ids: tuple[int, ...] | None
    """None if any may have."""


@dataclass(frozen=True)
class SlidesChanged:
    """Anything that people set on them."""

    slide_ids: tuple[int, ...] | None


@dataclass(frozen=True)
class WorkChanged:
    """These members have been given items or messages, or have lost some."""

    names: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class LinkState:
    is_online: bool
    ending: str
    """Why the server will take nothing more from this window. Empty while it may."""
    hold_up: str
    """Why a server that answers cannot store anything just now."""
    answers: int
    gestures: int
    """These two wait in the journal."""


@dataclass(frozen=True)
class LinkChanged:
    """On a laptop: its `LinkState`."""


@dataclass(frozen=True)
class Refused:
    """On a laptop: the server has not taken an entry of the journal."""

    reason: str


@dataclass(frozen=True)
class StudyRedefined:
    """On a laptop: the classes or the member's role are not what the view was built for."""


News = Event | ItemsChanged | SlidesChanged | WorkChanged | LinkChanged | Refused | StudyRedefined
