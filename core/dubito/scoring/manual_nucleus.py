"""Outlining a nucleus that the model missed, from a click on it."""

import cv2
import numpy as np
import shapely
from skimage.measure import label as connected_parts

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.outlines import fill
from dubito.quantify.nuclei import PASSES, measure, outlines
from dubito.quantify.stains import density

_DEFAULT_RADIUS = 8
"""In working pixels, where there is no nucleus to go by."""
_MAX_REACH = 1.8
_MIN_AREA = 0.25
"""These two are in usual radii, and in usual areas."""


def nucleus_at(image: ScaledImage, x: float, y: float, others: np.ndarray) -> np.ndarray:
    """One row: what is stained like that level-0 point and joined to it, or else a disc."""
    step = image.downsample
    radius = np.sqrt(np.median(others["area"]) / np.pi) / step if len(others) else _DEFAULT_RADIUS
    point = Rect(int(x / step), int(y / step), 1, 1)
    around = point.grown(round(3 * radius)).clipped(image.bounds)
    row, column = (
        min(point.y - around.y, around.height - 1),
        min(point.x - around.x, around.width - 1),
    )
    pixels = image.read(around)
    rgb = pixels if pixels.shape[2] == 3 else np.repeat(pixels[..., :1], 3, axis=2)
    depth = cv2.GaussianBlur(density(rgb).sum(2), (0, 0), 1.5)
    taken = shapely.make_valid(shapely.polygons(outlines(others) / step - (around.x, around.y)))
    is_free = ~fill(shapely.union_all(taken), around.shape)
    is_free[row, column] = True
    down, across = np.indices(around.shape)
    away = np.hypot(down - row, across - column) / radius
    background, own = np.median(depth[is_free]), depth[row, column]
    alike = (depth - background) * np.sign(own - background) >= abs(own - background) / 2
    parts = connected_parts(alike & is_free & (away <= _MAX_REACH))
    inside = parts == parts[row, column]
    if inside.sum() < _MIN_AREA * np.pi * radius**2:
        inside = is_free & (away <= 0.8)
    beliefs = np.zeros((PASSES, 3, inside.sum()), np.float32)
    beliefs[:, 0] = 1
    nucleus = measure(inside.astype(np.int32), rgb, around, step, beliefs)
    nucleus["positive"] = np.nan
    return nucleus
