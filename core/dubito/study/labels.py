"""Label revisions. Submitting adds one; none is ever overwritten."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection, LargeBinary, delete, exists, func, insert, select, update

from dubito.editing.raster import UNPAINTED, blank, classes_in, pack, resized, unpack
from dubito.errors import DubitoError
from dubito.study.database import Database
from dubito.study.maps import THUMBNAIL_SHAPE
from dubito.study.records import Answer, Revision
from dubito.study.schema import drafts, groups, items, raters, revisions
from dubito.study.vocabulary import Choice, Origin, Split, Status

_IN_FORCE = items.join(groups).join(revisions, revisions.c.id == items.c.revision_id)


@dataclass(frozen=True)
class LabelInForce:
    """The one label that a round takes for an item."""

    item_id: int
    revision_id: int
    class_ids: list[int]
    origin: str


class Labels:
    def __init__(self, database: Database) -> None:
        self._database = database

    def submit(self, item_id: int, answer: Answer) -> None:
        """Store a person's answer in place of their draft."""
        values = _columns(answer)
        with self._database.writing() as connection:
            _insert(connection, item_id, answer.rater, values)
            connection.execute(delete(drafts).where(drafts.c.item_id == item_id))

    def bring_in(self, answers: Mapping[int, Answer]) -> None:
        """Store imported answers, by item id, all or none. Unfinished drafts are kept."""
        values = {item_id: _columns(answer) for item_id, answer in answers.items()}
        if not answers:
            return
        with self._database.writing(background=True) as connection:
            for item_id, answer in answers.items():
                _insert(connection, item_id, answer.rater, values[item_id])

    def withdraw(self, item_id: int, rater: str) -> None:
        """Make the item unlabelled again. Its history keeps the label, and gains a blank one."""
        values = _columns(
            Answer(blank((1, 1)), rater, Origin.DRAWN, Choice.REVIEW), may_be_blank=True
        )
        with self._database.writing() as connection:
            _insert(connection, item_id, rater, values)
            connection.execute(delete(drafts).where(drafts.c.item_id == item_id))
            reopened = update(items).values(status=Status.OPEN, revision_id=None)
            connection.execute(reopened.where(items.c.id == item_id))

    def in_force(self, split: Split | None = None, reportable: bool = False) -> list[LabelInForce]:
        """Each labelled item's latest label, in a fixed random order.

        `reportable` keeps the complete labels of items that were imported or drawn at random.
        What the Review queue brought up is harder than the rest, and strokes are easier.
        """
        query = select(
            items.c.id, revisions.c.id, revisions.c.class_ids, revisions.c.origin
        ).select_from(_IN_FORCE)
        if split is not None:
            query = query.where(groups.c.split == split)
        if reportable:
            past = revisions.alias()
            fair = past.c.choice.in_([Choice.RANDOM, Choice.IMPORT])
            query = query.where(
                exists().where(past.c.item_id == items.c.id, fair), revisions.c.complete
            )
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.order_by(items.c.shuffle)).all()
        return [LabelInForce(*row) for row in rows]

    def newest_id(self) -> int:
        with self._database.reading() as connection:
            return connection.scalar(select(func.max(revisions.c.id))) or 0

    def raster(self, revision_id: int) -> np.ndarray:
        return unpack(self._cell(revision_id, "raster"))

    def objects(self, revision_id: int) -> np.ndarray | None:
        packed = self._cell(revision_id, "objects")
        return None if packed is None else unpack(packed)

    def history(self, item_id: int) -> list[Revision]:
        """Oldest first."""
        light = [column for column in revisions.c if not isinstance(column.type, LargeBinary)]
        query = select(*light, raters.c.name).join_from(revisions, raters)
        with self._database.reading() as connection:
            rows = connection.execute(
                query.where(revisions.c.item_id == item_id).order_by(revisions.c.id)
            ).all()
        return [
            Revision(
                id=row.id,
                item_id=row.item_id,
                rater=row.name,
                origin=Origin(row.origin),
                choice=Choice(row.choice),
                version_id=row.version_id,
                prediction_shown=row.prediction_shown,
                seconds=row.seconds,
                complete=row.complete,
                created_at=row.created_at.replace(tzinfo=UTC),
            )
            for row in rows
        ]

    def _cell(self, revision_id: int, column: str) -> Any:
        with self._database.reading() as connection:
            query = select(revisions.c[column]).where(revisions.c.id == revision_id)
            return connection.execute(query).scalar_one()


def _columns(answer: Answer, may_be_blank: bool = False) -> dict[str, Any]:
    class_ids = classes_in(answer.raster)
    if not class_ids and not may_be_blank:
        raise DubitoError("Nothing is labelled on this item yet. Paint something, or skip it.")
    if not answer.rater.strip():
        raise DubitoError("A label needs the name of its rater.")
    return {
        "origin": answer.origin,
        "choice": answer.choice,
        "version_id": answer.version_id,
        "prediction_shown": answer.prediction_shown,
        "seconds": answer.seconds,
        "complete": not (answer.raster == UNPAINTED).any(),
        "class_ids": class_ids,
        "created_at": datetime.now(UTC),
        "thumbnail": pack(resized(answer.raster, THUMBNAIL_SHAPE).astype(np.int16)),
        "raster": pack(answer.raster.astype(np.int16, copy=False)),
        "objects": None if answer.objects is None else pack(answer.objects),
    }


def _insert(connection: Connection, item_id: int, rater: str, values: dict[str, Any]) -> None:
    rater_id = connection.scalar(select(raters.c.id).where(raters.c.name == rater.strip()))
    if rater_id is None:
        rater_id = connection.scalar(insert(raters).returning(raters.c.id), {"name": rater.strip()})
    revision_id = connection.scalar(
        insert(revisions).returning(revisions.c.id),
        {"item_id": item_id, "rater_id": rater_id, **values},
    )
    connection.execute(
        update(items)
        .where(items.c.id == item_id)
        .values(status=Status.LABELLED, revision_id=revision_id)
    )
