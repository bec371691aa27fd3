"""Looking up items."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Row, func, select, update

from dubito.geometry import Rect
from dubito.study.database import Database, in_chunks
from dubito.study.records import Item
from dubito.study.schema import drafts, groups, images, items, queries, scores
from dubito.study.vocabulary import Choice, Split, Status

_ITEM = select(
    items,
    images.c.path,
    images.c.width.label("image_width"),
    images.c.height.label("image_height"),
    groups.c.split,
    groups.c.is_patient,
    scores.c.dhc,
    scores.c.version_id,
    queries.c.choice,
    drafts.c.applied,
).select_from(
    items.join(images)
    .join(groups)
    .outerjoin(scores)
    .outerjoin(queries)
    .outerjoin(drafts, drafts.c.item_id == items.c.id)
)


@dataclass(frozen=True)
class Counts:
    items: int
    labelled: int
    skipped: int


class Items:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder

    def get(self, item_id: int) -> Item:
        return self.several([item_id])[0]

    def several(self, item_ids: Sequence[int]) -> list[Item]:
        """In the order asked."""
        found = {}
        for chunk in in_chunks(item_ids):
            with self._database.reading() as connection:
                rows = connection.execute(_ITEM.where(items.c.id.in_(chunk))).all()
            found.update({row.id: self._item(row) for row in rows})
        return [found[item_id] for item_id in item_ids]

    def of_image(self, image_id: int) -> list[Item]:
        with self._database.reading() as connection:
            query = _ITEM.where(items.c.image_id == image_id).order_by(items.c.id)
            rows = connection.execute(query).all()
        return [self._item(row) for row in rows]

    def counts(self) -> Counts:
        count = select(func.count()).select_from(items)
        with self._database.reading() as connection:
            return Counts(
                *(
                    connection.execute(query).scalar_one()
                    for query in (
                        count,
                        count.where(items.c.status == Status.LABELLED),
                        count.where(items.c.status == Status.SKIPPED),
                    )
                )
            )

    def skip(self, item_id: int) -> None:
        """Take an unlabelled item out of the queues. Its draft is kept."""
        unlabelled = update(items).where(items.c.id == item_id, items.c.status == Status.OPEN)
        with self._database.writing() as connection:
            connection.execute(unlabelled.values(status=Status.SKIPPED))

    def _item(self, row: Row[Any]) -> Item:
        return Item(
            id=row.id,
            image_id=row.image_id,
            path=self._folder / row.path,
            image_bounds=Rect(0, 0, row.image_width, row.image_height),
            frame=row.frame,
            level0=Rect(row.x, row.y, row.width, row.height),
            field=row.field,
            split=Split(row.split),
            by_patient=row.is_patient,
            status=Status(row.status),
            revision_id=row.revision_id,
            dhc=row.dhc,
            scored_by=row.version_id,
            query=Choice(row.choice) if row.choice else None,
            has_draft=bool(row.applied),
        )
