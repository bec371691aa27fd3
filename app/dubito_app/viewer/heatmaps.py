"""The uncertainty maps, their plain names, and their fixed colour scales."""

from dataclasses import dataclass
from functools import lru_cache
from math import log

import numpy as np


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
        "A toss-up",
        log(2),
        "How undecided the model is, for any reason (entropy, in nats).",
    ),
    Heatmap(
        "aleatoric",
        "Unclear in the image",
        "Clear",
        "Ambiguous",
        0.5,
        "Doubt that more labels may not remove, as at a blurred edge (aleatoric variance).",
    ),
    Heatmap(
        "epistemic",
        "Needs more labels",
        "Settled",
        "Unsettled",
        0.1,
        "Where the model changes its mind between passes (epistemic variance).",
    ),
)

ACTIVATION_MAPS = (
    Heatmap(
        "activation",
        "Where it sees",
        "No sign",
        "Strong sign",
        1,
        "The areas that speak for this class (Grad-CAM). It peaks at the class’s probability. It "
        "is coarse, and no outline of a lesion.",
    ),
    Heatmap(
        "activation spread",
        "Where it wavers on",
        "Settled",
        "Unsettled",
        0.5,
        "How much that map changes between the model’s passes (standard deviation).",
    ),
)

RAMP = (
    (0.0, (150, 40, 200, 0)),
    (0.2, (170, 40, 200, 60)),
    (0.5, (235, 50, 150, 190)),
    (0.8, (255, 140, 70, 240)),
    (1.0, (255, 240, 110, 255)),
)
"""Share of the scale to RGBA. It grows lighter as it rises, so it needs no colour vision."""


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
