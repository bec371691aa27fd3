"""The parts of a slide that are scored: regions to include, less those to exclude."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
import shapely
from shapely import Geometry

from dubito.geometry import Rect

WHOLE = 0
"""Stands for the whole case where a region's id would."""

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
class Part:
    """What one zone has of one field."""

    zone: int
    area: float
    geometry: Geometry | None
    """None for all of the field."""

    def holds(self, xy: np.ndarray) -> np.ndarray:
        if self.geometry is None:
            return np.ones(len(xy), bool)
        with _ASKING:
            return shapely.intersects_xy(self.geometry, xy)


class Zones:
    """With no region to include, the whole image is. Where regions overlap, it counts once."""

    def __init__(self, regions: Sequence[Region], bounds: Rect) -> None:
        self.regions = tuple(regions)
        self.included = [region for region in regions if region.includes]
        excluded = shapely.union_all([r.geometry for r in regions if not r.includes])
        allowed = _box(bounds).difference(excluded)
        each = {region.id: region.geometry.intersection(allowed) for region in self.included}
        self.geometries = {
            WHOLE: shapely.union_all(list(each.values())) if each else allowed
        } | each
        self._zones = list(self.geometries)
        self._tree = shapely.STRtree(list(self.geometries.values()))
        self._parts: dict[Rect, tuple[Part, ...]] = {}

    def parts_of(self, field: Rect) -> tuple[Part, ...]:
        """The whole case's comes first. There are none if the field is not scored."""
        if field not in self._parts:
            self._parts[field] = (
                self._cut(field) if self.regions else (Part(WHOLE, field.area, None),)
            )
        return self._parts[field]

    def holds(self, field: Rect, x: float, y: float) -> bool:
        return any(part.holds(np.array([(x, y)])) for part in self.parts_of(field)[:1])

    def area_in(self, shape: Geometry, fields: Sequence[Rect]) -> float:
        """How much of a shape is scored, within these fields."""
        scored = [parts[0].geometry or _box(f) for f in fields if (parts := self.parts_of(f))]
        return float(shapely.area(shapely.intersection(scored, shape)).sum()) if scored else 0

    def _cut(self, field: Rect) -> tuple[Part, ...]:
        parts, box = [], _box(field)
        for number in sorted(self._tree.query(box)):
            geometry = self._tree.geometries[number]
            # The quick cut is only to be trusted with the area.
            area = shapely.clip_by_rect(geometry, *box.bounds).area
            if area > field.area - 1e-3:
                parts.append(Part(self._zones[number], field.area, None))
            elif area > 1e-3:
                inside = geometry.intersection(box)
                parts.append(Part(self._zones[number], inside.area, inside))
        return tuple(parts)


def _box(rect: Rect) -> Geometry:
    return shapely.box(rect.x, rect.y, rect.right, rect.bottom)
