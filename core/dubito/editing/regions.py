"""The pixels that a polygon, a line, a fill or the wand covers: a box, and a bool mask of it."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
import scipy
import skimage

from dubito.editing.brush import Point, swept
from dubito.geometry import Rect

Region = tuple[Rect, np.ndarray]
NOWHERE: Region = Rect(0, 0, 0, 0), np.zeros((0, 0), bool)
_MIN_CONTRAST = 8
"""Of 255. The wand takes less than this for noise."""


def _drawn(
    points: Sequence[Point], bounds: Rect, margin: int, draw: Callable[..., np.ndarray]
) -> Region:
    """OpenCV smears what leaves its canvas along the edge, so the canvas is a little larger."""
    pixels = np.floor(points).clip(-(2**14), 2**14).astype(np.int32)
    box = Rect(*cv2.boundingRect(pixels)).grown(margin).clipped(bounds)
    if not box.area:
        return NOWHERE
    canvas = box.grown(2)
    corners = pixels - np.array([canvas.x, canvas.y], np.int32)
    return box, draw(np.zeros(canvas.shape, np.uint8), [corners])[box.within(canvas).slices] > 0


def polygon(points: Sequence[Point], bounds: Rect) -> Region:
    """With the pixels under its outline."""
    return _drawn(points, bounds, 0, partial(cv2.fillPoly, color=1))


def line(points: Sequence[Point], bounds: Rect, width: int = 1) -> Region:
    return _drawn(
        points, bounds, width, partial(cv2.polylines, isClosed=False, color=1, thickness=width)
    )


def spread(region: Region, bounds: Rect) -> np.ndarray:
    """As a mask of all of `bounds`."""
    whole = np.zeros(bounds.shape, bool)
    whole[region[0].slices] = region[1]
    return whole


def tight(mask: np.ndarray) -> Region:
    box = Rect(*cv2.boundingRect(mask.view(np.uint8)))
    return box, mask[box.slices]


def pixel_under(point: Point, bounds: Rect) -> tuple[int, int] | None:
    """Its row and column."""
    x, y = point
    return (int(y), int(x)) if 0 <= x < bounds.width and 0 <= y < bounds.height else None


def fill(classes: np.ndarray, point: Point) -> Region:
    """The area of one value about a point. It does not leak between diagonal neighbours."""
    seed = pixel_under(point, Rect.of_shape(classes.shape))
    if seed is None:
        return NOWHERE
    return tight(skimage.segmentation.flood(classes, seed, connectivity=1))


def wand(rgb: np.ndarray, point: Point, diameter: int) -> Region:
    """What looks like the pixel under a point, and hangs together with it, within a circle."""
    bounds = Rect.of_shape(rgb.shape)
    if (seed := pixel_under(point, bounds)) is None:
        return NOWHERE
    box, disc = swept(point, point, diameter, bounds)
    seed = seed[0] - box.y, seed[1] - box.x
    colours = cv2.GaussianBlur(rgb[box.slices].astype(np.float32), (0, 0), 1)
    unlike = np.sqrt(np.square(colours - colours[seed]).mean(2))
    alike = disc & (unlike <= max(_MIN_CONTRAST, skimage.filters.threshold_otsu(unlike[disc])))
    reached = skimage.segmentation.flood(alike, seed, connectivity=1)
    return box, scipy.ndimage.binary_fill_holes(reached)
