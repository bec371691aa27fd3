"""COCO instance annotations."""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np
import shapely
from pycocotools import mask as run_lengths
from shapely import Geometry

from dubito.errors import UnreadableFileError
from dubito.exchange.annotations.shapes import Shape, Sheet, name_or_none, points, polygon
from dubito.images.info import refuse_if_too_large
from dubito.outlines import trace

warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools")


def read_coco(document: dict[str, Any]) -> list[Sheet]:
    names = {c["id"]: name_or_none(c.get("name")) for c in document.get("categories", [])}
    annotations = defaultdict(list)
    for annotation in document["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    if annotations and not any(a.get("segmentation") for a in document["annotations"]):
        raise UnreadableFileError("It holds boxes or captions only. Export it with segmentations.")
    sheets = []
    for image in document["images"]:
        frame = int(image.get("frame", 1)) - 1
        shapes = [
            Shape(
                _geometry(a.get("segmentation") or []), names.get(a.get("category_id")), frame=frame
            )
            for a in annotations[image["id"]]
        ]
        size = (image["width"], image["height"]) if image.get("width") else None
        sheets.append(Sheet(shapes, image["file_name"], size, image.get("wholly_labelled", True)))
    return sheets


def _geometry(segmentation: Any) -> Geometry:
    """Several polygons are parts of one object, not holes."""
    if isinstance(segmentation, list):
        return shapely.union_all(
            [polygon(points(np.reshape(part, (-1, 2)))) for part in segmentation]
        )
    height, width = segmentation["size"]
    refuse_if_too_large(width, height, width * height)
    if isinstance(segmentation["counts"], list):
        segmentation = run_lengths.frPyObjects(segmentation, height, width)
    x, y, across, down = (int(side) for side in run_lengths.toBbox(segmentation))
    return trace(run_lengths.decode(segmentation)[y : y + down, x : x + across] > 0, (x, y))
