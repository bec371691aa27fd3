"""What a person has painted on a slide as tumour, and as other tissue."""

from dataclasses import dataclass, field
from typing import Any

import shapely
from shapely import Geometry


@dataclass(frozen=True)
class TissueStrokes:
    """The two areas are in level-0 pixels, and do not overlap."""

    tumour: Geometry = field(default_factory=shapely.Polygon)
    other: Geometry = field(default_factory=shapely.Polygon)
    declines_proposal: bool = False
    """Whether a person has removed the slide's proposal, to have all its tissue scored."""

    @property
    def is_painted(self) -> bool:
        return not (self.tumour.is_empty and self.other.is_empty)

    @property
    def painted(self) -> Geometry:
        return shapely.GeometryCollection([self.tumour, self.other])

    def with_stroke(self, stroke: Geometry, is_tumour: bool) -> "TissueStrokes":
        """It covers what was painted before."""
        if is_tumour:
            return TissueStrokes(self.tumour.union(stroke), self.other.difference(stroke))
        return TissueStrokes(self.tumour.difference(stroke), self.other.union(stroke))

    def laid_over(self, proposed: Geometry) -> Geometry:
        """A stroke wins where it lies."""
        return proposed.union(self.tumour).difference(self.other) if self.is_painted else proposed

    def stored(self) -> list[Any] | None:
        if self == TissueStrokes():
            return None
        return [self.tumour.wkb_hex, self.other.wkb_hex, self.declines_proposal]

    @classmethod
    def from_stored(cls, stored: list[Any] | None) -> "TissueStrokes":
        return cls(*shapely.from_wkb(stored[:2]), stored[2]) if stored else cls()
