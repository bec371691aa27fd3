"""Handing out a team's work, so that nobody gets an item that another has."""

from collections.abc import Sequence
from math import isfinite

from dubito.errors import DubitoError
from dubito.learning.query_selection.queries import choose_queries
from dubito.service.news import ItemsChanged, WorkChanged
from dubito.service.session import Session
from dubito.service.team.people import log, member_named
from dubito.service.team.visibility import gets_second_readings, second_readings
from dubito.service.use_case import Access, use_case
from dubito.study.ranking.queues import Filter
from dubito.study.records import Member
from dubito.study.team.leases import LeaseKind
from dubito.study.vocabulary import MessageKind, Status, TeamRole, View
from dubito.text import counted

LEASED_AT_ONCE = 5
OFFERED_AT_ONCE = 20
"""Of the second opinions that a member chooses to give."""
MAX_ASSIGNED = 10_000
"""In one go."""


def own_queue(session: Session, member: Member) -> list[int]:
    """The items on which a message waits for them, and then those that they have to label."""
    study = session.study
    if len(held := study.leases.held_by(member)) < LEASED_AT_ONCE:
        with study.queues.refilling:
            if len(held := _topped_up(session, member)) < LEASED_AT_ONCE:
                choose_queries(study)
                held = _topped_up(session, member)
    messages = (m for m in study.messages.to(member) if m.kind is not MessageKind.QUESTION)
    spoken_of = [message.item_id for message in messages if message.item_id]
    return list(dict.fromkeys([*spoken_of, *held]))


def review_queue_of(session: Session, member: Member, wanted: Filter) -> list[int]:
    """Questions to them come first. What others have in hand, or were asked, is left out."""
    study = session.study
    listed = study.queues.review(wanted)
    if wanted.view is View.SECOND:
        return _offer_second_opinions(session, member, listed)
    own = [m.item_id for m in study.messages.to(member) if m.kind is MessageKind.QUESTION]
    hidden = set(second_readings(session))
    if wanted.status is Status.OPEN and wanted.view is not View.QUESTIONS and not wanted.name:
        others = {question.item_id for question in study.messages.questions()}
        hidden |= {k for k in (*others, *study.leases.held_by_others(member)) if k and k not in own}
    place = {item_id: number for number, item_id in enumerate(own)}
    return sorted((k for k in listed if k not in hidden), key=lambda k: place.get(k, len(own)))


def maybe_read_twice(session: Session, member: Member, item_id: int, is_whole: bool) -> None:
    """After an item's first label. One that is not whole passes its turn to the next."""
    study = session.study
    if not (sharing := study.sharing.get()).twice_share:
        return
    due = sharing.twice_due.get(member.name, 0) + sharing.twice_share
    if is_whole and round(due, 6) >= 1:
        study.leases.grant(None, [item_id], LeaseKind.SECOND)
        due -= 1
    study.sharing.change(twice_due=sharing.twice_due | {member.name: due})


@use_case(TeamRole.OWNER, Access.CHANGE)
def set_twice_share(session: Session, share: float) -> None:
    """Of each member's first labels from now on, this share is read blind by another."""
    if not (isfinite(share) and 0 <= share <= 1):
        raise DubitoError("The share that is read twice is from 0 to 100%.")
    session.study.sharing.change(twice_share=share, twice_due={})
    log(session, f"set the share that is read twice to {share:.0%}")


@use_case(TeamRole.OWNER, Access.CHANGE)
def assign_items(session: Session, name: str, item_ids: Sequence[int]) -> int:
    """They stay that member's until they are answered. Returns how many could be assigned.

    One that has a label is read again, blind, unless that member has seen it before.
    """
    if len(item_ids) > MAX_ASSIGNED:
        raise DubitoError(f"At most {MAX_ASSIGNED:,} items can be assigned at a time.")
    study, member = session.study, member_named(session, name)
    items = study.items.several(list(dict.fromkeys(item_ids)))
    first = [item.id for item in items if item.as_check().status is Status.OPEN]
    labelled = [item.id for item in items if item.as_check().status is Status.LABELLED]
    second = study.leases.new_to(member, labelled)
    losers = {lease.holder for lease in study.leases.on(first + second).values() if lease.holder}
    with study.database.all_or_nothing():
        study.leases.grant(member, first, LeaseKind.FIRST, seconds=None)
        study.leases.grant(member, second, LeaseKind.SECOND, seconds=None)
        log(session, f"assigned {counted(len(first + second), 'item')} to {member.name}")
    session.announce(ItemsChanged((*first, *second)))
    session.announce(WorkChanged((member.name, *losers)))
    return len(first + second)


@use_case(TeamRole.OWNER, Access.CHANGE)
def take_back_items(session: Session, name: str) -> None:
    """All that a member has to label goes back to the others. Their drafts are kept."""
    member = member_named(session, name)
    held = session.study.leases.held_by(member)
    session.study.leases.give_up(member)
    log(session, f"took {counted(len(held), 'item')} back from {member.name}")
    session.announce(ItemsChanged(tuple(held)))
    session.announce(WorkChanged((member.name,)))


def _topped_up(session: Session, member: Member) -> list[int]:
    """All that they then have to label."""
    study = session.study
    with study.database.all_or_nothing():
        held = study.leases.held_by(member)
        room = max(0, LEASED_AT_ONCE - len(held))
        for_second = room if gets_second_readings(session, member) else 0
        second = study.leases.second_readings_for(member, for_second)
        first = [k for k in study.queues.unleased() if k not in held][: room - len(second)]
        lost = study.leases.on(first + second).values()
        study.leases.grant(member, second, LeaseKind.SECOND)
        study.leases.grant(member, first, LeaseKind.FIRST)
    if losers := tuple({lease.holder for lease in lost if lease.holder}):
        session.announce(WorkChanged(losers))
    # A laptop may still have its copy of an item from before that became a check.
    checks = (item.id for item in study.items.several(first) if item.check)
    if changed := (*second, *checks, *(lease.item_id for lease in lost)):
        session.announce(ItemsChanged(changed))
    return [*held, *second, *first]


def _offer_second_opinions(session: Session, member: Member, listed: list[int]) -> list[int]:
    """They are leased, since only then does the server know to keep their labels hidden."""
    study = session.study
    with study.database.all_or_nothing():
        leases = {lease.item_id: lease for lease in study.leases.second_readings()}
        own = [k for k in listed if k in leases and leases[k].holder == member.name]
        taken = {k for k, it in leases.items() if it.is_running or it.kind is LeaseKind.SECOND}
        free = [k for k in listed if k not in taken and k not in own][: 2 * OFFERED_AT_ONCE]
        are_no_checks = (item.id for item in study.items.several(free) if item.check is None)
        new = list(are_no_checks)[: max(0, OFFERED_AT_ONCE - len(own))]
        study.leases.grant(member, new, LeaseKind.OFFERED)
    if new:
        session.announce(ItemsChanged(tuple(new)))
    return own + new
