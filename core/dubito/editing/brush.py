"""The pixels that a round brush covers."""

from math import floor

import numpy as np

from dubito.geometry import Rect

Point = tuple[float, float]
"""x and y in a label's pixels, where pixel n covers n to n + 1."""


def swept(start: Point, end: Point, diameter: int, bounds: Rect) -> tuple[Rect, np.ndarray]:
    """The pixels under a brush moved in a straight line: a box, and a bool mask of it.

    The brush sits on the centre of the pixel under the pointer, so size 1 paints that pixel.
    """
    x0, y0, x1, y1 = (floor(value) for value in (*start, *end))
    box = Rect.between(min(x0, x1), min(y0, y1), max(x0, x1) + 1, max(y0, y1) + 1)
    box = box.grown(diameter // 2).clipped(bounds)
    x = np.arange(box.x - x0, box.right - x0, dtype=np.float32)[None]
    y = np.arange(box.y - y0, box.bottom - y0, dtype=np.float32)[:, None]
    dx, dy = x1 - x0, y1 - y0
    along = ((x * dx + y * dy) / max(dx * dx + dy * dy, 1)).clip(0, 1)
    return box, (x - along * dx) ** 2 + (y - along * dy) ** 2 <= (diameter / 2) ** 2
