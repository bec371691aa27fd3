"""A brightfield frame less its margins, so that they cannot change what is counted in it.

A network takes tissue beside a white edge for nuclei, and its outlines vary a little with where
the picture begins.
"""

from dataclasses import dataclass, field, replace
from math import ceil
from weakref import WeakKeyDictionary

import numpy as np

from dubito.geometry import Rect
from dubito.images import planes
from dubito.images.borders import NEARLY
from dubito.images.margins import find_margins, with_fringe
from dubito.images.quantiles import median, percentiles
from dubito.images.source import ImageSource, Level
from dubito.images.statistics import Statistics

_OVERVIEW_SIDE = 2048
_DARKEST_MEDIAN = 100
_EDGE_LENGTH = 512
"""So much of an edge is read in full detail, to find the very pixel where it lies."""


@dataclass(frozen=True)
class Trim:
    place: Rect
    """The level-0 rectangle around all that is no margin."""
    margins: np.ndarray
    """A bool mask that spans the frame, reduced by `downsample`."""
    near_margins: np.ndarray
    downsample: float
    glass: np.ndarray
    is_dark: bool
    """Whether the margins are mostly black."""
    statistics: dict[int, Statistics] = field(default_factory=dict)


_TRIMS: WeakKeyDictionary[ImageSource, dict[int, Trim | None]] = WeakKeyDictionary()


def trim_of(source: ImageSource, frame: int) -> Trim | None:
    """None for a frame that has no margins, or is not in brightfield colour."""
    known = _TRIMS.setdefault(source, {})
    if frame not in known:
        is_colour = source.info.photograph and source.info.channels == 3
        known[frame] = _find_trim(source, frame) if is_colour else None
    return known[frame]


class TrimmedImage(ImageSource):
    """One frame, from the corner of `trim.place`. If it `fills`, margins within that are glass."""

    def __init__(self, whole: ImageSource, trim: Trim, fills: bool = True) -> None:
        self._fills = fills
        self._whole, self._trim, place = whole, trim, trim.place
        self._places = [_on_level(place, level) for level in whole.levels]
        levels = [
            Level(part.width, part.height, level.downsample)
            for part, level in zip(self._places, whole.levels, strict=True)
        ]
        super().__init__(replace(whole.info, width=place.width, height=place.height), levels)
        self.model_statistics = trim.statistics

    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        trim, place = self._trim, self._places[level]
        rect = replace(rect, x=rect.x + place.x, y=rect.y + place.y)
        pixels = self._whole.read_level(frame, level, rect)
        step = self.levels[level].downsample / trim.downsample
        rows, columns = (
            ((np.arange(part.start, part.stop) + 0.5) * step).astype(int).clip(max=side - 1)
            for part, side in zip(rect.slices, trim.margins.shape, strict=True)
        )
        is_near = trim.near_margins.take(rows, 0).take(columns, 1)
        if not (self._fills and is_near.any()):
            return pixels
        near, pixels = pixels[is_near].astype(np.int16), pixels.copy()
        is_fill = (near.max(axis=1) <= NEARLY) | (near > trim.glass + 2 * NEARLY).any(axis=1)
        is_fill |= trim.margins.take(rows, 0).take(columns, 1)[is_near]
        pixels[is_near] = np.where(is_fill[:, None], trim.glass, near)
        return pixels


def _on_level(place: Rect, level: Level) -> Rect:
    part = place.reduced(level.downsample)
    corner = min(part.x, level.width - 1), min(part.y, level.height - 1)
    return Rect(*corner, part.width, part.height).clipped(level.bounds)


def _find_trim(source: ImageSource, frame: int) -> Trim | None:
    pixels, downsample = source.overview(frame, _OVERVIEW_SIDE)
    (margins,) = find_margins([pixels])
    if not margins.any():
        return None
    near = with_fringe(margins)
    sample = planes.chosen(pixels[::2, ::2], ~near[::2, ::2])
    # Fluorescence has lights far above its median, which a dim section lacks.
    if not sample.size or median(sample) < min(_DARKEST_MEDIAN, percentiles(sample, [99.9])[0] / 2):
        return None
    brightness = planes.darkest(sample)
    glass = np.median(sample[brightness >= percentiles(brightness, [90])[0]], axis=0)
    place = _exact_place(source, frame, ~margins, downsample)
    is_dark = median(pixels[margins]) <= NEARLY
    return Trim(place, margins, near, downsample, glass.astype(np.int16), is_dark=is_dark)


def _exact_place(source: ImageSource, frame: int, inside: np.ndarray, downsample: float) -> Rect:
    bounds, reach = source.info.bounds, 2 * ceil(downsample)

    def depth(is_upright: bool, is_far: bool) -> int:
        """Of the margin on one side, which is turned to be the top."""
        mask = inside.T if is_upright else inside
        length = bounds.width if is_upright else bounds.height
        line = np.flatnonzero(mask.any(axis=1))[-1 if is_far else 0]
        if line == (len(mask) - 1 if is_far else 0):
            return 0
        across = np.flatnonzero(mask[line])
        start = round(across[len(across) // 2] * downsample) - _EDGE_LENGTH // 2
        near = round((line + is_far) * downsample) - reach
        strip = Rect(start, near, _EDGE_LENGTH, 2 * reach)
        strip = (Rect(near, start, 2 * reach, _EDGE_LENGTH) if is_upright else strip).clipped(
            bounds
        )
        lines = source.read(frame, strip).astype(np.int16)
        lines = (lines.swapaxes(0, 1) if is_upright else lines)[:: -1 if is_far else 1]
        differs = (abs(lines - lines[0]) > NEARLY).any(axis=(1, 2))
        part = strip.slices[is_upright]
        return (length - part.stop if is_far else part.start) + int(differs.argmax())

    return Rect.between(
        depth(is_upright=True, is_far=False),
        depth(is_upright=False, is_far=False),
        bounds.width - depth(is_upright=True, is_far=True),
        bounds.height - depth(is_upright=False, is_far=True),
    )
