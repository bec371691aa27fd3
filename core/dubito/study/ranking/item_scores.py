"""Each item's DHC and query score, with the version that gave them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import delete, func, select

from dubito.study.db.database import Database
from dubito.study.db.schema import items, scores
from dubito.study.records import ItemScore
from dubito.study.vocabulary import Status

# SQLAlchemy would take longer to prepare each row than SQLite takes to store it.
_STORE = """INSERT OR REPLACE INTO scores (
    item_id, version_id, dhc, query_score, class_probabilities,
    strangeness, thumbnail, expected_quality, object_count, shown_ids
) SELECT id, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM items WHERE id = ?"""


class ItemScores:
    def __init__(self, database: Database) -> None:
        self._database = database

    def store(self, version_id: int, by_item: Mapping[int, ItemScore]) -> None:
        """It passes over an item that has gone, since its image was cut afresh in the meantime."""
        rows = [_row(k, version_id, score) for k, score in by_item.items()]
        if rows:
            with self._database.writing(background=True) as connection:
                connection.exec_driver_sql(_STORE, rows)

    def query_scores(self, item_ids: Sequence[int]) -> dict[int, tuple[int, float]]:
        """Of the items that have one, each after the id of the version that gave it."""
        query = select(scores.c.item_id, scores.c.version_id, scores.c.query_score)
        rows = self._database.rows_in(query, scores.c.item_id, item_ids)
        return {row.item_id: (row.version_id, row.query_score) for row in rows}

    def probabilities(self, version_id: int, item_ids: Sequence[int]) -> dict[int, list[float]]:
        """Of the items that this version has scored."""
        query = select(scores.c.item_id, scores.c.class_probabilities)
        theirs = query.where(scores.c.version_id == version_id)
        rows = self._database.rows_in(theirs, scores.c.item_id, item_ids)
        return {row.item_id: row.class_probabilities for row in rows}

    def masks(self, version_id: int, item_ids: Sequence[int]) -> dict[int, tuple[float, list[int]]]:
        """Of the masks that this version has scored: their expected quality and classes."""
        query = select(scores.c.item_id, scores.c.expected_quality, scores.c.shown_ids)
        theirs = query.where(scores.c.version_id == version_id)
        rows = self._database.rows_in(theirs, scores.c.item_id, item_ids)
        return {
            k.item_id: (k.expected_quality, k.shown_ids) for k in rows if k.shown_ids is not None
        }

    def forget(self) -> None:
        with self._database.writing(background=True) as connection:
            connection.execute(delete(scores))

    def forget_without_forecast(self) -> None:
        """Release 0.1.0 gave masks a DHC on another scale, which must not be ranked with these."""
        with self._database.writing(background=True) as connection:
            connection.execute(delete(scores).where(scores.c.expected_quality.is_(None)))

    def rank(self, item_id: int, dhc: float) -> tuple[int, int]:
        """An item's place from the least sure with this DHC, and how many are ranked."""
        others = select(func.count()).select_from(scores).where(scores.c.item_id != item_id)
        with self._database.reading() as connection:
            below = connection.execute(others.where(scores.c.dhc < dhc)).scalar_one()
            return below + 1, connection.execute(others).scalar_one() + 1

    def fresh_count(self, version_id: int) -> int:
        with self._database.reading(background=True) as connection:
            query = select(func.count()).where(scores.c.version_id == version_id)
            return connection.execute(query).scalar_one()

    def has_ood_scores(self, version_id: int) -> bool:
        query = select(scores.c.strangeness).where(scores.c.version_id == version_id).limit(1)
        with self._database.reading(background=True) as connection:
            return connection.scalar(query) is not None

    def least_confident(self, limit: int) -> list[int]:
        """The head of the Review queue."""
        query = select(scores.c.item_id).join(items).where(items.c.status == Status.OPEN)
        with self._database.reading(background=True) as connection:
            return list(connection.scalars(query.order_by(scores.c.dhc).limit(limit)))


def _row(item_id: int, version_id: int, score: ItemScore) -> tuple[Any, ...]:
    return (
        version_id,
        float(score.dhc),
        float(score.query_score),
        json.dumps(score.class_probabilities),
        None if score.strangeness is None else float(score.strangeness),
        score.thumbnail,
        None if score.expected_quality is None else float(score.expected_quality),
        score.object_count,
        None if score.shown_ids is None else json.dumps(score.shown_ids),
        item_id,
    )
