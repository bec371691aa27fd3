"""What items look like, as a few numbers each, by which the Label queue tells them apart."""

from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import delete, insert, select

from dubito.study.db.database import Database
from dubito.study.db.schema import items, looks


class Embeddings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, item_ids: Sequence[int]) -> dict[int, np.ndarray]:
        """Of those that have been described."""
        rows = self._database.rows_in(select(looks), looks.c.item_id, item_ids)
        return {row.item_id: np.frombuffer(row.vector, "<f4") for row in rows}

    def forget(self) -> None:
        with self._database.writing(background=True) as connection:
            connection.execute(delete(looks))

    def store(self, by_item: Mapping[int, np.ndarray]) -> None:
        with self._database.writing(background=True) as connection:
            extant = connection.scalars(select(items.c.id).where(items.c.id.in_(by_item)))
            rows = [{"item_id": k, "vector": by_item[k].astype("<f4").tobytes()} for k in extant]
            connection.execute(delete(looks).where(looks.c.item_id.in_(by_item)))
            if rows:
                connection.execute(insert(looks), rows)
