"""The XML of ASAP and of Aperio ImageScope."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely import Geometry

from dubito.exchange.annotations.shapes import (
    ImageAnnotations,
    Shape,
    box,
    ellipse,
    name_or_none,
    points,
    polygon,
)
from dubito.exchange.annotations.strokes import PenStroke, joined

_WITH_AREA = _PEN, _RECTANGLE, _ELLIPSE = "0", "1", "2"
_NO_NAME = re.compile(
    r"((new )?(layer|annotation|region|roi|area|default|untitled|unnamed|no|nr|id)s?)?"
    r"[\s#._:()-]*(\d[\d\s#.,_:()-]*(%|px|[µμumc]m[2²]?)?)?",
    re.IGNORECASE,
)
"""Such as “7”, “#7”, “Region 7”, “Layer 1” and “0.4 mm²”, but not “3+4” or “Grade 2”."""


def read_asap(root: Element) -> list[ImageAnnotations]:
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
    return [ImageAnnotations(shapes)]


def read_imagescope(root: Element) -> list[ImageAnnotations]:
    """A negative region is a hole in the regions of its layer."""
    shapes = []
    for number, layer in enumerate(root.iter("Annotation"), 1):
        regions = [r for r in layer.iter("Region") if r.get("NegativeROA") != "1"]
        negative = [r for r in layer.iter("Region") if r.get("NegativeROA") == "1"]
        holes = shapely.union_all([hole for hole, _ in _outlines(negative, by_text=False)])
        name = name_or_none(layer.get("Name"))
        for outline, text in _outlines(regions, _texts_are_classes(name, regions)):
            # A region wholly within a hole is an island, drawn there on purpose.
            cut = outline.intersects(holes) and not holes.contains(outline)
            shapes.append(
                Shape(
                    outline.difference(holes) if cut else outline,
                    text or name,
                    f"(layer {layer.get('Id', number)})",
                )
            )
    return [ImageAnnotations(shapes)]


def _texts_are_classes(layer_name: str | None, regions: list[Element]) -> bool:
    """Under a named layer they are remarks, unless a few recurring words sort all its regions."""
    if not layer_name or _NO_NAME.fullmatch(layer_name):
        return True
    texts = [_text(region) for region in regions if region.get("Type", _PEN) in _WITH_AREA]
    return all(texts) and 1 < len(set(texts)) < len(texts)


def _text(region: Element) -> str | None:
    """Its Text or its Description, unless that only numbers or measures it."""
    descriptions = (
        attribute.get("Value")
        for attribute in region.iter("Attribute")
        if attribute.get("Name") in ("1", "Description")
    )
    written = map(name_or_none, [region.get("Text"), *descriptions])
    return next((text for text in written if text and not _NO_NAME.fullmatch(text)), None)


def _outlines(regions: list[Element], by_text: bool) -> list[tuple[Geometry, str | None]]:
    """Each with the class that its text gives it."""
    outlines: list[tuple[Geometry, str | None]] = []
    strokes = []
    for region in regions:
        kind, text = region.get("Type", _PEN), _text(region) if by_text else None
        vertices = _points([*region.iter("Vertex"), *region.iter("V")])
        if kind not in _WITH_AREA or len(vertices) < 2:  # An arrow, a ruler or a dot.
            outlines.append((shapely.Polygon(), None))
        elif kind == _PEN:
            strokes.append(PenStroke(vertices, text))
        elif kind == _ELLIPSE:
            outlines.append((ellipse(vertices), text))
        else:
            outlines.append((box(vertices) if len(vertices) == 2 else polygon(vertices), text))
    return [*((polygon(s.vertices), s.class_name) for s in joined(strokes)), *outlines]


def _points(vertices: Iterable[Element]) -> np.ndarray:
    # Both programs write decimal commas under some regional settings.
    return points([[float(v.attrib[axis].replace(",", ".")) for axis in "XY"] for v in vertices])
