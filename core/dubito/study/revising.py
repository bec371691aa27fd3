"""Adding revisions: which are opinions, which settle a dispute, and which is then in force.

An opinion is a rater's own view of an item. They may amend it until somebody else has given one.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import combinations
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, bindparam, insert, select, update

from dubito.editing.findings import Findings, Presence, as_text, from_text, having
from dubito.editing.merges import Merges, merged_findings, merged_raster
from dubito.editing.raster import UNPAINTED, classes_in, pack, resized, unpack
from dubito.errors import DubitoError
from dubito.metrics.agreement import agreement
from dubito.study.counts import forget_around
from dubito.study.database import in_chunks
from dubito.study.maps import THUMBNAIL_SHAPE
from dubito.study.records import DISPUTED_BELOW, Answer
from dubito.study.schema import items, raters, revisions
from dubito.study.vocabulary import UNREVIEWED, Choice, Status


def columns_of(answer: Answer, may_be_blank: bool = False) -> dict[str, Any]:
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
        "amends": answer.amends,
        "restores_id": answer.restores_id,
        "created_at": (answer.created_at or datetime.now(UTC)).astimezone(UTC),
        **values,
    }


def add_revisions(
    connection: Connection, by_item: Mapping[int, dict[str, Any]], merges: Merges
) -> None:
    rater_ids = {
        name: rater_id(connection, name) for name in {v["rater"] for v in by_item.values()}
    }
    for chunk in in_chunks(list(by_item)):
        opinions, rows, displacing = _opinions(connection, chunk), [], set()
        query = select(items.c.id, items.c.agreement, revisions.c.choice, revisions.c.complete)
        query = query.outerjoin(revisions, revisions.c.id == items.c.revision_id)
        for item in connection.execute(query.where(items.c.id.in_(chunk)).order_by(items.c.id)):
            rows.append(row := {"item_id": item.id, **by_item[item.id]})
            row["rater_id"] = rater_ids[row.pop("rater")]
            if _decide(row, item, opinions[item.id]):
                displacing.add(item.id)
        given = {row["item_id"]: row["rater_id"] for row in rows if row["is_opinion"]}
        replaced = [old.id for k in given for old in opinions[k] if old.rater_id == given[k]]
        connection.execute(
            update(revisions).where(revisions.c.id.in_(replaced)), {"is_opinion": False}
        )
        made = connection.execute(
            insert(revisions).returning(revisions.c.item_id, revisions.c.id), rows
        )
        if changes := [{"item": k, "revision_id": new} for k, new in made if k in displacing]:
            changing = update(items).where(items.c.id == bindparam("item"))
            connection.execute(changing.values(status=Status.LABELLED, agreement=None), changes)
        forget_around(connection, list(displacing))
        compare_raters(connection, [k for k in displacing & given.keys() if opinions[k]], merges)


def _decide(row: dict[str, Any], item: Any, opinions: list[Row[Any]]) -> bool:
    """Fill in what kind of revision it is. Returns whether it comes into force."""
    is_shared = any(opinion.rater_id != row["rater_id"] for opinion in opinions)
    is_correction, was_settled = row.pop("amends") and is_shared, item.choice == Choice.SETTLED
    is_blank = row.get("findings") == "{}"
    row["is_opinion"] = not (is_correction or is_blank or row["origin"] in UNREVIEWED)
    is_disputed = item.agreement is not None and item.agreement < DISPUTED_BELOW
    if is_correction and (is_disputed or was_settled):
        row["choice"] = Choice.SETTLED
    says_less = row["choice"] == Choice.SECOND_OPINION and item.complete and not row["complete"]
    return not (says_less or (was_settled and row["is_opinion"]))


def compare_raters(connection: Connection, item_ids: Sequence[int], merges: Merges) -> None:
    """Store the lowest agreement between any two opinions of each item."""
    for item_id, opinions in _opinions(connection, item_ids, with_marks=True).items():
        marks = [marks_of(opinion.raster, opinion.findings, merges) for opinion in opinions]
        values = [
            value for a, b in combinations(marks, 2) if (value := agreement(a, b)) is not None
        ]
        if values:
            connection.execute(
                update(items).where(items.c.id == item_id), {"agreement": min(values)}
            )


def marks_of(raster: bytes | None, findings: str | None, merges: Merges) -> np.ndarray | Findings:
    if raster is not None:
        return merged_raster(unpack(raster), merges)
    return merged_findings(from_text(findings or "{}"), merges)


def rater_id(connection: Connection, name: str) -> int:
    known = connection.scalar(select(raters.c.id).where(raters.c.name == name))
    return (
        known or connection.execute(insert(raters).returning(raters.c.id), {"name": name}).one().id
    )


def _opinions(
    connection: Connection, item_ids: Sequence[int], with_marks: bool = False
) -> dict[int, list[Row[Any]]]:
    names, found = (
        ("id", "item_id", "rater_id", *["raster", "findings"] * with_marks),
        defaultdict(list),
    )
    query = select(*(revisions.c[name] for name in names)).where(revisions.c.is_opinion)
    for row in (
        connection.execute(query.where(revisions.c.item_id.in_(item_ids))) if item_ids else ()
    ):
        found[row.item_id].append(row)
    return found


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
