"""Questions with their answers, and reviewers' verdicts on labels."""

from collections.abc import Sequence
from datetime import UTC, datetime
from math import isfinite

from dubito.errors import DubitoError
from dubito.service.news import ItemsChanged, WorkChanged
from dubito.service.session import Session
from dubito.service.team.people import member_named, team_members
from dubito.service.team.visibility import seen_items
from dubito.service.use_case import Access, use_case
from dubito.study.records import Item, Review, Spot, TeamMessage
from dubito.study.team.leases import LeaseKind
from dubito.study.vocabulary import MessageKind, Status, TeamRole

RELABELLED = "Its label has changed since you looked at it, so your verdict was not stored."


@use_case(access=Access.KEPT)
def inbox(session: Session) -> list[TeamMessage]:
    """What waits for the member, oldest first."""
    return session.study.messages.to(session.member) if session.member else []


@use_case(access=Access.GESTURE)
def dismiss_messages(session: Session, item_id: int, last_id: int) -> None:
    """Those on an item that only tell the member something, up to the one that they have read."""
    read = [m for m in inbox(session) if m.item_id == item_id and m.id <= last_id]
    only_to_read = MessageKind.ANSWER, MessageKind.STALE
    session.study.messages.close([message for message in read if message.kind in only_to_read])
    session.announce(ItemsChanged((item_id,)))
    session.announce(WorkChanged(tuple({m.recipient for m in read if m.recipient})))


@use_case(TeamRole.REVIEWER, Access.ANSWER, "approved a label")
def approve(session: Session, item_id: int, revision_id: int, rater: str) -> None:
    """Refused if that revision is no longer the item's label."""
    item = _to_review(session, item_id, revision_id)
    review = Review(reviewer=rater, is_approved=True, created_at=datetime.now(UTC))
    with session.study.database.all_or_nothing():
        session.study.reviews.put(revision_id, review)
        close_sent_back(session, item_id)
        if item.status is Status.REFERRED:
            session.study.notes.add(item_id, Status.OPEN, rater)
            answer_questions(session, item_id, rater, "The label is right.")
    session.labels_changed([item_id])


@use_case(TeamRole.REVIEWER, Access.ANSWER, "sent a label back")
def send_back(
    session: Session,
    item_id: int,
    revision_id: int,
    rater: str,
    note: str,
    spot: Spot | None = None,
) -> None:
    """To whoever made it. It does not train until it is amended or approved."""
    if not note.strip():
        raise DubitoError("Say what should be changed.")
    item, spot = _to_review(session, item_id, revision_id), checked_spot(spot)
    now, names = datetime.now(UTC), {member.name for member in team_members(session)}
    review = Review(reviewer=rater, is_approved=False, note=note, spot=spot, created_at=now)
    with session.study.database.all_or_nothing():
        session.study.reviews.put(revision_id, review)
        close_sent_back(session, item_id)
        if item.status is Status.REFERRED:
            session.study.notes.add(item_id, Status.OPEN, rater)
            answer_questions(session, item_id, rater, note)
        if item.rater in names:
            kind = MessageKind.SENT_BACK
            said = TeamMessage(
                kind=kind, sender=rater, recipient=item.rater, text=note, item_id=item_id, spot=spot
            )
            tell(session, said)
    session.labels_changed([item_id])


def tell(session: Session, message: TeamMessage) -> None:
    session.study.messages.send(message)
    reviewers = (member.name for member in team_members(session) if member.may_review)
    session.announce(WorkChanged((message.recipient,) if message.recipient else tuple(reviewers)))


def reviewer_named(session: Session, name: str | None) -> str | None:
    """Of a question's recipient. One who no longer reviews gives way to any reviewer."""
    known = session.study.members.named(name) if name else None
    return known.name if known and known.may_review and not known.is_revoked else None


def answer_questions(session: Session, item_id: int, rater: str, text: str) -> None:
    """The answer goes to whoever asked, and so does the item if it still needs a label."""
    study = session.study
    questions = _of_kind(study.messages.on_items([item_id]), MessageKind.QUESTION)
    study.messages.close(questions)
    names = {member.name for member in team_members(session)} if questions else set()
    if questions:
        session.announce(WorkChanged(tuple(names)))
    for asked in (q for q in questions if q.sender in names):
        if asked.sender != rater:
            answer = TeamMessage(
                kind=MessageKind.ANSWER,
                sender=rater,
                recipient=asked.sender,
                text=text,
                item_id=item_id,
                spot=asked.spot,
            )
            tell(session, answer)
        if study.items.get(item_id).as_check().status is Status.OPEN:
            study.leases.grant(member_named(session, asked.sender), [item_id], LeaseKind.FIRST)


def close_messages_to(session: Session, item_id: int, name: str) -> None:
    """When that member has answered the item. A question closes only with its own answer."""
    messages = session.study.messages
    theirs = (m for m in messages.on_items([item_id]) if m.recipient == name)
    if done := [message for message in theirs if message.kind is not MessageKind.QUESTION]:
        messages.close(done)
        session.announce(WorkChanged((name,)))


def label_added(session: Session, item_id: int, rater: str) -> None:
    """One that comes into force answers any question, and whatever was said of the last one."""
    if session.study.messages.on_items([item_id]):
        item = session.study.items.get(item_id)
        if not item.is_sent_back:
            close_sent_back(session, item_id)
        if item.status is not Status.REFERRED:
            answer_questions(session, item_id, rater, "I have labelled it.")


def checked_spot(spot: Spot | None) -> Spot | None:
    return spot if spot and all(map(isfinite, spot)) else None


def _to_review(session: Session, item_id: int, revision_id: int) -> Item:
    item = next(iter(seen_items(session, [item_id])), None)
    if item is None or item.revision_id != revision_id or item.check or item.is_second_opinion:
        raise DubitoError(RELABELLED)
    return item


def close_sent_back(session: Session, item_id: int) -> None:
    messages = session.study.messages
    if sent_back := _of_kind(messages.on_items([item_id]), MessageKind.SENT_BACK):
        messages.close(sent_back)
        session.announce(WorkChanged(tuple(m.recipient for m in sent_back if m.recipient)))


def _of_kind(messages: Sequence[TeamMessage], kind: MessageKind) -> list[TeamMessage]:
    return [message for message in messages if message.kind is kind]
