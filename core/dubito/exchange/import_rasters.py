"""Masks and outlines as one label raster for each item."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor

import numpy as np
import shapely

from dubito.editing.raster import BACKGROUND, UNPAINTED
from dubito.errors import UnreadableFileError
from dubito.exchange import class_mapping
from dubito.exchange.annotations.shapes import Shape
from dubito.exchange.import_survey import MaskFile, Outlines
from dubito.exchange.mask_files import read_mask
from dubito.geometry import Rect
from dubito.outlines import fill
from dubito.study.classes import Classes
from dubito.study.records import Item, StoredImage
from dubito.study.study import Study

_FINEST_FIELD_PIXELS = 2048**2
"""Outlines are stored at the image's own resolution, unless a field would be larger than this."""


@dataclass(frozen=True)
class Raster:
    item: Item
    class_ids: np.ndarray
    objects: np.ndarray | None


def from_mask(
    study: Study, mask: MaskFile, mapping: Mapping[str, int], zero: int
) -> Iterator[Raster]:
    """`zero` is what value 0 becomes."""
    image = mask.image
    values = read_mask(mask.path, one_class=len(study.class_list.rows) == 1)
    frames = range(image.frames) if mask.frame is None else range(image.frames)[mask.frame :][:1]
    if len(values) != len(frames):
        raise UnreadableFileError(
            f"The mask has {len(values)} frames, but its image has {image.frames}."
        )
    area = image.bounds
    if mask.corner is not None:
        fields = image.grid.fields(Rect(*mask.corner, 1, 1)) if image.grid else []
        if not fields or (fields[0].x, fields[0].y) != mask.corner:
            raise UnreadableFileError("No field of its image begins where its name says.")
        area = fields[0]
    reduced = mask.corner is not None and values.shape[1:] == area.reduced(image.downsample).shape
    if values.shape[1:] != area.shape and not reduced:
        raise UnreadableFileError(
            f"The mask is {values.shape[2]} × {values.shape[1]} pixels, but its image is "
            f"{area.width} × {area.height}."
        )
    class_ids, objects = _interpreted(values, study.class_list, mapping, zero)

    def part(frame: int, rect: Rect) -> tuple[int | slice, ...]:
        return (
            (frames.index(frame),) if reduced else (frames.index(frame), *rect.within(area).slices)
        )

    if image.grid is not None:
        places = [(frame, field) for frame in frames for field in image.grid.fields(area)]
        study.layout.ensure_items(image, [p for p in places if class_ids[part(*p)].max() > 0])
    for item in study.items.of_image(image.id):
        if item.frame in frames and item.level0.clipped(area).area:
            place = part(item.frame, item.level0)
            yield Raster(item, class_ids[place], None if objects is None else objects[place])


def mask_defaults(values: Sequence[int], classes: Classes) -> dict[str, int]:
    """Value k is the k-th class, counting those since merged. With one class, every value is."""
    if len(classes.rows) == 1:
        return {str(value): classes.rows[0].id for value in values}
    return {str(k): classes.merges.get(k, k) for k in values if k <= len(classes.rows)}


def _interpreted(
    values: np.ndarray, classes: Classes, mapping: Mapping[str, int], zero: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Class ids, and object ids where the mask tells objects apart."""
    present = np.unique(values)
    marked = present[present > 0].tolist()
    targets = class_mapping.resolved(
        [str(v) for v in marked], mapping, mask_defaults(marked, classes)
    )
    if unknown := [value for value in marked if str(value) not in targets]:
        raise UnreadableFileError(
            f"It holds the value {unknown[-1]}, but the study has {len(classes.rows)} classes. "
            "Value k is the k-th class unless you map it to another."
        )
    table = np.array(
        [targets[str(v)] if v > 0 else zero if v == 0 else UNPAINTED for v in present], np.int16
    )
    class_ids = table[np.searchsorted(present, values)]
    has_ids = len(classes.rows) == 1 and len(marked) > 1
    return class_ids, (values * (class_ids > 0)).astype(np.uint32) if has_ids else None


def from_outlines(
    study: Study, outlines: Outlines, mapping: Mapping[str, int], unmarked: int
) -> Iterator[Raster]:
    """Each outline is an object. Where two overlap, the smaller wins."""
    image = outlines.image
    numbered = [
        (number, shape) for number, shape in enumerate(outlines.shapes, 1) if shape.geometry.area
    ]
    numbered.sort(key=lambda pair: -pair[1].geometry.area)
    tree = shapely.STRtree([shape.geometry for _, shape in numbered])
    _ensure_fields(study, image, [shape for _, shape in numbered if mapping[shape.name] >= 0])
    frames = {shape.frame for shape in outlines.shapes} or {0}
    for item in study.items.of_image(image.id):
        if item.frame not in frames:
            continue
        hits = np.sort(tree.query(_box(item.level0), "intersects"))
        here = [numbered[k] for k in hits if numbered[k][1].frame == item.frame]
        if here or unmarked == BACKGROUND or item.revision_id:
            yield _drawn(item, here, mapping, unmarked)


def _ensure_fields(study: Study, image: StoredImage, shapes: list[Shape]) -> None:
    """What somebody has outlined is worth a field, even where no tissue was found."""
    if image.grid is None:
        return
    fields = image.grid.fields(image.bounds)
    boxes = shapely.STRtree(shapely.buffer([_box(field) for field in fields], -0.5))
    pairs = boxes.query(np.array([shape.geometry for shape in shapes], object), "intersects")
    study.layout.ensure_items(
        image,
        sorted(
            ((shapes[s].frame, fields[f]) for s, f in pairs.T), key=lambda p: (p[0], p[1].y, p[1].x)
        ),
    )


def _drawn(
    item: Item, shapes: list[tuple[int, Shape]], mapping: Mapping[str, int], unmarked: int
) -> Raster:
    rect = item.level0
    own_size = item.image.grid is None or rect.area <= _FINEST_FIELD_PIXELS
    canvas = Rect.of_shape(rect.shape if own_size else item.working.shape)
    scale = np.array([canvas.width / rect.width, canvas.height / rect.height])
    class_ids, objects = (
        np.full(canvas.shape, unmarked, np.int16),
        np.zeros(canvas.shape, np.uint32),
    )
    for number, shape in shapes:
        left, top, right, bottom = (
            np.reshape(shape.geometry.bounds, (2, 2)) - (rect.x, rect.y)
        ).ravel() * np.tile(scale, 2)
        box = Rect.between(floor(left), floor(top), ceil(right), ceil(bottom)).clipped(canvas)
        corner = np.array([rect.x, rect.y]) + (box.x, box.y) / scale
        local = shapely.transform(shape.geometry, lambda xy, corner=corner: (xy - corner) * scale)
        inside, target = fill(local, box.shape), mapping[shape.name]
        class_ids[box.slices][inside] = target
        objects[box.slices][inside] = number * (target > 0)
    return Raster(item, class_ids, objects if shapes else None)


def _box(rect: Rect) -> shapely.Polygon:
    return shapely.box(rect.x, rect.y, rect.right, rect.bottom)
