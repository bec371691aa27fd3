"""Finding, by spot checks, the answers that need no review. It is slow to import."""

from dataclasses import dataclass

from dubito.evaluation import guarantees
from dubito.evaluation.guarantee_offer import GuaranteeCandidates, GuaranteeTerms, offer
from dubito.evaluation.guarantee_outlook import Outlook, outlook
from dubito.evaluation.guarantee_text import Statement, stated
from dubito.reports.figures import Figure
from dubito.reports.guarantee import cut_off_figures, in_short
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.ranking.guarantee_attempts import AttemptState

__all__ = [
    "AttemptState",
    "GuaranteeCandidates",
    "GuaranteeTerms",
    "Outlook",
    "Statement",
    "outlook",
]


@dataclass(frozen=True)
class GuaranteeResult:
    statement: Statement
    figures: list[Figure]
    """A table of its cut-offs, and a confidence map for each."""
    version_id: int | None = None
    """Whose answers its spot checks tested."""
    summary: tuple[str, str] | None = None
    """For a first page: a headline and its basis, if it holds or has ended."""


def result(session: Session, progress: Progress = unwatched) -> GuaranteeResult:
    """Where the latest attempt stands. It is concluded first if its checks are all answered."""
    study = session.study
    guarantees.conclude_if_due(study, progress)
    known = guarantees.standings(study, progress)
    statement = stated(study, known)
    if not known:
        return GuaranteeResult(statement, [])
    figures = cut_off_figures(statement, known[-1], study.classes)
    return GuaranteeResult(
        statement, figures, known[-1].attempt.plan.version_id, in_short(statement, known[-1])
    )


def candidates(session: Session, progress: Progress = unwatched) -> GuaranteeCandidates:
    """The items that a guarantee could cover."""
    return offer(session.study, progress)


def open_item_count(session: Session) -> int:
    counts = session.study.items.counts()
    return counts.items - counts.labelled - counts.skipped


def begin(
    session: Session, offered: GuaranteeCandidates, terms: GuaranteeTerms, checks: int | None = None
) -> None:
    """With no number of checks, as many are drawn as `outlook` proposes."""
    guarantees.begin(session.study, offered, terms, checks)
    session.slides_changed()


def give_up(session: Session) -> bool:
    """Returns whether the attempt has spent its risk, as it does once anything was seen."""
    return guarantees.give_up(session.study)


def accept(session: Session, progress: Progress = unwatched) -> int:
    """Store the covered answers as the model's. Returns how many."""
    guarantees.conclude_if_due(session.study, progress)
    count = guarantees.accept(session.study, progress)
    session.labels_changed()
    return count


def take_back(session: Session, rater: str) -> int:
    """Open the model's answers to review again. Returns how many."""
    count = guarantees.take_back(session.study, rater)
    session.labels_changed()
    return count
