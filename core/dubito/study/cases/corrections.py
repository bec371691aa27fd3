"""Corrections of single nuclei. Each is on disk before it shows."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Text, cast, delete, func, insert, select

from dubito.quantify.corrections import Correction
from dubito.quantify.nuclei import NUCLEUS, Verdict
from dubito.quantify.scored_slide import joined
from dubito.quantify.stains import Stains
from dubito.quantify.stored_rows import rows_in, stored_rows
from dubito.study.cases.detections import packed, unpacked
from dubito.study.cases.slides import note_change
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, corrections, groups, items, raters
from dubito.study.labels.revisions import rater_id
from dubito.study.vocabulary import Split

_IN_FORCE = ~corrections.c.is_from_audit | cases.c.amending.is_(None)
"""What an audit taught holds only while its slide is signed."""
_KEY = func.coalesce(corrections.c.key, cast(corrections.c.id, Text))


class Corrections:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, slide_id: int, made: list[Correction], rater: str) -> None:
        with self._database.writing() as connection:
            add_corrections(connection, slide_id, made, rater)

    def take_back(self, slide_id: int, keys: Sequence[str], rater: str) -> None:
        """Those of them that the rater made."""
        theirs = corrections.c.case_id == slide_id, corrections.c.key.in_(keys)
        with self._database.writing() as connection:
            note_change(connection, slide_id)
            is_own = corrections.c.rater_id == rater_id(connection, rater)
            connection.execute(delete(corrections).where(*theirs, is_own))

    def of(self, slide_id: int, known: Sequence[Correction] = ()) -> tuple[Correction, ...]:
        """Oldest first. Those that are `known` are not read again."""
        theirs = corrections.c.case_id == slide_id
        query = select(corrections.c.id, _KEY).join(cases).where(theirs, _IN_FORCE)
        with self._database.reading(background=True) as connection:
            listed = connection.execute(query.order_by(corrections.c.id)).all()
        found = {correction.key: correction for correction in known}
        if lacking := [number for number, key in listed if key not in found]:
            newer = self._by_slide(theirs & (corrections.c.id >= lacking[0])).get(slide_id, ())
            found = {correction.key: correction for correction in newer} | found
        return tuple(found[key] for _, key in listed if key in found)

    def raters_other_than(self, slide_id: int, rater: str) -> dict[str, str]:
        """By key, who made each of the slide's corrections that is not this rater's."""
        query = select(_KEY, raters.c.name).join_from(corrections, raters)
        query = query.where(corrections.c.case_id == slide_id, raters.c.name != rater)
        with self._database.reading(background=True) as connection:
            return {row[0]: row.name for row in connection.execute(query)}

    def recent(
        self, limit: int, marker: str | None = None, to_train: bool = False
    ) -> dict[int, list[Correction]]:
        """The last ones of a marker, or of the study, by slide and oldest first.

        `to_train` leaves out any slide that has an item which is held out to measure the network.
        """
        last = select(corrections.c.id).join(cases).where(_IN_FORCE)
        last = last.order_by(corrections.c.id.desc()).limit(limit)
        if marker is not None:
            last = last.where(cases.c.marker == marker)
        if to_train:
            held_out = select(items.c.image_id).join(groups).where(groups.c.split != Split.TRAIN)
            last = last.where(cases.c.image_id.not_in(held_out))
        return self._by_slide(corrections.c.id.in_(last))

    def stamp(self, marker: str) -> tuple[int, int]:
        """It changes with any of the marker's."""
        query = select(func.count(), func.sum(corrections.c.id)).join_from(corrections, cases)
        query = query.where(cases.c.marker == marker, _IN_FORCE)
        with self._database.reading(background=True) as connection:
            count, ids = connection.execute(query).one()
        return count, ids or 0

    def _by_slide(self, condition: Any) -> dict[int, list[Correction]]:
        query = select(corrections).join(cases).where(condition, _IN_FORCE)
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.order_by(corrections.c.id)).all()
        found = defaultdict(list)
        for row in rows:
            nuclei = rows_in(unpacked(row.nuclei), NUCLEUS)
            stains = row.stains and Stains.from_stored(row.stains)
            said = Verdict(row.verdict), nuclei[:1], nuclei[1:], stains, row.downsample
            found[row.case_id].append(Correction(*said, key=row.key or str(row.id)))
        return dict(found)


def forget_audit_lessons(connection: Connection, slide_ids: list[int]) -> None:
    theirs = corrections.c.case_id.in_(slide_ids)
    connection.execute(delete(corrections).where(theirs, corrections.c.is_from_audit))


def add_corrections(
    connection: Connection,
    slide_id: int,
    made: list[Correction],
    rater: str,
    is_from_audit: bool = False,
) -> None:
    rows = [
        {
            "verdict": c.verdict.value,
            "key": c.key,
            "is_from_audit": is_from_audit,
            "nuclei": packed(stored_rows(joined([c.nucleus, c.peers], NUCLEUS))),
        }
        for c in made
    ]
    note_change(connection, slide_id)
    shared = {"rater_id": rater_id(connection, rater), "created_at": datetime.now(UTC)}
    connection.execute(insert(corrections).values(case_id=slide_id, **shared), rows)
