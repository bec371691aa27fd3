"""The Review queue and the Label queue, as ordered item ids."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from threading import RLock
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, case, delete, exists, false, func, insert, select

from dubito.study.blindness import (
    CHECK_STATUS,
    HIDES_MODEL,
    OPEN_RANDOM_CHECK,
    RANDOM_CHECK,
    SPOT_CHECK,
)
from dubito.study.cases.slides import IS_SIGNED_OFF
from dubito.study.db.database import Database
from dubito.study.db.schema import (
    drafts,
    frozen,
    groups,
    images,
    items,
    notes,
    queries,
    raters,
    revisions,
    scores,
    suspicions,
)
from dubito.study.glass import WORTH_TEACHING
from dubito.study.records import DISPUTED_BELOW, OOD_ABOVE, OWN_SLOT
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status, View
from dubito.text import folded

_PAGE = 2000
_ASKED = exists().where(queries.c.item_id == items.c.id)
BEGUN = exists().where(drafts.c.item_id == items.c.id, drafts.c.is_begun)
_IS_OWN_DRAFT = drafts.c.slot == OWN_SLOT
FREE = (
    (items.c.status == Status.OPEN)
    & ~BEGUN.where(_IS_OWN_DRAFT)
    & ~_ASKED
    & ~exists()
    .where(scores.c.item_id == items.c.id, scores.c.strangeness > OOD_ABOVE)
    .correlate(items)
)
"""Familiar, and nobody has answered it, begun it or been asked to."""
_LABEL = exists().where(revisions.c.id == items.c.revision_id)
GUARANTEED = _LABEL.where(revisions.c.choice == SelectionReason.GUARANTEE)
"""By this study. A model's answer that was imported has no guarantee here."""
_COVERED = exists().where(frozen.c.item_id == items.c.id, frozen.c.is_covered)
_SUSPICION = (
    select(suspicions.c.strength).where(suspicions.c.revision_id == items.c.revision_id)
).scalar_subquery()
_REFERRED = items.c.status == Status.REFERRED
_RANDOM = SelectionReason.RANDOM
_later = queries.alias("later")
_LAST_ANSWERED = (
    select(func.coalesce(func.max(_later.c.id), 0))
    .join_from(_later, items)
    .where(_later.c.choice == _RANDOM, ~OPEN_RANDOM_CHECK)
    .scalar_subquery()
)
_CAN_GO = (queries.c.choice != _RANDOM) | (
    (queries.c.check_number == 0) & (queries.c.id > _LAST_ANSWERED)
)
"""A check that was passed over keeps its place, or the hard ones would drop out of the sample."""
_VIEWS = {
    View.CHECKS: SPOT_CHECK,
    View.RANDOM_CHECKS: RANDOM_CHECK,
    View.LEFT: ~(_COVERED & FREE),
    View.ACCEPTED: _LABEL.where(revisions.c.origin == Origin.MODEL),
    View.QUESTIONS: _REFERRED,
    View.DISPUTES: items.c.agreement < DISPUTED_BELOW,
    View.SUSPECTS: _SUSPICION.is_not(None),
    View.UNFAMILIAR: (scores.c.strangeness > OOD_ABOVE) & ~HIDES_MODEL,
}
_TO_REVIEW = View.ALL, View.UNFAMILIAR
"""A signed slide leaves these, though a search finds it. Its checks and questions stay."""
_OPEN_DHC = case((_REFERRED, -1), (~HIDES_MODEL, scores.c.dhc))
"""Questions come first. A blind check's place in a list must not give its DHC away."""
_ORDERS = {
    View.CHECKS: items.c.shuffle,
    View.RANDOM_CHECKS: select(queries.c.id)
    .where(queries.c.item_id == items.c.id)
    .scalar_subquery(),
    View.SECOND: items.c.shuffle,
    View.DISPUTES: items.c.agreement,
    View.SUSPECTS: -_SUSPICION,
    View.UNFAMILIAR: -scores.c.strangeness,
}


@dataclass(frozen=True)
class Filter:
    status: Status | None = Status.OPEN
    split: Split | None = None
    name: str = ""
    dhc_below: float | None = None
    view: View = View.ALL
    rater: str = ""
    """Who would give a second opinion."""


class Queues:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.refilling = RLock()
        """Held from when queries are withdrawn until others are asked, as they look free then."""

    def review(self, wanted: Filter) -> list[int]:
        """Least confident first and unscored last, unless the view has an order of its own."""
        with self.refilling if wanted.view is View.LEFT else nullcontext():
            ids, keys = self._columns(wanted, _ORDERS.get(wanted.view, _OPEN_DHC).label("key"))
        return ids[np.argsort(keys, kind="stable")].tolist()

    def label(self, wanted: Filter) -> list[int]:
        """The open queries in the order of asking; for any other status, latest answer first.

        A search by name finds an item whether or not it has been asked for.
        """
        if wanted.status is Status.OPEN and wanted.name:
            return self.review(wanted)
        if wanted.status is Status.OPEN:
            query = (
                _filtered(replace(wanted, status=None), queries.c.id)
                .join(queries)
                .where(CHECK_STATUS == Status.OPEN)
                .order_by(queries.c.id)
            )
            with self._database.reading() as connection:
                return list(connection.scalars(query))
        ids, revision_ids = self._columns(wanted, items.c.revision_id)
        return ids[np.argsort(-revision_ids, kind="stable")].tolist()

    def unscored_first(self, version_id: int) -> list[int]:
        """The items that lack this version's score: never scored, then scored longest ago."""
        ids, scored_by, shuffle = self._columns(Filter(None), scores.c.version_id, items.c.shuffle)
        order = np.lexsort((shuffle, np.nan_to_num(scored_by)))
        return ids[order[scored_by[order] != version_id]].tolist()

    def last_check(self) -> tuple[Split | None, int]:
        """The split of the latest random check, and how many queries have come after it."""
        checks = select(queries.c.id, groups.c.split).select_from(queries.join(items).join(groups))
        latest = checks.where(queries.c.choice == _RANDOM).order_by(queries.c.id.desc()).limit(1)
        with self._database.reading() as connection:
            last_id, split = connection.execute(latest).first() or (0, None)
            later = select(func.count()).where(queries.c.id > last_id)
            return split and Split(split), connection.execute(later).scalar_one()

    def drawn_at_random(self, split: Split, limit: int) -> list[int]:
        """Open items of a split that have not been asked, in the study's fixed random order."""
        with self._database.reading(background=True) as connection:
            query = _unasked(split).where(WORTH_TEACHING)
            return list(connection.scalars(query.order_by(items.c.shuffle).limit(limit)))

    def sample(self, split: Split, limit: int) -> list[int]:
        """The first items of a split in the study's fixed random order, labelled or not."""
        query = select(items.c.id).where(_in_split(split)).order_by(items.c.shuffle)
        with self._database.reading(background=True) as connection:
            return list(connection.scalars(query.limit(limit)))

    def labelled_or_queued(self, limit: int) -> list[int]:
        """Train items that are labelled, or are asked for and open: the latest first."""
        promised = (items.c.status == Status.OPEN) & _ASKED
        query = select(items.c.id).where(
            (items.c.status == Status.LABELLED) | promised, _in_split(Split.TRAIN)
        )
        latest = items.c.revision_id.desc().nulls_first()
        with self._database.reading(background=True) as connection:
            return list(connection.scalars(query.order_by(latest).limit(limit)))

    def top_by_query_score(self, limit: int) -> list[int]:
        """Open train items that have not been asked, highest query score first."""
        query = _unasked(Split.TRAIN).where(WORTH_TEACHING).join(scores)
        with self._database.reading(background=True) as connection:
            return list(
                connection.scalars(query.order_by(scores.c.query_score.desc()).limit(limit))
            )

    def unreviewed(
        self,
        version_id: int,
        wanted: Split | None = None,
        least_dhc: float = 0,
        limit: int | None = None,
    ) -> dict[int, float]:
        """The DHC of familiar, open items that nobody was asked for or has begun, highest first."""
        query = select(items.c.id, scores.c.dhc).join_from(items, scores)
        query = query.where(FREE, ~SPOT_CHECK)
        query = query.where(scores.c.version_id == version_id, scores.c.dhc >= least_dhc)
        query = query.where(_in_split(wanted)) if wanted else query
        with self._database.reading(background=True) as connection:
            rows = connection.execute(
                query.order_by(scores.c.dhc.desc(), items.c.shuffle).limit(limit)
            )
            return {row.id: row.dhc for row in rows}

    def ask(
        self, chosen: Sequence[tuple[int, SelectionReason]], withdraw: Sequence[int] = ()
    ) -> None:
        """Put items at the end of the Label queue, after taking others off it.

        An item whose random check is answered is asked for its next crop.
        """
        with self._database.writing(background=True) as connection:
            connection.execute(delete(queries).where(queries.c.item_id.in_(withdraw), _CAN_GO))
            numbers = _take_off_answered(connection, [k for k, why in chosen if why is _RANDOM])
            # Another thread may have asked for one, or cut its image afresh, in the meantime.
            askable = select(items.c.id).where(
                items.c.id.in_([item_id for item_id, _ in chosen]), ~_ASKED
            )
            free = set(connection.scalars(askable))
            rows = [
                {"item_id": k, "choice": choice, "check_number": numbers.get(k, 0)}
                for k, choice in chosen
                if k in free
            ]
            if rows:
                connection.execute(insert(queries), rows)

    def _columns(self, wanted: Filter, *columns: Any) -> tuple[np.ndarray, ...]:
        """Item ids and other numbers, with NaN for none, read in pages so that no gesture waits."""
        with self._database.reading(background=True) as connection:
            last_id = connection.scalar(select(func.max(items.c.id))) or 0
        query = _filtered(wanted, *columns)
        pages = [np.empty((0, 1 + len(columns)))]
        for first in range(1, last_id + 1, _PAGE):
            with self._database.reading(background=True) as connection:
                page = query.where(items.c.id.between(first, first + _PAGE - 1))
                # As one value: after each row, this thread would wait its turn behind the others.
                packed = func.json_group_array(func.json_array(*page.subquery().c))
                rows = json.loads(connection.execute(select(packed)).scalar_one())
            pages.append(np.array(rows, float).reshape(-1, 1 + len(columns)))
        table = np.concatenate(pages)
        ids, *others = table[table[:, 0].argsort()].T
        return ids.astype(int), *others


def _take_off_answered(connection: Connection, item_ids: Sequence[int]) -> dict[int, int]:
    """Returns the number of each one's next check."""
    answered = select(items.c.id).where(items.c.id.in_(item_ids), RANDOM_CHECK, ~OPEN_RANDOM_CHECK)
    query = select(queries.c.item_id, queries.c.check_number).where(queries.c.item_id.in_(answered))
    numbers = {row.item_id: row.check_number + 1 for row in connection.execute(query)}
    connection.execute(delete(queries).where(queries.c.item_id.in_(numbers)))
    return numbers


def _filtered(wanted: Filter, *columns: Any) -> Select[Any]:
    query = select(items.c.id, *columns).select_from(items.outerjoin(scores))
    if wanted.view is View.SECOND:
        query = query.where(_open_to_second_opinion(wanted.rater))
    elif wanted.view is not View.ALL:
        query = query.where(_VIEWS[wanted.view])
    if wanted.status is not None and not wanted.view.of_labels:
        is_to_do = _REFERRED if wanted.status is Status.OPEN else false()
        status = CHECK_STATUS if wanted.view.of_checks else items.c.status
        query = query.where((status == wanted.status) | is_to_do)
    if wanted.status is Status.OPEN and wanted.view in _TO_REVIEW and not wanted.name:
        query = query.where(_REFERRED | ~IS_SIGNED_OFF)
    if wanted.split is not None:
        query = query.where(_in_split(wanted.split))
    if wanted.name:
        text = folded(wanted.name).replace("\\", "/")
        named = images.c.search_name.contains(text, autoescape=True)
        query = query.where(exists().where(images.c.id == items.c.image_id, named))
    if wanted.dhc_below is not None and wanted.view is not View.SECOND:
        query = query.where(scores.c.dhc < wanted.dhc_below, ~HIDES_MODEL)
    return query


def _open_to_second_opinion(rater: str) -> Any:
    def has(*conditions: Any) -> Any:
        return exists().where(revisions.c.item_id == items.c.id, *conditions)

    rater_id = select(raters.c.id).where(raters.c.name == rater)
    passed_over = exists().where(notes.c.item_id == items.c.id, notes.c.rater_id.in_(rater_id))
    by_hand = revisions.c.origin.not_in([Origin.MODEL, Origin.PREDICTED])
    is_new = ~has(revisions.c.rater_id.in_(rater_id), by_hand) & ~passed_over
    settled = revisions.c.id == items.c.revision_id, revisions.c.choice == SelectionReason.SETTLED
    amending = (
        drafts.c.item_id == items.c.id,
        _IS_OWN_DRAFT,
        drafts.c.is_begun,
        drafts.c.second_rater.is_distinct_from(rater),
    )
    return has(revisions.c.is_opinion) & is_new & ~has(*settled) & ~exists().where(*amending)


def _in_split(split: Split) -> Any:
    return exists().where(groups.c.id == items.c.group_id, groups.c.split == split)


def _unasked(split: Split) -> Select[Any]:
    """A guarantee's items are left alone."""
    is_open = items.c.status == Status.OPEN
    return select(items.c.id).where(is_open, _in_split(split), ~_ASKED, ~_COVERED)
