"""Regions of interest (ROIs): the parts of a slide to include, less those to exclude."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
import shapely
from shapely import Geometry

from dubito.geometry import Rect
from dubito.outlines import polygons_of
from dubito.quantify.tissue_area import TissueArea

WHOLE = 0
"""Stands for the whole slide where a region's id would."""

PROPOSED = "Proposed tumour"
"""The name of the region that the tissue model proposes."""

_FEW_CORNERS = 1000
_ASKING = Lock()
"""Shapely indexes a geometry when it is first asked about points, which threads must not share."""


@dataclass(frozen=True)
class Region:
    id: int
    name: str
    includes: bool
    geometry: Geometry
    """Valid, in level-0 pixels."""
    taught_by: int | None = None
    """How many slides taught the tissue model that made it. None if a person drew it."""

    @property
    def is_drawn(self) -> bool:
        return self.taught_by is None

    @property
    def is_proposed(self) -> bool:
        return self.includes and not self.is_drawn


@dataclass(frozen=True, eq=False)
class FieldOverlap:
    """What one ROI has of one field."""

    roi: int
    area: float
    geometry: Geometry | None
    """None for all of the field."""
    tissue: float = 1
    """The share of its area that is neither glass nor under pen."""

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
        tissue: TissueArea | None = None,
        within: Geometry | None = None,
        unsearched: Collection[Rect] = (),
    ) -> None:
        """Nothing is scored outside `within`, which is the outline of a core.

        The `unsearched` fields are uncounted, so that a proposed region may yet have all of them.
        """
        self.within, self.unsearched = within, unsearched
        self.tissue = tissue or TissueArea(bounds, None)
        self.regions = tuple(regions)
        self.included = [region for region in regions if region.includes]
        excluded = shapely.union_all([r.geometry for r in regions if not r.includes])
        allowed = _box(bounds).difference(excluded)
        allowed = allowed if within is None else allowed.intersection(within)
        each = {region.id: region.geometry.intersection(allowed) for region in self.included}
        shapes = list(each.values()) or [allowed]
        whole = shapes[0] if len(shapes) == 1 else shapely.union_all(shapes)
        self.geometries = {WHOLE: whole} | each
        self._zones = list(self.geometries)
        self._tree = shapely.STRtree(list(self.geometries.values()))
        self._allowed, self._widest_square = allowed, 1 << max(bounds.shape).bit_length()
        self._parts: dict[Rect, tuple[FieldOverlap, ...]] = {}
        self._pieces: dict[tuple[int, Rect], Geometry] = {}

    @property
    def drawn(self) -> tuple[Region, ...]:
        return tuple(region for region in self.regions if region.is_drawn)

    def parts_of(self, field: Rect) -> tuple[FieldOverlap, ...]:
        """The whole slide's comes first. There are none if the field is not scored."""
        if field not in self._parts:
            is_cut = self.regions or self.within is not None
            self._parts[field] = self._cut(field) if is_cut else (self._whole(field),)
        return self._parts[field]

    def holds(self, field: Rect, x: float, y: float) -> bool:
        return bool(self.holding(field, np.array([(x, y)]))[0])

    def holding(self, field: Rect, xy: np.ndarray) -> np.ndarray:
        """Which of a field's points (n, 2) are scored."""
        parts = self.parts_of(field)
        return parts[0].holds(xy) if parts else np.zeros(len(xy), bool)

    def area_in(self, shape: Geometry, fields: Sequence[Rect]) -> float:
        """How much of a shape is scored, within these fields."""
        scored = [parts[0].geometry or _box(f) for f in fields if (parts := self.parts_of(f))]
        pieces = shapely.intersection(scored, shape) if scored else []
        return sum(piece.area * self.tissue.share(piece) for piece in pieces if piece.area)

    def _whole(self, field: Rect) -> FieldOverlap:
        return FieldOverlap(WHOLE, field.area, None, self.tissue.share(_box(field)))

    def _cut(self, field: Rect) -> tuple[FieldOverlap, ...]:
        if field in self.unsearched:
            shapes = dict.fromkeys(self._zones, self._allowed)
        else:
            near = sorted(self._tree.query(_box(field)))
            shapes = {self._zones[k]: self._tree.geometries[k] for k in near}
        # A slide's only region is its whole too, and is cut once.
        distinct = {id(shape): shape for shape in shapes.values()}
        cut = {key: self._overlap(shape, field) for key, shape in distinct.items()}
        return tuple(
            replace(part, roi=roi) for roi, shape in shapes.items() if (part := cut[id(shape)])
        )

    def _overlap(self, shape: Geometry, field: Rect) -> FieldOverlap | None:
        shape, box = self._piece_about(shape, field), _box(field)
        # The quick cut is only to be trusted with the area.
        area = shapely.clip_by_rect(shape, *box.bounds).area
        if area > field.area - 1e-3:
            return self._whole(field)
        if area <= 1e-3 or not (inside := _clipped(shape, field)).area:
            return None
        return FieldOverlap(WHOLE, inside.area, inside, self.tissue.share(inside))

    def _piece_about(self, shape: Geometry, field: Rect) -> Geometry:
        """A large shape is cut into ever smaller squares, so that no field goes through it all."""
        key, side = id(shape), self._widest_square
        if shapely.get_num_coordinates(shape) <= _FEW_CORNERS:
            return shape
        while (side := side // 4) > 2 * max(field.shape):
            square = Rect(field.x // side, field.y // side, 1, 1).enlarged(side)
            square = square.grown(max(field.shape))
            if (key, square) not in self._pieces:
                self._pieces[key, square] = _clipped(shape, square)
            shape = self._pieces[key, square]
        return shape


def _clipped(shape: Geometry, rect: Rect) -> Geometry:
    """Less any line or point at which the two only touch."""
    part = shape.intersection(_box(rect))
    is_mixed = part.geom_type == "GeometryCollection"
    return shapely.MultiPolygon(polygons_of(part)) if is_mixed else part


def _box(rect: Rect) -> Geometry:
    return shapely.box(rect.x, rect.y, rect.right, rect.bottom)
