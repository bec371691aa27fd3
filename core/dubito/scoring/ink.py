"""Where a picture has been written or drawn on."""

from dataclasses import astuple

import numpy as np
from shapely import Geometry

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.outlines import stretched, trace
from dubito.quantify.artefacts import find_ink, find_white_ink

_MIN_BRIGHTFIELD_MEDIAN = 0.4
"""As a share of the brightest values. Below it, black is the ground and no ink."""
_OUTLINE_STEP = 4


def ink_in(image: ScaledImage, pixels: np.ndarray, may_have_eosin: bool) -> np.ndarray:
    """A bool mask for some `pixels` of the image. In a grey one, nothing tells ink from a stain."""
    statistics = image.statistics()
    if not statistics.coloured or pixels.shape[2] != 3:
        return np.zeros(pixels.shape[:2], bool)
    glass = statistics.usual.high
    if statistics.stained and statistics.median > _MIN_BRIGHTFIELD_MEDIAN * glass:
        return find_ink(pixels, glass, may_have_eosin)
    return find_white_ink(pixels)


def ink_outline(ink: np.ndarray, place: Rect, downsample: float) -> Geometry:
    """In level-0 pixels, and only as finely as its area needs. The mask covers `place`."""
    coarse = ink[_OUTLINE_STEP // 2 :: _OUTLINE_STEP, _OUTLINE_STEP // 2 :: _OUTLINE_STEP]
    return stretched(trace(coarse), coarse.shape, astuple(place.enlarged(downsample)))
