"""What is stored of the fields of one frame, for the view of the whole image."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select

from dubito.study.blindness import HIDES_MODEL, OPEN_RANDOM_CHECK
from dubito.study.db.database import Database
from dubito.study.db.schema import frozen, items, queries, revisions, scores


class FieldRow(NamedTuple):
    item_id: int
    x: int
    y: int
    revision_id: int | None
    version_id: int | None
    predicted: bytes | None
    labelled: bytes | None
    """These two are thumbnails."""


class HiddenField(NamedTuple):
    """One whose prediction must not show."""

    item_id: int
    x: int
    y: int
    hides_label: bool


@dataclass(frozen=True)
class FieldRows:
    rows: list[FieldRow]
    hidden: list[HiddenField]
    """Of the whole frame."""


def field_rows(
    database: Database,
    image_id: int,
    frame: int,
    item_ids: Collection[int] | None,
    second_readings: Sequence[int] = (),
) -> FieldRows:
    """Of these items, or of all the frame's. What is hidden has no thumbnail."""
    of_frame = (items.c.image_id == image_id) & (items.c.frame == frame)
    place = select(items.c.id, items.c.x, items.c.y).where(of_frame)
    asked = select(queries.c.item_id).union(select(frozen.c.item_id).where(frozen.c.is_blind))
    checks = place.add_columns(OPEN_RANDOM_CHECK).where(items.c.id.in_(asked), HIDES_MODEL)
    with database.reading(background=True) as connection:
        hidden = {row.id: HiddenField(*row) for row in connection.execute(checks)}
        if item_ids is None:
            item_ids = connection.scalars(select(items.c.id).where(of_frame)).all()
    for row in database.rows_in(place, items.c.id, second_readings):
        hidden[row.id] = HiddenField(row.id, row.x, row.y, hides_label=True)
    query = place.add_columns(
        items.c.revision_id, scores.c.version_id, scores.c.thumbnail, revisions.c.thumbnail
    ).select_from(
        items.outerjoin(scores).outerjoin(revisions, revisions.c.id == items.c.revision_id)
    )
    rows = [FieldRow._make(row) for row in database.rows_in(query, items.c.id, list(item_ids))]
    return FieldRows([_less(row, hidden.get(row.item_id)) for row in rows], list(hidden.values()))


def _less(row: FieldRow, hidden: HiddenField | None) -> FieldRow:
    if hidden is None:
        return row
    return row._replace(predicted=None, labelled=None if hidden.hides_label else row.labelled)
