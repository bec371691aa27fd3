"""What a presentation asks of a study. Nothing here changes the study."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from dubito.service.images import may_show_name
from dubito.service.session import Session
from dubito.steps import Progress
from dubito.study.db.database import in_chunks
from dubito.study.records import Item
from dubito.study.vocabulary import Split, Status

if TYPE_CHECKING:
    from dubito.reports.figures import Figure

_AT_ONCE, _MOST_SEARCHED = 40, 2000


def fit_to_show(session: Session, item_ids: Sequence[int], count: int) -> list[Item]:
    """The first of these that hold tissue, and on which the model's answer may be seen."""
    study = session.study
    each = (
        item
        for some in in_chunks(item_ids[:_MOST_SEARCHED], _AT_ONCE)
        for item in study.items.several(study.queues.with_tissue(some))
        if _is_plain(item) and not may_show_name(session, item.image.file)
    )
    return list(islice(each, count))


def fullest_items(session: Session, count: int) -> list[Item]:
    """Of those that are fit to show, the ones with the most in them."""
    return fit_to_show(session, session.study.queues.fullest_first(_MOST_SEARCHED), count)


def _is_plain(item: Item) -> bool:
    is_blind = item.hides_model or item.is_blind or item.check or item.second_rater
    is_in_hand = item.has_draft or item.proposal_id
    is_usable = item.status in (Status.OPEN, Status.LABELLED)
    return is_usable and not (is_blind or is_in_hand)


def taught_items(session: Session) -> set[int]:
    """The ids of those whose labels the model may learn from."""
    return {label.item_id for label in session.study.labels.in_force(Split.TRAIN)}


def has_unlearned_labels(session: Session) -> bool:
    """Whether there is one that no finished round has seen."""
    study = session.study
    return study.labels.newest_id() > study.versions.standing().learned_revision_id


def has_held_out_labels(session: Session) -> bool:
    return bool(session.study.checks.sample(Split.AUDIT).labels)


def review_figure(session: Session, progress: Progress) -> "tuple[int, int, Figure | None]":
    """The id of the version in use, on how many answers it was measured, and what review catches.

    There is no figure if they, or the mistakes among them, are too few.
    """
    from dubito.evaluation.audit_results import gather
    from dubito.reports.referral import review_curve

    audit = gather(session.study, progress)
    return audit.version.id, len(audit.dhc), review_curve(audit)
