"""Storing what a person does to a slide. Each gesture says what it changes, and nothing more."""

from collections.abc import Iterable

import numpy as np
import shapely
from shapely import Geometry

from dubito.errors import DubitoError
from dubito.quantify.corrections import Correction
from dubito.quantify.nuclei import NUCLEUS, centroids
from dubito.quantify.rois import Region
from dubito.quantify.slide_scorer import PEERS
from dubito.quantify.tumour.strokes import TissueStrokes
from dubito.service.cases import overruling
from dubito.service.cases.merging import ConflictError, merged_regions, merged_strokes
from dubito.service.cases.reading import existing_slide
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.study.cases.slides import Slide
from dubito.study.vocabulary import TeamRole

MAX_AT_ONCE = 500
Centre = tuple[float, float] | None
_MAX_KEY_LETTERS = 64


@use_case(TeamRole.REVIEWER, Access.GESTURE, "corrected nuclei")
def add_corrections(session: Session, slide_id: int, made: list[Correction], rater: str) -> None:
    if session.member is not None:
        _unsigned_slide(session, slide_id)
        if not (0 < len(made) <= MAX_AT_ONCE and all(map(_is_well_formed, made))):
            raise DubitoError(f"Corrections are of 1 to {MAX_AT_ONCE} measured nuclei at a time.")
    with session.study.database.all_or_nothing():
        if session.member is not None:
            overruling.before_correcting(session, slide_id, made, rater)
        session.study.corrections.add(slide_id, made, rater)
    session.slides_changed([slide_id])


@use_case(TeamRole.REVIEWER, Access.GESTURE, "took back corrections")
def take_back_corrections(session: Session, slide_id: int, keys: list[str], rater: str) -> None:
    """Only the rater's own."""
    _unsigned_slide(session, slide_id)
    session.study.corrections.take_back(slide_id, keys[:MAX_AT_ONCE], rater)
    session.slides_changed([slide_id])


@use_case(TeamRole.REVIEWER, Access.GESTURE, "changed the regions")
def change_regions(session: Session, slide_id: int, old: list[Region], new: list[Region]) -> None:
    """Only the regions that change are given. Refused if one of `old` has changed meanwhile."""
    slides = session.study.slides
    if session.member is not None:
        _unsigned_slide(session, slide_id)
        _require_areas(region.geometry for region in new)
    slides.set_regions(slide_id, merged_regions(slides.regions(slide_id), old, new))
    session.slides_changed([slide_id])


@use_case(TeamRole.REVIEWER, Access.GESTURE, "changed the strokes of tumour")
def change_strokes(session: Session, slide_id: int, old: TissueStrokes, new: TissueStrokes) -> None:
    """What others have painted elsewhere stays."""
    stored = _unsigned_slide(session, slide_id).strokes
    if session.member is not None:
        _require_areas([old.tumour, old.other, new.tumour, new.other])
    session.study.tumour.set_strokes(slide_id, merged_strokes(stored, old, new))
    session.slides_changed([slide_id])


@use_case(TeamRole.REVIEWER, Access.GESTURE, "moved the hotspot")
def move_hotspot(session: Session, slide_id: int, old: Centre, new: Centre) -> None:
    """None stands for where Dubito finds it."""
    if _unsigned_slide(session, slide_id).hotspot not in (old, new):
        raise ConflictError("Somebody else has moved the hotspot meanwhile.")
    if new is not None and not np.isfinite(new).all():
        raise DubitoError("That is no place on the slide.")
    session.study.slides.place_hotspot(slide_id, new)
    session.slides_changed([slide_id])


def require_unsigned(session: Session, slide: Slide) -> None:
    """On a laptop, the refusal may come when the slide has long left the screen."""
    if slide.is_signed and session.member is not None:
        signer = session.study.results.of(slide.id)[-1].signature.rater
        raise DubitoError(f"“{slide.name}” is signed, by “{signer}”. Amend it to change it.")


def _unsigned_slide(session: Session, slide_id: int) -> Slide:
    require_unsigned(session, slide := existing_slide(session, slide_id))
    return slide


def _is_well_formed(correction: Correction) -> bool:
    nucleus, peers = correction.nucleus, correction.peers
    if (nucleus.dtype, peers.dtype, nucleus.shape, peers.ndim) != (NUCLEUS, NUCLEUS, (1,), 1):
        return False
    is_small = len(peers) <= PEERS and 0 < len(correction.key) <= _MAX_KEY_LETTERS
    return is_small and bool(np.isfinite(centroids(nucleus)).all())


def _require_areas(shapes: Iterable[Geometry]) -> None:
    if not all(s.is_empty or (shapely.get_dimensions(s) == 2 and s.is_valid) for s in shapes):
        raise DubitoError("An outline must enclose an area, and must not cross itself.")
