"""The uncertainty maps, their plain names, and their fixed colour scales."""

from dataclasses import dataclass
from functools import lru_cache
from math import log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


@dataclass(frozen=True)
class Heatmap:
    key: str
    title: str
    low: str
    high: str
    top: float
    """The value with the strongest colour. It is the same for every image and every model."""
    meaning: str


HEATMAPS = (
    Heatmap(
        "entropy",
        "Overall doubt",
        "Sure",
        "Unsure",
        log(2),
        "How undecided the model is, for any reason.",
    ),
    Heatmap(
        "aleatoric",
        "Unclear in the image",
        "Clear",
        "Ambiguous",
        0.5,
        "Doubt that more labels may not remove, as at a blurred edge.",
    ),
    Heatmap(
        "epistemic",
        "Needs more labels",
        "Learned",
        "Not learned",
        0.2,
        "Where the model changes its mind from one look to the next, as on tissue unlike any "
        "that is labelled.",
    ),
)

ACTIVATION_MAPS = (
    Heatmap(
        "activation",
        "Signs of",
        "None",
        "Strong",
        1,
        "The areas that speak for this class. It is strongest where the class is likely. It "
        "is coarse, and no outline of a lesion.",
    ),
    Heatmap(
        "activation spread",
        "Doubt about",
        "Sure",
        "Unsure",
        0.5,
        "Where the signs of this class change from one look of the model’s to the next.",
    ),
)

RAMP = (
    (0.0, (70, 170, 0, 0)),
    (0.2, (80, 185, 0, 60)),
    (0.5, (120, 220, 0, 190)),
    (0.8, (160, 245, 0, 240)),
    (1.0, (190, 255, 0, 255)),
)
"""Share of the scale to RGBA, in the lime green that no usual stain has. It grows lighter."""
_LINES = np.array([0xFF000000, 0xFFFFFFFF, 0xFFFFFFFF, 0, 0, 0, 0], np.uint32)
"""What is kept of each pixel across the hatching: a dark line, and a bright one beside it."""
_BETWEEN = np.where(_LINES, 0, 0x3F3F3F3F).astype(np.uint32)
"""Between the lines a quarter is kept, so that the tissue shows even where all is in doubt."""


def hatched(pixels: np.ndarray, left: int = 0, top: int = 0) -> np.ndarray:
    """Rules lines across premultiplied pixels, whose corner is at this place in the pattern.

    To a colour-blind eye every hue is like some stain or class, but none of those is hatched.
    """
    height, width = pixels.shape
    across = (np.arange(1 - height, width) + left - top) % len(_LINES)
    lines, between = (sliding_window_view(k[across], width)[::-1] for k in (_LINES, _BETWEEN))
    return pixels & lines | pixels >> 2 & between


def premultiplied(rgba: np.ndarray) -> np.ndarray:
    """Rows of RGBA in 0..255 as the uint32 pixels that Qt blends fastest."""
    alpha = rgba[:, 3:]
    red, green, blue = (rgba[:, :3] * alpha / 255).astype(np.uint32).T
    return alpha[:, 0].astype(np.uint32) << 24 | red << 16 | green << 8 | blue


@lru_cache(maxsize=4)
def colour_table(top: float, opacity: float) -> np.ndarray:
    """A pixel for every float16, indexed by its bits."""
    values = np.nan_to_num(np.arange(2**16, dtype=np.uint16).view(np.float16)).astype(float)
    stops, colours = [stop for stop, _ in RAMP], [rgba for _, rgba in RAMP]
    rgba = np.stack([np.interp(values / top, stops, part) for part in np.array(colours).T], axis=1)
    return premultiplied(rgba * (1, 1, 1, opacity))
