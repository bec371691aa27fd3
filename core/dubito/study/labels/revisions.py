"""Adding revisions: which are opinions, which settle a dispute, and which is then in force.

An opinion is a rater's own view of an item. The first rater's stays in force until somebody
corrects it, or settles a disagreement. A model's answer never takes the place of a person's.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import combinations
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, case, func, insert, select, update

from dubito.editing.findings import (
    NO_FINDINGS_TEXT,
    Findings,
    Presence,
    as_text,
    by_model,
    by_people,
    from_text,
    having,
)
from dubito.editing.merges import Merges, merged_findings, merged_raster
from dubito.editing.raster import UNPAINTED, classes_in, pack, resized, unpack
from dubito.errors import DubitoError
from dubito.metrics.agreement import agreement
from dubito.study.blindness import OPEN_RANDOM_CHECK
from dubito.study.caches.maps import THUMBNAIL_SHAPE
from dubito.study.cases.detections import forget_around
from dubito.study.db.database import in_chunks
from dubito.study.db.schema import frozen, items, raters, revisions
from dubito.study.labels.late_imports import dhc_percentiles
from dubito.study.records import DISPUTED_BELOW, LabelSubmission
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason, Status

WITHDRAWAL = NO_FINDINGS_TEXT
"""In any task, a revision that withdraws the label has this for its findings."""
NEWEST_ID = (
    select(func.max(revisions.c.id))
    .where(revisions.c.item_id == items.c.id, revisions.c.check_number.is_(None))
    .correlate(items)
    .scalar_subquery()
)
_newest = revisions.alias("newest")
PROPOSAL_ID = (
    select(_newest.c.id)
    .where(
        items.c.revision_id.is_(None),
        _newest.c.id == NEWEST_ID,
        _newest.c.findings.is_distinct_from(WITHDRAWAL),
    )
    .correlate(items)
    .scalar_subquery()
)
"""Of an unlabelled item: an imported answer, or some accepted findings, that wait for a person."""

_STANDING = select(
    items.c.id,
    items.c.status,
    items.c.agreement,
    items.c.revision_id,
    revisions.c.origin,
    revisions.c.choice,
    revisions.c.rater_id,
    frozen.c.is_blind.label("is_spot_check"),
    OPEN_RANDOM_CHECK.label("is_random_check"),
).select_from(
    items.outerjoin(revisions, revisions.c.id == items.c.revision_id).outerjoin(
        frozen, frozen.c.item_id == items.c.id
    )
)


def columns_of(answer: LabelSubmission, may_be_blank: bool = False) -> dict[str, Any]:
    if isinstance(marks := answer.marks, np.ndarray):
        values = _raster_columns(marks, answer.objects)
    elif marks or may_be_blank:
        own = by_people(marks)
        values = {
            "complete": any(finding.presence != Presence.UNSURE for finding in own.values()),
            "class_ids": having(own, Presence.PRESENT),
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
        "check_number": answer.check_number,
        "created_at": (answer.created_at or datetime.now(UTC)).astimezone(UTC),
        **values,
    }


def next_import_id(connection: Connection) -> int:
    """An import is numbered after its first revision."""
    return (connection.scalar(select(func.max(revisions.c.id))) or 0) + 1


def add_revisions(
    connection: Connection,
    by_item: Mapping[int, dict[str, Any]],
    merges: Merges,
    import_id: int | None = None,
    keeps_dispute: bool = False,
) -> set[int]:
    """Returns the items on which the new revision is in force, or else waits as a proposal.

    With `keeps_dispute`, an amendment leaves its item's disagreement for somebody else to settle.
    """
    rater_ids = {
        name: rater_id(connection, name) for name in {v["rater"] for v in by_item.values()}
    }
    imported = [k for k, row in by_item.items() if row["choice"] == SelectionReason.IMPORT]
    percentiles, changed = dhc_percentiles(connection, imported), set()
    import_id = import_id or next_import_id(connection)
    for chunk in in_chunks(list(by_item)):
        opinions = _opinions(connection, chunk)
        rows, displacing, resolved, contested, replaced, checked = [], [], [], [], [], []
        standing = _STANDING.where(items.c.id.in_(chunk)).order_by(items.c.id)
        for item in connection.execute(standing).all():
            row = {"item_id": item.id, **by_item[item.id]}
            row["rater_id"] = rater_ids[row.pop("rater")]
            is_import = row["choice"] == SelectionReason.IMPORT
            row["dhc_percentile"] = percentiles.get(item.id)
            row["import_id"] = import_id if is_import else None
            row["was_spot_check"] = is_import and bool(item.is_spot_check)
            own = [old.id for old in opinions[item.id] if old.rater_id == row["rater_id"]]
            displaces = _decide(row, item, len(opinions[item.id]) > len(own), keeps_dispute)
            rows.append(row)
            if row["choice"] == SelectionReason.RANDOM or row["check_number"] is not None:
                checked.append(item.id)
            if displaces:
                displacing.append(item.id)
            if displaces and (row["is_opinion"] or not (is_import or keeps_dispute)):
                resolved.append(item.id)
            if displaces or item.revision_id is None:
                changed.add(item.id)
            if row["is_opinion"]:
                replaced += own
                if opinions[item.id] and item.choice != SelectionReason.SETTLED:
                    contested.append(item.id)
        if not rows:
            continue
        connection.execute(
            update(revisions).where(revisions.c.id.in_(replaced)), {"is_opinion": False}
        )
        connection.execute(insert(revisions), rows)
        _close_questions(connection, checked)
        labelled = update(items).values(status=Status.LABELLED, revision_id=NEWEST_ID)
        connection.execute(labelled.where(items.c.id.in_(displacing)))
        connection.execute(update(items).where(items.c.id.in_(resolved)).values(agreement=None))
        forget_around(connection, displacing)
        compare_raters(connection, contested, merges)
    return changed


def _close_questions(connection: Connection, item_ids: Sequence[int]) -> None:
    """Whoever answers a check has dealt with any question about it."""
    status = case((items.c.revision_id.is_(None), Status.OPEN), else_=Status.LABELLED)
    asked_about = items.c.id.in_(item_ids), items.c.status == Status.REFERRED
    if item_ids:
        connection.execute(update(items).where(*asked_about).values(status=status))


def withdraw_labels(connection: Connection, item_ids: Sequence[int], rater: str) -> None:
    """Make the items unlabelled again. Each history keeps the label, and gains a blank one."""
    blank = LabelSubmission({}, rater, Origin.DRAWN, SelectionReason.REVIEW)
    values = columns_of(blank, may_be_blank=True)
    reopened = update(items).values(status=Status.OPEN, revision_id=None)
    void = update(revisions).values(is_opinion=False)
    for chunk in in_chunks(item_ids):
        # A withdrawal is compared with no label, so merged classes do not matter.
        add_revisions(connection, dict.fromkeys(chunk, values), merges={})
        connection.execute(void.where(revisions.c.item_id.in_(chunk)))
        connection.execute(reopened.where(items.c.id.in_(chunk)))


def _decide(row: dict[str, Any], item: Any, is_shared: bool, keeps_dispute: bool) -> bool:
    """Fill in what kind of revision it is. Returns whether it comes into force.

    `is_shared` is whether another rater has an opinion of the item.
    """
    amends, is_import = row.pop("amends"), row["choice"] == SelectionReason.IMPORT
    row["is_opinion"] = False
    if row["check_number"] is not None:
        return False
    if row["origin"] in UNREVIEWED:
        return _may_stand_unreviewed(row, item)
    is_model_assisted = row["origin"] == Origin.ACCEPTED or row["prediction_shown"]
    if is_import and is_model_assisted and item.is_spot_check:
        return False
    was_settled = item.choice == SelectionReason.SETTLED
    if amends and is_shared:
        is_disputed = item.agreement is not None and item.agreement < DISPUTED_BELOW
        # Whoever made a file was not shown both opinions.
        if was_settled or (is_disputed and not (is_import or keeps_dispute)):
            row["choice"] = SelectionReason.SETTLED
        return True
    if row.get("findings") == WITHDRAWAL:
        return True
    row["is_opinion"] = True
    if item.revision_id is None or item.origin in UNREVIEWED:
        return True
    is_own = row["rater_id"] == item.rater_id and row["choice"] != SelectionReason.SECOND_OPINION
    return not was_settled and (amends or is_own)


def _may_stand_unreviewed(row: dict[str, Any], item: Any) -> bool:
    """Only where no person has answered, and no check waits for one.

    The model's answers for only some findings leave the item open for the others.
    """
    is_part = by_model(from_text(row.get("findings") or NO_FINDINGS_TEXT))
    if row["origin"] == Origin.PREDICTED or is_part or item.is_spot_check or item.is_random_check:
        return False
    if item.revision_id is None:
        return item.status in (Status.OPEN, Status.SKIPPED)
    is_confirmed_here = item.origin == Origin.BULK and row["choice"] == SelectionReason.REVIEW
    is_outdone = row["origin"] == Origin.BULK and (item.origin == Origin.MODEL or is_confirmed_here)
    return bool(is_outdone or (item.origin == row["origin"] and item.choice == row["choice"]))


def compare_raters(connection: Connection, item_ids: Sequence[int], merges: Merges) -> None:
    """Store the lowest agreement among each item's label and the opinions that stand against it."""
    if not item_ids:
        return
    is_label = revisions.c.id == items.c.revision_id
    query = (
        select(revisions, is_label.label("is_label"))
        .join(items, items.c.id == revisions.c.item_id)
        .where(items.c.id.in_(item_ids), is_label | revisions.c.is_opinion)
    )
    by_item = defaultdict(list)
    for row in connection.execute(query):
        by_item[row.item_id].append(row)
    for item_id, rows in by_item.items():
        if label := next((row for row in rows if row.is_label), None):
            lowest = _lowest_agreement(label, [row for row in rows if not row.is_label], merges)
            connection.execute(update(items).where(items.c.id == item_id), {"agreement": lowest})


def _lowest_agreement(label: Row[Any], opinions: list[Row[Any]], merges: Merges) -> float | None:
    if not label.is_opinion and label.choice != SelectionReason.IMPORT:
        # A correction made in the window has dealt with the opinions before it.
        opinions = [opinion for opinion in opinions if opinion.id > label.id]
    if not label.complete and any(opinion.complete for opinion in opinions):
        return 0  # The fuller answer would otherwise never be put to a person.
    marks = [marks_of(row.raster, row.findings, merges) for row in (label, *opinions)]
    values = (agreement(a, b) for a, b in combinations(marks, 2))
    return min((value for value in values if value is not None), default=None)


def marks_of(raster: bytes | None, findings: str | None, merges: Merges) -> np.ndarray | Findings:
    if raster is not None:
        return merged_raster(unpack(raster), merges)
    return merged_findings(from_text(findings or NO_FINDINGS_TEXT), merges)


def rater_id(connection: Connection, name: str) -> int:
    query = select(raters.c.id).where(raters.c.name == name)
    if connection.scalar(query) is None:
        connection.execute(insert(raters), {"name": name})
    return connection.execute(query).scalar_one()


def _opinions(connection: Connection, item_ids: Sequence[int]) -> dict[int, list[Any]]:
    query = select(revisions.c.id, revisions.c.item_id, revisions.c.rater_id)
    found = defaultdict(list)
    for row in connection.execute(
        query.where(revisions.c.is_opinion, revisions.c.item_id.in_(item_ids))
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
