"""Adding revisions, and deciding which label is then in force."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, insert, select, update

from dubito.editing.findings import Findings, Presence, as_text, from_text, having
from dubito.editing.merges import Merges, merged_findings, merged_raster
from dubito.editing.raster import UNPAINTED, classes_in, pack, resized, unpack
from dubito.errors import DubitoError
from dubito.metrics.agreement import agreement
from dubito.study.database import in_chunks
from dubito.study.maps import THUMBNAIL_SHAPE
from dubito.study.records import Answer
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
        "is_opinion": answer.is_opinion and answer.origin not in UNREVIEWED,
        "restores_id": answer.restores_id,
        "created_at": datetime.now(UTC),
        **values,
    }


def add_revisions(
    connection: Connection, by_item: Mapping[int, dict[str, Any]], merges: Merges
) -> None:
    """An opinion takes the place of its rater's last. It leaves a settled label in force."""
    rater_ids = {
        name: rater_id(connection, name) for name in {v["rater"] for v in by_item.values()}
    }
    for chunk in in_chunks(list(by_item)):
        rows = {item_id: {"item_id": item_id, **by_item[item_id]} for item_id in chunk}
        for row in rows.values():
            row["rater_id"] = rater_ids[row.pop("rater")]
        opinions = {item_id: row for item_id, row in rows.items() if row["is_opinion"]}
        agreements = _compare(connection, opinions, merges)
        in_force = select(items.c.id).join(revisions, revisions.c.id == items.c.revision_id)
        is_settled = items.c.id.in_(opinions) & (revisions.c.choice == Choice.SETTLED)
        settled = set(connection.scalars(in_force.where(is_settled)))
        adding = insert(revisions).returning(revisions.c.item_id, revisions.c.id)
        changes = [
            {"item": item_id, "revision_id": made, "agreement": agreements.get(item_id)}
            for item_id, made in connection.execute(adding, list(rows.values()))
            if item_id not in settled
        ]
        if changes:
            changing = update(items).where(items.c.id == bindparam("item"))
            connection.execute(changing.values(status=Status.LABELLED), changes)


def marks_of(raster: bytes | None, findings: str | None, merges: Merges) -> np.ndarray | Findings:
    if raster is not None:
        return merged_raster(unpack(raster), merges)
    return merged_findings(from_text(findings or "{}"), merges)


def rater_id(connection: Connection, name: str) -> int:
    known = connection.scalar(select(raters.c.id).where(raters.c.name == name))
    return (
        known or connection.execute(insert(raters).returning(raters.c.id), {"name": name}).one().id
    )


def _compare(
    connection: Connection, opinions: Mapping[int, dict[str, Any]], merges: Merges
) -> dict[int, float]:
    """For each item, the lowest agreement with another rater. The rater's own last one ends."""
    found, replaced = defaultdict(list), []
    query = select(*(revisions.c[k] for k in ("id", "item_id", "rater_id", "raster", "findings")))
    standing = query.where(revisions.c.item_id.in_(opinions), revisions.c.is_opinion)
    for old in connection.execute(standing):
        if (new := opinions[old.item_id])["rater_id"] == old.rater_id:
            replaced.append(old.id)
            continue
        ours = marks_of(new.get("raster"), new.get("findings"), merges)
        if (value := agreement(ours, marks_of(old.raster, old.findings, merges))) is not None:
            found[old.item_id].append(value)
    if replaced:
        connection.execute(
            update(revisions).where(revisions.c.id.in_(replaced)), {"is_opinion": False}
        )
    return {item_id: min(values) for item_id, values in found.items()}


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
