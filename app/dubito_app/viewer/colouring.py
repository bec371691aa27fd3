"""Rasters of classes and of doubt as translucent pixels."""

from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np
from PySide6.QtGui import QColor, QImage

from dubito.editing.raster import BACKGROUND, NOT_SURE
from dubito_app.theme import BACKGROUND_COLOUR, NOT_SURE_COLOUR
from dubito_app.viewer.heatmaps import HEATMAPS, Heatmap, colour_table, hatched, premultiplied

EDGE = 4
"""The widest outline, in pixels."""
Colours = tuple[tuple[int, str], ...]
"""A colour for each value that shows."""
NOT_SURE_MARK: Colours = ((NOT_SURE, NOT_SURE_COLOUR),)
BACKGROUND_MARK: Colours = ((BACKGROUND, BACKGROUND_COLOUR),)
OBJECT_COLOURS = "#e69f00", "#56b4e9", "#f0e442", "#cc79a7", "#009e73", "#d55e00", "#0072b2"
"""Okabe and Ito's, which colour-blind viewers can tell apart."""
_BEFORE_OBJECTS = 16_000
"""Object colours are drawn as values above this, which no class has."""
OBJECT_MARKS: Colours = tuple(enumerate(OBJECT_COLOURS, _BEFORE_OBJECTS + 1))


@dataclass(frozen=True)
class Style:
    visible: bool = True
    opacity: float = 0.4
    filled: bool = True
    edge: int = 2


@dataclass(frozen=True)
class OverlayStyles:
    prediction: Style = field(default_factory=lambda: Style(opacity=0.12))
    label: Style = field(default_factory=Style)
    heat: Style = field(default_factory=lambda: Style(opacity=0.5))
    heatmap: Heatmap = HEATMAPS[0]
    hidden: bool = False
    hidden_classes: frozenset[int] = frozenset()
    by_object: bool = False

    def shown(self, colours: Colours) -> Colours:
        return tuple(pair for pair in colours if pair[0] not in self.hidden_classes)


def heat_pixels(bits: np.ndarray, styles: OverlayStyles, left: int, top: int) -> np.ndarray:
    """`bits` is a float16 map seen as uint16. Its place keeps the hatching of its parts in line."""
    return hatched(colour_table(styles.heatmap.top, styles.heat.opacity).take(bits), left, top)


def class_pixels(
    values: np.ndarray, colours: Colours, style: Style, outlined: bool = True
) -> np.ndarray:
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (2 * style.edge + 1,) * 2)
    on_edge = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, cross) != 0 if outlined else False
    return _class_table(colours, style).take((2 * values + on_edge).view(np.uint16))


def by_object(classes: np.ndarray, colours: np.ndarray, hidden: frozenset[int]) -> np.ndarray:
    """Values for `OBJECT_MARKS`, from each pixel's number among them. 0 keeps its class."""
    is_shown = (classes > 0) & (colours > 0)
    if hidden:
        is_shown &= ~np.isin(classes, list(hidden))
    return np.where(is_shown, colours + np.int16(_BEFORE_OBJECTS), classes)


def as_image(pixels: np.ndarray) -> QImage:
    """It shares the array's memory."""
    return QImage(
        pixels.data, pixels.shape[1], pixels.shape[0], QImage.Format.Format_ARGB32_Premultiplied
    )


@lru_cache(maxsize=8)
def _class_table(colours: Colours, style: Style) -> np.ndarray:
    """Index 2v holds the inside of value v, and 2v + 1 its edge. Negative values wrap around."""
    table = np.zeros(2**16, np.uint32)
    inside = 255 * style.opacity * style.filled
    edge = 255 * min(1, (1 + style.filled) * style.opacity**0.4)
    for value, name in colours:
        colour = QColor(name)
        rgb = colour.red(), colour.green(), colour.blue()
        table[[2 * value, 2 * value + 1]] = premultiplied(np.array([(*rgb, inside), (*rgb, edge)]))
    return table
