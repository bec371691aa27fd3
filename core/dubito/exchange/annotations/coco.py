"""COCO instance annotations."""

from collections import defaultdict
from typing import Any

import numpy as np
import shapely
from shapely import Geometry

from dubito.errors import UnreadableFileError
from dubito.exchange.annotations.notes import ShapeNotes, records_in
from dubito.exchange.annotations.shapes import (
    ImageAnnotations,
    Shape,
    ShapeKind,
    box,
    name_or_none,
    points,
    polygon,
)
from dubito.exchange.provenance import Provenance
from dubito.images.info import refuse_if_too_large
from dubito.outlines import trace
from dubito.study.vocabulary import Origin

_MAX_BITS = 35


def read_coco(document: dict[str, Any]) -> list[ImageAnnotations]:
    names = {c["id"]: name_or_none(c.get("name")) for c in document.get("categories", [])}
    annotations = defaultdict(list)
    for annotation in document["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    if annotations and not any(a.get("segmentation") for a in document["annotations"]):
        raise UnreadableFileError("It holds boxes or captions only. Export it with segmentations.")
    # Only a detector's results have scores, though some programs give people's outlines a 1.
    scores = {annotation.get("score") for annotation in document["annotations"]}
    detector = Provenance(Origin.PREDICTED) if scores - {None, 1} else None
    per_image = []
    for image in document["images"]:
        frame = int(image.get("frame", 1)) - 1
        notes = ShapeNotes()
        shapes = [
            _shape(annotation, names.get(annotation.get("category_id")), frame, notes, detector)
            for annotation in annotations.pop(image["id"], [])
        ]
        size = (image["width"], image["height"]) if image.get("width") else None
        is_whole, records = image.get("wholly_labelled", True), records_in(image) or notes.records()
        per_image.append(
            ImageAnnotations(shapes, image["file_name"], size, is_whole, records, frame, detector)
        )
    return per_image


def _shape(
    annotation: dict[str, Any],
    name: str | None,
    frame: int,
    notes: ShapeNotes,
    detector: Provenance | None,
) -> Shape:
    provenance = notes.read(annotation.get("attributes"))
    if provenance is None and annotation.get("score") is not None:
        provenance = detector
    geometry, kind = _geometry(annotation.get("segmentation") or []), ShapeKind.OUTLINE
    if not geometry.area and annotation.get("bbox"):
        x, y, width, height = annotation["bbox"][:4]
        geometry, kind = box(points([(x, y), (x + width, y + height)])), ShapeKind.BOX
    return Shape(geometry, name, frame=frame, kind=kind, provenance=provenance)


def _geometry(segmentation: Any) -> Geometry:
    """Several polygons are parts of one object, not holes."""
    if isinstance(segmentation, list):
        return shapely.union_all(
            [polygon(points(np.reshape(part, (-1, 2)))) for part in segmentation]
        )
    height, width = segmentation["size"]
    refuse_if_too_large(width, height, width * height)
    written = segmentation["counts"]
    runs = np.array(_unpacked(written) if isinstance(written, str) else written, np.int64)
    if min(height, width) < 1 or not 0 <= runs.min() <= runs.max() <= runs.sum() == width * height:
        raise UnreadableFileError("The runs of one of its masks do not fill the mask.")
    # Runs go down the columns, outside first. Only the columns that have any are made.
    edges = runs.cumsum()[: len(runs) // 2 * 2]
    if not len(edges):
        return shapely.Polygon()
    left, right = edges[0] // height, -(-edges[-1] // height)
    lengths = np.diff([left * height, *edges, right * height])
    inside = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    return trace(inside.reshape(-1, height).T, (left, 0))


def _unpacked(text: str) -> list[int]:
    """Five bits to a character. From the fourth on, a run is told by the one before the last.

    pycocotools does this in C without a check, so a damaged file would end the process.
    """
    runs, value, shift = list[int](), 0, 0
    for bits in (ord(character) - ord("0") for character in text):
        value, shift = value | (bits & 0x1F) << shift, shift + 5
        if not 0 <= bits < 64 or shift > _MAX_BITS:
            raise UnreadableFileError("The runs of one of its masks are damaged.")
        if not bits & 0x20:
            value -= bool(bits & 0x10) << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
