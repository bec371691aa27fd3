"""Rulers and arrows, as the line annotations of QuPath's GeoJSON."""

from collections.abc import Iterable
from typing import Any

from dubito.exchange.exports.naming import Naming
from dubito.study.records import StoredImage
from dubito.study.viewing.lines import LineAnnotation, LineKind


def line_features(
    lines: Iterable[LineAnnotation], image: StoredImage, naming: Naming
) -> list[dict[str, Any]]:
    """They have no class and no area. With pseudonyms they have no note and no author either."""
    return [_feature(line, image, naming.uses_pseudonyms) for line in lines]


def _feature(line: LineAnnotation, image: StoredImage, is_anonymous: bool) -> dict[str, Any]:
    # QuPath counts from the corner of the scanned area.
    ends = [[x - image.origin[0], y - image.origin[1]] for x, y in (line.start, line.end)]
    z, t = image.planes.depth_and_time(line.frame, image.frames)
    plane = {"plane": {"c": -1, "z": z, "t": t}} if line.frame else {}
    is_arrow = line.kind is LineKind.ARROW
    name = "" if is_arrow and is_anonymous else line.words(image)
    metadata = {"arrowhead": ">"} if is_arrow else {}
    return {
        "type": "Feature",
        "geometry": {"type": "LineString", "coordinates": ends, **plane},
        "properties": {
            "objectType": "annotation",
            "name": name or "Arrow",
            "metadata": metadata | ({} if is_anonymous else {"author": line.author}),
        },
    }
