"""How two sections lie against each other, and a rough guess at that from their tissue."""

from dataclasses import dataclass, replace
from math import cos, hypot, radians, sin
from typing import Any, NamedTuple

import cv2
import numpy as np

from dubito.geometry import Rect
from dubito.images.source import ImageSource
from dubito.images.tissue import Tissue, find_tissue

Point = tuple[float, float]

_READ = 768
"""The pixels across a section, when its tissue is found."""
_REACH = 96
"""The pixels across the larger section, when the two are compared."""
_SIDE = 160
"""Of the square that they are turned and shifted in."""
_FINE, _COARSE = 1.2, 8.0
"""Shapes are compared by their detail between these two sizes, in those pixels."""
_STEP, _RIVALS_FROM = 4, 24
"""These two are in degrees."""
_LEAST_MATCH, _LEAST_LEAD = 0.5, 0.1


@dataclass(frozen=True, kw_only=True)
class Alignment:
    """A shift, a turn and a change of scale. It never bends or mirrors a section."""

    here: Point
    there: Point
    """One place in the tissue, in the level-0 pixels of the first and of the second image."""
    degrees: float
    """How much further clockwise the second must be turned, to look like the first."""
    pixel_ratio: float
    """The width of a pixel of the second, in those of the first."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Alignment":
        ends: dict[str, Any] = {end: tuple(stored[end]) for end in ("here", "there")}
        return cls(**stored | ends)

    def reversed(self) -> "Alignment":
        return Alignment(
            here=self.there,
            there=self.here,
            degrees=-self.degrees,
            pixel_ratio=1 / self.pixel_ratio,
        )

    def carry(self, point: Point, aspects: tuple[float, float] = (1, 1)) -> Point:
        """From the first image to the second. `aspects` are their pixels' heights over widths."""
        x, y = point[0] - self.here[0], (point[1] - self.here[1]) * aspects[0]
        c, s = (part(radians(self.degrees)) / self.pixel_ratio for part in (cos, sin))
        return self.there[0] + c * x + s * y, self.there[1] + (c * y - s * x) / aspects[1]


class TissueSection(NamedTuple):
    tissue: Tissue
    bounds: Rect
    """The part of the frame that holds it."""
    pixel: tuple[float, float]
    """The width and height of a level-0 pixel, in a unit that both sections share."""


def section_in(
    source: ImageSource, frame: int, bounds: Rect, pixel: tuple[float, float]
) -> TissueSection:
    """A core's array is read more finely than a slide, so that the core keeps its shape."""
    side = min(4 * _READ, _READ * max(source.info.bounds.shape) // max(1, *bounds.shape))
    return TissueSection(find_tissue(source, frame, side), bounds, pixel)


class TissueFit(NamedTuple):
    alignment: Alignment
    is_matched: bool
    """If not, it only puts the middle of one's tissue on the middle of the other's."""


def match_sections(first: TissueSection, second: TissueSection) -> TissueFit:
    """By the outlines and holes of the tissue, which depend little on the stain.

    They match only if one angle fits well, and clearly better than any other.
    """
    (here, reach), (there, other_reach) = _extent(first), _extent(second)
    ratio = second.pixel[0] / first.pixel[0]
    centred = Alignment(here=here, there=there, degrees=0, pixel_ratio=ratio)
    unit = max(reach, other_reach) / _REACH
    fixed, moving = _shape(first, here, unit), _shape(second, there, unit)
    spectrum, middle = np.fft.rfft2(fixed), ((_SIDE - 1) / 2,) * 2

    def best_shift(degrees: float) -> tuple[float, np.ndarray]:
        turned = cv2.warpAffine(moving, cv2.getRotationMatrix2D(middle, -degrees, 1), fixed.shape)
        match = np.fft.fftshift(np.fft.irfft2(spectrum * np.fft.rfft2(turned).conj()))
        _, best, _, place = cv2.minMaxLoc(match)
        return best, np.array(place) - _SIDE // 2

    angles = np.arange(0, 360, _STEP)
    matches = np.array([best_shift(float(angle))[0] for angle in angles])
    rough = int(angles[matches.argmax()])
    rival = matches[np.abs((angles - rough + 180) % 360 - 180) >= _RIVALS_FROM].max()
    degrees = max(range(rough - _STEP, rough + _STEP + 1), key=lambda a: best_shift(a)[0])
    match, shift = best_shift(degrees)
    if match < _LEAST_MATCH or match - rival < _LEAST_LEAD:
        return TissueFit(centred, is_matched=False)
    x, y = (here + shift * unit / first.pixel).tolist()
    return TissueFit(replace(centred, here=(x, y), degrees=degrees % 360), is_matched=True)


def _own_mask(section: TissueSection) -> tuple[np.ndarray, Rect]:
    mask = section.tissue.mask
    box = section.bounds.reduced(section.tissue.downsample).clipped(Rect.of_shape(mask.shape))
    return mask[box.slices].astype(np.uint8), box


def _extent(section: TissueSection) -> tuple[Point, float]:
    """The middle of its tissue in level-0 pixels, and how far across that is in the shared unit."""
    mask, box = _own_mask(section)
    rows, columns = np.nonzero(mask if mask.any() else mask + 1)
    corner, step = np.array([box.x, box.y]), section.tissue.downsample
    # Dust and pen marks far from the tissue must not set the size.
    low, high = (np.percentile([columns, rows], [0.5, 99.5], axis=1).astype(float) + corner) * step
    x, y = ((low + high + step) / 2).tolist()
    return (x, y), hypot(*(high - low + step) * section.pixel)


def _shape(section: TissueSection, middle: Point, unit: float) -> np.ndarray:
    """Its edges and holes around `middle`, scaled to a sum of squares of 1."""
    mask, box = _own_mask(section)
    step = section.tissue.downsample
    size = np.round(np.array([box.width, box.height]) * step * section.pixel / unit).clip(1, 2048)
    small = cv2.resize(mask.astype(np.float32), size.astype(int), interpolation=cv2.INTER_AREA)
    # It is filtered before it is padded, so that the edge of a picture is no edge of its tissue.
    fine, coarse = (cv2.GaussianBlur(small, (0, 0), sigma) for sigma in (_FINE, _COARSE))
    per_pixel = np.array([box.width, box.height]) * step / size
    at = (np.array(middle) - np.array([box.x, box.y]) * step) / per_pixel
    scale = per_pixel * section.pixel / unit
    x, y = (_SIDE - 1) / 2 - (at - 0.5) * scale
    placing = np.array([[scale[0], 0, x], [0, scale[1], y]])
    shape = cv2.warpAffine(fine - coarse, placing, (_SIDE, _SIDE))
    # One with next to no edges is left weak, and so matches nothing.
    return shape / max(float(np.linalg.norm(shape)), 1)
