"""Telling an array from other round things that a grid was laid over, such as nuclei."""

from collections.abc import Sequence

import cv2
import numpy as np

from dubito.quantify.microarray.cores import Core, grid_shape

_MIN_CORES, _MIN_SOUND_SHARE = 3, 0.4
_MIN_DIAMETER_UM = 30
"""Anything smaller is a cell."""
_MAX_CUT_SHARE = 0.2
"""Of the places in the outermost rows and columns."""
_UNEVEN_BY_ROOT, _MAX_UNEVEN = 0.055, 0.24
"""In steps. The fewer steps there are, the more alike they must be to rule out chance."""
_MAX_BETWEEN = 0.3
_RADIUS = 10
"""Of a core, in the pixels in which the glass is looked at."""


def is_array(
    cores: Sequence[Core], overview: np.ndarray, downsample: float, mpp: float | None
) -> bool:
    """Whether what `find_cores` found is larger than cells, evenly spaced, and on bare glass."""
    sound = sum(not (core.is_missing or core.doubt) for core in cores)
    if sound < max(_MIN_CORES, _MIN_SOUND_SHARE * len(cores)):
        return False
    circles = np.array([core.circle for core in cores if not core.is_missing]) / downsample
    if mpp and 2 * np.median(circles[:, 2]) * downsample * mpp < _MIN_DIAMETER_UM:
        return False
    return (
        _are_evenly_spaced(cores)
        and _cut_share(cores, np.multiply(overview.shape[1::-1], downsample)) <= _MAX_CUT_SHARE
        and _lie_on_glass(circles, overview)
    )


def _are_evenly_spaced(cores: Sequence[Core]) -> bool:
    at = {c.place: complex(c.x, c.y) for c in cores if c.place and not c.is_missing}
    errors: list[float] = []
    for down, across in ((0, 1), (1, 0)):
        pairs = (((row, column), (row + down, column + across)) for row, column in at)
        steps = np.array([at[second] - at[first] for first, second in pairs if second in at])
        if len(steps) > 1:
            usual = complex(np.median(steps.real), np.median(steps.imag))
            errors += list(abs(steps - usual) / max(1, abs(usual)))
    limit = min(_MAX_UNEVEN, _UNEVEN_BY_ROOT * len(errors) ** 0.5)
    return bool(errors and np.median(errors) < limit)


def _cut_share(cores: Sequence[Core], size: np.ndarray) -> float:
    """An array ends within its picture, and the nuclei of a field run on over its edges."""
    rows, columns = ((0, lines - 1) for lines in grid_shape(cores))
    outer = [c for c in cores if c.place and (c.place[0] in rows or c.place[1] in columns)]
    circles = np.array([core.circle for core in outer])
    centres, radii = circles[:, :2], circles[:, 2]
    to_edge = np.minimum(centres, size - centres).min(1)
    return float(np.mean(to_edge < 0.7 * radii))


def _lie_on_glass(circles: np.ndarray, overview: np.ndarray) -> bool:
    """Whether what lies around them is of one colour, next to how far they differ from it."""
    zoom = min(1, _RADIUS / float(np.median(circles[:, 2])))
    pixels = cv2.resize(overview, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    pixels = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.7)

    def within(radii: float) -> np.ndarray:
        mask = np.zeros(pixels.shape[:2], np.uint8)
        for x, y, radius in (circles * zoom * (1, 1, radii)).round().astype(int).tolist():
            cv2.circle(mask, (x, y), radius, (1,), cv2.FILLED)
        return mask > 0

    if not (around := within(2.5) & ~within(1.15)).any():
        return False
    contrast = abs(pixels - np.median(pixels[around], 0)).max(2)
    outside, inside = (np.percentile(contrast[part], 75) for part in (around, within(1)))
    return bool(outside < _MAX_BETWEEN * inside)
