"""What a member of a team may see. Whatever leaves the server about an item goes through here."""

from collections.abc import Sequence
from dataclasses import replace

from dubito.service.session import Session
from dubito.study.records import Item, Member, Revision, TeamMessage
from dubito.study.team.leases import Lease, LeaseKind
from dubito.study.vocabulary import UNREVIEWED, MessageKind, Origin, SelectionReason, Status


def as_seen(session: Session, items: Sequence[Item]) -> list[Item]:
    """With the member's messages, and less all that would sway a blind answer of theirs."""
    if (member := session.member) is None:
        return list(items)
    ids = [item.id for item in items]
    leases = session.study.leases.on(ids)
    messages = _shown_messages(member, session.study.messages.on_items(ids))
    is_reader = any(lease.kind is LeaseKind.SECOND for lease in leases.values()) and (
        gets_second_readings(session, member)
    )
    return [
        _as_seen(member, is_reader, item, leases.get(item.id), messages.get(item.id))
        for item in items
    ]


def gets_second_readings(session: Session, member: Member) -> bool:
    """Reviewers must see labels, so they read again only where there are not two annotators."""
    if not member.may_review:
        return True
    return sum(not (m.may_review or m.is_revoked) for m in session.study.members.all()) < 2


def seen_items(session: Session, item_ids: Sequence[int]) -> list[Item]:
    """In the order asked, less any that have gone."""
    return as_seen(session, session.study.items.several(item_ids))


def second_readings(session: Session) -> list[int]:
    """The items whose label and prediction are hidden from the member, as from a second reader."""
    if session.member is None:
        return []
    ids = [lease.item_id for lease in session.study.leases.second_readings()]
    return [item.id for item in seen_items(session, ids) if item.is_second_opinion]


def may_see(session: Session, item: Item, revision: Revision) -> bool:
    """`item` is as the member sees it."""
    if (member := session.member) is None or revision.id == item.revision_id:
        return True
    if item.check or item.is_second_opinion:
        return revision.rater == member.name and revision.origin not in UNREVIEWED
    return not (item.hides_model and shows_model(revision))


def shows_model(revision: Revision) -> bool:
    """Whether it is a model's answer, or came in a file that was made in sight of one."""
    is_model_assisted = revision.origin is Origin.ACCEPTED or revision.prediction_shown
    return revision.origin in UNREVIEWED or (
        is_model_assisted and revision.choice is SelectionReason.IMPORT and not revision.is_opinion
    )


def _as_seen(
    member: Member, is_reader: bool, item: Item, lease: Lease | None, message: TeamMessage | None
) -> Item:
    if item.is_second_opinion:
        message = None
    elif item.second_rater == member.name or (lease and _is_hidden(member, is_reader, item, lease)):
        item = replace(item.for_second_opinion(member.name), comment="")
        is_own = message is not None and member.name in (message.sender, message.recipient)
        message = message if is_own else None
    is_taken = lease is not None and lease.kind is LeaseKind.FIRST and lease.is_running
    taken_by = lease.holder if lease and is_taken and lease.holder != member.name else None
    return replace(item.as_check().blinded(), message=message, taken_by=taken_by)


def _is_hidden(member: Member, is_reader: bool, item: Item, lease: Lease) -> bool:
    """Whoever may be given a second reading that waits must not see its label."""
    if lease.kind is LeaseKind.FIRST:
        return False
    is_to_review = member.may_review and (lease.is_assigned or item.status is Status.REFERRED)
    may_get_it = lease.kind is LeaseKind.SECOND and is_reader and not is_to_review
    return lease.holder == member.name or (may_get_it and item.rater != member.name)


def _shown_messages(
    member: Member, messages: Sequence[TeamMessage]
) -> dict[int | None, TeamMessage]:
    """By item, its open question, or else the latest message to the member."""
    own = {m.item_id: m for m in messages if m.recipient == member.name}
    return own | {m.item_id: m for m in messages if m.kind is MessageKind.QUESTION}
