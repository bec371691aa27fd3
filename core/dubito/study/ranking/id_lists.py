"""Long lists of item ids, as arrays."""

from typing import Any

import numpy as np
from sqlalchemy import Select, func, select

from dubito.study.db.database import Database


def read_ids(database: Database, query: Select[Any], background: bool = True) -> np.ndarray:
    """The query's one column, in its order.

    It comes as one value. After each of many rows, a thread would wait its turn behind the others.
    """
    with database.reading(background) as connection:
        text = connection.scalar(select(func.group_concat(*query.subquery().c)))
    return np.fromstring(text or "", int, sep=",")


def among(ids: np.ndarray, others: np.ndarray) -> np.ndarray:
    return ids[np.isin(ids, others)]


def without(ids: np.ndarray, others: np.ndarray) -> np.ndarray:
    return ids[~np.isin(ids, others)]


def ranked(ids: np.ndarray, ranking: np.ndarray) -> np.ndarray:
    """Those that are in the ranking come first, in its order. The rest keep their own."""
    return np.concatenate([among(ranking, ids), without(ids, ranking)])
