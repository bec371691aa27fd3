"""Audits of scores: each slide's frozen count, each pool's frames, and the answers.

A draw holds for one `coverage`: these slides with the regions that people gave them. An answer
holds for its frame in any draw. Nothing is overwritten, so undoing a change of regions brings its
audit back.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, replace
from datetime import UTC, datetime

import numpy as np
import shapely
from sqlalchemy import Connection, delete, insert, select, tuple_, union, update

from dubito.errors import DubitoError
from dubito.quantify.audit.estimator import audited_index
from dubito.quantify.audit.frames import Cell, Frame, stored_cells, tally_of
from dubito.quantify.audit.grid import FrozenCount, Grid
from dubito.quantify.audit.sampling import LOOK_LEVEL, FrameSample
from dubito.quantify.scores import AuditedIndex
from dubito.study.cases.assignments import POOLED_BY
from dubito.study.cases.detections import packed, unpacked
from dubito.study.cases.slides import Slide, note_change, require_unsigned
from dubito.study.cases.tumour import painted_out
from dubito.study.db.database import Database
from dubito.study.db.schema import audit_answers, audit_counts, audits, cases, raters, regions
from dubito.study.labels.revisions import rater_id


@dataclass(frozen=True)
class FrameAnswer:
    cells: tuple[Cell, ...]
    rater: str


@dataclass(frozen=True, kw_only=True)
class AuditProgress:
    """Where the audit of a pool stands, for its slides and regions as they are."""

    index: AuditedIndex | None = None
    """At a person's last look, or else from a table."""
    answered: int = 0
    """How many of the first frames a person has answered."""
    next_look: int | None = None
    """None until the frames are drawn, and after the last look."""
    is_outdated: bool = False
    """Whether a person's answers were given for other slides or regions."""

    @property
    def is_by_person(self) -> bool:
        return self.index is not None and not self.index.is_from_table

    @property
    def is_begun(self) -> bool:
        return self.answered > 0 or self.is_outdated


def progress_of(sample: FrameSample, answers: Sequence[FrameAnswer | None]) -> AuditProgress:
    """`answers` are in the order of the frames. Only a whole look gives an index."""
    given = list(filter(None, answers[: [*answers, None].index(None)]))
    looked = given[: max((look for look in sample.looks if look <= len(given)), default=0)]
    tallies, names = [tally_of(a.cells) for a in looked], [a.rater for a in looked]
    return AuditProgress(
        index=audited_index(sample, tallies, LOOK_LEVEL, names) if looked else None,
        answered=len(given),
        next_look=next((look for look in sample.looks if look > len(given)), None),
    )


class Audits:
    """A pool is given as its slides that count. A signed slide refuses every change."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def slide_ids(self) -> set[int]:
        """Every pool that has an audit has one of these."""
        query = union(select(audits.c.case_id), select(audit_answers.c.case_id))
        with self._database.reading(background=True) as connection:
            return set(connection.scalars(query))

    def coverage(self, slides: Sequence[Slide]) -> str:
        """It changes with the pool's slides, and with what people have ruled out of any of them."""
        digest = hashlib.sha256()
        with self._database.reading(background=True) as connection:
            for slide in sorted(slides, key=lambda slide: slide.id):
                drawn = select(regions.c.includes, regions.c.outline).where(
                    regions.c.case_id == slide.id
                )
                core = connection.scalar(select(cases.c.outline).where(cases.c.id == slide.id))
                digest.update(b"slide %d " % slide.id + (core or b""))
                digest.update(painted_out(connection, slide.id))
                for includes, outline in sorted(map(tuple, connection.execute(drawn))):
                    digest.update(b"region %d " % includes + outline)
        return digest.hexdigest()

    def progress(self, slides: Sequence[Slide]) -> AuditProgress:
        query = select(audits.c.sample, audits.c.frame_keys, audits.c.from_table)
        query = query.where(audits.c.coverage == self.coverage(slides)).order_by(audits.c.id.desc())
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query).all()
        answers = self.answers(slides)
        found = AuditProgress(is_outdated=bool(answers))
        if drawn := next((row for row in rows if row.sample), None):
            found = progress_of(
                FrameSample(**drawn.sample), list(map(answers.get, drawn.frame_keys))
            )
        if found.index is None and (stored := next((r for r in rows if r.from_table), None)):
            return replace(found, index=AuditedIndex.from_stored(stored.from_table))
        return found

    def frames(self, coverage: str) -> tuple[list[Frame], FrameSample] | None:
        query = select(audits).where(audits.c.coverage == coverage, audits.c.sample.is_not(None))
        with self._database.reading(background=True) as connection:
            row = connection.execute(query.order_by(audits.c.id.desc())).first()
        return row and (list(map(Frame.from_stored, row.frames)), FrameSample(**row.sample))

    def answers_in_result(self, slides: Sequence[Slide]) -> list[tuple[Frame, FrameAnswer]]:
        """Those of a person's last look. No result has shown what any later ones say."""
        progress, drawn = self.progress(slides), self.frames(self.coverage(slides))
        if not (drawn and progress.index and progress.is_by_person):
            return []
        answers = self.answers(slides)
        return [(frame, answers[frame.key]) for frame in drawn[0][: progress.index.frames]]

    def frozen_count(self, slide_id: int) -> FrozenCount | None:
        query = select(audit_counts.c.content).where(audit_counts.c.case_id == slide_id)
        with self._database.reading(background=True) as connection:
            if (content := connection.scalar(query)) is None:
                return None
        arrays = unpacked(content)
        seed, *grid = arrays["grid"].tolist()
        region = shapely.from_wkb(arrays["region"].tobytes())
        return FrozenCount(seed, Grid(*grid), region, arrays["frames"])

    def store_draw(
        self,
        coverage: str,
        counts: dict[int, FrozenCount],
        frames: list[Frame],
        sample: FrameSample,
    ) -> None:
        """`counts` are by slide."""
        values = {
            "case_id": min(counts),
            "coverage": coverage,
            "sample": asdict(sample),
            "frame_keys": [frame.key for frame in frames],
            "frames": [frame.stored() for frame in frames],
        }
        contents = [{"case_id": k, "content": _packed(count)} for k, count in counts.items()]
        earlier = audits.c.coverage == coverage, audits.c.sample.is_not(None), ~audits.c.is_signed
        with self._database.writing() as connection:
            for slide_id in counts:
                require_unsigned(connection, slide_id)
                connection.execute(delete(audit_counts).where(audit_counts.c.case_id == slide_id))
            connection.execute(insert(audit_counts), contents)
            connection.execute(delete(audits).where(*earlier))
            connection.execute(insert(audits), values)

    def store_from_table(self, slides: Sequence[Slide], coverage: str, index: AuditedIndex) -> None:
        """In place of an earlier one from a table."""
        ids = [slide.id for slide in slides]
        earlier = audits.c.case_id.in_(ids), audits.c.from_table.is_not(None), ~audits.c.is_signed
        values = {"case_id": min(ids), "coverage": coverage, "from_table": asdict(index)}
        with self._database.writing() as connection:
            for slide_id in ids:
                require_unsigned(connection, slide_id)
            connection.execute(delete(audits).where(*earlier))
            connection.execute(insert(audits), values)

    def answers(self, slides: Sequence[Slide]) -> dict[str, FrameAnswer]:
        """The last word on each frame, by its key, and oldest first."""
        query = select(audit_answers, raters.c.name).join_from(audit_answers, raters)
        query = query.where(audit_answers.c.case_id.in_([slide.id for slide in slides]))
        with self._database.reading(background=True) as connection:
            rows = connection.execute(query.order_by(audit_answers.c.id)).all()
        return {row.frame_key: FrameAnswer(stored_cells(row.cells), row.name) for row in rows}

    def answer(self, frame: Frame, answer: FrameAnswer) -> None:
        if not answer.rater.strip():
            raise DubitoError("Give your name.")
        values = {"case_id": frame.slide_id, "frame_key": frame.key, "cells": answer.cells}
        with self._database.writing() as connection:
            note_change(connection, frame.slide_id)
            who = rater_id(connection, answer.rater.strip())
            connection.execute(
                insert(audit_answers).values(rater_id=who, created_at=datetime.now(UTC)), values
            )


def keep_audit_for_good(connection: Connection, slide_id: int) -> None:
    """As the slide is signed."""
    for table in (audits, audit_answers):
        connection.execute(update(table).where(table.c.case_id == slide_id).values(is_signed=True))


def forget_audits(connection: Connection, image_id: int) -> None:
    """After its file has changed. The other slides of its pool keep their answers."""
    own = cases.alias()
    theirs = select(own.c.id).where(own.c.image_id == image_id)
    pools = select(*own.c[POOLED_BY]).where(own.c.image_id == image_id, own.c.patient != "")
    pooled = select(cases.c.id).where(tuple_(*cases.c[POOLED_BY]).in_(pools))
    connection.execute(delete(audits).where(audits.c.case_id.in_(pooled)))
    for table in (audits, audit_answers, audit_counts):
        connection.execute(delete(table).where(table.c.case_id.in_(theirs)))


def _packed(count: FrozenCount) -> bytes:
    grid, region = np.array([count.seed, *astuple(count.grid)]), count.region.wkb
    return packed({"grid": grid, "region": np.frombuffer(region, np.uint8), "frames": count.frames})
