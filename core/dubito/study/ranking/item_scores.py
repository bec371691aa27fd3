"""Each item's DHC and query score, with the version that gave them."""

from collections.abc import Mapping, Sequence

from sqlalchemy import delete, func, insert, select

from dubito.study.db.database import Database, in_chunks
from dubito.study.db.schema import items, scores
from dubito.study.records import ItemScore
from dubito.study.vocabulary import Status


class ItemScores:
    def __init__(self, database: Database) -> None:
        self._database = database

    def store(self, version_id: int, by_item: Mapping[int, ItemScore]) -> None:
        with self._database.writing(background=True) as connection:
            # An image may have been cut afresh while its items were being scored.
            extant = connection.scalars(select(items.c.id).where(items.c.id.in_(by_item)))
            rows = [{"item_id": k, "version_id": version_id, **vars(by_item[k])} for k in extant]
            connection.execute(delete(scores).where(scores.c.item_id.in_(by_item)))
            if rows:
                connection.execute(insert(scores), rows)

    def query_scores(self, item_ids: Sequence[int]) -> dict[int, float]:
        found: dict[int, float] = {}
        for chunk in in_chunks(item_ids):
            query = select(scores.c.item_id, scores.c.query_score)
            with self._database.reading(background=True) as connection:
                rows = connection.execute(query.where(scores.c.item_id.in_(chunk)))
                found.update((row.item_id, row.query_score) for row in rows)
        return found

    def probabilities(self, version_id: int, item_ids: Sequence[int]) -> dict[int, list[float]]:
        """Of the items that this version has scored."""
        found: dict[int, list[float]] = {}
        query = select(scores.c.item_id, scores.c.class_probabilities)
        for chunk in in_chunks(item_ids):
            theirs = query.where(scores.c.version_id == version_id, scores.c.item_id.in_(chunk))
            with self._database.reading(background=True) as connection:
                found.update((row[0], row[1]) for row in connection.execute(theirs))
        return found

    def forget(self) -> None:
        with self._database.writing(background=True) as connection:
            connection.execute(delete(scores))

    def fresh_count(self, version_id: int) -> int:
        with self._database.reading(background=True) as connection:
            query = select(func.count()).where(scores.c.version_id == version_id)
            return connection.execute(query).scalar_one()

    def tell_strangeness(self, version_id: int) -> bool:
        query = select(scores.c.strangeness).where(scores.c.version_id == version_id).limit(1)
        with self._database.reading(background=True) as connection:
            return connection.scalar(query) is not None

    def least_confident(self, limit: int) -> list[int]:
        """The head of the Review queue."""
        query = select(scores.c.item_id).join(items).where(items.c.status == Status.OPEN)
        with self._database.reading(background=True) as connection:
            return list(connection.scalars(query.order_by(scores.c.dhc).limit(limit)))
