"""Label revisions. Submitting adds one; none is ever overwritten."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sqlalchemy import (
    Connection,
    LargeBinary,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from dubito.editing.findings import Findings, Presence, as_text, from_text, having
from dubito.editing.raster import UNPAINTED, classes_in, pack, resized, unpack
from dubito.errors import DubitoError
from dubito.study.database import Database, in_chunks
from dubito.study.maps import THUMBNAIL_SHAPE
from dubito.study.records import Answer, Revision
from dubito.study.schema import drafts, groups, items, raters, revisions
from dubito.study.vocabulary import UNREVIEWED, Choice, Origin, Split, Status

_IN_FORCE = items.join(groups).join(revisions, revisions.c.id == items.c.revision_id)


@dataclass(frozen=True)
class LabelInForce:
    """The one label that a round takes for an item."""

    item_id: int
    revision_id: int
    class_ids: list[int]
    origin: str
    group_id: int
    is_led: bool
    """Whether it began as a prediction, or a whole image was labelled in sight of one."""
    findings: Findings
    """Empty for a raster."""


class Labels:
    def __init__(self, database: Database) -> None:
        self._database = database

    def submit(self, item_id: int, answer: Answer) -> None:
        """Store a person's answer in place of their draft."""
        values = _columns(answer)
        with self._database.writing() as connection:
            _insert(connection, {item_id: values})
            connection.execute(delete(drafts).where(drafts.c.item_id == item_id))

    def bring_in(self, answers: Mapping[int, Answer]) -> None:
        """Store many answers, by item id, all or none. Unfinished drafts are kept."""
        values = {item_id: _columns(answer) for item_id, answer in answers.items()}
        if not answers:
            return
        with self._database.writing(background=True) as connection:
            _insert(connection, values)

    def withdraw(self, item_id: int, rater: str) -> None:
        self.withdraw_all([item_id], rater, keep_drafts=False)

    def withdraw_all(self, item_ids: Sequence[int], rater: str, keep_drafts: bool = True) -> None:
        """Make the items unlabelled again. Each history keeps the label, and gains a blank one."""
        values = _columns(Answer({}, rater, Origin.DRAWN, Choice.REVIEW), may_be_blank=True)
        reopened = update(items).values(status=Status.OPEN, revision_id=None)
        with self._database.writing() as connection:
            for chunk in in_chunks(item_ids):
                _insert(connection, dict.fromkeys(chunk, values))
                if not keep_drafts:
                    connection.execute(delete(drafts).where(drafts.c.item_id.in_(chunk)))
                connection.execute(reopened.where(items.c.id.in_(chunk)))

    def model_count(self) -> int:
        """Of the labels that were accepted unseen."""
        query = select(func.count()).select_from(_IN_FORCE)
        with self._database.reading(background=True) as connection:
            return connection.execute(query.where(revisions.c.origin == Origin.MODEL)).scalar_one()

    def reviewed_count(self) -> int:
        query = select(func.count()).select_from(_IN_FORCE)
        with self._database.reading(background=True) as connection:
            return connection.execute(
                query.where(revisions.c.origin.not_in(UNREVIEWED))
            ).scalar_one()

    def in_force(self, split: Split | None = None, reportable: bool = False) -> list[LabelInForce]:
        """Each labelled item's latest label, in a fixed random order.

        Those of one split are for training or measuring, and leave out what no person has reviewed.
        `reportable` keeps the complete labels of items that were imported or drawn at random.
        What the Review queue brought up is harder than the rest, and strokes are easier.
        """
        query = select(
            items.c.id,
            items.c.group_id,
            (revisions.c.origin == Origin.ACCEPTED)
            | (revisions.c.prediction_shown & revisions.c.findings.is_not(None)),
            *(revisions.c[name] for name in ("id", "class_ids", "origin", "findings")),
        ).select_from(_IN_FORCE)
        if split is not None:
            query = query.where(groups.c.split == split, revisions.c.origin.not_in(UNREVIEWED))
        if reportable:
            past = revisions.alias()
            fair = past.c.choice.in_([Choice.RANDOM, Choice.IMPORT])
            query = query.where(
                exists().where(past.c.item_id == items.c.id, fair), revisions.c.complete
            )
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.order_by(items.c.shuffle)).all()
        return [
            LabelInForce(i, r, ids, how, group, led, from_text(text or "{}"))
            for i, group, led, r, ids, how, text in rows
        ]

    def newest_id(self) -> int:
        """Of the revisions that a model may learn from."""
        query = select(func.max(revisions.c.id)).where(revisions.c.origin.not_in(UNREVIEWED))
        with self._database.reading() as connection:
            return connection.scalar(query) or 0

    def raster(self, revision_id: int) -> np.ndarray:
        return unpack(self._cell(revision_id, "raster"))

    def findings(self, revision_id: int) -> Findings:
        return from_text(self._cell(revision_id, "findings"))

    def latest_imports(self) -> dict[int, tuple[str, Findings]]:
        """By item, the rater and the findings that were last imported for it."""
        query = select(revisions.c.item_id, revisions.c.findings, raters.c.name)
        query = query.join_from(revisions, raters).where(revisions.c.choice == Choice.IMPORT)
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.order_by(revisions.c.id))
            return {row.item_id: (row.name, from_text(row.findings)) for row in rows}

    def objects(self, revision_id: int) -> np.ndarray | None:
        packed = self._cell(revision_id, "objects")
        return None if packed is None else unpack(packed)

    def history(self, item_id: int) -> list[Revision]:
        """Oldest first."""
        return self._revisions(revisions.c.item_id == item_id)

    def revisions(self, revision_ids: Sequence[int]) -> dict[int, Revision]:
        found = (self._revisions(revisions.c.id.in_(chunk)) for chunk in in_chunks(revision_ids))
        return {revision.id: revision for some in found for revision in some}

    def _revisions(self, condition: Any) -> list[Revision]:
        light = [column for column in revisions.c if not isinstance(column.type, LargeBinary)]
        query = select(*light, raters.c.name).join_from(revisions, raters)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(condition).order_by(revisions.c.id)).all()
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
    if isinstance(marks := answer.marks, np.ndarray):
        values = _raster_columns(marks, answer.objects)
    elif marks or may_be_blank:
        values = {
            "complete": any(finding.presence != Presence.UNSURE for finding in marks.values()),
            "class_ids": having(marks, Presence.PRESENT),
            "findings": as_text(marks),
        }
    else:
        raise DubitoError("This item has no answer yet. Choose one, or skip it.")
    if not answer.rater.strip():
        raise DubitoError("A label needs the name of its rater.")
    return {
        "rater": answer.rater.strip(),
        "origin": answer.origin,
        "choice": answer.choice,
        "version_id": answer.version_id,
        "prediction_shown": answer.prediction_shown,
        "seconds": answer.seconds,
        "created_at": datetime.now(UTC),
        **values,
    }


def _raster_columns(raster: np.ndarray, objects: np.ndarray | None) -> dict[str, Any]:
    if not (class_ids := classes_in(raster)):
        raise DubitoError("Nothing is labelled on this item yet. Paint something, or skip it.")
    return {
        "complete": not (raster == UNPAINTED).any(),
        "class_ids": class_ids,
        "thumbnail": pack(resized(raster, THUMBNAIL_SHAPE).astype(np.int16)),
        "raster": pack(raster.astype(np.int16, copy=False)),
        "objects": None if objects is None else pack(objects),
    }


def _insert(connection: Connection, by_item: Mapping[int, dict[str, Any]]) -> None:
    names = dict.fromkeys(values["rater"] for values in by_item.values())
    rater_ids = {name: _rater_id(connection, name) for name in names}
    rows = [{"item_id": item_id, **values} for item_id, values in by_item.items()]
    for row in rows:
        row["rater_id"] = rater_ids[row.pop("rater")]
    made = connection.execute(
        insert(revisions).returning(revisions.c.id, revisions.c.item_id), rows
    )
    connection.execute(
        update(items).where(items.c.id == bindparam("item")).values(status=Status.LABELLED),
        [{"item": row.item_id, "revision_id": row.id} for row in made],
    )


def _rater_id(connection: Connection, name: str) -> int:
    known = connection.scalar(select(raters.c.id).where(raters.c.name == name))
    return (
        known or connection.execute(insert(raters).returning(raters.c.id), {"name": name}).one().id
    )
