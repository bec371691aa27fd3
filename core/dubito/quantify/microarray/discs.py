"""Discs of tissue in the overview of a slide, whose scale is not known."""

from dataclasses import dataclass

import cv2
import numpy as np

RADIUS = 16
"""Of a usual core, in the pixels of `Discs.mask`."""
_SEARCH_RADIUS = 6
_SIZES_APART = 1.15
_SMALLEST_SHARE = 1 / 300
"""The least radius that is sought, as a share of the overview's longer side."""
_CONTRASTS = 4, 16
"""In grey levels from the glass: one for pale cores, and one for mottled glass."""
_LEAST_CONTRAST = 2.5
_BLACK = 12
_ROUND_FROM = 0.4
_LEAST_FILL = 0.3


@dataclass(frozen=True)
class Discs:
    mask: np.ndarray
    """uint8: 1 for tissue."""
    zoom: np.ndarray
    """(2,): the mask's pixels for each of the overview's, across and down."""
    centres: np.ndarray
    """(n, 2): x and y in the mask."""
    fills: np.ndarray
    """(n,): the share of each disc that is tissue."""
    roundness: np.ndarray
    """(n,): about 1 for a full disc with glass all round it, and 0 inside a sheet of tissue."""


def find_discs(overview: np.ndarray) -> Discs | None:
    """`overview` is uint8 RGB, with tissue darker than its glass. None if nothing is round."""
    if (found := _usual_radius(overview)) is None:
        return None
    radius, least = found
    mask = _mask(overview, radius, least)
    # With their pale rims, the cores may prove larger than they seemed.
    sizes = {size: _explained(mask, size) for size in (RADIUS, RADIUS + 2, RADIUS + 4)}
    if (size := max(sizes, key=sizes.__getitem__)) != RADIUS:
        mask = _mask(overview, radius * size / RADIUS, least)
    mask = _without_sheets_and_lines(mask)
    roundness = _roundness(mask, RADIUS)
    centres, _ = _peaks(roundness, RADIUS, _ROUND_FROM)
    # What is left holds the cores that are torn, or have few cells.
    rest = without_discs(mask, centres)
    others, _ = _peaks(_mean_within(rest, 0, RADIUS), RADIUS, _LEAST_FILL)
    columns, rows = (centres := np.vstack([centres, others])).astype(int).T
    return Discs(
        mask,
        np.divide(mask.shape, overview.shape[:2])[::-1],
        centres,
        _mean_within(mask, 0, RADIUS)[rows, columns],
        roundness[rows, columns],
    )


def without_discs(mask: np.ndarray, centres: np.ndarray, radius: float = 1.2) -> np.ndarray:
    """`radius` is in those of a usual core."""
    rest = mask.copy()
    for x, y in centres.astype(int).tolist():
        cv2.circle(rest, (x, y), round(radius * RADIUS), (0,), cv2.FILLED)
    return rest


def _usual_radius(overview: np.ndarray) -> tuple[float, float] | None:
    """The radius and the contrast at which discs explain most of the picture."""
    best, found = 0.0, None
    radius, pixels = max(4, _SMALLEST_SHARE * max(overview.shape)), overview
    while radius < min(min(overview.shape[:2]) / 2, max(overview.shape) / 5):
        size = np.multiply(overview.shape[1::-1], _SEARCH_RADIUS / radius).round().astype(int)
        if pixels.shape[1] >= 4 * size[0]:
            pixels = _resized(pixels, 0.5)
        small = cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA)
        contrast = _contrast(small, _SEARCH_RADIUS)
        for least in _CONTRASTS:
            if (
                explained := _explained((contrast > least).astype(np.uint8), _SEARCH_RADIUS)
            ) > best:
                best, found = explained, (radius, least)
        radius *= _SIZES_APART
    return found


def _explained(mask: np.ndarray, radius: int) -> float:
    """How much of a mask discs of a radius explain."""
    _, peaks = _peaks(_roundness(mask, radius), radius, _ROUND_FROM)
    # A whole array is a blob too, but there is only one of it.
    many = len(peaks) / (len(peaks) + 6)
    return float(many * radius**2 * ((peaks - _ROUND_FROM) ** 2).sum() / mask.size)


def _mask(overview: np.ndarray, radius: float, least: float) -> np.ndarray:
    contrast = _contrast(_resized(overview, RADIUS / radius), RADIUS)
    centres, _ = _peaks(_roundness(_tidied(contrast > least), RADIUS), RADIUS, _ROUND_FROM)
    # The blur around something dark is not tissue.
    is_halo = contrast < cv2.dilate(contrast, np.ones((5, 5), np.uint8)) // 4
    return _tidied((contrast > _above_glass(contrast, centres, least)) & ~is_halo)


def _without_sheets_and_lines(mask: np.ndarray) -> np.ndarray:
    """Less control sections and labels, which are too broad, and hairs, pen and edges."""
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    from_sheets = cv2.distanceTransform((depth < 1.9 * RADIUS).astype(np.uint8), cv2.DIST_L2, 3)
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask)
    is_line = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) > 3 * RADIUS
    is_line[parts[depth > 0.4 * RADIUS]] = False
    return mask * (from_sheets > 2.8 * RADIUS) * ~is_line[parts]


def _resized(pixels: np.ndarray, zoom: float) -> np.ndarray:
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    return cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=method)


def _contrast(pixels: np.ndarray, radius: int) -> np.ndarray:
    """How much darker than the glass near it each pixel is, in its most stained colour.

    The glass is what remains when all that is as small as a core is closed over, so it may be
    tinted, unevenly lit or framed in black.
    """
    square = np.ones((4 * radius + 1,) * 2, np.uint8)
    pixels = cv2.GaussianBlur(pixels, (0, 0), radius / 16)
    smooth = cv2.GaussianBlur(cv2.medianBlur(pixels, 5), (0, 0), radius / 10)
    glass = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, square)
    red, green, blue = cv2.split(cv2.subtract(glass, pixels))
    unscanned = cv2.dilate(cv2.inRange(smooth, (0, 0, 0), (_BLACK,) * 3), np.ones((7, 7), np.uint8))
    return cv2.subtract(cv2.max(cv2.max(red, green), blue), unscanned)


def _above_glass(contrast: np.ndarray, centres: np.ndarray, least: float) -> float:
    """The least contrast that the glass between the cores seldom has."""
    everywhere = np.ones(contrast.shape, np.uint8)
    between = without_discs(everywhere, centres, 1.25) > without_discs(everywhere, centres, 1.7)
    if not between.any():
        return least
    low, middle = np.percentile(contrast[between], [16, 50])
    return max(_LEAST_CONTRAST, middle + 3 * max(0.5, middle - low))


def _tidied(is_tissue: np.ndarray) -> np.ndarray:
    """With the gaps between glands closed, and without dust and hairs."""
    small = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
    mask = cv2.morphologyEx(is_tissue.astype(np.uint8), cv2.MORPH_CLOSE, small)
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))


def _mean_within(mask: np.ndarray, inner: float, outer: float) -> np.ndarray:
    """Over the ring between two radii about each pixel."""
    steps = np.arange(-int(outer), int(outer) + 1)
    distances = np.hypot(steps, steps[:, None])
    ring = ((distances >= inner) & (distances <= outer)).astype(np.float32)
    return cv2.filter2D(mask, cv2.CV_32F, ring / ring.sum(), borderType=cv2.BORDER_CONSTANT)


def _roundness(mask: np.ndarray, radius: int) -> np.ndarray:
    return _mean_within(mask, 0, radius) ** 2 - _mean_within(mask, 1.05 * radius, 1.25 * radius)


def _peaks(values: np.ndarray, radius: int, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Their places and heights, the highest first. No two are as near as one core's halves."""
    smooth = cv2.GaussianBlur(values, (0, 0), radius / 10)
    is_top = smooth >= cv2.dilate(smooth, np.ones((radius // 2 * 2 + 1,) * 2, np.uint8))
    rows, columns = np.nonzero(is_top & (values >= least))
    taken, kept = np.zeros(values.shape, np.uint8), []
    for k in np.argsort(-smooth[rows, columns], kind="stable"):
        if not taken[rows[k], columns[k]]:
            cv2.circle(
                taken, (int(columns[k]), int(rows[k])), round(1.5 * radius), (1,), cv2.FILLED
            )
            kept.append(k)
    rows, columns = rows[kept], columns[kept]
    return np.column_stack([columns, rows]) + 0.5, values[rows, columns]
