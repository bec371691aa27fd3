"""Labels that were imported once a model had scored their items, and so may be its choice."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, exists, select

from dubito.study.blindness import IS_IMPORTED, is_blind_import
from dubito.study.db.database import in_chunks
from dubito.study.db.schema import groups, items, revisions, scores
from dubito.study.vocabulary import Split

_Z_LIMIT = 1.96
_UNIFORM_VARIANCE = 1 / 12
_ANSWERED_SPOT_CHECK = exists().where(revisions.c.item_id == items.c.id, revisions.c.was_spot_check)


def dhc_percentiles(connection: Connection, item_ids: Sequence[int]) -> dict[int, float]:
    """From 0 to 1, for those that are held out and have a score.

    Each is ranked among the items of its split that have no imported label yet. Those that were
    reviewed, accepted or spot-checked stay among them: what is left after these is no random part.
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
        peers = scored.where(groups.c.split == split, ~IS_IMPORTED | _ANSWERED_SPOT_CHECK)
        dhcs = np.sort([row.dhc for row in connection.execute(peers)])
        for row in (row for row in rows if row.split == split):
            ends = dhcs.searchsorted(row.dhc, "left") + dhcs.searchsorted(row.dhc, "right")
            found[row.id] = float(ends / (2 * len(dhcs))) if len(dhcs) else 0.5
    return found


def first_imports(connection: Connection, split: Split) -> list[Any]:
    """Of each item that has a blind one. A corrected table does not choose its items anew."""
    query = select(
        items.c.id, items.c.shuffle, revisions.c.dhc_percentile, revisions.c.was_spot_check
    ).select_from(items.join(groups).join(revisions, revisions.c.item_id == items.c.id))
    query = query.where(groups.c.split == split, is_blind_import(revisions))
    rows = connection.execute(query.order_by(revisions.c.id.desc()))
    return list({row.id: row for row in rows}.values())


def seem_chosen(connection: Connection, split: Split, percentiles: Mapping[int, float]) -> bool:
    """Whether these items' mean percentile is too far from a half for chance, on either side.

    The fields of an image are alike, and so are a patient's images. Each of those that was
    imported whole therefore counts once.
    """
    query = select(items.c.id, items.c.image_id, items.c.group_id).join(groups)
    rows = connection.execute(query.where(groups.c.split == split)).all()
    chosen = [row for row in rows if row.id in percentiles]
    others = [row for row in rows if row.id not in percentiles]
    part_groups, part_images = {k.group_id for k in others}, {k.image_id for k in others}
    units: dict[Hashable, list[float]] = defaultdict(list)
    for row in chosen:
        image = None if row.group_id not in part_groups else row.image_id
        field = row.id if row.image_id in part_images else None
        units[row.group_id, image, field].append(percentiles[row.id])
    means = np.array([np.mean(unit) for unit in units.values()])
    return bool(abs((means - 0.5).sum()) > _Z_LIMIT * np.sqrt(_UNIFORM_VARIANCE * len(means)))
