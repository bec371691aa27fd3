"""What a network may take for nuclei, though none looks so: lines, scale bars, lettering and pen.

Colour alone never decides, since a strong positive can be black and a counterstain as blue as ink.
Sizes are in working pixels, in which a nucleus is 10 to 30 across.
"""

from collections.abc import Iterator
from functools import reduce
from math import ceil, floor

import cv2
import numpy as np

from dubito.quantify.runs import PixelRuns

_Box = tuple[slice, slice]

_BLACK, _LIGHT = 0.33, 0.6
"""As shares of the glass."""
_MAX_TINT, _PURE_WITHIN, _WHITE = 24, 70, 248
"""Of 255 levels."""
_MAX_BROWN_RIM = 0.25
_MAX_WHITE_SHARE = 0.03

_THIN_BELOW = 11
_MIN_STROKE_AREA = 6
_MIN_SLENDERNESS, _MIN_LONE_SLENDERNESS = 6, 18
"""Area over the square of the half-width. It is π for a disc."""
_LETTER_GAP, _MIN_WORD_LENGTH = 11, 40
_MAX_STAINED = 0.12
_MIN_CONTRAST, _MIN_ABRUPT_SHARE = 0.4, 0.65
"""A stroke differs by that share of the glass from this share of what lies just beside it."""

_MIN_BAND_WIDTH, _MIN_STRAIGHT, _DIRECTIONS = 7, 37, 12
_MIN_STRAIGHT_SHARE = 0.75
_MIN_PEN_LENGTH = 111
_MIN_PEN_AREA = _MIN_PEN_LENGTH * _MIN_BAND_WIDTH

_BLUR, _SURROUNDINGS = 3, 9
_MAX_SHARE_BY_INK = 0.6
_MAX_ELONGATION = 20
_MIN_BAR_ELONGATION, _MIN_BAR_LENGTH = 3, 20


def find_ink(rgb: np.ndarray, glass: float, may_have_eosin: bool) -> np.ndarray:
    """A bool mask for a brightfield picture, uint8 (H, W, 3), whose bare `glass` is so bright."""
    red, green, blue = (plane.astype(np.int16) for plane in cv2.split(rgb))
    low, high = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    dark, light = ceil(_BLACK * glass), _LIGHT * glass
    black = high < dark
    brown = (red - blue > _MAX_TINT) & (green >= blue) & (blue < ceil(light))
    middle = red + green + blue - low - high
    pure = (low < _PURE_WITHIN) & (high > 255 - _PURE_WITHIN)
    pure &= (middle < _PURE_WITHIN) | (middle > 255 - _PURE_WITHIN)

    tinted, thin = brown | (black & (high - low > _MAX_TINT)), _thin(black)
    ink = _strokes(black, thin, rgb, _MIN_CONTRAST * glass, tinted)
    ink |= _strokes(pure, _thin(pure), rgb, _MIN_CONTRAST * glass, brown & ~_grown(pure, 5))
    ink |= _ruled_lines(black, thin) | _bands(black, brown)
    hues = [
        5 * blue > 9 * np.maximum(red, green),
        (2 * green > 3 * red) & (green > blue),
    ]
    if not may_have_eosin:
        hues.append((2 * red > 3 * blue) & (red > 2 * green) & (5 * blue >= 4 * green))
    for hue in filter(np.any, hues):
        # Red ink fades through a colour like DAB's, but DAB is never bright and red at once.
        rims = brown & ~_grown(hue & (high > floor(light)), _MIN_BAND_WIDTH)
        ink |= _bands(black | (hue & (low < dark)), rims)
    return _grown(ink, _BLUR) | find_white_ink(rgb)


def find_white_ink(rgb: np.ndarray) -> np.ndarray:
    """In any colour picture that has no white of its own, which would shade off into grey."""
    low = reduce(np.minimum, cv2.split(rgb))
    white, nothing = low >= _WHITE, np.zeros(low.shape, bool)
    pale = (low >= _WHITE - _MAX_TINT // 2) & ~white
    if not np.count_nonzero(pale) < np.count_nonzero(white) < _MAX_WHITE_SHARE * low.size:
        return nothing
    return _grown(_strokes(white, _thin(white), rgb, _MAX_TINT, nothing), _BLUR)


def without_artefacts(ids: np.ndarray, ink: np.ndarray) -> np.ndarray:
    """A raster of objects, less the lines, the bars, and the scraps between strokes of ink."""
    runs, distinct = PixelRuns.of_ids(ids)
    starts, ends = runs.boxes()
    (heights, widths), areas = ends - starts, runs.areas()
    is_dropped = np.maximum(heights, widths) ** 2 > _MAX_ELONGATION * areas
    is_dropped |= _are_bars(heights, widths, areas)
    if ink.any():
        is_dropped |= runs.sums(_grown(ink, _SURROUNDINGS)) > _MAX_SHARE_BY_INK * areas
    return runs.painted(distinct * ~is_dropped)


def _are_bars(heights: np.ndarray, widths: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Whether each part is an upright rectangle, and a long one."""
    width, length = np.minimum(heights, widths), np.maximum(heights, widths)
    is_long = length >= np.maximum(_MIN_BAR_LENGTH, _MIN_BAR_ELONGATION * width)
    return is_long & (areas > 0.95 * width * length)


def _is_bar(part: np.ndarray) -> bool:
    width, height = cv2.boundingRect(part.view(np.uint8))[2:]
    if max(width, height) < _MIN_BAR_LENGTH:
        return False
    return bool(_are_bars(*np.array([height, width, np.count_nonzero(part)])))


def _strokes(
    mask: np.ndarray, thin: np.ndarray, rgb: np.ndarray, contrast: float, stained: np.ndarray
) -> np.ndarray:
    """The bars, and the slender parts that end abruptly, as letters and lines do.

    One that is as short and stout as a thin nucleus must stand in a row with others.
    """
    found, slender = np.zeros_like(mask), np.zeros_like(mask)

    def is_drawn(box: _Box, part: np.ndarray) -> bool:
        edge = _grown(part, 3)
        if np.count_nonzero(stained[box] & edge) > _MAX_STAINED * np.count_nonzero(edge):
            return False
        beside = rgb[box][_grown(part, 5) & ~edge]
        steps = abs(beside - np.median(rgb[box][part], axis=0)).max(axis=1)
        return bool((steps > contrast).sum() > _MIN_ABRUPT_SHARE * len(steps))

    for box, part in _parts(mask, _MIN_BAR_LENGTH):
        if _is_bar(part) or (_slenderness(part) >= _MIN_LONE_SLENDERNESS and is_drawn(box, part)):
            found[box] |= part
    for box, part in _parts(thin, _MIN_STROKE_AREA):
        slenderness = _slenderness(part)
        if slenderness >= _MIN_SLENDERNESS and is_drawn(box, part):
            slender[box] |= part
            found[box] |= part & (slenderness >= _MIN_LONE_SLENDERNESS)
    for box, word in _parts(_grown(slender, _LETTER_GAP), 1):
        found[box] |= word & slender[box] & (max(word.shape) >= _MIN_WORD_LENGTH)
    return found


def _ruled_lines(mask: np.ndarray, thin: np.ndarray) -> np.ndarray:
    """Those that are level or upright, and thin or right across, whatever lies beside them."""
    found = np.zeros_like(mask)
    for axis, shape in enumerate(((_MIN_PEN_LENGTH, 1), (1, _MIN_PEN_LENGTH))):
        if mask.shape[axis] < _MIN_PEN_LENGTH:
            continue
        found |= mask.all(axis, keepdims=True)
        # At the picture's edge, half of the length is enough.
        fills = cv2.reduce(thin.view(np.uint8), axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
        if len(lines := np.flatnonzero(fills > _MIN_PEN_LENGTH // 2)):
            where = np.s_[lines, :] if axis else np.s_[:, lines]
            some = np.ascontiguousarray(thin[where], np.uint8)
            found[where] |= cv2.morphologyEx(some, cv2.MORPH_OPEN, np.ones(shape, np.uint8)) > 0
    return found


def _bands(mask: np.ndarray, brown: np.ndarray) -> np.ndarray:
    """The long parts that run on with no waist, unlike a row or a heap of nuclei."""
    found = np.zeros_like(mask)
    for box, clump in _parts(mask, _MIN_PEN_AREA):
        if max(clump.shape) >= _MIN_PEN_LENGTH:
            found[box] |= _bands_in_clump(clump, brown[box])
    return found


def _bands_in_clump(clump: np.ndarray, brown: np.ndarray) -> np.ndarray:
    found = np.zeros_like(clump)
    for box, part in _parts(_opened(clump, _MIN_BAND_WIDTH), _MIN_PEN_AREA):
        if max(part.shape) < _MIN_PEN_LENGTH or _has_rim(part, brown[box]):
            continue
        middle = cv2.erode(part.astype(np.uint8), _disc(_MIN_BAND_WIDTH))
        straight = _grown(_straight(middle), _MIN_BAND_WIDTH + 2) & part
        if straight.sum() > _MIN_STRAIGHT_SHARE * part.sum():
            found[box] |= part
    return found


def _straight(mask: np.ndarray) -> np.ndarray:
    """The pixels that lie on a straight line within a uint8 mask."""
    found, half = np.zeros_like(mask), _MIN_STRAIGHT // 2
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        line = np.zeros((_MIN_STRAIGHT, _MIN_STRAIGHT), np.uint8)
        steps = np.outer((np.sin(angle), np.cos(angle)), np.arange(-half, half + 1))
        line[tuple(half + steps.round().astype(int))] = 1
        found |= cv2.morphologyEx(mask, cv2.MORPH_OPEN, line)
    return found


def _has_rim(part: np.ndarray, brown: np.ndarray) -> bool:
    """A black nucleus fades through brown, where ink only darkens what lies beside it."""
    rim = _grown(part, 3) & ~part
    return bool(brown[rim].sum() > _MAX_BROWN_RIM * rim.sum())


def _parts(mask: np.ndarray, min_area: int) -> Iterator[tuple[_Box, np.ndarray]]:
    """Each connected one, in its box with two pixels to spare."""
    if np.count_nonzero(mask) < min_area:
        return
    # OpenCV's own statistics take four times as long as the parts themselves.
    parts = cv2.connectedComponents(mask.view(np.uint8))[1]
    runs = PixelRuns(parts)
    starts, ends = runs.boxes()
    for number in (np.flatnonzero(runs.areas()[1:] >= min_area) + 1).tolist():
        (top, left), (bottom, right) = starts[:, number].tolist(), ends[:, number].tolist()
        box = slice(max(top - 2, 0), bottom + 2), slice(max(left - 2, 0), right + 2)
        yield box, parts[box] == number


def _slenderness(part: np.ndarray) -> float:
    framed = cv2.copyMakeBorder(part.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    depth = cv2.minMaxLoc(cv2.distanceTransform(framed, cv2.DIST_L2, 5))[1]
    return np.count_nonzero(part) / depth**2


def _thin(mask: np.ndarray) -> np.ndarray:
    return mask & ~_opened(mask, _THIN_BELOW)


def _disc(side: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def _opened(mask: np.ndarray, side: int) -> np.ndarray:
    if not mask.any():
        return mask
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _disc(side)).view(bool)


def _grown(mask: np.ndarray, side: int) -> np.ndarray:
    if not np.count_nonzero(mask):
        return mask.astype(bool)
    return cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)).astype(bool)
