"""GeoJSON as each generation of QuPath writes it."""

from collections.abc import Iterator
from typing import Any

import shapely
from shapely import Geometry

from dubito.errors import UnreadableFileError
from dubito.exchange.annotations.notes import ShapeNotes, records_in
from dubito.exchange.annotations.shapes import (
    ImageAnnotations,
    Shape,
    ShapeKind,
    name_or_none,
    points,
    polygon,
)

LANDMARK = "landmark"
"""In the metadata of an exported core or hotspot, which outlines no class and is no region."""

_KINDS = {
    **dict.fromkeys(
        ("detection", "cell", "tile", "PathDetectionObject", "PathCellObject", "PathTileObject"),
        ShapeKind.DETECTION,
    ),
    **dict.fromkeys(("tmaCore", "tma_core", "TMACoreObject"), ShapeKind.CORE),
}


def read_geojson(document: Any) -> list[ImageAnnotations]:
    notes = ShapeNotes()
    shapes = list(_shapes(document, notes))
    return [ImageAnnotations(shapes, records=records_in(document) or notes.records())]


def _shapes(node: Any, notes: ShapeNotes) -> Iterator[Shape]:
    """A collection, a list, a feature or a bare geometry."""
    if isinstance(node, list):
        for member in node:
            yield from _shapes(member, notes)
    elif "features" in node:
        yield from _shapes(node["features"], notes)
    elif node.get("type") != "Feature":
        yield Shape(_geometry(node), None, plane=_plane(node))
    else:
        properties = node.get("properties") or {}
        kind = properties.get("objectType") or properties.get("object_type") or node.get("id")
        metadata = properties.get("metadata")
        is_landmark = isinstance(metadata, dict) and metadata.get(LANDMARK) in ("core", "hotspot")
        if node.get("geometry") and kind not in ("root", "PathRootObject") and not is_landmark:
            geometry = node["geometry"]
            nucleus = node.get("nucleusGeometry") or properties.get("nucleusGeometry")
            usual = ShapeKind.CORE if "isMissing" in properties else ShapeKind.OUTLINE
            yield Shape(
                _geometry(geometry),
                _class_name(properties),
                plane=_plane(geometry),
                title=name_or_none(properties.get("name")),
                kind=_KINDS.get(str(kind), usual),
                nucleus=_geometry(nucleus) if nucleus else None,
                is_missing=properties.get("isMissing") is True,
                provenance=notes.read(metadata),
            )
        yield from _shapes(properties.get("childObjects", []), notes)


def _class_name(properties: dict[str, Any]) -> str | None:
    """`properties.name` names the object, not its class."""
    written = properties.get("classification")
    if isinstance(written, dict):
        written = written.get("name") or written.get("names")
    return name_or_none(": ".join(written) if isinstance(written, list) else written)


def _geometry(written: dict[str, Any]) -> Geometry:
    match written["type"]:
        case "Polygon":
            rings = [points(ring) for ring in written["coordinates"]]
            return polygon(rings[0], rings[1:]) if rings else shapely.Polygon()
        case "MultiPolygon":
            parts = [{"type": "Polygon", "coordinates": part} for part in written["coordinates"]]
            return shapely.union_all([_geometry(part) for part in parts])
        case "GeometryCollection":
            return shapely.union_all([_geometry(part) for part in written["geometries"]])
        case "Point" | "MultiPoint" | "LineString" | "MultiLineString":
            return shapely.Polygon()
    raise UnreadableFileError("It is JSON, but not QuPath GeoJSON, COCO or LabelMe.")


def _plane(geometry: dict[str, Any]) -> tuple[int, int]:
    plane = geometry.get("plane") or {}
    return int(plane.get("z", 0)), int(plane.get("t", 0))
