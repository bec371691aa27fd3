"""Signed results. Each holds all that was on screen, and is never changed or deleted."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import numpy as np
import shapely
from sqlalchemy import func, insert, select

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.quantify.fields import signed_field
from dubito.quantify.grading import GRADED
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import ScoredSlide, SlideScore
from dubito.quantify.stored_rows import rows_in, stored_rows
from dubito.study.cases.detections import areas_in, arrays_of, packed, unpacked
from dubito.study.cases.slides import note_change
from dubito.study.db.database import Database
from dubito.study.db.schema import cases, raters, results
from dubito.study.labels.revisions import rater_id
from dubito.text import checked_comment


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

    def require_complete(self, score: SlideScore) -> None:
        if not self.rater.strip():
            raise DubitoError("Give your name.")
        if self.decision is not Decision.ACCEPTED and not checked_comment(self.reason):
            raise DubitoError("Give the reason.")
        has_index = self.own_index is not None and 0 <= self.own_index <= 100
        if has_index != (self.decision is Decision.OVERRIDDEN):
            raise DubitoError("Give your own percentage, from 0 to 100.")
        if self.decision is Decision.ACCEPTED and not any(score.whole.amounts):
            raise DubitoError("Nothing has been counted, so there is no result to accept.")


@dataclass(frozen=True, kw_only=True)
class Result:
    id: int
    slide_id: int
    signature: Signature
    score: SlideScore
    cut_offs: tuple[float, ...]
    amends_id: int | None
    amended: str
    """Why."""
    created_at: datetime

    @property
    def index(self) -> float | None:
        """The percentage that was signed."""
        if self.signature.decision is not Decision.ACCEPTED:
            return self.signature.own_index
        return self.score.index and self.score.index.value


class Results:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sign(
        self, slide_id: int, scored: ScoredSlide, signature: Signature, cut_offs: tuple[float, ...]
    ) -> None:
        signature.require_complete(scored.score)
        values = {
            "case_id": slide_id,
            "version_id": scored.score.basis.version_id,
            "decision": signature.decision,
            "reason": checked_comment(signature.reason),
            "own_index": signature.own_index,
            "cut_offs": cut_offs,
            "score": asdict(scored.score),
            "content": packed(_arrays(scored)),
            "created_at": datetime.now(UTC),
        }
        earlier = select(func.max(results.c.id)).where(results.c.case_id == slide_id)
        with self._database.writing() as connection:
            why = connection.scalar(select(cases.c.amending).where(cases.c.id == slide_id))
            note_change(connection, slide_id, amending=None, question=None)
            values |= {"amends_id": connection.scalar(earlier), "amended": why or ""}
            values["rater_id"] = rater_id(connection, signature.rater.strip())
            connection.execute(insert(results), values)

    def of(self, slide_id: int) -> list[Result]:
        """Oldest first. Each amends the one before it."""
        return self._where(results.c.case_id == slide_id)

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
                Rect.between(*box), nuclei, areas_in(arrays, f" {k}"), bool(arrays["waiting"][k])
            )
            for k, (box, nuclei) in enumerate(zip(arrays["boxes"].tolist(), each, strict=True))
        ]
        regions = tuple(
            Region(number, name, includes, shapely.from_wkb(outline))
            for number, name, includes, outline in json.loads(arrays["regions"].tobytes())
        )
        return ScoredSlide(fields, arrays["boxes"], regions, result.score)

    def _where(self, *conditions: Any) -> list[Result]:
        light = [column for column in results.c if column.name != "content"]
        query = select(*light, raters.c.name).join_from(results, raters).where(*conditions)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(results.c.id)).all()
        return [
            Result(
                id=row.id,
                slide_id=row.case_id,
                signature=Signature(Decision(row.decision), row.name, row.reason, row.own_index),
                score=SlideScore.from_stored(row.score),
                cut_offs=tuple(row.cut_offs),
                amends_id=row.amends_id,
                amended=row.amended,
                created_at=row.created_at.replace(tzinfo=UTC),
            )
            for row in rows
        ]


def _arrays(scored: ScoredSlide) -> dict[str, np.ndarray]:
    regions = [(r.id, r.name, r.includes, r.geometry.wkb_hex) for r in scored.regions]
    arrays = stored_rows(scored.nuclei()) | {
        "lengths": np.array([len(field.nuclei) for field in scored.fields]),
        "waiting": np.array([field.is_waiting for field in scored.fields]),
        "boxes": scored.boxes,
        "regions": np.frombuffer(json.dumps(regions).encode(), np.uint8),
    }
    for number, field in enumerate(scored.fields):
        arrays |= arrays_of(field.areas, f" {number}")
    return arrays
