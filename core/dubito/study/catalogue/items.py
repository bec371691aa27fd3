"""Looking up items."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Row, func, select

from dubito.geometry import Rect
from dubito.study.blindness import HIDES_MODEL
from dubito.study.catalogue.image_rows import stored_image
from dubito.study.catalogue.namesakes import Namesakes
from dubito.study.db.database import Database, in_chunks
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
from dubito.study.labels.revisions import PROPOSAL_ID
from dubito.study.records import OOD_ABOVE, Item, StoredImage
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status

_ITEM = select(
    items,
    revisions.c.origin,
    raters.c.name,
    select(notes.c.text)
    .where(notes.c.item_id == items.c.id, notes.c.status != Status.SKIPPED)
    .order_by(notes.c.id.desc())
    .limit(1)
    .label("comment"),
    groups.c.split,
    groups.c.is_patient,
    scores.c.dhc,
    scores.c.version_id,
    queries.c.choice,
    drafts.c.is_begun,
    drafts.c.second_rater,
    scores.c.strangeness,
    frozen.c.is_blind,
    suspicions.c.instead,
    PROPOSAL_ID.label("proposal_id"),
    HIDES_MODEL.label("hides_model"),
).select_from(
    items.join(groups)
    .outerjoin(revisions, revisions.c.id == items.c.revision_id)
    .outerjoin(raters)
    .outerjoin(scores)
    .outerjoin(queries)
    .outerjoin(frozen)
    .outerjoin(suspicions, suspicions.c.revision_id == items.c.revision_id)
    .outerjoin(drafts, drafts.c.item_id == items.c.id)
)


@dataclass(frozen=True)
class ItemCounts:
    items: int
    labelled: int
    skipped: int
    """With the unusable."""


class Items:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder
        self.namesakes = Namesakes(database)

    def get(self, item_id: int) -> Item:
        return self.several([item_id])[0]

    def several(self, item_ids: Sequence[int]) -> list[Item]:
        """In the order asked, less any that are gone because their image was cut afresh."""
        found = {}
        for chunk in in_chunks(item_ids):
            found.update({item.id: item for item in self._where(items.c.id.in_(chunk))})
        return [found[item_id] for item_id in item_ids if item_id in found]

    def of_image(self, image_id: int) -> list[Item]:
        return self._where(items.c.image_id == image_id)

    def first_of(self, image_id: int, frame: int) -> Item:
        theirs = select(func.min(items.c.id)).where(
            items.c.image_id == image_id, items.c.frame == frame
        )
        return self._where(items.c.id == theirs.correlate(None).scalar_subquery())[0]

    def at(self, image_id: int, frame: int, level0: Rect) -> Item | None:
        place = items.c.frame == frame, items.c.x == level0.x, items.c.y == level0.y
        return next(iter(self._where(items.c.image_id == image_id, *place)), None)

    def slices(self, item: Item) -> list[int]:
        """The items of a scan that is stored one slice to a file, in order; else none."""
        if item.image.stack is None or item.image.frames > 1:
            return []
        query = (
            select(items.c.id)
            .join(images)
            .where(images.c.stack == item.image.stack, images.c.frames == 1)
        )
        with self._database.reading() as connection:
            return list(connection.scalars(query.order_by(images.c.slice_number, images.c.id)))

    def counts(self) -> ItemCounts:
        count = select(func.count()).select_from(items)
        with self._database.reading() as connection:
            return ItemCounts(
                *(
                    connection.execute(query).scalar_one()
                    for query in (
                        count,
                        count.where(items.c.revision_id.is_not(None)),
                        count.where(items.c.status.in_([Status.SKIPPED, Status.UNUSABLE])),
                    )
                )
            )

    def any_has_proposal(self) -> bool:
        query = select(items.c.id).where(PROPOSAL_ID.is_not(None)).limit(1)
        with self._database.reading(background=True) as connection:
            return connection.scalar(query) is not None

    def _where(self, *conditions: Any) -> list[Item]:
        with self._database.reading() as connection:
            rows = connection.execute(_ITEM.where(*conditions).order_by(items.c.id)).all()
            theirs = select(images).where(images.c.id.in_({row.image_id for row in rows}))
            stored = {row.id: stored_image(row, self._folder) for row in connection.execute(theirs)}
        return [self._item(row, stored[row.image_id]) for row in rows]

    def _item(self, row: Row[Any], image: StoredImage) -> Item:
        return Item(
            id=row.id,
            image=image,
            frame=row.frame,
            level0=Rect(row.x, row.y, row.width, row.height),
            split=Split(row.split),
            by_patient=row.is_patient,
            status=Status(row.status),
            revision_id=row.revision_id,
            origin=row.origin and Origin(row.origin),
            rater=row.name,
            agreement=row.agreement,
            comment=row.comment or "",
            second_rater=row.second_rater if row.is_begun else None,
            dhc=row.dhc,
            scored_by=row.version_id,
            query=SelectionReason(row.choice) if row.choice else None,
            has_draft=bool(row.is_begun),
            unfamiliar=(row.strangeness or 0) > OOD_ABOVE,
            is_spot_check=bool(row.is_blind),
            suspected=row.instead,
            proposal_id=row.proposal_id,
            hides_model=bool(row.hides_model),
        )
