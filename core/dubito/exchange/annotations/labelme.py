"""LabelMe's JSON. Its points are in the upright picture, as Dubito's are."""

import base64
import io
from collections import defaultdict
from typing import Any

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
from dubito.images.readers.photo import open_picture
from dubito.outlines import trace


def read_labelme(document: dict[str, Any]) -> list[ImageAnnotations]:
    """Shapes with one label and one group are one object."""
    objects = defaultdict(list)
    for number, shape in enumerate(document["shapes"]):
        group = shape.get("group_id")
        key = name_or_none(shape.get("label")), group, number if group is None else None
        objects[key].append(_geometry(shape))
    shapes = [Shape(shapely.union_all(parts), key[0]) for key, parts in objects.items()]
    size = (document["imageWidth"], document["imageHeight"]) if document.get("imageWidth") else None
    return [ImageAnnotations(shapes, document.get("imagePath"), size)]


def _geometry(shape: dict[str, Any]) -> Geometry:
    corners = points(shape["points"])
    match shape.get("shape_type") or "polygon":
        case "rectangle" if len(corners) == 2:
            return box(corners)
        case "polygon" | "rectangle" | "oriented_rectangle" | "rotation":
            return polygon(corners)
        case "circle":
            radius = np.hypot(*(corners[1] - corners[0]))
            return ellipse(np.array([corners[0] - radius, corners[0] + radius]))
        case "mask":
            with open_picture(io.BytesIO(base64.b64decode(shape["mask"]))) as picture:
                x, y = corners.min(0)
                return trace(np.asarray(picture.convert("L")) > 0, (int(x), int(y)))
    return shapely.Polygon()  # A point or a line.
