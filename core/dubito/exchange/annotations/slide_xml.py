"""The XML of ASAP and of Aperio ImageScope."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely import Geometry

from dubito.exchange.annotations.shapes import (
    Shape,
    Sheet,
    box,
    ellipse,
    name_or_none,
    points,
    polygon,
)


def read_asap(root: Element) -> list[Sheet]:
    shapes = []
    for annotation in root.iter("Annotation"):
        vertices = sorted(annotation.iter("Coordinate"), key=lambda v: int(v.get("Order", 0)))
        has_area = annotation.get("Type", "Polygon") in ("Polygon", "Spline", "Rectangle")
        group = annotation.get("PartOfGroup")
        shapes.append(
            Shape(
                polygon(_points(vertices)) if has_area else shapely.Polygon(),
                None if group == "None" else name_or_none(group),
            )
        )
    return [Sheet(shapes)]


def read_imagescope(root: Element) -> list[Sheet]:
    """A negative region is a hole in the regions of its layer."""
    shapes = []
    for number, layer in enumerate(root.iter("Annotation"), 1):
        regions = list(layer.iter("Region"))
        holes = shapely.union_all([_region(r) for r in regions if r.get("NegativeROA") == "1"])
        for region in regions:
            if region.get("NegativeROA") != "1":
                outline = _region(region)
                # A region wholly within a hole is an island, drawn there on purpose.
                cut = outline.intersects(holes) and not holes.contains(outline)
                shapes.append(
                    Shape(
                        outline.difference(holes) if cut else outline,
                        name_or_none(layer.get("Name")),
                        f"(layer {layer.get('Id', number)})",
                    )
                )
    return [Sheet(shapes)]


def _region(region: Element) -> Geometry:
    vertices = _points([*region.iter("Vertex"), *region.iter("V")])
    match region.get("Type", "0"):
        case "1" if len(vertices) == 2:
            return box(vertices)
        case "0" | "1":
            return polygon(vertices)
        case "2" if len(vertices) >= 2:
            return ellipse(vertices)
    return shapely.Polygon()  # An arrow or a ruler.


def _points(vertices: Iterable[Element]) -> np.ndarray:
    # Both programs write decimal commas under some regional settings.
    return points([[float(v.attrib[axis].replace(",", ".")) for axis in "XY"] for v in vertices])
