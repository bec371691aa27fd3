"""Labels that were imported once a model had scored their items, and so may be its choice."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, exists, select

from dubito.study.blindness import IS_IMPORTED, is_blind_import
from dubito.study.db.database import in_chunks
from dubito.study.db.schema import groups, items, revisions, scores
from dubito.study.vocabulary import Origin, Split

_Z_LIMIT = 1.96
_UNIFORM_VARIANCE = 1 / 12
_FEWEST_JUDGED = 10
"""Among fewer independent items, the test would miss even a plain choice."""
_accepted = revisions.alias("accepted")
_WAS_ACCEPTED = exists().where(
    _accepted.c.item_id == revisions.c.item_id,
    _accepted.c.id < revisions.c.id,
    _accepted.c.origin == Origin.MODEL,
)


def dhc_percentiles(connection: Connection, item_ids: Sequence[int]) -> dict[int, float]:
    """From 0 to 1, for those that are held out and have a score.

    Each is ranked among the items of its split that have no fairly imported label yet. Those that
    were reviewed, accepted or chosen stay among them: what is left after these is no random part.
    """
    scored = select(items.c.id, groups.c.split, scores.c.dhc)
    scored = scored.select_from(items.join(groups).join(scores))
    held_out, found = scored.where(groups.c.split != Split.TRAIN), {}
    rows = [
        row
        for chunk in in_chunks(item_ids)
        for row in connection.execute(held_out.where(items.c.id.in_(chunk)))
    ]
    for split in {row.split for row in rows}:
        chosen = chosen_imports(connection, split, first_imports(connection, split))
        peers = scored.add_columns(IS_IMPORTED.label("is_imported")).where(groups.c.split == split)
        dhcs = np.sort(
            [k.dhc for k in connection.execute(peers) if not k.is_imported or k.id in chosen]
        )
        for row in (row for row in rows if row.split == split):
            ends = dhcs.searchsorted(row.dhc, "left") + dhcs.searchsorted(row.dhc, "right")
            found[row.id] = float(ends / (2 * len(dhcs))) if len(dhcs) else 0.5
    return found


def first_imports(connection: Connection, split: Split) -> list[Any]:
    """Of each item that has a blind one. A corrected table does not choose its items anew."""
    query = select(
        items.c.id,
        items.c.shuffle,
        revisions.c.import_id,
        revisions.c.dhc_percentile,
        (revisions.c.was_spot_check | _WAS_ACCEPTED).label("guarantee_chose"),
    ).select_from(items.join(groups).join(revisions, revisions.c.item_id == items.c.id))
    query = query.where(groups.c.split == split, is_blind_import(revisions))
    rows = connection.execute(query.order_by(revisions.c.id.desc()))
    return list({row.id: row for row in rows}.values())


def chosen_imports(connection: Connection, split: Split, rows: Sequence[Any]) -> set[int]:
    """The items, among these `first_imports`, that a model may have chosen.

    Each import is judged by itself. Those that are too small for that are judged together.
    """
    chosen = {row.id for row in rows if row.guarantee_chose}
    imports = defaultdict(list)
    for row in rows:
        if row.dhc_percentile is not None and not row.guarantee_chose:
            imports[row.import_id].append(row)
    if not imports:
        return chosen
    units, large, pool = _Units(connection, split), [], []
    for theirs in imports.values():
        if len(units.percentiles(theirs)) >= _FEWEST_JUDGED:
            large.append(theirs)
        else:
            pool += theirs
    for theirs in (*large, pool):
        if not _seem_random(units.percentiles(theirs)):
            chosen.update(row.id for row in theirs)
    return chosen


def _seem_random(percentiles: np.ndarray) -> bool:
    """Whether there are enough to tell, and their mean is as near to a half as chance allows."""
    limit = _Z_LIMIT * np.sqrt(_UNIFORM_VARIANCE * len(percentiles))
    return len(percentiles) >= _FEWEST_JUDGED and bool(abs((percentiles - 0.5).sum()) <= limit)


class _Units:
    """The fields of an image are alike, and so are a patient's images.

    Each of those that was imported whole therefore counts once.
    """

    def __init__(self, connection: Connection, split: Split) -> None:
        query = select(items.c.id, items.c.image_id, items.c.group_id).join(groups)
        self._items = {k.id: k for k in connection.execute(query.where(groups.c.split == split))}
        self._in_group = Counter(k.group_id for k in self._items.values())
        self._in_image = Counter((k.group_id, k.image_id) for k in self._items.values())

    def percentiles(self, rows: Sequence[Any]) -> np.ndarray:
        """The mean of each unit."""
        theirs = [self._items[row.id] for row in rows]
        in_group = Counter(k.group_id for k in theirs)
        in_image = Counter((k.group_id, k.image_id) for k in theirs)
        units: dict[Hashable, list[float]] = defaultdict(list)
        for row, item in zip(rows, theirs, strict=True):
            group, image = item.group_id, (item.group_id, item.image_id)
            unit: Hashable = (*image, item.id)
            if in_group[group] == self._in_group[group]:
                unit = group
            elif in_image[image] == self._in_image[image]:
                unit = image
            units[unit].append(row.dhc_percentile)
        return np.array([np.mean(each) for each in units.values()])
