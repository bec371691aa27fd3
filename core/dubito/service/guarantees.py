"""Finding, by spot checks, the DHC above which items need no review. It is slow to import."""

from dubito.evaluation import guarantees
from dubito.evaluation.audit_results import informed_offer
from dubito.evaluation.guarantee_text import Statement, statement
from dubito.evaluation.guarantees import MIN_DICE, GuaranteeCandidates
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.ranking.guarantee_attempts import AttemptState

__all__ = ["MIN_DICE", "AttemptState", "GuaranteeCandidates", "Statement"]


def standing(session: Session, progress: Progress = unwatched) -> Statement:
    """Where the latest attempt stands. It is concluded first if its checks are all answered."""
    guarantees.conclude_if_due(session.study, progress)
    return statement(session.study)


def candidates(session: Session, progress: Progress = unwatched) -> GuaranteeCandidates:
    """The items that a guarantee could cover, with what the audit split foretells."""
    return informed_offer(session.study, progress)


def open_item_count(session: Session) -> int:
    counts = session.study.items.counts()
    return counts.items - counts.labelled - counts.skipped


def default_checks(offered: GuaranteeCandidates, error: float) -> int:
    return offered.proposed_checks(error) or len(offered.item_ids) // 2


def begin(
    session: Session,
    error: float,
    checks: int | None = None,
    min_dice: float | None = None,
    offered: GuaranteeCandidates | None = None,
) -> None:
    """`error` is the acceptable share of wrong answers. `offered` is what a person was shown."""
    offered = offered or guarantees.offer(session.study)
    checks = checks or default_checks(offered, error)
    guarantees.begin(session.study, offered, error, checks, min_dice or MIN_DICE)


def give_up(session: Session) -> None:
    guarantees.give_up(session.study)


def accept(session: Session, progress: Progress = unwatched) -> int:
    """Store the covered answers as the model's. Returns how many."""
    guarantees.conclude_if_due(session.study, progress)
    count = guarantees.accept(session.study, progress)
    session.labels_changed()
    return count


def take_back(session: Session, rater: str) -> int:
    """Make every item that has the model's answer open again. Returns how many."""
    count = guarantees.take_back(session.study, rater)
    session.labels_changed()
    return count
