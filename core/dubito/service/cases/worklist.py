"""The study's cases, in the order in which they need a person."""

from dataclasses import replace

from dubito.scoring.worklist import (
    ReviewPriority,
    WorklistEntry,
    refreshed,
    stored_entries,
    worklist,
)
from dubito.service.cases.current_case import Case, CurrentCase
from dubito.service.session import Session
from dubito.steps import Progress, unwatched

__all__ = ["GradualWorklist", "ReviewPriority", "WorklistEntry", "all_cases", "list_cases"]


def all_cases(session: Session) -> list[Case]:
    return session.study.cases.all()


def list_cases(session: Session, progress: Progress = unwatched) -> list[WorklistEntry]:
    """With scores that follow from all that is stored. It counts nothing."""
    return worklist(session.study, progress)


class GradualWorklist:
    """For a view: the stored scores come at once, and outdated ones are mended one by one."""

    def __init__(self, session: Session, current: CurrentCase) -> None:
        self._study, self._current = session.study, current

    def stored(self) -> list[WorklistEntry]:
        return stored_entries(self._study, self._current.loader)

    def next_outdated(self, listed: list[WorklistEntry]) -> WorklistEntry | None:
        """The case in hand has its own score."""
        return next((e for e in listed if e.stamp and e.case.id != self._current.case_id), None)

    def mended(self, listed: list[WorklistEntry], outdated: WorklistEntry) -> list[WorklistEntry]:
        fresh = refreshed(self._study, self._current.loader, outdated)
        return [fresh if entry is outdated else entry for entry in listed]

    def ranked(self, listed: list[WorklistEntry]) -> list[WorklistEntry]:
        """With the case in hand as it is shown."""
        case, scorer = self._current.case, self._current.scorer
        if case is not None and scorer is not None and scorer.scored_case.score.whole.area_px:
            score = scorer.scored_case.score
            listed = [
                replace(e, case=case, score=score) if e.case.id == case.id else e for e in listed
            ]
        return sorted(listed, key=lambda entry: (entry.rank, entry.case.id))
