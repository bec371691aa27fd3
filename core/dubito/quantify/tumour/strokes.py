"""What a person has painted on a slide as tumour, and as other tissue."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import shapely
from shapely import Geometry

from dubito.quantify.rois import Region

_PAINTED_OUT = "Painted as other"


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
            # A cut that misses still reorders the corners, which would outdate an audit.
            other = self.other.difference(stroke) if self.other.intersects(stroke) else self.other
            return TissueStrokes(self.tumour.union(stroke), other)
        return TissueStrokes(self.tumour.difference(stroke), self.other.union(stroke))

    def within(self, shape: Geometry) -> "TissueStrokes":
        tumour, other = (area.intersection(shape).buffer(0) for area in (self.tumour, self.other))
        return TissueStrokes(tumour, other)

    def laid_over(self, proposed: Geometry) -> Geometry:
        """A stroke wins where it lies."""
        return proposed.union(self.tumour).difference(self.other) if self.is_painted else proposed

    def left_out(self, number: int) -> tuple[Region, ...]:
        """What is painted as other, if anything is, as a region with this id."""
        region = Region(number, _PAINTED_OUT, False, self.other, taught_by=0)
        return () if self.other.is_empty else (region,)

    def stored(self) -> list[Any] | None:
        if not (self.is_painted or self.declines_proposal):
            return None
        return [self.tumour.wkb_hex, self.other.wkb_hex, self.declines_proposal]

    @classmethod
    def from_stored(cls, stored: list[Any] | None) -> "TissueStrokes":
        if not stored:
            return cls()
        tumour, other, declines_proposal = stored
        return cls(shapely.from_wkb(tumour), shapely.from_wkb(other), declines_proposal)


def with_stroke_on_outlines(
    regions: Sequence[Region], stroke: Geometry, is_tumour: bool
) -> list[Region]:
    """Tumour joins the nearest region that is scored, and other tissue is cut out of them all."""
    scored = [region for region in regions if region.includes]
    nearest = min(scored, key=lambda region: region.geometry.distance(stroke))
    painted = []
    for region in regions:
        geometry = region.geometry
        if is_tumour and region is nearest:
            geometry = geometry.union(stroke)
        elif region.includes != is_tumour and geometry.intersects(stroke):
            geometry = geometry.difference(stroke)
        painted.append(replace(region, geometry=geometry))
    return [region for region in painted if region.geometry.area]
