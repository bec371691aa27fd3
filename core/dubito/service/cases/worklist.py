"""The study's cases, in the order in which they need a person."""

from dubito.scoring.worklist import WorklistEntry, worklist
from dubito.service.session import Session
from dubito.steps import Progress, unwatched

__all__ = ["WorklistEntry", "list_cases"]


def list_cases(session: Session, progress: Progress = unwatched) -> list[WorklistEntry]:
    """With scores that follow from all that is stored. It counts nothing."""
    return worklist(session.study, progress)
