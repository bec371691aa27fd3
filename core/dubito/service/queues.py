"""The Label queue and the Review queue, and their items as a list may show them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dubito.service.session import Session
from dubito.service.team.visibility import second_readings, seen_items
from dubito.service.team.work import own_queue, review_queue_of
from dubito.service.use_case import Access, use_case
from dubito.study.catalogue.items import ItemCounts
from dubito.study.ranking.queues import Filter
from dubito.study.records import Item
from dubito.study.vocabulary import Status, View

__all__ = [
    "Filter",
    "ItemCounts",
    "as_listed",
    "counts",
    "folder_depths",
    "items",
    "label_queue",
    "listed_items",
    "review_queue",
]


@use_case(access=Access.KEPT)
def label_queue(session: Session, wanted: Filter) -> list[int]:
    """The ids of the items that should teach the model most, in the order of asking.

    In a team, those that are the member's own.
    """
    if (member := session.member) is None:
        return session.study.queues.label(wanted)
    if wanted.status is Status.OPEN and not wanted.name:
        listed = session.study.queues.narrowed(own_queue(session, member), wanted)
        if wanted.dhc_below is None:
            return listed
    else:
        listed = session.study.queues.label(wanted)
    hidden = set(second_readings(session))
    return [item_id for item_id in listed if item_id not in hidden]


@use_case(access=Access.KEPT)
def review_queue(session: Session, wanted: Filter) -> list[int]:
    """Item ids, least confident first unless the view has an order of its own."""
    if (member := session.member) is None:
        return session.study.queues.review(wanted)
    return review_queue_of(session, member, replace(wanted, rater=member.name))


def listed_items(session: Session, wanted: Filter, to_label: bool = False) -> list[Item]:
    """The whole Review queue, or else the Label queue, less what would sway a rater."""
    ids = (label_queue if to_label else review_queue)(session, wanted)
    second_rater = wanted.rater if wanted.view is View.SECOND and not to_label else None
    return [as_listed(item, second_rater) for item in items(session, ids)]


def as_listed(item: Item, second_rater: str | None = None, blind_mode: bool = False) -> Item:
    """Less what a second opinion, a check or an answer in blind mode must not be swayed by."""
    if second_rater is not None:
        item = item.for_second_opinion(second_rater)
    item = item.as_check()
    if blind_mode and item.revision_id is None:
        item = replace(item, hides_model=True)
    return item.blinded()


@use_case(access=Access.ITEMS)
def items(session: Session, item_ids: Sequence[int]) -> list[Item]:
    """In the order asked, less any that have gone. Show them only `as_listed`."""
    return seen_items(session, item_ids)


@use_case(access=Access.KEPT)
def counts(session: Session) -> ItemCounts:
    return session.study.items.counts()


@use_case(access=Access.KEPT)
def folder_depths(session: Session) -> Mapping[int, int]:
    """By image id, how many folders tell a file from others of the same name."""
    return session.study.items.namesakes.depths()
