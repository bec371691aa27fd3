"""A case's regions and nuclei, with their measurements, as GeoJSON that QuPath opens."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import shapely
from shapely import affinity

from dubito.outlines import with_area
from dubito.quantify.nuclei import Verdict, outlines, perimeters, stable_ids
from dubito.quantify.scored_slide import ScoredSlide
from dubito.reports.overlays import BY_GRADE, EXCLUDED, IGNORED, INCLUDED
from dubito.scoring.cell_measurer import CellMeasurer
from dubito.study.cases.slides import Slide
from dubito.study.vocabulary import Origin

_CLASSES = "Negative", "1+", "2+", "3+", "Ignore*"
"""QuPath's own names, so that it works out the same percentage and H-score."""


def write_nuclei(
    path: Path,
    slide: Slide,
    scored_slide: ScoredSlide,
    status: str,
    measurer: CellMeasurer | None,
    lines: Iterable[dict[str, Any]] = (),
) -> None:
    """Feature by feature, since a slide may have a million. `lines` are features too."""
    with path.open("w", encoding="ascii") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for number, feature in enumerate(chain(_features(slide, scored_slide, measurer), lines)):
            is_found = feature["properties"]["objectType"] == "detection"
            origin = {"origin": Origin.PREDICTED} if is_found else {}
            feature["properties"].setdefault("metadata", {"result": status, **origin})
            file.write(",\n"[not number :] + json.dumps(feature, separators=(",", ":")))
        file.write("]}\n")


def _features(
    slide: Slide, scored_slide: ScoredSlide, measurer: CellMeasurer | None
) -> Iterator[dict[str, Any]]:
    image, is_graded = slide.image, scored_slide.score.basis.stains is not None
    z, t = image.planes.depth_and_time(slide.frame, image.frames)
    plane = {"plane": {"c": -1, "z": z, "t": t}} if slide.frame else {}

    def feature(
        geometry: Any, kind: str, name: str, colour: str, /, **more: object
    ) -> dict[str, Any]:
        classification = {"name": name, "color": list(bytes.fromhex(colour[1:]))}
        properties = {"objectType": kind, "classification": classification, **more}
        return {"type": "Feature", "geometry": {**geometry, **plane}, "properties": properties}

    for region in scored_slide.regions:
        # QuPath counts from the corner of the scanned area.
        moved = affinity.translate(region.geometry, -image.origin[0], -image.origin[1])
        look = ("Region*", INCLUDED) if region.includes else (_CLASSES[-1], EXCLUDED)
        yield feature(shapely.geometry.mapping(moved), "annotation", *look, name=region.name)
    for field in scored_slide.fields:
        rows = field.nuclei[field.nuclei["is_inside"]]
        measured = _measurements(rows, scored_slide.score.basis.mpp, is_graded)
        values = np.transpose(list(measured.values())).astype(float).round(4).tolist()
        columns = _outlines(rows, image.origin), rows["grade"].tolist(), stable_ids(rows).tolist()
        means: list[dict[str, float]] = [{}] * len(rows)
        if measurer is not None:
            means = measurer.in_counted(slide.frame, rows, scored_slide).means_by_cell()
        for geometry, grade, key, numbers, more in zip(*columns, values, means, strict=True):
            name = _CLASSES[grade] if is_graded or grade < 0 else "Nucleus"
            own = dict(zip(measured, numbers, strict=True)) | more
            made = feature(
                geometry, "detection", name, (*BY_GRADE, IGNORED)[grade], measurements=own
            )
            yield {"id": str(UUID(int=slide.id << 64 | key)), **made}


def _outlines(rows: np.ndarray, origin: tuple[int, int]) -> list[dict[str, Any]]:
    rings = (outlines(rows) - origin).round(2)
    polygons = shapely.polygons(rings) if len(rings) else []
    return [
        {"type": "Polygon", "coordinates": [shapely.get_coordinates(with_area(p)).tolist()]}
        for p in polygons
    ]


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
