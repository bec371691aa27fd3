"""Outlines that have found their image, and how they become class and object ids."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor
from pathlib import Path

import numpy as np
import shapely
from shapely import Geometry, affinity

from dubito.editing.raster import BACKGROUND, NOT_SURE, UNPAINTED
from dubito.errors import UnreadableFileError
from dubito.exchange.annotations.shapes import ImageAnnotations, Shape, ShapeKind
from dubito.exchange.imports.attribution import Source
from dubito.exchange.imports.orientation import Orientation
from dubito.exchange.options import DrawnOn, ImportChoices, Unmarked
from dubito.exchange.provenance import Provenance, Record, outline_checksum, outlines_differ
from dubito.geometry import Rect
from dubito.outlines import fill
from dubito.study.records import StoredImage
from dubito.study.vocabulary import UNREVIEWED

_AROUND = " (around other outlines)"
_TIMES_LARGER = 10


@dataclass(frozen=True, kw_only=True)
class FoundOutlines:
    """What one file has for one image."""

    path: Path
    image: StoredImage
    shapes: list[Shape]
    exhaustive: bool
    records: Sequence[Record]
    provenance: Provenance | None
    orientation: Orientation
    drawn_on: DrawnOn | None
    """None if a person must say."""

    def placed(self, shapes: Iterable[Shape], drawn_on: DrawnOn | None) -> list[Shape]:
        """In the image's level-0 pixels. `drawn_on` is what a person has said."""
        turn, bounds = self.orientation.turn_from(self.drawn_on or drawn_on), self.image.bounds
        if turn.code == 1:
            return list(shapes)
        return [
            replace(shape, geometry=turn.of_outline(shape.geometry, bounds.width, bounds.height))
            for shape in shapes
        ]


def found_outlines(
    path: Path,
    kind: str,
    marks: ImageAnnotations,
    orientation: Orientation,
    image: StoredImage,
) -> FoundOutlines:
    drawn_on = orientation.by_size(marks.size, image)
    if marks.records or any(shape.provenance for shape in marks.shapes[:1]):
        drawn_on = orientation.shown
    elif drawn_on is None and kind == "labelme":
        drawn_on = DrawnOn.TURNED
    width, height = image.bounds.width, image.bounds.height
    expected = (height, width) if orientation.turn_from(drawn_on).swaps_sides else (width, height)
    if marks.size and marks.size != expected:
        raise UnreadableFileError(
            f"It is for {marks.size[0]} × {marks.size[1]} pixels, "
            f"but “{image.name}” has {width} × {height}."
        )
    shapes = [_in_frame(shape, image, kind) for shape in marks.shapes]
    if any(not 0 <= shape.frame < image.frames for shape in shapes):
        raise UnreadableFileError(f"It marks a frame that “{image.name}” does not have.")
    boxes = [shape.geometry.bounds for shape in shapes if shape.geometry.area]
    if not boxes and not marks.exhaustive and not marks.records:
        raise UnreadableFileError("It has no outline with an area. Points and lines label nothing.")
    right, bottom = (max(expected),) * 2 if drawn_on is None else expected
    if boxes and not any(
        x0 < right and y0 < bottom and x1 > 0 and y1 > 0 for x0, y0, x1, y1 in boxes
    ):
        raise UnreadableFileError(f"All its outlines lie outside “{image.name}”.")
    if marks.exhaustive and not shapes:
        shapes = [
            Shape(
                shapely.Polygon(),
                None,
                frame=min(marks.frame, image.frames - 1),
                kind=ShapeKind.BOX,
            )
        ]
    return FoundOutlines(
        path=path,
        image=image,
        shapes=shapes,
        exhaustive=marks.exhaustive,
        records=marks.records,
        provenance=marks.provenance,
        orientation=orientation,
        drawn_on=drawn_on,
    )


def _in_frame(shape: Shape, image: StoredImage, kind: str) -> Shape:
    if kind == "geojson" and any(image.origin):
        # QuPath counts from the corner of the scanned area.
        nucleus = shape.nucleus and affinity.translate(shape.nucleus, *image.origin)
        moved = affinity.translate(shape.geometry, *image.origin)
        shape = replace(shape, geometry=moved, nucleus=nucleus)
    if image.frames == 1 and kind == "roi":
        shape = replace(shape, frame=0)  # ImageJ counts channels there too.
    if shape.plane:
        shape = replace(shape, frame=image.planes.frame(*shape.plane, image.frames))
    return shape


def labelling_shapes(found: FoundOutlines) -> list[Shape]:
    """Those with an area, less the cores of an array and the regions that cells were sought in.

    An outline around others of its own name may be a region too, so it gets a name of its own.
    """
    shapes = [s for s in found.shapes if s.geometry.area and s.kind is not ShapeKind.CORE]
    geometries = np.array([shape.geometry for shape in shapes], object)
    areas = shapely.area(geometries)
    has_cells = any(shape.kind is ShapeKind.DETECTION for shape in shapes)
    tree = shapely.STRtree(shapely.point_on_surface(geometries))
    kept = []
    for shape, area in zip(shapes, areas, strict=True):
        if shape.name == "Region*":
            continue
        may_be_region = has_cells or (
            shape.class_name is None and area > _TIMES_LARGER * areas.min()
        )
        if shape.kind is ShapeKind.OUTLINE and may_be_region and shape.provenance is None:
            near = tree.query(shape.geometry, "contains")
            inside = [shapes[k] for k in near if areas[k] < area and shapes[k].frame == shape.frame]
            cells = [other for other in inside if other.kind is ShapeKind.DETECTION]
            if cells and shape.class_name is None:
                continue
            alike = [other for other in inside if other.name == shape.name]
            small = [other for other in alike if _TIMES_LARGER * other.geometry.area < area]
            if len(small) > 1 or any(cell.name == shape.name for cell in cells):
                shape = replace(shape, class_name=shape.name + _AROUND)
        kept.append(shape)
    return kept


def class_names(shapes: Iterable[Shape]) -> Counter[str]:
    """How many outlines each name has. A box labels nothing, whatever its name."""
    return Counter(shape.name for shape in shapes if shape.kind is not ShapeKind.BOX)


class Drawing:
    """All the outlines of one image, ready to be filled in anywhere. Each is an object."""

    def __init__(
        self,
        files: Sequence[tuple[FoundOutlines, Sequence[Shape]]],
        targets: Mapping[str, int],
        choices: ImportChoices,
    ) -> None:
        """Each file comes with its `labelling_shapes`."""
        self._targets, self._unmarked = targets, choices.unmarked
        self._exhaustive = all(found.exhaustive for found, _ in files)
        self.records = [record for found, _ in files for record in found.records]
        self.frames = {shape.frame for found, _ in files for shape in found.shapes}
        self.frames |= {record.frame for record in self.records}
        shapes = [
            shape
            for found, labelling in files
            for shape in found.placed(_of_nuclei(labelling, choices), choices.drawn_on)
        ]
        # Where two overlap, an outline wins over a box, and then the smaller wins.
        self._numbered = sorted(
            enumerate(shapes, 1),
            key=lambda p: (p[1].kind is not ShapeKind.BOX, -p[1].geometry.area),
        )
        self._shapes = shapely.STRtree([shape.geometry for _, shape in self._numbered])
        self._places = shapely.STRtree([interior(record.level0) for record in self.records])
        said = [record.provenance for record in self.records]
        said += dict.fromkeys(shape.provenance for shape in shapes if shape.provenance)
        said += [found.provenance for found, _ in files if found.provenance]
        self._is_unreviewed = bool(said) and all(p.origin in UNREVIEWED for p in said)
        self._first_source = [Source(provenance, False) for provenance in said[:1]]

    def marked(self) -> Iterator[tuple[int, Geometry]]:
        """The frame and outline of all that is labelled as something."""
        for _, shape in self._numbered:
            if self._target(shape) >= 0:
                yield shape.frame, shape.geometry
        for record in self.records:
            yield record.frame, interior(record.level0)

    def object_count(self, frame: int) -> int:
        return sum(shape.frame == frame and self._target(shape) > 0 for _, shape in self._numbered)

    def says_something(self, frame: int, level0: Rect) -> bool:
        is_background = self._default_blank() == BACKGROUND
        return bool(
            is_background or self._shapes_in(frame, level0) or self._records_in(frame, level0)
        )

    def rasters(
        self, frame: int, level0: Rect, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Class and object ids over `level0`, in that many rows and columns."""
        class_ids = np.full(shape, self._default_blank(), np.int16)
        objects = np.zeros(shape, np.uint32)

        def paint(geometry: Geometry, target: int, number: int = 0) -> None:
            place, inside = _filled(geometry, level0, Rect.of_shape(shape))
            class_ids[place][inside], objects[place][inside] = target, number if target > 0 else 0

        for record in self._records_in(frame, level0) if self._unmarked is None else ():
            if record.provenance.complete or record.unlabelled:
                paint(shapely.box(*_corners(record.level0)), BACKGROUND)
            if record.unlabelled:
                paint(record.unlabelled, NOT_SURE if record.provenance.unsure else UNPAINTED)
        here = self._shapes_in(frame, level0)
        for number, found in here:
            paint(found.geometry, self._target(found), number)
        return class_ids, objects if here else None

    def sources(self, frame: int, level0: Rect) -> list[Source]:
        if records := self._records_in(frame, level0):
            return [Source(record.provenance, self._is_edited(record)) for record in records]
        here = [shape for _, shape in self._shapes_in(frame, level0)]
        if not here and self._is_unreviewed:
            return self._first_source  # The model found nothing here.
        said = dict.fromkeys(shape.provenance for shape in here if shape.provenance)
        return [Source(provenance, False) for provenance in said]

    def _is_edited(self, record: Record) -> bool:
        if not record.provenance.checksum.startswith("n"):
            return False
        here = [shape for _, shape in self._shapes_in(record.frame, record.level0)]
        counted = [(s.name, s.geometry) for s in here if s.provenance or self._target(s) >= 0]
        return outlines_differ(record.provenance, outline_checksum(counted))

    def _default_blank(self) -> int:
        if self._unmarked is None:
            return BACKGROUND if self._exhaustive else UNPAINTED
        return BACKGROUND if self._unmarked is Unmarked.BACKGROUND else UNPAINTED

    def _target(self, shape: Shape) -> int:
        return NOT_SURE if shape.kind is ShapeKind.BOX else self._targets[shape.name]

    def _shapes_in(self, frame: int, level0: Rect) -> list[tuple[int, Shape]]:
        hits = np.sort(self._shapes.query(interior(level0), "intersects"))
        return [self._numbered[k] for k in hits if self._numbered[k][1].frame == frame]

    def _records_in(self, frame: int, level0: Rect) -> list[Record]:
        hits = np.sort(self._places.query(interior(level0), "intersects"))
        return [self.records[k] for k in hits if self.records[k].frame == frame]


def interior(rect: Rect) -> Geometry:
    """It meets what covers any of the rectangle's pixels, and not what only touches its edge."""
    left, top, right, bottom = _corners(rect)
    return shapely.box(left + 0.25, top + 0.25, right - 0.25, bottom - 0.25)


def _corners(rect: Rect) -> tuple[int, int, int, int]:
    return rect.x, rect.y, rect.right, rect.bottom


def _of_nuclei(shapes: Sequence[Shape], choices: ImportChoices) -> Sequence[Shape]:
    if choices.cell_outlines:
        return shapes
    return [replace(s, geometry=s.nucleus) if s.nucleus else s for s in shapes]


def _filled(
    geometry: Geometry, level0: Rect, canvas: Rect
) -> tuple[tuple[slice, slice], np.ndarray]:
    """The part of a canvas over `level0` that an outline reaches, and its pixels there."""
    scale = np.array([canvas.width / level0.width, canvas.height / level0.height])
    origin = np.array([level0.x, level0.y])
    left, top, right, bottom = ((np.reshape(geometry.bounds, (2, 2)) - origin) * scale).ravel()
    box = Rect.between(floor(left), floor(top), ceil(right), ceil(bottom)).clipped(canvas)
    local = shapely.transform(geometry, lambda xy: (xy - origin) * scale - (box.x, box.y))
    return box.slices, fill(local, box.shape)
