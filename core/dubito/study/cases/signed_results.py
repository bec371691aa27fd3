"""Signed results. Each holds all that was on screen, and is never changed or deleted."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import shapely
from sqlalchemy import Connection, func, insert, or_, select

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.quantify import receptors
from dubito.quantify.corrections import Correction
from dubito.quantify.fields import signed_field
from dubito.quantify.grading import GRADED
from dubito.quantify.her2 import Pattern
from dubito.quantify.protocol import Compartment, Score
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import ScoredSlide, SlideScore
from dubito.quantify.stored_rows import rows_in, stored_rows
from dubito.study.cases.audits import keep_audit_for_good
from dubito.study.cases.corrections import add_corrections, forget_audit_lessons
from dubito.study.cases.detections import areas_in, arrays_of, packed, unpacked
from dubito.study.cases.slides import Slide, note_change
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, raters, results
from dubito.study.labels.revisions import rater_id
from dubito.text import checked_comment

CHANGED_MEANWHILE = "The case has changed since its result was shown."
OWN_PERCENTAGE = "Give your own percentage as one number from 0 to 100, or type: under 1"
NO_TUMOUR_TO_ACCEPT = "The frames held no tumour cell, so there is no result to accept."
_SIGNING_ID = func.coalesce(results.c.signed_with, results.c.id)


class Decision(StrEnum):
    ACCEPTED = "accepted"
    OVERRIDDEN = "overridden"
    NOT_ASSESSABLE = "not assessable"


@dataclass(frozen=True)
class Signature:
    decision: Decision
    rater: str
    reason: str = ""
    own_index: float | None = None
    """The signer's percentage, which overrides the count's."""
    her2: int | None = None
    """The signer's score of a membrane stain, from 0 to 3."""
    is_under_one: bool = False
    """In place of `own_index`: the signer says only that under 1% are positive."""
    own_intensity: int | None = None
    """From 1 to 3, if the signer gives one with their percentage."""

    def require_complete(self, score: SlideScore) -> None:
        if not self.rater.strip():
            raise DubitoError("Give your name.")
        is_scored = self.decision is not Decision.NOT_ASSESSABLE
        if is_scored and score.basis.compartment is Compartment.MEMBRANE:
            self._require_her2(score)
            return
        if self.her2 is not None:
            raise DubitoError("Only a membrane stain that can be assessed has a HER2 score.")
        if self.decision is Decision.ACCEPTED and score.audit_saw_no_tumour:
            raise DubitoError(NO_TUMOUR_TO_ACCEPT)
        if self.decision is Decision.ACCEPTED and score.basis.refusal:
            raise DubitoError("It is not graded, so there is no result to accept.")
        if self.decision is not Decision.ACCEPTED and not checked_comment(self.reason):
            raise DubitoError("Give the reason.")
        has_index = self.own_index is not None and 0 <= self.own_index <= 100
        if has_index + self.is_under_one != (self.decision is Decision.OVERRIDDEN):
            raise DubitoError(OWN_PERCENTAGE)
        if self.own_intensity is not None and not (self.own_index or self.is_under_one):
            raise DubitoError("With no positive cell there is no intensity to give.")
        if self.decision is Decision.ACCEPTED and not (any(score.whole.amounts) or score.audit):
            raise DubitoError("Nothing has been counted, so there is no result to accept.")

    def _require_her2(self, score: SlideScore) -> None:
        if self.her2 not in tuple(Pattern) or self.own_index is not None:
            raise DubitoError("Choose the score: 0, 1+, 2+ or 3+.")
        if self.decision is Decision.ACCEPTED and self.her2 != score.her2_proposal:
            raise DubitoError("That score is not the one proposed, so it overrides the proposal.")


class Lessons(NamedTuple):
    slide_id: int
    corrections: list[Correction]
    rater: str


@dataclass(frozen=True)
class PoolSigning:
    """All that one signature covers."""

    slides: Sequence[Slide]
    """As they were when they were shown."""
    scored: Mapping[int, ScoredSlide]
    score: SlideScore
    lessons: Sequence[Lessons] = ()
    """What its audit teaches, once it is signed, in place of what it taught before."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """One slide's part in a signature. One that was left out of it is not assessable."""

    id: int
    slide_id: int
    signature: Signature
    score: SlideScore
    """The slide's own."""
    pool_score: SlideScore
    """The one that was signed."""
    signing_id: int
    """The id of the first of the results that were signed together."""
    slide_ids: tuple[int, ...]
    """Of all those."""
    cut_offs: tuple[float, ...]
    amends_id: int | None
    amended: str
    """Why."""
    created_at: datetime

    @property
    def index(self) -> float | None:
        """The percentage that was signed, if a number was."""
        if self.signature.decision is not Decision.ACCEPTED:
            return self.signature.own_index
        return self.pool_score.index and self.pool_score.index.value

    @property
    def own_allred(self) -> receptors.Allred | None:
        """That of an override, from the signer's percentage and intensity."""
        signature, basis = self.signature, self.pool_score.basis
        if Score.ALLRED not in basis.scores or self.pool_score.has_resampled_intervals:
            return None
        if signature.own_intensity is None:
            return receptors.Allred(0, 0) if signature.own_index == 0 else None
        proportion = receptors.proportion(signature.own_index or 0)
        return receptors.Allred(proportion, signature.own_intensity)


class Results:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sign(
        self,
        slide_id: int,
        scored: ScoredSlide,
        signature: Signature,
        cut_offs: tuple[float, ...],
        pool: PoolSigning | None = None,
    ) -> None:
        """One slide and, in the same transaction, the other slides of its `pool`."""
        score, slides = (pool.score, pool.slides) if pool else (scored.score, ())
        signature.require_complete(score)
        others = [
            _values(slide.id, pool.scored[slide.id], _part_in(signature, slide))
            for slide in slides
            if pool and slide.id != slide_id
        ]
        first = _values(slide_id, scored, signature)
        is_alone = not others and score.basis == scored.score.basis
        first["score" if is_alone else "pool_score"] = asdict(score)
        ids = [row["case_id"] for row in (first, *others)]
        with self._database.writing() as connection:
            _require_as_shown(connection, slides)
            why = connection.scalar(select(func.max(cases.c.amending)).where(cases.c.id.in_(ids)))
            shared = {
                "cut_offs": cut_offs,
                "created_at": datetime.now(UTC),
                "amends_id": _last_signing(connection, ids),
                "amended": why or "",
                "rater_id": rater_id(connection, signature.rater.strip()),
            }
            forget_audit_lessons(connection, ids)
            for taught in pool.lessons if pool else ():
                add_corrections(connection, *taught, is_from_audit=True)
            for signed_id in ids:
                keep_audit_for_good(connection, signed_id)
                note_change(connection, signed_id, amending=None, question=None)
            first_id = connection.execute(insert(results), first | shared).lastrowid
            for row in others:
                connection.execute(insert(results), row | shared | {"signed_with": first_id})

    def of(self, slide_id: int) -> list[Result]:
        """Oldest first. Each amends the one before it."""
        theirs = select(_SIGNING_ID).where(results.c.case_id == slide_id).correlate(None)
        together = self._where(or_(results.c.id.in_(theirs), results.c.signed_with.in_(theirs)))
        return [result for result in together if result.slide_id == slide_id]

    def latest(self) -> dict[int, Result]:
        """By slide, the one that stands."""
        return {result.slide_id: result for result in self._where()}

    def scored_slide(self, result: Result) -> ScoredSlide:
        with self._database.reading(background=True) as connection:
            content = connection.scalar(select(results.c.content).where(results.c.id == result.id))
        arrays = unpacked(content or b"")
        each = np.split(rows_in(arrays, GRADED), arrays["lengths"].cumsum()[:-1])
        fields = [
            signed_field(
                Rect.between(*box),
                nuclei,
                areas_in(arrays, f" {k}"),
                bool(arrays["waiting"][k]),
                bytes(arrays.get(f"maps {k}", b"")),
            )
            for k, (box, nuclei) in enumerate(zip(arrays["boxes"].tolist(), each, strict=True))
        ]
        regions = tuple(
            Region(number, name, includes, shapely.from_wkb(outline), *rest)
            for number, name, includes, outline, *rest in json.loads(arrays["regions"].tobytes())
        )
        return ScoredSlide(fields, arrays["boxes"], regions, result.score)

    def _where(self, *conditions: Any) -> list[Result]:
        """The conditions must keep together the rows that were signed together."""
        light = [column for column in results.c if column.name != "content"]
        query = select(*light, raters.c.name).join_from(results, raters).where(*conditions)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(results.c.id)).all()
        scores = {row.id: SlideScore.from_stored(row.score) for row in rows}
        pooled = {row.id: SlideScore.from_stored(row.pool_score) for row in rows if row.pool_score}
        together: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for row in rows:
            together[row.signed_with or row.id] += (row.case_id,)
        return [
            Result(
                id=row.id,
                slide_id=row.case_id,
                signature=Signature(
                    Decision(row.decision),
                    row.name,
                    row.reason,
                    row.own_index,
                    row.her2,
                    is_under_one=row.is_under_one,
                    own_intensity=row.own_intensity,
                ),
                score=scores[row.id],
                pool_score=pooled.get(row.signed_with or row.id, scores[row.id]),
                signing_id=row.signed_with or row.id,
                slide_ids=together[row.signed_with or row.id],
                cut_offs=tuple(row.cut_offs),
                amends_id=row.amends_id,
                amended=row.amended,
                created_at=row.created_at.replace(tzinfo=UTC),
            )
            for row in rows
        ]


def _part_in(signature: Signature, slide: Slide) -> Signature:
    if slide.left_out is None:
        return signature
    return Signature(Decision.NOT_ASSESSABLE, signature.rater, slide.left_out)


def _values(slide_id: int, scored: ScoredSlide, signature: Signature) -> dict[str, Any]:
    return {
        "case_id": slide_id,
        "version_id": scored.score.basis.version_id,
        "decision": signature.decision,
        "reason": checked_comment(signature.reason),
        "own_index": signature.own_index,
        "her2": signature.her2,
        "is_under_one": signature.is_under_one,
        "own_intensity": signature.own_intensity,
        "score": asdict(scored.score),
        "content": packed(_arrays(scored)),
    }


def _require_as_shown(connection: Connection, slides: Sequence[Slide]) -> None:
    for slide in slides:
        edits = connection.scalar(select(cases.c.edits).where(cases.c.id == slide.id))
        if edits != slide.change_count:
            raise DubitoError(f"{CHANGED_MEANWHILE} Look at it again, and sign.")


def _last_signing(connection: Connection, slide_ids: Sequence[int]) -> int | None:
    return connection.scalar(select(func.max(_SIGNING_ID)).where(results.c.case_id.in_(slide_ids)))


def _arrays(scored: ScoredSlide) -> dict[str, np.ndarray]:
    regions = [(r.id, r.name, r.includes, r.geometry.wkb_hex, r.taught_by) for r in scored.regions]
    arrays = stored_rows(scored.nuclei()) | {
        "lengths": np.array([len(field.nuclei) for field in scored.fields]),
        "waiting": np.array([field.is_waiting for field in scored.fields]),
        "boxes": scored.boxes,
        "regions": np.frombuffer(json.dumps(regions).encode(), np.uint8),
    }
    for number, field in enumerate(scored.fields):
        arrays |= arrays_of(field.areas, f" {number}")
        if field.doubt.maps:
            arrays[f"maps {number}"] = np.frombuffer(field.doubt.maps, np.uint8)
    return arrays
