"""Having the model count the cases' nuclei or areas."""

from dubito.scoring.field_detector import count_cases
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.records import Problem


def count_all_cases(session: Session, progress: Progress = unwatched) -> list[Problem]:
    """On this thread. Returns the unreadable images. A session for viewing counts nothing."""
    return count_cases(session.study, progress) if session.writable else []
