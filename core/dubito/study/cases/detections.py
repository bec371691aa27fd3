"""What the model found in each field. A field is stored as soon as it is counted."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
import shapely
from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from dubito.geometry import Rect
from dubito.quantify.confidence import NO_DOUBT_KEPT, FieldDoubt
from dubito.quantify.fields import Areas, Field, FieldDetections
from dubito.quantify.nuclei import NUCLEUS, centroids, no_nuclei
from dubito.quantify.protocol import Compartment
from dubito.quantify.scored_slide import joined
from dubito.quantify.stored_rows import rows_in, stored_rows
from dubito.study.cases.protocols import Protocols
from dubito.study.cases.slides import IS_SCORED, Slide, note_change
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, corrections, counts, images, items
from dubito.study.records import Item

_OF_SLIDE = (cases.c.image_id == items.c.image_id) & (cases.c.frame == items.c.frame)


class Detections:
    def __init__(self, database: Database, protocols: Protocols) -> None:
        self._database = database
        self._protocols = protocols

    def fields(self, slide: Slide, known: Sequence[Field] = ()) -> tuple[Field, ...]:
        """In the study's fixed random order. What is `known`, and still holds, is not read."""
        rows = self._items_of(slide)
        same = {(field.item_id, field.count_id): field for field in known}
        wanted = [
            row.count_id for row in rows if row.count_id and (row.id, row.count_id) not in same
        ]
        found = self.found(wanted)
        return tuple(
            same.get((r.id, r.count_id))
            or Field(r.id, r.count_id, Rect(r.x, r.y, r.width, r.height), found.get(r.count_id))
            for r in rows
        )

    def found(self, count_ids: Sequence[int]) -> dict[int, FieldDetections]:
        stored = self._database.rows_in(select(counts), counts.c.id, count_ids, at_once=50)
        return {row.id: _found(unpacked(row.content), row.compartment) for row in stored}

    def near(self, slide: Slide, level0: Rect) -> list[FieldDetections]:
        """Of the counted fields that touch a rectangle."""
        rows = self._items_of(
            slide,
            counts.c.id.is_not(None),
            items.c.x.between(level0.x - items.c.width + 1, level0.right - 1),
            items.c.y.between(level0.y - items.c.height + 1, level0.bottom - 1),
        )
        stored = self._database.rows_in(select(counts), counts.c.id, [r.count_id for r in rows])
        return [_found(unpacked(row.content), row.compartment) for row in stored]

    def places(self, slide: Slide) -> list[Rect]:
        """Of its fields, in that order too."""
        return [Rect(row.x, row.y, row.width, row.height) for row in self._items_of(slide)]

    def unread_fields(self, slide: Slide) -> list[Field]:
        """As `fields`, with nothing of what was found in them."""
        rows = self._items_of(slide)
        return [Field(r.id, r.count_id, Rect(r.x, r.y, r.width, r.height), None) for r in rows]

    def nuclei_of(self, fields: Sequence[Field]) -> np.ndarray:
        """Of counted fields, in their order. Only the unread ones are read."""
        wanted = [field.count_id for field in fields if field.count_id and not field.found]
        stored = self._database.rows_in(select(counts), counts.c.id, wanted, at_once=50)
        read = {row.id: rows_in(unpacked(row.content), NUCLEUS) for row in stored}
        each = [f.found.nuclei if f.found else read.get(f.count_id, no_nuclei()) for f in fields]
        return joined(each, NUCLEUS)

    def uncounted(self, slide: Slide) -> dict[int, Rect]:
        """By item id, in that order too."""
        rows = self._items_of(slide, counts.c.id.is_(None))
        return {row.id: Rect(row.x, row.y, row.width, row.height) for row in rows}

    def stamps(self, slide_id: int | None = None) -> dict[int, tuple[int, int]]:
        """By slide, of all or of one: two numbers, which change when any of its counts does."""
        query = select(counts.c.case_id, func.count(), func.max(counts.c.id))
        query = query.join_from(counts, cases).where(self._is_as_needed())
        if slide_id is not None:
            query = query.where(counts.c.case_id == slide_id)
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.group_by(counts.c.case_id))
            return {owner: (number, newest) for owner, number, newest in rows}

    def counted_for(self, item_id: int) -> set[int]:
        """The ids of the slides that have their count of it."""
        query = select(counts.c.case_id).join_from(counts, cases).where(self._is_as_needed())
        with self._database.reading(background=True) as connection:
            return set(connection.scalars(query.where(counts.c.item_id == item_id)))

    def store(self, slide: Slide, item: Item, version_id: int, found: FieldDetections) -> None:
        """Unless the slide has meanwhile been begun afresh, or the item cut afresh.

        A core keeps only the nuclei whose centroids lie in it.
        """
        if slide.outline is not None:
            is_own = shapely.contains_xy(slide.outline, centroids(found.nuclei))
            found = replace(found, nuclei=found.nuclei[is_own])
        doubt = found.doubt
        arrays = stored_rows(found.nuclei) | {
            "marks": np.array([found.is_damaged, found.is_unfamiliar, found.is_labelled]),
            "doubt": np.array([doubt.soft_dice, doubt.disagreement, doubt.unfound]),
            "maps": np.frombuffer(doubt.maps, np.uint8),
        }
        if found.ink:
            arrays["ink"] = np.frombuffer(found.ink.wkb, np.uint8)
        content = packed(arrays | arrays_of(found.areas))
        is_current = select(cases.c.id).join_from(items, cases, _OF_SLIDE)
        is_current = is_current.where(
            items.c.id == item.id,
            cases.c.id == slide.id,
            IS_SCORED,
            cases.c.version_id.is_not_distinct_from(slide.version_id),
            cases.c.outline.is_not_distinct_from(slide.outline and slide.outline.wkb),
        )
        with self._database.writing(background=True) as connection:
            if connection.scalar(is_current):
                theirs = counts.c.item_id == item.id, counts.c.case_id == slide.id
                connection.execute(delete(counts).where(*theirs))
                values = {"item_id": item.id, "case_id": slide.id, "content": content}
                connection.execute(insert(counts), values | {"compartment": found.compartment})
                connection.execute(
                    update(cases).where(cases.c.id == slide.id).values(version_id=version_id)
                )

    def begin_afresh(self, slide_id: int, version_id: int) -> None:
        """Regions and corrections stay."""
        with self._database.writing() as connection:
            note_change(connection, slide_id, version_id=version_id)
            connection.execute(delete(counts).where(counts.c.case_id == slide_id))

    def _items_of(self, slide: Slide, *conditions: Any) -> Sequence[Row[Any]]:
        query = select(items, counts.c.id.label("count_id")).outerjoin(counts, self._of_item(slide))
        query = query.where(items.c.image_id == slide.image.id, items.c.frame == slide.frame)
        if slide.core is not None:
            box, side = slide.bounds, slide.image.grid.side if slide.image.grid else 0
            query = query.where(
                items.c.y.between(box.y - 2 * side if side else 0, box.bottom - 1),
                items.c.y + items.c.height > box.y,
                items.c.x.between(box.x - items.c.width + 1, box.right - 1),
            )
        with self._database.reading(background=True) as connection:
            return connection.execute(query.where(*conditions).order_by(items.c.shuffle)).all()

    def _of_item(self, slide: Slide) -> ColumnElement[bool]:
        """A count for another compartment lacks what the slide needs, and so is none."""
        needed = self._protocols.of(slide.marker).compartment
        # Adding 0 keeps SQLite from going through all the slide's counts for each of its items.
        is_own = (counts.c.item_id == items.c.id) & (counts.c.case_id + 0 == slide.id)
        return is_own & (counts.c.compartment == needed)

    def _is_as_needed(self) -> ColumnElement[bool]:
        """Likewise, for a query of both counts and slides."""
        on_membranes = cases.c.marker.in_(self._protocols.markers_of(Compartment.MEMBRANE))
        return (counts.c.compartment == Compartment.MEMBRANE) == on_membranes


def forget_image(connection: Connection, image_id: int) -> None:
    """As its pixels or its working scale change. Its corrections go on teaching what they did."""
    theirs = cases.c.image_id == image_id
    measured_with = {
        "stains": select(cases.c.stains).where(cases.c.id == corrections.c.case_id),
        "downsample": select(images.c.downsample).where(images.c.id == image_id),
    }
    connection.execute(
        update(corrections)
        .where(corrections.c.case_id.in_(select(cases.c.id).where(theirs)))
        .where(corrections.c.downsample.is_(None))
        .values({name: query.scalar_subquery() for name, query in measured_with.items()})
    )
    connection.execute(delete(counts).where(counts.c.case_id.in_(select(cases.c.id).where(theirs))))
    connection.execute(
        update(cases).where(theirs).values(stains=None, tissue=None, version_id=None)
    )


def forget_around(connection: Connection, item_ids: Sequence[int]) -> None:
    """After their labels have changed, which the fields beside them are counted with too."""
    other = items.alias()
    beside = (
        (other.c.image_id == items.c.image_id)
        & (other.c.frame == items.c.frame)
        & other.c.y.between(items.c.y - 2 * items.c.height, items.c.y + items.c.height)
        & other.c.x.between(items.c.x - 2 * items.c.width, items.c.x + items.c.width)
    )
    near = select(other.c.id).join_from(items, other, beside).where(items.c.id.in_(item_ids))
    connection.execute(delete(counts).where(counts.c.item_id.in_(near)))


def packed(arrays: dict[str, np.ndarray]) -> bytes:
    """A NumPy `.npz` file, compressed with Zstandard."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return bytes(imagecodecs.zstd_encode(buffer.getvalue(), level=3))


def unpacked(content: bytes) -> dict[str, np.ndarray]:
    """Release 0.1.0 kept a correction as one array of nuclei, with no name."""
    found = np.load(io.BytesIO(imagecodecs.zstd_decode(content)), allow_pickle=False)
    return {"nuclei": found} if isinstance(found, np.ndarray) else dict(found)


def arrays_of(areas: Areas | None, suffix: str = "") -> dict[str, np.ndarray]:
    return {name + suffix: np.asarray(a) for name, a in vars(areas).items()} if areas else {}


def areas_in(arrays: dict[str, np.ndarray], suffix: str = "") -> Areas | None:
    if f"runs{suffix}" not in arrays:
        return None
    rows, columns = arrays[f"shape{suffix}"].tolist()
    return Areas(arrays[f"runs{suffix}"], (rows, columns))


def _found(arrays: dict[str, np.ndarray], compartment: str) -> FieldDetections:
    damaged, unfamiliar, labelled = arrays["marks"].tolist()
    nuclei, areas = rows_in(arrays, NUCLEUS), areas_in(arrays)
    doubt = NO_DOUBT_KEPT
    if "doubt" in arrays:
        soft_dice, disagreement, unfound = arrays["doubt"].tolist()
        doubt = FieldDoubt(soft_dice, disagreement, unfound, arrays["maps"].tobytes())
    ink = shapely.from_wkb(arrays["ink"].tobytes()) if "ink" in arrays else None
    return FieldDetections(
        nuclei, areas, damaged, unfamiliar, labelled, Compartment(compartment), doubt, ink
    )
