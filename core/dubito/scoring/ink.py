"""Where a picture has been written or drawn on."""

import numpy as np

from dubito.images.scaled import ScaledImage
from dubito.quantify.artefacts import find_ink, find_white_ink

_MIN_BRIGHTFIELD_MEDIAN = 0.4
"""As a share of the brightest values. Below it, black is the ground and no ink."""


def ink_in(image: ScaledImage, pixels: np.ndarray, may_have_eosin: bool) -> np.ndarray:
    """A bool mask for some `pixels` of the image. In a grey one, nothing tells ink from a stain."""
    statistics = image.statistics()
    if not statistics.coloured or pixels.shape[2] != 3:
        return np.zeros(pixels.shape[:2], bool)
    glass = statistics.usual.high
    if statistics.stained and statistics.median > _MIN_BRIGHTFIELD_MEDIAN * glass:
        return find_ink(pixels, glass, may_have_eosin)
    return find_white_ink(pixels)
