"""A slide on its way to a laptop, which scores it itself. Only what the laptop lacks is sent."""

from dataclasses import dataclass, replace
from secrets import token_hex

import numpy as np
from shapely import Geometry

from dubito.cache import ByteCache
from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.quantify.corrections import Correction
from dubito.quantify.fields import Field, FieldDetections, restamped
from dubito.quantify.grading import Grading
from dubito.quantify.rois import Region, ScoredRegions
from dubito.quantify.scored_slide import ScoredSlide, ScoreProvenance
from dubito.quantify.slide_scorer import ScoringInputs
from dubito.quantify.tissue_area import TissueArea
from dubito.service.cases.reading import SlideRecord, StoredSlide, read_record, read_unsigned
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.db.database import in_chunks
from dubito.study.vocabulary import TeamRole

MAX_FIELDS = 200
"""Whose nuclei one request asks for."""
_SERVED_BYTES, _SERVED_SLIDES = 1_000_000_000, 40


@dataclass(frozen=True, kw_only=True)
class SentRegions:
    regions: tuple[Region, ...]
    tissue: np.ndarray | None
    ink: list[Geometry]
    unsearched: list[Rect]


@dataclass(frozen=True, kw_only=True)
class SentInputs:
    """`ScoringInputs` and corrections. What is None is as the laptop has it."""

    fields: np.ndarray
    """(n, 6): the item's id, the count's id or 0, and the level-0 x, y, width and height."""
    regions: SentRegions | None
    grading: Grading | None
    stamps: tuple[str, str]
    basis: ScoreProvenance
    hotspot_nuclei: int
    correction_keys: list[str]
    new_corrections: list[Correction]


class _Served(ByteCache[int, StoredSlide]):
    """By slide, as each was last sent, so that the server reads only what has changed."""

    def __init__(self) -> None:
        super().__init__(_SERVED_BYTES, _SERVED_SLIDES)


@use_case(TeamRole.REVIEWER, Access.FRESH)
def slide_update(
    session: Session, slide_id: int, stamps: tuple[str, str], correction_keys: set[str]
) -> tuple[SlideRecord, SentInputs | None] | None:
    """For a laptop that has these stamps and corrections. A signed slide has no inputs."""
    if (record := read_record(session, slide_id)) is None:
        return None
    stored = None if record.slide.is_signed else _served(session, record)
    if stored is None or (inputs := stored.inputs) is None:
        return record, None
    rois = inputs.rois
    regions = SentRegions(
        regions=rois.regions,
        tissue=rois.tissue.mask,
        ink=rois.tissue.ink,
        unsearched=list(rois.unsearched),
    )
    fields = [
        (field.item_id, field.count_id or 0, place.x, place.y, place.width, place.height)
        for field in inputs.fields
        for place in [field.level0]
    ]
    return record, SentInputs(
        fields=np.array(fields, np.int64).reshape(-1, 6),
        regions=None if stamps[0] == stored.stamps[0] else regions,
        grading=None if stamps[1] == stored.stamps[1] else inputs.grading,
        stamps=stored.stamps,
        basis=inputs.basis,
        hotspot_nuclei=inputs.hotspot_nuclei,
        correction_keys=[correction.key for correction in stored.corrections],
        new_corrections=[c for c in stored.corrections if c.key not in correction_keys],
    )


@use_case(TeamRole.REVIEWER, Access.FRESH)
def counted_fields(session: Session, count_ids: list[int]) -> dict[int, FieldDetections]:
    """Less any that have been dropped meanwhile."""
    if len(count_ids) > MAX_FIELDS:
        raise DubitoError(f"At most {MAX_FIELDS} fields are sent at a time.")
    return session.study.detections.found(count_ids)


@use_case(TeamRole.REVIEWER, Access.FRESH)
def signed_slide(session: Session, slide_id: int, result_id: int) -> ScoredSlide:
    results = session.study.results
    if (result := next((r for r in results.of(slide_id) if r.id == result_id), None)) is None:
        raise DubitoError("That is no result of this slide.")
    return results.scored_slide(result)


def fetch_slide(session: Session, slide_id: int, earlier: StoredSlide | None) -> StoredSlide | None:
    """As `read_slide`. What still holds stays the same object, so that it is not graded again."""
    known = {c.key: c for c in earlier.corrections} if earlier else {}
    stamps = earlier.stamps if earlier else ("", "")
    if (update := slide_update(session, slide_id, stamps, set(known))) is None:
        return None
    record, sent = update
    if sent is None:
        signed = (earlier and earlier.signed_as(record)) or _fetch_signed(session, record)
        return StoredSlide(record=record, signed=signed)
    before = earlier.inputs if earlier else None
    rois, grading = (before.rois, before.grading) if before else (None, None)
    rois, grading = _rois(sent.regions, record) if sent.regions else rois, sent.grading or grading
    if rois is None or grading is None:
        raise DubitoError("The study’s computer has sent only a part of this slide.")
    fields = _fetch_fields(session, sent.fields, before.fields if before else ())
    known |= {correction.key: correction for correction in sent.new_corrections}
    return StoredSlide(
        record=record,
        inputs=ScoringInputs(fields, rois, grading, sent.basis, sent.hotspot_nuclei),
        corrections=tuple(known[key] for key in sent.correction_keys),
        stamps=sent.stamps,
    )


def with_drawn(stored: StoredSlide, drawn: tuple[Region, ...]) -> StoredSlide:
    """With regions that the server does not know of yet. A proposal stays as it was."""
    if (inputs := stored.inputs) is None or drawn == (rois := inputs.rois).drawn:
        return stored
    number = max((region.id for region in drawn), default=0) + 1
    is_outlined = any(region.includes for region in drawn)
    kept = [replace(r, id=number) for r in rois.regions if not (r.is_drawn or is_outlined)]
    unsearched = rois.unsearched if kept else ()
    bounds = stored.record.slide.image.bounds
    rois = ScoredRegions((*drawn, *kept), bounds, rois.tissue, rois.within, unsearched)
    basis = replace(inputs.basis, tumour_from=inputs.basis.tumour_from if kept else 0)
    inputs = replace(inputs, rois=rois, basis=basis)
    return replace(stored, inputs=inputs, stamps=("", stored.stamps[1]))


def _served(session: Session, record: SlideRecord) -> StoredSlide:
    """Each stamp is drawn afresh when its part changes."""
    served = session.kept(_Served)
    earlier = served.get(record.slide.id)
    stored = read_unsigned(session, record, earlier)
    stamps = [token_hex(8), token_hex(8)]
    if earlier and (before := earlier.inputs) and (now := stored.inputs):
        are_same = before.rois is now.rois, before.grading == now.grading
        stamps = [earlier.stamps[k] if are_same[k] else stamps[k] for k in range(2)]
    stored = replace(stored, stamps=(stamps[0], stamps[1]))
    found = [field.found for field in stored.inputs.fields if field.found] if stored.inputs else []
    served.put(record.slide.id, stored, sum(f.nuclei.nbytes + len(f.doubt.maps) for f in found))
    return stored


def _rois(sent: SentRegions, record: SlideRecord) -> ScoredRegions:
    bounds = record.slide.image.bounds
    tissue = TissueArea(bounds, sent.tissue, sent.ink)
    return ScoredRegions(sent.regions, bounds, tissue, record.slide.outline, set(sent.unsearched))


def _fetch_fields(
    session: Session, listed: np.ndarray, known: tuple[Field, ...]
) -> tuple[Field, ...]:
    same = {(field.item_id, field.count_id or 0): field for field in known}
    rows, found = listed.tolist(), dict[int, FieldDetections]()
    lacking = [count for item, count, *_ in rows if count and (item, count) not in same]
    for some in in_chunks(lacking, MAX_FIELDS):
        found |= counted_fields(session, list(some))
    return tuple(
        same.get((item, count))
        or Field(item, count if count in found else None, Rect(*place), found.get(count))
        for item, count, *place in rows
    )


def _fetch_signed(session: Session, record: SlideRecord) -> ScoredSlide:
    """Its fields' stamps were unique only on the server."""
    scored = signed_slide(session, record.slide.id, record.results[-1].id)
    return replace(scored, fields=[restamped(field, field.nuclei) for field in scored.fields])
