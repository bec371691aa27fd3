"""The study's pools and cases, in the order in which they need a person."""

from collections.abc import Iterable
from dataclasses import replace
from time import monotonic

import shapely

from dubito.exchange.imports import assigning
from dubito.scoring.pools import PoolMember
from dubito.scoring.worklist import (
    Case,
    ReviewPriority,
    UnreadSlide,
    WorklistEntry,
    cases_of,
    has_failed,
    refreshed,
    stored_entries,
    worklist,
)
from dubito.service.cases.current_slide import CurrentSlide, Slide
from dubito.service.session import Session
from dubito.steps import Progress, unwatched

__all__ = [
    "Case",
    "GradualWorklist",
    "PoolMember",
    "ReviewPriority",
    "UnreadSlide",
    "WorklistEntry",
    "all_slides",
    "cases_of",
    "entry_of",
    "has_failed",
    "list_cases",
    "slide_near",
    "unread_slides",
]

_SECONDS_AT_ONCE = 0.5


def all_slides(session: Session) -> list[Slide]:
    return session.study.slides.all()


def pool_of(session: Session, slide: Slide) -> list[Slide]:
    return session.study.slides.pool_of(slide)


def unread_slides(session: Session) -> list[UnreadSlide]:
    return assigning.unread_slides(session.study)


def slide_near(
    session: Session, image_id: int, frame: int, xy: tuple[float, float]
) -> Slide | None:
    """The slide of a frame or, in a microarray, the core that is nearest to a level-0 point."""
    own = [slide for slide in session.study.slides.of_image(image_id) if slide.frame == frame]
    point = shapely.Point(xy)
    return min(own, key=lambda s: s.outline.distance(point) if s.outline else 0, default=None)


def list_cases(session: Session, progress: Progress = unwatched) -> list[WorklistEntry]:
    """With scores that follow from all that is stored. It counts nothing."""
    return worklist(session.study, progress)


def entry_of(listed: Iterable[WorklistEntry], slide_id: int | None) -> WorklistEntry | None:
    """The slide's pool."""
    return next((e for e in listed for member in e.members if member.slide.id == slide_id), None)


class GradualWorklist:
    """For a view: the stored scores come at once, and outdated ones are mended a few at a time."""

    def __init__(self, session: Session, current: CurrentSlide) -> None:
        self._study, self._current = session.study, current

    def stored(self) -> list[WorklistEntry]:
        return stored_entries(self._study, self._current.loader)

    def needs_mending(self, entry: WorklistEntry) -> bool:
        """The slide in hand has its own score."""
        return any(m.stamp and m.slide.id != self._current.slide_id for m in entry.members)

    def mended(self, listed: list[WorklistEntry]) -> list[WorklistEntry]:
        """The first that need it, as many as take a moment."""
        fresh, until = list(listed), monotonic() + _SECONDS_AT_ONCE
        for place, entry in enumerate(listed):
            if self.needs_mending(entry):
                fresh[place] = refreshed(self._study, self._current.loader, entry)
                if monotonic() > until:
                    break
        return fresh

    def ranked(self, listed: list[WorklistEntry]) -> list[WorklistEntry]:
        """With the slide in hand as it is shown."""
        slide, scorer = self._current.slide, self._current.scorer
        own = entry_of(listed, self._current.slide_id)
        if own and slide and scorer and any(field.found for field in scorer.inputs.fields):
            score = scorer.scored_slide.score
            members = tuple(
                replace(m, slide=slide, score=score) if m.slide.id == slide.id else m
                for m in own.members
            )
            shown = replace(own, members=members)
            if own.audit.index and shown.slides != own.slides:
                # Its regions may have changed, which takes the interval away at once.
                slides = [member.slide for member in shown.assessed]
                shown = replace(shown, audit=self._study.audits.progress(slides))
            listed = [shown if e is own else e for e in listed]
        return sorted(listed, key=lambda entry: entry.rank)
