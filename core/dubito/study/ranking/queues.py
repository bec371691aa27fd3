"""The Review queue and the Label queue, as ordered item ids."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from threading import RLock
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, delete, exists, func, insert, select

from dubito.study.blindness import OPEN_RANDOM_CHECK, RANDOM_CHECK, SPOT_CHECK
from dubito.study.db.database import Database
from dubito.study.db.schema import frozen, groups, images, items, queries, revisions, scores
from dubito.study.glass import WORTH_SHOWING, WORTH_TEACHING
from dubito.study.ranking import filters
from dubito.study.ranking.filters import ASKED, BEGUN, FREE, LEASED, Filter
from dubito.study.ranking.id_lists import among, ranked, read_ids, without
from dubito.study.vocabulary import SelectionReason, Split, Status, View

__all__ = ["BEGUN", "FREE", "GUARANTEED", "Filter", "Queues"]

GUARANTEED = exists().where(
    revisions.c.id == items.c.revision_id, revisions.c.choice == SelectionReason.GUARANTEE
)
"""By this study. A model's answer that was imported has no guarantee here."""
_COVERED = exists().where(frozen.c.item_id == items.c.id, frozen.c.is_covered)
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


class Queues:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ids = partial(read_ids, database)
        self.refilling = RLock()
        """Held from when queries are withdrawn until others are asked, as they look free then."""

    def review(self, wanted: Filter) -> list[int]:
        """Questions, the least confident, then the unscored, unless the view has its own order."""
        with self.refilling if wanted.view is View.LEFT else nullcontext():
            ids = np.sort(self._filtered(self._ids(filters.ALL), wanted))
        if wanted.view in filters.ORDERS:
            return ranked(ids, self._ids(filters.ORDERS[wanted.view])).tolist()
        by_dhc = without(self._ids(filters.BY_DHC), self._ids(filters.HIDDEN))
        return ranked(ranked(ids, by_dhc), self._ids(filters.REFERRED)).tolist()

    def label(self, wanted: Filter) -> list[int]:
        """The open queries in the order of asking; for any other status, latest answer first.

        A search by name finds an item whether or not it has been asked for.
        """
        if wanted.status is Status.OPEN and wanted.name:
            return self.review(wanted)
        if wanted.status is Status.OPEN:
            return self.narrowed(self._ids(filters.OPEN_QUERIES, background=False).tolist(), wanted)
        ids = np.sort(self._filtered(self._ids(filters.ALL), wanted))
        return ranked(ids, self._ids(filters.LATEST_ANSWER_FIRST)).tolist()

    def unleased(self) -> list[int]:
        """The open queries that no member of a team has, in the order of asking."""
        return self._ids(filters.OPEN_QUERIES.where(~LEASED), background=False).tolist()

    def narrowed(self, item_ids: Sequence[int], wanted: Filter) -> list[int]:
        """Those that the filter lets through, whatever their status."""
        return self._filtered(np.array(item_ids, int), replace(wanted, status=None)).tolist()

    def unscored_first(self, version_id: int, shuffled: bool = True) -> list[int]:
        """The items that lack this version's score: never scored, then scored longest ago.

        Ties are in the study's fixed random order, or else by id, which is quicker to store.
        """
        with self._database.reading(background=True) as connection:
            version_ids = connection.scalars(select(scores.c.version_id).distinct()).all()
        ids = self._ids(filters.BY_SHUFFLE) if shuffled else np.sort(self._ids(filters.ALL))
        scored_by = np.zeros_like(ids)
        for k in version_ids:
            theirs = self._ids(select(scores.c.item_id).where(scores.c.version_id == k))
            scored_by[np.isin(ids, theirs)] = k
        order = np.argsort(scored_by, kind="stable")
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

    def with_tissue(self, item_ids: Sequence[int]) -> list[int]:
        """Those of them that are not mostly glass, in the same order."""
        is_whole = images.c.field_side.is_(None) & WORTH_TEACHING
        query = select(items.c.id).join(images).where(is_whole | WORTH_SHOWING)
        full = {row.id for row in self._database.rows_in(query, items.c.id, item_ids)}
        return [item_id for item_id in item_ids if item_id in full]

    def fullest_first(self, limit: int) -> list[int]:
        """Items by the objects that were found in them, and then by their share of tissue."""
        objects = func.coalesce(scores.c.object_count, 1)
        order = objects.desc(), items.c.tissue.desc(), items.c.shuffle
        query = select(items.c.id).outerjoin(scores).order_by(*order).limit(limit)
        with self._database.reading(background=True) as connection:
            return list(connection.scalars(query))

    def sample(self, split: Split, limit: int) -> list[int]:
        """The first items of a split in the study's fixed random order, labelled or not."""
        query = select(items.c.id).where(_in_split(split)).order_by(items.c.shuffle)
        with self._database.reading(background=True) as connection:
            return list(connection.scalars(query.limit(limit)))

    def labelled_or_queued(self, limit: int) -> list[int]:
        """Train items that are labelled, or are asked for and open: the latest first."""
        promised = (items.c.status == Status.OPEN) & ASKED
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
            unleased = select(items.c.id).where(items.c.id.in_(withdraw), ~LEASED)
            connection.execute(delete(queries).where(queries.c.item_id.in_(unleased), _CAN_GO))
            numbers = _take_off_answered(connection, [k for k, why in chosen if why is _RANDOM])
            # Another thread may have asked for one, or cut its image afresh, in the meantime.
            askable = select(items.c.id).where(
                items.c.id.in_([item_id for item_id, _ in chosen]), ~ASKED
            )
            free = set(connection.scalars(askable))
            rows = [
                {"item_id": k, "choice": choice, "check_number": numbers.get(k, 0)}
                for k, choice in chosen
                if k in free
            ]
            if rows:
                connection.execute(insert(queries), rows)

    def _filtered(self, ids: np.ndarray, wanted: Filter) -> np.ndarray:
        for query in filters.required(wanted):
            ids = among(ids, self._ids(query))
        for query in filters.excluded(wanted):
            ids = without(ids, self._ids(query))
        return ids


def _take_off_answered(connection: Connection, item_ids: Sequence[int]) -> dict[int, int]:
    """Returns the number of each one's next check."""
    answered = select(items.c.id).where(items.c.id.in_(item_ids), RANDOM_CHECK, ~OPEN_RANDOM_CHECK)
    query = select(queries.c.item_id, queries.c.check_number).where(queries.c.item_id.in_(answered))
    numbers = {row.item_id: row.check_number + 1 for row in connection.execute(query)}
    connection.execute(delete(queries).where(queries.c.item_id.in_(numbers)))
    return numbers


def _in_split(split: Split) -> Any:
    return exists().where(groups.c.id == items.c.group_id, groups.c.split == split)


def _unasked(split: Split) -> Select[Any]:
    """A guarantee's items are left alone."""
    is_open = items.c.status == Status.OPEN
    return select(items.c.id).where(is_open, _in_split(split), ~ASKED, ~_COVERED)
