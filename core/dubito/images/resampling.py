"""Resizing (rows, columns, channels) arrays with any number of channels."""

from collections.abc import Callable

import cv2
import numpy as np

NOT_A_NUMBER = ((0.0, 0.0),)
"""What `computable` puts in the place of such values, as an image's `padding`."""


def computable(pixels: np.ndarray) -> np.ndarray:
    """In a type that OpenCV takes, and with no value that is not a number."""
    native = pixels.dtype.newbyteorder("=")
    if native in (np.uint8, np.uint16, np.int16):
        return pixels.astype(native, copy=False)
    return np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)


def averaged(pixels: np.ndarray, box: int) -> np.ndarray:
    """The mean of each box × box block. The last row and column fill out their blocks."""
    if box == 1:
        return pixels
    rows, columns = (-side % box for side in pixels.shape[:2])
    if rows or columns:
        pixels = np.pad(pixels, ((0, rows), (0, columns), (0, 0)), mode="edge")
    size = pixels.shape[1] // box, pixels.shape[0] // box
    return _by_fours(pixels, lambda part: cv2.resize(part, size, interpolation=cv2.INTER_AREA))


def interpolated(
    pixels: np.ndarray, first_xy: tuple[float, float], step: float, shape: tuple[int, int]
) -> np.ndarray:
    """Values on a grid of `shape`, which starts at `first_xy` and goes on by `step` indices."""
    matrix = np.array([[step, 0, first_xy[0]], [0, step, first_xy[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return _by_fours(
        pixels,
        lambda part: cv2.warpAffine(part, matrix, shape[::-1], None, flags, cv2.BORDER_REPLICATE),
    )


def _by_fours(pixels: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    if pixels.shape[2] <= 4:
        return np.atleast_3d(change(pixels))
    return np.dstack([change(pixels[..., k : k + 4]) for k in range(0, pixels.shape[2], 4)])
