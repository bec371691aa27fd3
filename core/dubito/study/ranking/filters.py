"""Which items a queue lists, and in what order.

Each condition is a query of its own, which begins at an index or a small table. To put them all to
each item in turn takes several times as long, and holds up a person's gestures meanwhile.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, exists, select, union

from dubito.study.blindness import (
    CHECK_STATUS,
    HIDES_MODEL,
    OPEN_RANDOM_CHECK,
    OPEN_SPOT_CHECK,
    RANDOM_CHECK,
    SPOT_CHECK,
)
from dubito.study.cases.slides import IS_SIGNED_OFF
from dubito.study.db.schema import (
    cases,
    drafts,
    frozen,
    groups,
    images,
    items,
    leases,
    members,
    notes,
    queries,
    raters,
    results,
    reviews,
    revisions,
    scores,
    suspicions,
)
from dubito.study.records import DISPUTED_BELOW, OOD_ABOVE, OWN_SLOT
from dubito.study.team.leases import IS_RUNNING
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status, View
from dubito.text import folded

Ids = Select[Any]

ASKED = exists().where(queries.c.item_id == items.c.id)
BEGUN = exists().where(drafts.c.item_id == items.c.id, drafts.c.is_begun)
LEASED = exists().where(leases.c.item_id == items.c.id, IS_RUNNING)
_IS_OWN_DRAFT = drafts.c.slot == OWN_SLOT
FREE = (
    (items.c.status == Status.OPEN)
    & ~BEGUN.where(_IS_OWN_DRAFT)
    & ~ASKED
    & ~LEASED
    & ~exists()
    .where(scores.c.item_id == items.c.id, scores.c.strangeness > OOD_ABOVE)
    .correlate(items)
)
"""Familiar, and nobody has answered it, begun it or been asked to."""

ALL = select(items.c.id)
REFERRED = ALL.where(items.c.status == Status.REFERRED).order_by(items.c.id)
_BLIND = select(frozen.c.item_id).where(frozen.c.is_blind)
_CHECKS = ALL.where(items.c.id.in_(union(select(queries.c.item_id), _BLIND)))
HIDDEN = _CHECKS.where(HIDES_MODEL)
"""Their place in a list, or their being in it, must not give the model's answer away."""
WAITING_CHECKS = _CHECKS.where(OPEN_RANDOM_CHECK | OPEN_SPOT_CHECK)
_SCORED = select(scores.c.item_id)
BY_DHC = _SCORED.order_by(scores.c.dhc, scores.c.item_id)
BY_SHUFFLE = ALL.order_by(items.c.shuffle, items.c.id)
BY_ASKING = select(queries.c.item_id).order_by(queries.c.id)
LATEST_ANSWER_FIRST = ALL.where(items.c.revision_id > 0).order_by(items.c.revision_id.desc())
_MAY_BE_OPEN = (items.c.status == Status.OPEN) | (queries.c.choice == SelectionReason.RANDOM)
"""It spares most answered queries the slower test."""
OPEN_QUERIES = BY_ASKING.join(items).where(_MAY_BE_OPEN, CHECK_STATUS == Status.OPEN)

_IN_FORCE = ALL.join(revisions, revisions.c.id == items.c.revision_id)
_SUSPECTS = ALL.where(items.c.revision_id.in_(select(suspicions.c.revision_id)))
_UNFAMILIAR = _SCORED.where(scores.c.strangeness > OOD_ABOVE)
_DISPUTES = ALL.where(items.c.agreement < DISPUTED_BELOW)
_ANSWERED = select(revisions.c.item_id)
_REVIEWED = select(reviews.c.revision_id)
_BY_MEMBERS = _IN_FORCE.join(raters).where(
    raters.c.name.in_(select(members.c.name)),
    revisions.c.choice.not_in([SelectionReason.IMPORT, SelectionReason.GUARANTEE]),
)
_VIEWS = {
    View.TO_APPROVE: _BY_MEMBERS.where(revisions.c.id.not_in(_REVIEWED)),
    View.SENT_BACK: ALL.where(items.c.revision_id.in_(_REVIEWED.where(~reviews.c.is_approved))),
    View.CHECKS: _CHECKS.where(SPOT_CHECK),
    View.RANDOM_CHECKS: _CHECKS.where(RANDOM_CHECK),
    View.ACCEPTED: _IN_FORCE.where(revisions.c.origin == Origin.MODEL),
    View.QUESTIONS: REFERRED,
    View.SECOND: _ANSWERED.where(revisions.c.is_opinion),
    View.DISPUTES: _DISPUTES,
    View.SUSPECTS: _SUSPECTS,
    View.UNFAMILIAR: _UNFAMILIAR,
}
ORDERS = {
    View.CHECKS: BY_SHUFFLE,
    View.RANDOM_CHECKS: BY_ASKING,
    View.SECOND: BY_SHUFFLE,
    View.DISPUTES: _DISPUTES.order_by(items.c.agreement, items.c.id),
    View.SUSPECTS: ALL.join(suspicions, suspicions.c.revision_id == items.c.revision_id).order_by(
        suspicions.c.strength.desc(), items.c.id
    ),
    View.UNFAMILIAR: _UNFAMILIAR.order_by(scores.c.strangeness.desc(), scores.c.item_id),
}
"""Of the views that do not go by DHC."""

_TO_REVIEW = View.ALL, View.UNFAMILIAR
"""A signed slide leaves these, though a search finds it. Its checks and questions stay."""
_SIGNED_IMAGES = select(cases.c.image_id).where(cases.c.id.in_(select(results.c.case_id)))
_SIGNED_OFF = ALL.where(
    items.c.image_id.in_(_SIGNED_IMAGES), items.c.status != Status.REFERRED, IS_SIGNED_OFF
)
_COVERED_AND_FREE = select(frozen.c.item_id).join(items).where(frozen.c.is_covered, FREE)


@dataclass(frozen=True)
class Filter:
    status: Status | None = Status.OPEN
    split: Split | None = None
    name: str = ""
    dhc_below: float | None = None
    view: View = View.ALL
    rater: str = ""
    """Who would give a second opinion, or approve."""


def as_searched(name: str) -> str:
    """What somebody typed, spelt as images' names are stored for searching."""
    return folded(name).replace("\\", "/")


def required(wanted: Filter) -> Iterator[Ids]:
    """A listed item is in each of these."""
    if wanted.view in _VIEWS:
        yield _VIEWS[wanted.view]
    if wanted.status is not None and not wanted.view.of_labels:
        statuses = (
            [Status.OPEN, Status.REFERRED] if wanted.status is Status.OPEN else [wanted.status]
        )
        if wanted.view.of_checks:
            yield _CHECKS.where(CHECK_STATUS.in_(statuses))
        else:
            yield ALL.where(items.c.status.in_(statuses))
    if wanted.split is not None:
        yield ALL.join(groups).where(groups.c.split == wanted.split)
    if wanted.name:
        named = images.c.search_name.contains(as_searched(wanted.name), autoescape=True)
        yield ALL.where(items.c.image_id.in_(select(images.c.id).where(named)))
    if _goes_by_dhc(wanted):
        yield _SCORED.where(scores.c.dhc < wanted.dhc_below)


def excluded(wanted: Filter) -> Iterator[Ids]:
    """A listed item is in none of these."""
    if wanted.view is View.LEFT:
        yield _COVERED_AND_FREE
    if wanted.view is View.TO_APPROVE:
        yield _IN_FORCE.join(raters).where(raters.c.name == wanted.rater)
    if wanted.view is View.SECOND:
        yield from _closed_to_second_opinion(wanted.rater)
    if wanted.view is View.UNFAMILIAR or _goes_by_dhc(wanted):
        yield HIDDEN
    if wanted.status is Status.OPEN and wanted.view in _TO_REVIEW and not wanted.name:
        yield _SIGNED_OFF


def _goes_by_dhc(wanted: Filter) -> bool:
    return wanted.dhc_below is not None and wanted.view is not View.SECOND


def _closed_to_second_opinion(rater: str) -> Iterator[Ids]:
    rater_id = select(raters.c.id).where(raters.c.name == rater)
    by_hand = revisions.c.origin.not_in([Origin.MODEL, Origin.PREDICTED])
    yield _ANSWERED.where(revisions.c.rater_id.in_(rater_id), by_hand)
    yield select(notes.c.item_id).where(notes.c.rater_id.in_(rater_id))
    yield _IN_FORCE.where(revisions.c.choice == SelectionReason.SETTLED)
    yield select(drafts.c.item_id).where(
        _IS_OWN_DRAFT, drafts.c.is_begun, drafts.c.second_rater.is_distinct_from(rater)
    )
