"""Drawing dots into one picture, in a time that hardly depends on their number."""

from collections.abc import Sequence

import cv2
import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QImage

from dubito_app.theme import COLOURS

UNLISTED, BLANK, PLAIN, SELECTED = range(4)
"""The layers, from the bottom."""
_COLOUR_BITS, _LOT_BITS = 5, 9
_GROUND, _GHOST, _RIM, _FIRST = range(4)
_DIMMED = 0.55
_SMOOTHING = 2
_RIMS_FROM = 2.5


def dots_picture(
    size: QSize,
    points: np.ndarray,
    colours: Sequence[str],
    entries: np.ndarray,
    layers: np.ndarray,
    radius: float,
) -> QImage:
    """`points` are in pixels, and NaN is left out. Each entry is a place in `colours`.

    Each dot is one number at its centre, which a dilation spreads. So the highest lies on top.
    Within a layer that goes by lot, lest one class should hide another.
    """
    width, height = _SMOOTHING * size.width(), _SMOOTHING * size.height()
    has_selection = bool((layers == SELECTED).any())
    shades = _FIRST + entries + len(colours) * (has_selection & (layers != SELECTED))
    shades[layers == UNLISTED] = _GHOST
    lots = np.random.default_rng(0).integers(1 << _LOT_BITS, size=len(points))
    numbers = ((layers << _LOT_BITS | lots) << _COLOUR_BITS | shades).astype(np.uint16)
    x, y = (_SMOOTHING * points).T
    is_in = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    centres = np.zeros(height * width, np.uint16)
    np.maximum.at(centres, y[is_in].astype(int) * width + x[is_in].astype(int), numbers[is_in])

    def spread(reach: float) -> np.ndarray:
        steps = np.arange(-round(_SMOOTHING * reach), round(_SMOOTHING * reach) + 1)
        disc = (np.hypot(steps, steps[:, None]) <= steps[-1] + 0.4).astype(np.uint8)
        return cv2.dilate(centres.reshape(height, width), disc)

    top = spread(radius)
    indices = top.astype(np.uint8) & (1 << _COLOUR_BITS) - 1
    if has_selection or radius >= _RIMS_FROM:
        wider = spread(radius + 1)
        is_selected = wider >= SELECTED << _LOT_BITS + _COLOUR_BITS
        if radius >= _RIMS_FROM:
            indices[wider != top] = _GROUND
        indices[is_selected & (top < SELECTED << _LOT_BITS + _COLOUR_BITS)] = _RIM
    rgb = cv2.applyColorMap(indices, _palette(colours))
    rgb = cv2.resize(rgb, (size.width(), size.height()), interpolation=cv2.INTER_AREA)
    picture = QImage(
        rgb.data, size.width(), size.height(), 3 * size.width(), QImage.Format.Format_RGB888
    )
    return picture.convertToFormat(QImage.Format.Format_RGB32)


def _palette(colours: Sequence[str]) -> np.ndarray:
    """The ground, unlisted dots and the rim, then the colours, and then the same dimmed."""
    named = COLOURS["canvas"], COLOURS["canvas"], COLOURS["on_canvas"], *colours, *colours
    rgb = np.array([(k.red(), k.green(), k.blue()) for k in map(QColor, named)], float)
    rgb[_GHOST] += 22
    dimmed = slice(_FIRST + len(colours), None)
    rgb[dimmed] = _DIMMED * rgb[dimmed] + (1 - _DIMMED) * rgb[_GROUND]
    return np.pad(rgb, ((0, 256 - len(rgb)), (0, 0))).astype(np.uint8)[:, None]
