"""The study's slides, in the order in which they need a person."""

from dataclasses import replace

from dubito.scoring.worklist import (
    ReviewPriority,
    WorklistEntry,
    refreshed,
    stored_entries,
    worklist,
)
from dubito.service.cases.current_slide import CurrentSlide, Slide
from dubito.service.session import Session
from dubito.steps import Progress, unwatched

__all__ = ["GradualWorklist", "ReviewPriority", "WorklistEntry", "all_slides", "list_cases"]


def all_slides(session: Session) -> list[Slide]:
    return session.study.slides.all()


def list_cases(session: Session, progress: Progress = unwatched) -> list[WorklistEntry]:
    """With scores that follow from all that is stored. It counts nothing."""
    return worklist(session.study, progress)


class GradualWorklist:
    """For a view: the stored scores come at once, and outdated ones are mended one by one."""

    def __init__(self, session: Session, current: CurrentSlide) -> None:
        self._study, self._current = session.study, current

    def stored(self) -> list[WorklistEntry]:
        return stored_entries(self._study, self._current.loader)

    def next_outdated(self, listed: list[WorklistEntry]) -> WorklistEntry | None:
        """The slide in hand has its own score."""
        return next((e for e in listed if e.stamp and e.slide.id != self._current.slide_id), None)

    def mended(self, listed: list[WorklistEntry], outdated: WorklistEntry) -> list[WorklistEntry]:
        fresh = refreshed(self._study, self._current.loader, outdated)
        return [fresh if entry is outdated else entry for entry in listed]

    def ranked(self, listed: list[WorklistEntry]) -> list[WorklistEntry]:
        """With the slide in hand as it is shown."""
        slide, scorer = self._current.slide, self._current.scorer
        if slide is not None and scorer is not None and scorer.scored_slide.score.whole.area_px:
            score = scorer.scored_slide.score
            listed = [
                replace(e, slide=slide, score=score) if e.slide.id == slide.id else e
                for e in listed
            ]
        return sorted(listed, key=lambda entry: (entry.rank, entry.slide.id))
