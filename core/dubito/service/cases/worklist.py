"""The study's pools and cases, in the order in which they need a person."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from time import monotonic

import shapely

from dubito.exchange.imports import assigning
from dubito.quantify.scored_slide import SlideScore
from dubito.scoring.pools import PoolMember
from dubito.scoring.worklist import (
    Case,
    ReviewPriority,
    UnreadSlide,
    WorklistEntry,
    cases_of,
    has_failed,
    refreshed_member,
    stored_entries,
    worklist,
)
from dubito.service.cases.current_slide import CurrentSlide, Slide
from dubito.service.cases.memory import loader_of
from dubito.service.session import Session
from dubito.service.team.conversation import inbox
from dubito.service.use_case import Access, use_case
from dubito.steps import Progress, unwatched
from dubito.study.cases.assignments import Assignment
from dubito.study.records import TeamMessage
from dubito.study.vocabulary import MessageKind, TeamRole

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
_POOLS_AT_ONCE = 200


@use_case(TeamRole.REVIEWER)
def all_slides(session: Session) -> list[Slide]:
    return session.study.slides.all()


def pool_of(session: Session, slide: Slide) -> list[Slide]:
    return session.study.slides.pool_of(slide)


def unread_slides(session: Session) -> list[UnreadSlide]:
    """A laptop is told only their files' names."""
    if not session.is_remote:
        return assigning.unread_slides(session.study)
    reason = "The computer that shares the study says why."
    return [UnreadSlide(Path(name), reason, given) for name, given in unread_names(session)]


@use_case(TeamRole.REVIEWER, Access.KEPT)
def unread_names(session: Session) -> list[tuple[str, Assignment]]:
    return [(lost.path.name, lost.given) for lost in unread_slides(session)]


@use_case(TeamRole.REVIEWER)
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


@use_case(TeamRole.REVIEWER, Access.FRESH)
def stored_worklist(session: Session) -> list[WorklistEntry]:
    """With the scores that are stored, and the messages that wait for the member."""
    entries = stored_entries(session.study, loader_of(session))
    if not (waiting := {m.slide_id: m for m in sorted(inbox(session), key=_weight) if m.slide_id}):
        return entries
    each = ([waiting[s.id] for s in entry.slides if s.id in waiting] for entry in entries)
    return [
        replace(entry, message=max(own, key=_weight)) if own else entry
        for entry, own in zip(entries, each, strict=True)
    ]


@use_case(TeamRole.REVIEWER, Access.FRESH)
def fresh_scores(session: Session, pools: list[dict[int, str]]) -> dict[int, SlideScore | None]:
    """By slide, of as many of these pools as take a moment.

    Each is given as the stamps of its outdated members, by slide. One that has gone has no score.
    """
    study, loader, until = session.study, loader_of(session), monotonic() + _SECONDS_AT_ONCE
    scores: dict[int, SlideScore | None] = {}
    for stamps in pools:
        scores |= dict.fromkeys(stamps)
        for slide in study.slides.several(stamps):
            outdated = PoolMember(slide, None, None, stamps[slide.id])
            scores[slide.id] = refreshed_member(study, loader, outdated).score
        if monotonic() > until:
            break
    return scores


class GradualWorklist:
    """For a view: the stored scores come at once, and outdated ones are mended a few at a time."""

    def __init__(self, session: Session, current: CurrentSlide) -> None:
        self._session, self._current = session, current

    def stored(self) -> list[WorklistEntry]:
        return stored_worklist(self._session)

    def needs_mending(self, entry: WorklistEntry) -> bool:
        """The slide in hand has its own score."""
        return any(m.stamp and m.slide.id != self._current.slide_id for m in entry.members)

    def mended(self, listed: list[WorklistEntry]) -> list[WorklistEntry]:
        """The first that need it, as many as take a moment."""
        outdated = islice(filter(self.needs_mending, listed), _POOLS_AT_ONCE)
        stamps = [{m.slide.id: m.stamp for m in entry.members if m.stamp} for entry in outdated]
        scores = fresh_scores(self._session, stamps)
        return [_with_scores(entry, scores) for entry in listed]

    def ranked(self, listed: list[WorklistEntry]) -> list[WorklistEntry]:
        """With the slide in hand as it is shown. What waits for the member comes first."""
        slide, scorer = self._current.slide, self._current.scorer
        own = entry_of(listed, self._current.slide_id)
        if own and slide and scorer and any(field.found for field in scorer.inputs.fields):
            score = scorer.scored_slide.score
            members = tuple(
                replace(m, slide=slide, score=score) if m.slide.id == slide.id else m
                for m in own.members
            )
            shown = replace(own, members=members)
            if own.audit.index and shown.slides != own.slides and not self._session.is_remote:
                # Its regions may have changed, which takes the interval away at once.
                slides = [member.slide for member in shown.assessed]
                shown = replace(shown, audit=self._session.study.audits.progress(slides))
            listed = [shown if e is own else e for e in listed]
        return sorted(listed, key=lambda entry: (entry.message is None, entry.rank))


def _weight(message: TeamMessage) -> tuple[bool, int]:
    """The latest shows, but word of being overruled never covers a referral or its answer."""
    return message.kind is not MessageKind.STALE, message.id


def _with_scores(entry: WorklistEntry, scores: dict[int, SlideScore | None]) -> WorklistEntry:
    if not any(member.slide.id in scores for member in entry.members):
        return entry
    members = tuple(
        replace(m, score=scores[m.slide.id], stamp=None) if m.slide.id in scores else m
        for m in entry.members
    )
    return replace(entry, members=members)
