"""A member's answer, which the server takes on no trust: checking it, and what follows from it."""

from dataclasses import replace
from math import isfinite

import numpy as np

from dubito.editing.raster import BACKGROUND, NOT_SURE, UNPAINTED
from dubito.errors import DubitoError
from dubito.service.session import Session
from dubito.service.team.conversation import close_messages_to, tell
from dubito.service.team.people import team_members
from dubito.service.team.work import maybe_read_twice
from dubito.study.labels.stored_drafts import DraftKey
from dubito.study.records import Item, LabelSubmission, Member, Spot, TeamMessage
from dubito.study.team.leases import LeaseKind
from dubito.study.vocabulary import MessageKind, Origin, SelectionReason, Status
from dubito.text import MAX_COMMENT

_MAX_SECONDS = 24 * 3600
_MALFORMED = "That label does not fit this study."


def checked_submission(
    session: Session, member: Member, item: Item, answer: LabelSubmission, newest_id: int
) -> tuple[LabelSubmission, str | None]:
    """The answer as it may be stored, and who has answered the item since it was opened.

    Neither a stale answer nor an annotator's displaces another person's label. It stands beside it.
    """
    _require_fitting(session, answer)
    is_second = answer.choice is SelectionReason.SECOND_OPINION
    rival = None
    if not is_second:
        rival = session.study.labels.rival(item.id, member.name, newest_id, answer.check_number)
    may_amend = member.may_review or item.rater == member.name
    checked = replace(
        answer,
        rater=member.name,
        choice=answer.choice if is_second else _choice(item, answer, is_stale=rival is not None),
        seconds=min(max(answer.seconds, 0), _MAX_SECONDS) if isfinite(answer.seconds) else 0,
        amends=answer.amends and may_amend and rival is None and not is_second,
        restores_id=None,
        created_at=None,
    )
    return checked, rival


def leaves_dispute(session: Session, member: Member, item: Item, newest_id: int) -> bool:
    """Only a reviewer settles a disagreement, and only one that stood when the item was opened."""
    if not item.is_disputed:
        return False
    unseen = (r for r in session.study.labels.history(item.id) if r.id > newest_id)
    return not member.may_review or any(r.rater != member.name for r in unseen)


def after_submitting(
    session: Session,
    member: Member,
    before: Item,
    key: DraftKey,
    revision_id: int,
    rival: str | None,
) -> None:
    """End the lease, have a share read twice, and tell of whatever the answer has crossed."""
    study = session.study
    revision = study.labels.revisions([revision_id])[revision_id]
    now = study.items.get(before.id)
    close_messages_to(session, before.id, member.name)
    if revision.choice is SelectionReason.SECOND_OPINION:
        study.leases.end(before.id, LeaseKind.SECOND, LeaseKind.OFFERED)
        return
    was_leased = study.leases.end(before.id, LeaseKind.FIRST)
    is_in_force = now.revision_id == revision_id
    if was_leased and before.revision_id is None:
        maybe_read_twice(session, member, before.id, is_whole=is_in_force and revision.complete)
    if rival or not (is_in_force or before.check):
        text = _not_in_force(rival, now, is_in_force, before.check is not None)
        _tell_of(session, now, member.name, text)
    elif is_in_force and (review := before.review) and before.is_sent_back and not key.is_sent_back:
        text = f"“{review.reviewer}” sent the label back while you worked on it: {review.note}"
        _tell_of(session, now, member.name, text[:MAX_COMMENT], review.spot)
    if is_in_force and before.status is Status.UNUSABLE:
        _tell_who_found_it_unusable(session, member, now)


def _tell_who_found_it_unusable(session: Session, member: Member, item: Item) -> None:
    finders = {n.rater for n in session.study.notes.of(item.id) if n.status is Status.UNUSABLE}
    text = f"“{member.name}” has labelled this item, which you had found unusable."
    for other in team_members(session):
        if other.name in finders and other.name != member.name:
            _tell_of(session, item, other.name, text)


def _tell_of(session: Session, item: Item, name: str, text: str, spot: Spot | None = None) -> None:
    kind = MessageKind.STALE
    said = TeamMessage(kind=kind, sender="", recipient=name, text=text, item_id=item.id, spot=spot)
    tell(session, said)


def _not_in_force(rival: str | None, item: Item, is_in_force: bool, is_check: bool) -> str:
    if is_in_force:
        return f"“{rival}” changed this item while you worked on it. Your answer is now its label."
    if is_check:
        return f"“{rival}” answered this check while you worked on it. Both answers are kept."
    when = "while you worked on it" if rival else "before you"
    return (
        f"“{rival or item.rater}” labelled this item {when}, and that label stands. Yours is kept "
        "beside it, in the item’s history."
    )


def _choice(item: Item, answer: LabelSubmission, is_stale: bool) -> SelectionReason:
    """Only the server can say that an answer is a check, and so may measure the model."""
    seen = item.as_check()
    if answer.check_number is not None:
        return seen.choice if seen.is_blind else SelectionReason.RANDOM
    was_blind = answer.choice in (SelectionReason.RANDOM, SelectionReason.SPOT_CHECK)
    return seen.choice if was_blind == seen.is_blind and not is_stale else SelectionReason.REVIEW


def _require_fitting(session: Session, answer: LabelSubmission) -> None:
    """A label of another shape would stop every round of training."""
    class_ids = {row.id for row in session.study.class_list.rows}
    marks, objects = answer.marks, answer.objects
    if isinstance(marks, np.ndarray):
        has_objects = objects is None or (
            objects.shape == marks.shape and objects.dtype.kind in "iu"
        )
        is_raster = marks.ndim == 2 and marks.dtype == np.int16 and marks.size > 0
        values = [UNPAINTED, NOT_SURE, BACKGROUND, *class_ids]
        fits = session.settings.spec.has_outlines and is_raster and has_objects
        fits = fits and bool(np.isin(marks, values, kind="table").all())
    else:
        fits = not session.settings.spec.has_outlines and marks.keys() <= class_ids
        fits = fits and objects is None
    if not fits or answer.origin not in (Origin.DRAWN, Origin.ACCEPTED):
        raise DubitoError(_MALFORMED)
