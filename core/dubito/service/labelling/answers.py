"""What an editor reads and stores: drafts, labels, and answers that are no label."""

from dataclasses import dataclass, replace

from dubito.errors import DubitoError, NotAllowedError
from dubito.service.session import Session
from dubito.service.team import conversation
from dubito.service.team.submissions import after_submitting, checked_submission, leaves_dispute
from dubito.service.team.visibility import may_see, seen_items
from dubito.service.use_case import Access, use_case
from dubito.study.labels.stored_drafts import DraftKey, DraftState, StoredWork
from dubito.study.records import Check, Item, LabelSubmission, Spot, TeamMessage
from dubito.study.team.leases import LeaseKind
from dubito.study.vocabulary import MessageKind, Status

GONE = "That item is no longer in the study."
_DEEDS = {
    Status.OPEN: "replied, or put an item back",
    Status.SKIPPED: "skipped an item",
    Status.UNUSABLE: "found an item unusable",
    Status.REFERRED: "asked a question",
}


@dataclass(frozen=True, kw_only=True)
class Remark:
    """An answer that is no label."""

    status: Status
    comment: str = ""
    recipient: str | None = None
    """Of a question in a team. None stands for any reviewer."""
    spot: Spot | None = None


@use_case(access=Access.OF_ITEM)
def stored_work(session: Session, key: DraftKey) -> StoredWork:
    work = session.study.stored_drafts.read(key)
    if session.member is None or not work.labels:
        return work
    (seen,) = seen_items(session, [key.item_id])
    labels = {
        k: label for k, label in work.labels.items() if may_see(session, seen, label.revision)
    }
    is_on_hidden = work.draft and work.draft.amends_id in work.labels.keys() - labels.keys()
    return replace(work, labels=labels, draft=None if is_on_hidden else work.draft)


@use_case(access=Access.GESTURE)
def save_draft(session: Session, key: DraftKey, change: DraftState) -> None:
    study = session.study
    if (member := session.member) is None:
        study.stored_drafts.write(key, change)
        return
    with study.database.all_or_nothing():
        if change.is_begun and not change.kept:
            _take_if_free(session, _existing(session, key.item_id))
        study.stored_drafts.write(_own(session, key), change)
        study.leases.renew(member, key.item_id, key.second_rater is not None, change.is_begun)


@use_case(access=Access.ANSWER, deed="submitted a label")
def submit_label(
    session: Session,
    key: DraftKey,
    answer: LabelSubmission,
    kept: DraftState | None,
    newest_id: int,
) -> None:
    """`newest_id` is that of the `StoredWork` that the answer was made on."""
    study, member, rival, keeps_dispute = session.study, session.member, None, False
    with study.database.all_or_nothing():
        if member is not None:
            before = _existing(session, key.item_id)
            answer, rival = checked_submission(session, member, before, answer, newest_id)
            keeps_dispute = answer.amends and leaves_dispute(session, member, before, newest_id)
        own = _own(session, key)
        revision_id = study.stored_drafts.submit(own, answer, kept, newest_id, keeps_dispute)
        if member is not None:
            after_submitting(session, member, before, key, revision_id, rival)
            study.leases.renew(member, key.item_id, key.second_rater is not None)
        conversation.label_added(session, key.item_id, answer.rater)
    session.labels_changed([key.item_id])


@use_case(access=Access.ANSWER)
def put_aside(
    session: Session,
    key: DraftKey,
    remark: Remark,
    rater: str,
    check: Check | None = None,
    newest_id: int = 0,
) -> None:
    """Skip the item, ask about it, or put it back. An unusable item loses its label.

    A random check that is skipped stays in the queue. An unusable one costs no label, and an
    unusable crop closes only its check. `check` is the one as which the item was opened.
    """
    study, status = session.study, remark.status
    if status not in _DEEDS:
        raise DubitoError("An item is labelled by submitting a label.")
    with study.database.all_or_nothing():
        item = _existing(session, key.item_id)
        if check and check.crop and status is Status.UNUSABLE:
            note = f"Only the frame of a check. {remark.comment}".strip()
            study.notes.record(item.id, status, rater, note)
            study.checks.find_unusable(replace(item, check=check).as_check(), check, rater)
        elif not (check and status is Status.SKIPPED and not item.is_spot_check):
            is_plain = not (key.second_rater or check)
            withdraws = status is Status.UNUSABLE and item.revision_id is not None and is_plain
            if withdraws:
                _require_withdrawable(session, item, newest_id)
            if status is Status.OPEN:
                _require_may_reply(session, item)
            study.notes.add(item.id, status, rater, remark.comment, withdraws)
            if check and status is Status.UNUSABLE and item.revision_id is not None:
                study.checks.find_unusable(replace(item, check=check).as_check(), check, rater)
        if session.member is not None:
            study.leases.renew(session.member, item.id, key.second_rater is not None)
        _pass_on(session, item, remark, rater)
    session.labels_changed([item.id])


@use_case(access=Access.ANSWER, deed="withdrew a label")
def withdraw_label(session: Session, item_id: int, rater: str, newest_id: int = 0) -> None:
    study = session.study
    with study.database.all_or_nothing():
        _require_withdrawable(session, _existing(session, item_id), newest_id)
        study.labels.withdraw(item_id, rater, study.stored_drafts.member_id)
        conversation.close_sent_back(session, item_id)
    session.labels_changed([item_id])


class SessionDrafts:
    """The `DraftStore` of whoever works in a session."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def read(self, key: DraftKey) -> StoredWork:
        return stored_work(self._session, key)

    def write(self, key: DraftKey, change: DraftState) -> None:
        save_draft(self._session, key, change)

    def submit(
        self, key: DraftKey, answer: LabelSubmission, kept: DraftState | None, newest_id: int
    ) -> None:
        submit_label(self._session, key, answer, kept, newest_id)


def _existing(session: Session, item_id: int) -> Item:
    if not (found := session.study.items.several([item_id])):
        raise DubitoError(GONE)
    return found[0]


def _own(session: Session, key: DraftKey) -> DraftKey:
    is_second = session.member is not None and key.second_rater is not None
    return replace(key, second_rater=session.member.name) if session.member and is_second else key


def _take_if_free(session: Session, item: Item) -> None:
    """Nobody else is given an item that a member has found for themselves, and begun."""
    leases = session.study.leases
    lease = leases.on([item.id]).get(item.id)
    if item.as_check().status is Status.OPEN and not (lease and lease.is_running):
        leases.grant(session.member, [item.id], LeaseKind.FIRST)


def _pass_on(session: Session, item: Item, remark: Remark, rater: str) -> None:
    """A question goes to its recipient, and its answer goes back."""
    study, member = session.study, session.member
    if member is not None:
        study.leases.give_up(member, item.id)
        conversation.close_messages_to(session, item.id, rater)
        study.activity.add(rater, _DEEDS[remark.status], item.id)
    if remark.status is Status.REFERRED and member is not None:
        question = TeamMessage(
            kind=MessageKind.QUESTION,
            sender=rater,
            recipient=conversation.reviewer_named(session, remark.recipient),
            text=remark.comment,
            item_id=item.id,
            spot=conversation.checked_spot(remark.spot),
        )
        conversation.tell(session, question)
    elif study.items.get(item.id).status is not Status.REFERRED:
        unusable = "It is unusable. " if remark.status is Status.UNUSABLE else ""
        conversation.answer_questions(session, item.id, rater, unusable + remark.comment)


def _require_withdrawable(session: Session, item: Item, newest_id: int) -> None:
    if (member := session.member) is None:
        return
    if not member.may_review and (item.rater != member.name or item.agreement is not None):
        raise NotAllowedError("Only a reviewer may withdraw a label that is not yours alone.")
    if rival := session.study.labels.rival(item.id, member.name, newest_id):
        raise DubitoError(f"“{rival}” has changed this label meanwhile, so it was not withdrawn.")


def _require_may_reply(session: Session, item: Item) -> None:
    if (member := session.member) is not None and not member.may_review:
        messages = session.study.messages.on_items([item.id])
        if any(m.kind is MessageKind.QUESTION and m.sender != member.name for m in messages):
            raise NotAllowedError("Only a reviewer may answer another person’s question.")
