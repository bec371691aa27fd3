"""Regions of interest (ROIs): the parts of a slide to include, less those to exclude."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
import shapely
from shapely import Geometry

from dubito.geometry import Rect

WHOLE = 0
"""Stands for the whole slide where a region's id would."""

_LATTICE = 32
_ASKING = Lock()
"""Shapely indexes a geometry when it is first asked about points, which threads must not share."""


@dataclass(frozen=True)
class Region:
    id: int
    name: str
    includes: bool
    geometry: Geometry
    """Valid, in level-0 pixels."""


@dataclass(frozen=True, eq=False)
class FieldOverlap:
    """What one ROI has of one field."""

    roi: int
    area: float
    geometry: Geometry | None
    """None for all of the field."""
    tissue: float = 1
    """The share of its area that is not glass."""

    @property
    def assessed(self) -> float:
        return self.area * self.tissue

    def holds(self, xy: np.ndarray) -> np.ndarray:
        if self.geometry is None:
            return np.ones(len(xy), bool)
        with _ASKING:
            return shapely.intersects_xy(self.geometry, xy)


class ScoredRegions:
    """With no region to include, the whole image is. Where regions overlap, it counts once."""

    def __init__(
        self,
        regions: Sequence[Region],
        bounds: Rect,
        tissue: np.ndarray | None = None,
        within: Geometry | None = None,
    ) -> None:
        """`tissue` is a mask that spans the bounds. What a person has outlined is all tissue.

        Nothing is scored outside `within`, which is the outline of a core.
        """
        self.within = within
        self.regions = tuple(regions)
        self.included = [region for region in regions if region.includes]
        self._bounds, self._tissue = bounds, None if self.included else tissue
        excluded = shapely.union_all([r.geometry for r in regions if not r.includes])
        allowed = _box(bounds).difference(excluded)
        allowed = allowed if within is None else allowed.intersection(within)
        each = {region.id: region.geometry.intersection(allowed) for region in self.included}
        self.geometries = {
            WHOLE: shapely.union_all(list(each.values())) if each else allowed
        } | each
        self._zones = list(self.geometries)
        self._tree = shapely.STRtree(list(self.geometries.values()))
        self._parts: dict[Rect, tuple[FieldOverlap, ...]] = {}

    def parts_of(self, field: Rect) -> tuple[FieldOverlap, ...]:
        """The whole slide's comes first. There are none if the field is not scored."""
        if field not in self._parts:
            is_cut = self.regions or self.within is not None
            parts = self._cut(field) if is_cut else (FieldOverlap(WHOLE, field.area, None),)
            self._parts[field] = tuple(
                replace(p, tissue=self._tissue_in(p.geometry or _box(field))) for p in parts
            )
        return self._parts[field]

    def holds(self, field: Rect, x: float, y: float) -> bool:
        return any(part.holds(np.array([(x, y)])) for part in self.parts_of(field)[:1])

    def area_in(self, shape: Geometry, fields: Sequence[Rect]) -> float:
        """How much of a shape is scored, within these fields."""
        scored = [parts[0].geometry or _box(f) for f in fields if (parts := self.parts_of(f))]
        pieces = shapely.intersection(scored, shape) if scored else []
        return sum(piece.area * self._tissue_in(piece) for piece in pieces if piece.area)

    def _tissue_in(self, shape: Geometry) -> float:
        """As a share. That of any shape but a rectangle comes from a lattice of points."""
        if self._tissue is None:
            return 1
        left, top, right, bottom = shape.bounds
        if shape.area == (right - left) * (bottom - top):
            return self._tissue_in_box(self._tissue, shape)
        steps = (np.arange(_LATTICE) + 0.5) / _LATTICE
        x, y = np.meshgrid(left + steps * (right - left), top + steps * (bottom - top))
        rows, columns = np.divide(self._tissue.shape, self._bounds.shape)
        found = self._tissue[(y * rows).astype(int), (x * columns).astype(int)]
        if found.min() != found.max():
            with _ASKING:
                inside = shapely.intersects_xy(shape, x, y)
            found = found[inside] if inside.any() else found
        return float(found.mean())

    def _tissue_in_box(self, tissue: np.ndarray, box: Geometry) -> float:
        rows, columns = np.divide(tissue.shape, self._bounds.shape)
        left, top, right, bottom = np.multiply(box.bounds, (columns, rows) * 2)
        down, across = _overlaps(top, bottom), _overlaps(left, right)
        part = tissue[int(top) :, int(left) :][: len(down), : len(across)]
        if part.all() or not part.any():
            return float(part.any())
        down, across = down[: part.shape[0]], across[: part.shape[1]]
        return float(down @ part @ across / (down.sum() * across.sum()))

    def _cut(self, field: Rect) -> tuple[FieldOverlap, ...]:
        parts, box = [], _box(field)
        for number in sorted(self._tree.query(box)):
            geometry = self._tree.geometries[number]
            # The quick cut is only to be trusted with the area.
            area = shapely.clip_by_rect(geometry, *box.bounds).area
            if area > field.area - 1e-3:
                parts.append(FieldOverlap(self._zones[number], field.area, None))
            elif area > 1e-3:
                inside = geometry.intersection(box)
                parts.append(FieldOverlap(self._zones[number], inside.area, inside))
        return tuple(parts)


def _overlaps(start: float, end: float) -> np.ndarray:
    """How much of each pixel that it touches a span covers."""
    return np.diff(np.arange(int(start), np.ceil(end) + 1).clip(start, end))


def _box(rect: Rect) -> Geometry:
    return shapely.box(rect.x, rect.y, rect.right, rect.bottom)
