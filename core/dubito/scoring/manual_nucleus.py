"""Nuclei that a person makes: by a click on one that was missed, or by splitting and merging."""

from collections.abc import Sequence

import cv2
import numpy as np
import scipy
import shapely
import skimage
from shapely import Geometry, affinity

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.outlines import fill
from dubito.quantify.membrane_cells import as_cells
from dubito.quantify.membranes import SEED_RADIUS, MembraneMaps, trace
from dubito.quantify.nuclei import PASSES, measure, shapes
from dubito.quantify.stains import Stains, density

_DEFAULT_RADIUS = 8
"""In working pixels, where there is no nucleus to go by."""
_MAX_REACH = 1.8
_AIM = 0.5
_DISC = 0.6
"""These three are in usual radii. A click may miss the stain by `_AIM`."""
_MIN_AREA = 0.15
"""In usual areas."""
_RIM = 1.5
"""In working pixels. So much around a found nucleus is coloured by it."""
_AROUND_A_CELL = 48


def nucleus_at(image: ScaledImage, x: float, y: float, others: np.ndarray) -> np.ndarray:
    """One row: the stained blot at that level-0 point, or else a disc."""
    step = image.downsample
    radius = np.sqrt(np.median(others["area"]) / np.pi) / step if len(others) else _DEFAULT_RADIUS
    point = Rect(int(x / step), int(y / step), 1, 1)
    around = point.grown(round(3 * radius)).clipped(image.bounds)
    rgb = _colours(image, around)
    down, across = np.ogrid[around.slices]
    away = np.hypot(down + 0.5 - y / step, across + 0.5 - x / step) / radius
    is_near = np.hypot(others["x"] - x, others["y"] - y) < 4.5 * radius * step + others["reach"]
    taken = shapely.union_all(shapely.buffer(shapes(others[is_near]), _RIM * step))
    is_free = ~_pixels_of(taken, around, step) | (away == away.min())

    stain = cv2.GaussianBlur(density(rgb), (0, 0), 1.2)
    usual = np.median(stain.sum(2)[is_free])
    own = others["density"].sum(1, dtype=float) if len(others) else stain.sum(2).flat[away.argmin()]
    # Nuclei are darker than the ground, except in fluorescence.
    inside = _blot(stain if np.median(own) >= usual else -stain, is_free, away)
    if inside.sum() < _MIN_AREA * np.pi * radius**2:
        inside = is_free & (away <= max(_DISC, away.min()))
    return _measured(inside, rgb, around, step)


def outlined(image: ScaledImage, outlines: Sequence[Geometry]) -> list[np.ndarray]:
    """One row for each of these level-0 shapes that holds a pixel."""
    left, top, right, bottom = map(int, shapely.total_bounds(outlines) / image.downsample)
    around = Rect.between(left, top, right, bottom).grown(2).clipped(image.bounds)
    rgb, step = _colours(image, around), image.downsample
    each = [_pixels_of(outline, around, step) for outline in outlines]
    return [_measured(inside, rgb, around, step) for inside in each if inside.any()]


def _blot(stain: np.ndarray, is_free: np.ndarray, away: np.ndarray) -> np.ndarray:
    """What is joined to the deepest stain near the click, and is more like that than the ground."""
    depth = stain.sum(2)
    ground = np.median(stain[is_free & (depth <= np.median(depth[is_free]))], axis=0)
    aimed = np.where(is_free & (away <= max(_AIM, away.min())), depth, -np.inf)
    seed = np.unravel_index(aimed.argmax(), depth.shape)
    colour = stain[seed] - ground
    strength = max(float(colour @ colour), 1e-9)
    along = (stain - ground) @ colour / strength
    off_hue = np.square(stain - ground - along[..., None] * colour).sum(2) / strength
    alike = (along >= 0.4) & (off_hue <= (0.3 * along) ** 2) & (away <= _MAX_REACH)
    parts = skimage.measure.label(
        scipy.ndimage.binary_opening(scipy.ndimage.binary_fill_holes(alike) & is_free)
    )
    return (parts == parts[seed]) & (parts > 0)


def _colours(image: ScaledImage, around: Rect) -> np.ndarray:
    pixels = image.read(around)
    return pixels if pixels.shape[2] == 3 else np.repeat(pixels[..., :1], 3, axis=2)


def _pixels_of(level0: Geometry, around: Rect, step: float) -> np.ndarray:
    placement = [1 / step, 0, 0, 1 / step, -around.x, -around.y]
    return fill(affinity.affine_transform(level0, placement), around.shape)


def _measured(inside: np.ndarray, rgb: np.ndarray, around: Rect, step: float) -> np.ndarray:
    """It is surely a nucleus, and its stain grades it."""
    beliefs = np.zeros((PASSES, 3, inside.sum()), np.float32)
    beliefs[:, 0] = 1
    nucleus = measure(inside.astype(np.int32), rgb, around, step, beliefs)
    nucleus["positive"], nucleus["right"], nucleus["missed"] = np.nan, 1, 0
    return nucleus


def cell_at(image: ScaledImage, x: float, y: float, stains: Stains) -> np.ndarray:
    """One row: the cell about that level-0 point, as far as its membrane."""
    point = Rect(int(x / image.downsample), int(y / image.downsample), 1, 1)
    around = point.grown(_AROUND_A_CELL).clipped(image.bounds)
    rgb, seed = image.read(around), np.zeros(around.shape, np.int32)
    cv2.circle(seed, (point.x - around.x, point.y - around.y), SEED_RADIUS, 1, cv2.FILLED)
    beliefs = np.zeros((PASSES, 3, seed.sum()), np.float32)
    beliefs[:, 0] = 1
    membrane = trace(seed > 0, seed, MembraneMaps.of(rgb, stains, image.downsample))
    return as_cells(
        measure(seed, rgb, around, image.downsample, beliefs), membrane, image.downsample
    )
