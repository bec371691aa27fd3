"""Boxes and strips of one flat colour that a program has drawn on a picture, as for a scale bar."""

import cv2
import numpy as np

from dubito.geometry import Rect
from dubito.images.borders import NEARLY, is_near

_TOLERANCES = 1, NEARLY, 12, 32
"""Of 255 levels. The first tells a box from glass, and the last allows for JPEG."""
_MAX_SEEDS = 48
_MIN_SIDES = 3, 32
_OUTLINE = 2
"""A box may have a blurred edge or a line around it, which is this wide."""
_MAX_BLANK_STRIP = 0.2
"""As a share of the picture's side."""
_DARKEST_GLASS = 150
_JPEG_STEP = 12
"""JPEG makes flat blocks of glass, which may differ by this much from the next."""


def find_boxes(rgb: np.ndarray) -> np.ndarray:
    """A bool mask for uint8 (H, W, 3), which takes in whatever is written on the boxes."""
    rgb, found = np.array(rgb, order="C"), np.zeros(rgb.shape[:2], bool)
    bounds = Rect(0, 0, rgb.shape[1], len(rgb))
    _, parts, stats, _ = cv2.connectedComponentsWithStats(flat(rgb, 3, 1).astype(np.uint8))
    reached = np.zeros(np.add(found.shape, 2), np.uint8)
    for part in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:_MAX_SEEDS]:
        x, y = stats[part, :2].tolist()
        x += int((parts[y, x:] == part).argmax())
        for tolerance in () if found[y, x] else _TOLERANCES:
            reach, flags = (tolerance,) * 3, cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY
            box = Rect(*cv2.floodFill(rgb, reached, (x, y), 0, reach, reach, flags)[3])
            reached[1:, 1:][box.slices] = 0
            if 2 * box.area > bounds.area:
                break
            if _is_drawn(rgb, box, rgb[y, x].astype(np.int16), tolerance):
                is_strip = box.width == bounds.width or box.height == bounds.height
                found[box.grown(0 if is_strip else _OUTLINE).clipped(bounds).slices] = True
                break
    # A chart that is all boxes has no picture under them.
    return found if found.mean() < 0.5 else np.zeros_like(found)


def flat(pixels: np.ndarray, side: int, tolerance: int = 0) -> np.ndarray:
    """Where no channel varies by more, within a square."""
    spread = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
    return np.asarray(np.logical_and.reduce([c <= tolerance for c in cv2.split(spread)]))


def _is_drawn(rgb: np.ndarray, box: Rect, colour: np.ndarray, tolerance: int) -> bool:
    """Whether the colour runs along all four sides and ends abruptly, as glass never does."""
    if (np.sort(box.shape) < _MIN_SIDES).any():
        return False
    inside, around = _sides(rgb, box.grown(-1)), _sides(rgb, box.grown(_OUTLINE + 2))
    if any(is_near(side, colour, tolerance).mean() < 0.85 for side in inside) or not around:
        return False
    beside = np.concatenate(_sides(rgb, box.grown(_OUTLINE)))
    is_white = colour.min() >= 255 - NEARLY
    if is_near(beside, colour, max(tolerance, NEARLY if is_white else _JPEG_STEP)).mean() > 0.5:
        return False
    # Even glass with tissue on it is a pale rectangle too, where a margin lies all around it.
    surround = np.median(ring := np.concatenate(around), axis=0)
    may_be_glass = colour.min() > _DARKEST_GLASS and (not is_white or surround.max() <= NEARLY)
    if may_be_glass and is_near(ring, surround).mean() > 0.9:
        return False
    share = is_near(rgb[box.slices], colour, tolerance).mean()
    # A coloured area with nothing written on it may be evenly stained tissue, or a phantom.
    narrow, long = sorted(np.divide(box.shape, rgb.shape[:2]))
    is_strip = long == 1 and narrow <= _MAX_BLANK_STRIP
    return bool(share > 0.5 and (share < 1 or is_strip or np.ptp(colour) <= _JPEG_STEP))


def _sides(rgb: np.ndarray, box: Rect) -> list[np.ndarray]:
    """The outermost rows and columns of a box, less those that lie outside the picture."""
    rows, columns = box.clipped(Rect(0, 0, rgb.shape[1], len(rgb))).slices
    return [rgb[y, columns] for y in (box.y, box.bottom - 1) if 0 <= y < len(rgb)] + [
        rgb[rows, x] for x in (box.x, box.right - 1) if 0 <= x < rgb.shape[1]
    ]
