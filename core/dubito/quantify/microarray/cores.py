"""The cores of a tissue microarray, and the part of the image that belongs to each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely import Geometry

from dubito.geometry import Rect

MAX_CORES = 3000

GridPlace = tuple[int, int]
"""A row and a column, from 0."""


class Donor(NamedTuple):
    """Whose tissue a core is, and what it is stained for. Either may be empty."""

    patient: str = ""
    marker: str = ""


@dataclass(frozen=True, kw_only=True)
class Core:
    """A circle, in level-0 pixels."""

    x: float
    y: float
    radius: float
    place: GridPlace | None = None
    """Its row and column as the image shows them, from 0 at the top left. None outside the grid."""
    name: str = ""
    is_missing: bool = False
    doubt: str = field(default="", compare=False)
    """Why a person should look at it."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Core":
        own: dict[str, Any] = {"place": stored["place"] and tuple(stored["place"])}
        return cls(**stored | own)

    @property
    def bounds(self) -> Rect:
        return Rect(int(self.x), int(self.y), 1, 1).grown(ceil(self.radius))

    @property
    def circle(self) -> tuple[float, float, float]:
        return self.x, self.y, self.radius


def grid_shape(cores: Sequence[Core]) -> GridPlace:
    rows, columns = (max((c.place[k] + 1 for c in cores if c.place), default=0) for k in (0, 1))
    return rows, columns


def outlines_of(cores: Sequence[Core]) -> list[Geometry]:
    """Two circles that overlap are parted along their common chord, so nothing lies in both."""
    circles = np.array([core.circle for core in cores]).reshape(-1, 3)
    centres, radii = circles[:, :2], circles[:, 2]
    is_present = np.array([not core.is_missing for core in cores], bool)
    outlines = []
    for k, (centre, radius) in enumerate(zip(centres, radii, strict=True)):
        outline = shapely.Point(centre).buffer(radius, 24)
        apart = np.hypot(*(centres - centre).T)
        overlaps = (apart > 0) & (apart < radius + radii) & is_present & is_present[k]
        for other in np.flatnonzero(overlaps):
            towards = (centres[other] - centre) / apart[other]
            chord = (apart[other] ** 2 + radius**2 - radii[other] ** 2) / (2 * apart[other])
            start = centre + towards * np.clip(chord, 0, apart[other])
            beyond = shapely.LineString([start, start + 2 * radius * towards])
            outline = outline.difference(beyond.buffer(2 * radius, cap_style="flat"))
        outlines.append(outline)
    return outlines
