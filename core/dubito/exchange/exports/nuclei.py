"""Slides' regions, cores and nuclei, with their measurements, as GeoJSON that QuPath opens."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import shapely
from shapely import Geometry, affinity

from dubito.exchange.annotations.qupath import LANDMARK
from dubito.exchange.exports.lines import line_features
from dubito.exchange.exports.naming import Naming
from dubito.outlines import with_area
from dubito.quantify.her2 import completeness
from dubito.quantify.nuclei import Verdict, outlines, perimeters, stable_ids
from dubito.quantify.rois import PROPOSED, Region
from dubito.quantify.scored_slide import ScoredSlide
from dubito.reports.case_text import status
from dubito.reports.her2_text import PATTERNS
from dubito.reports.overlays import BY_GRADE, BY_PATTERN, EXCLUDED, HOTSPOT, IGNORED, INCLUDED
from dubito.scoring.cell_measurer import CellMeasurer
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.worklist import has_failed
from dubito.study.cases.signed_results import Decision, Result
from dubito.study.cases.slides import Slide, Standing
from dubito.study.study import Study
from dubito.study.vocabulary import Origin

_Feature = dict[str, Any]
_CLASSES = "Negative", "1+", "2+", "3+", "Ignore*"
"""QuPath's own names, so that it works out the same percentage and H-score."""
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


def write_nuclei(
    study: Study,
    loader: SlideLoader,
    naming: Naming,
    slides: Sequence[Slide],
    signed: Mapping[int, Result],
    path: Path,
) -> None:
    """The `slides` are of one frame. Feature by feature, since a slide may have a million."""
    image = slides[0].image
    measurer = CellMeasurer.of_stored(study.images, image)
    lines = line_features(study.lines.on(image.id, slides[0].frame), image, naming)
    each = (_features(s, loader, naming, signed.get(s.id), measurer) for s in slides)
    with path.open("w", encoding="ascii") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for number, feature in enumerate(chain(lines, chain.from_iterable(each))):
            file.write(",\n"[not number :] + _ENCODER.encode(feature))
        file.write("]}\n")


def _features(
    slide: Slide,
    loader: SlideLoader,
    naming: Naming,
    result: Result | None,
    measurer: CellMeasurer | None,
) -> Iterator[_Feature]:
    is_missing = slide.standing is Standing.MISSING
    said = {"result": "missing" if is_missing else status(slide, result)}
    if slide.outline is not None:
        # QuPath imports no cores of its own kind, which belong to a grid.
        donor = {"patient": naming.patient_of(slide), "marker": slide.marker, LANDMARK: "core"}
        look = "Missing core" if is_missing else "Core", IGNORED
        yield _annotation(slide, slide.outline, *look, naming.core_of(slide), said | donor)
    if is_missing:
        return
    scored = loader.scored_slide(slide)
    yield from _regions(slide, scored.regions, naming, said)
    score = scored.score
    is_failed = result is None and has_failed(score)
    is_set_aside = result is not None and result.signature.decision is not Decision.ACCEPTED
    if score.circle and not (is_failed or is_set_aside):
        circle = shapely.Point(score.circle[:2]).buffer(score.circle.radius, 32)
        marked = said | {LANDMARK: "hotspot"}
        yield _annotation(slide, circle, "Hotspot", HOTSPOT, "Hotspot", marked)
    is_graded = score.basis.stains is not None and not is_failed
    yield from _nuclei(slide, scored, is_graded, measurer, said | {"origin": Origin.PREDICTED})


def _regions(
    slide: Slide, regions: Sequence[Region], naming: Naming, said: Mapping[str, str]
) -> Iterator[_Feature]:
    """Under pseudonyms the scored ones are numbered as in the table of regions."""
    for number, region in enumerate(sorted(regions, key=lambda r: not r.includes), 1):
        look = ("Region*", INCLUDED) if region.includes else (_CLASSES[-1], EXCLUDED)
        metadata = {**said, "region": "proposed" if region.is_proposed else "drawn"}
        if region.geometry.area:
            name = PROPOSED if region.is_proposed else naming.region(region.name, number)
            yield _annotation(slide, region.geometry, *look, name, metadata)


def _annotation(
    slide: Slide, shape: Geometry, kind: str, colour: str, name: str, metadata: Mapping[str, str]
) -> _Feature:
    # QuPath counts from the corner of the scanned area.
    moved = affinity.translate(shape, -slide.image.origin[0], -slide.image.origin[1])
    own = {"objectType": "annotation", "name": name, "metadata": metadata}
    return _feature(slide, shapely.geometry.mapping(moved), kind, colour, own)


def _feature(
    slide: Slide, geometry: Mapping[str, Any], kind: str, colour: str, own: Mapping[str, object]
) -> _Feature:
    if slide.frame:
        z, t = slide.image.planes.depth_and_time(slide.frame, slide.image.frames)
        geometry = {**geometry, "plane": {"c": -1, "z": z, "t": t}}
    classification = {"name": kind, "color": list(bytes.fromhex(colour[1:]))}
    properties = {"classification": classification, **own}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _nuclei(
    slide: Slide,
    scored: ScoredSlide,
    is_graded: bool,
    measurer: CellMeasurer | None,
    metadata: Mapping[str, str],
) -> Iterator[_Feature]:
    """Only those in what is scored. The grade of a membrane stain is the cell's pattern."""
    basis = scored.score.basis
    has_patterns = is_graded and basis.has_patterns
    colours = *(BY_PATTERN if has_patterns else BY_GRADE), IGNORED
    for field in scored.fields:
        rows = field.nuclei[field.nuclei["is_inside"]]
        measured = _measurements(rows, basis.mpp, is_graded)
        if has_patterns:
            measured["Membrane completeness"] = completeness(rows, basis.thresholds)
            measured["Membrane DAB OD"] = np.nan_to_num(rows["membrane_dab"])
        values = np.transpose(list(measured.values())).astype(float).round(4).tolist()
        shapes = _outlines(rows, slide.image.origin)
        columns = shapes, rows["grade"].tolist(), stable_ids(rows).tolist()
        means: list[dict[str, float]] = [{}] * len(rows)
        if measurer is not None:
            means = measurer.in_counted(slide.frame, rows, scored).means_by_cell()
        for geometry, grade, key, numbers, more in zip(*columns, values, means, strict=True):
            grade = grade if is_graded else min(grade, 0)
            kind = _CLASSES[grade] if is_graded or grade < 0 else "Nucleus"
            measurements = dict(zip(measured, numbers, strict=True)) | more
            own = {"objectType": "detection", "measurements": measurements, "metadata": metadata}
            if has_patterns and grade >= 0:
                own["metadata"] = {**metadata, "pattern": PATTERNS[grade]}
            made = _feature(slide, geometry, kind, colours[grade], own)
            yield {"id": str(UUID(int=slide.id << 64 | key)), **made}


def _outlines(rows: np.ndarray, origin: tuple[int, int]) -> list[dict[str, Any]]:
    rings = (outlines(rows) - origin).round(2)
    if not len(rings):
        return []
    polygons = shapely.polygons(rings)
    # A ring that ends where it began is closed already.
    is_plain = (rings[:, 0] != rings[:, -1]).any(axis=1)
    is_plain &= shapely.is_valid(polygons) & (shapely.area(polygons) >= 1)
    closed = np.hstack([rings, rings[:, :1]]).tolist()
    for k in np.flatnonzero(~is_plain):
        closed[k] = shapely.get_coordinates(with_area(polygons[k])).tolist()
    return [{"type": "Polygon", "coordinates": [ring]} for ring in closed]


def _measurements(rows: np.ndarray, mpp: float | None, is_graded: bool) -> dict[str, np.ndarray]:
    unit, size, around = "µm" if mpp else "px", mpp or 1, perimeters(rows)
    found = {
        f"Area {unit}^2": rows["area"] * size**2,
        f"Perimeter {unit}": around * size,
        "Circularity": (4 * np.pi * rows["area"] / around**2).clip(max=1),
        "Elongation": rows["elongation"],
        "Doubt": rows["doubt"],
        "Set by a person": rows["told"] != Verdict.NONE,
    }
    haematoxylin, dab = rows["stains"].T
    return found | ({"Hematoxylin OD mean": haematoxylin, "DAB OD mean": dab} if is_graded else {})
