"""The bare glass that lies all round the cores of an array."""

import cv2
import numpy as np

_SIDE = 600
_MIN_SHARE, _MIN_SPAN = 0.05, 0.6
"""Of the picture's area, and of each of its sides."""
_MIN_BRIGHTNESS = 0.6
"""Of the picture's white. A darker surround is a frame, or was not scanned."""
_LEAST_STEP = 2.5
"""In grey levels."""


def with_glass_brightest(overview: np.ndarray) -> np.ndarray:
    """uint8 RGB, in which the parts of tissue that outshone the glass are as much darker than it.

    White with no tissue in it, such as a scanner's fill, becomes glass.
    """
    zoom = min(1, _SIDE / max(overview.shape))
    size = np.multiply(overview.shape[1::-1], zoom).round().clip(1).astype(int).tolist()
    small = cv2.resize(overview, size, interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 1)
    if (is_bare := _bare_glass(small)) is None:
        return overview
    glass = _lighting(small, is_bare)
    excess = small - glass
    step = max(_LEAST_STEP, 5 * float(np.median(abs(excess[is_bare]))))
    count, parts = cv2.connectedComponents((abs(excess).max(2) > step).astype(np.uint8))
    is_bright, is_dark = (
        np.bincount(parts[differs], minlength=count) > 0
        for differs in (excess.max(2) > step, excess.min(2) < -step)
    )
    if not is_bright.any():
        return overview
    glass, in_tissue, in_fill = (
        cv2.resize(layer.round().clip(0, 255).astype(np.uint8), overview.shape[1::-1])
        for layer in (glass, 1.0 * (is_bright & is_dark)[parts], 1.0 * is_bright[parts])
    )
    evened = overview.copy()
    cv2.copyTo(cv2.min(overview, glass), in_fill, evened)
    cv2.copyTo(cv2.subtract(glass, cv2.absdiff(overview, glass)), in_tissue, evened)
    return evened


def _bare_glass(pixels: np.ndarray) -> np.ndarray | None:
    """The largest even stretch, as bools. None if it does not reach across the picture."""
    steps = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(2)
    is_light = pixels.max(2) > _MIN_BRIGHTNESS * pixels.max()
    is_even = (steps < max(_LEAST_STEP, 2 * np.percentile(steps, 10))) & is_light
    count, parts, stats, _ = cv2.connectedComponentsWithStats(is_even.astype(np.uint8))
    if count < 2:
        return None
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    *_, width, height, area = stats[largest]
    spans = min(height / len(parts), width / parts.shape[1]) > _MIN_SPAN
    return parts == largest if spans and area > _MIN_SHARE * parts.size else None


def _lighting(pixels: np.ndarray, is_bare: np.ndarray) -> np.ndarray:
    """The colour of glass at every pixel, as a quadratic surface."""
    y, x = np.indices(is_bare.shape, np.float32) / max(is_bare.shape) - 0.5
    terms = np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y])
    return terms @ np.linalg.lstsq(terms[is_bare], pixels[is_bare])[0]
