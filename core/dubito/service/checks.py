"""Random checks, for a person who wants the model measured without labelling more."""

from dubito.service.news import ItemsChanged
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.labels.checks import MORE_CHECKS
from dubito.study.vocabulary import SelectionReason, Split, TeamRole


@use_case(TeamRole.REVIEWER, Access.CHANGE)
def ask_for_checks(session: Session, beyond_enough: bool = True) -> int:
    """Put the next audit checks in the queue. Returns how many wait there.

    Without `beyond_enough`, none is added once the sample is of a useful size.
    """
    study = session.study
    while True:  # An item that already has a blind label needs no answer, so another is asked for.
        sample = study.checks.sample(Split.AUDIT)
        wanted = sample.lacking or MORE_CHECKS * beyond_enough
        if not (due := study.checks.due(Split.AUDIT, max(0, wanted - sample.waiting))):
            return sample.waiting
        study.queues.ask([(item_id, SelectionReason.RANDOM) for item_id in due])
        session.announce(ItemsChanged(tuple(due)))


@use_case(access=Access.KEPT)
def check_progress(session: Session) -> tuple[int, int]:
    """How many random checks are answered, and how many wait or have yet to be asked for."""
    checks = session.study.checks
    answered, waiting = checks.count_asked()
    audit = checks.sample(Split.AUDIT)
    to_come = min(audit.lacking, checks.to_come(Split.AUDIT))
    return answered, waiting + max(0, to_come - audit.waiting)
