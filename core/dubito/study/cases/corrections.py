"""Corrections of single nuclei. Each is on disk before it shows."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from dubito.quantify.corrections import Correction
from dubito.quantify.nuclei import NUCLEUS, Verdict
from dubito.quantify.scored_slide import joined
from dubito.quantify.stains import Stains
from dubito.quantify.stored_rows import rows_in, stored_rows
from dubito.study.cases.detections import packed, unpacked
from dubito.study.cases.slides import note_change
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, corrections, groups, items
from dubito.study.labels.revisions import rater_id
from dubito.study.vocabulary import Split

_IN_FORCE = ~corrections.c.is_from_audit | cases.c.amending.is_(None)
"""What an audit taught holds only while its slide is signed."""


class Corrections:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, slide_id: int, made: list[Correction], rater: str) -> None:
        with self._database.writing() as connection:
            add_corrections(connection, slide_id, made, rater)

    def take_back(self, slide_id: int, count: int) -> None:
        """The slide's last ones."""
        last = select(corrections.c.id).where(corrections.c.case_id == slide_id)
        last = last.order_by(corrections.c.id.desc()).limit(count)
        with self._database.writing() as connection:
            note_change(connection, slide_id)
            connection.execute(delete(corrections).where(corrections.c.id.in_(last)))

    def of(self, slide_id: int) -> tuple[Correction, ...]:
        """Oldest first."""
        return tuple(self._by_slide(corrections.c.case_id == slide_id).get(slide_id, ()))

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
            found[row.case_id].append(
                Correction(Verdict(row.verdict), nuclei[:1], nuclei[1:], stains, row.downsample)
            )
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
            "is_from_audit": is_from_audit,
            "nuclei": packed(stored_rows(joined([c.nucleus, c.peers], NUCLEUS))),
        }
        for c in made
    ]
    note_change(connection, slide_id)
    shared = {"rater_id": rater_id(connection, rater), "created_at": datetime.now(UTC)}
    connection.execute(insert(corrections).values(case_id=slide_id, **shared), rows)
