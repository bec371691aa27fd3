"""How images are prepared for a network."""

from dataclasses import dataclass

import numpy as np

from dubito.quantify.parting import Parting

MAX_SHRINK = 16
SPREADS_IN_A_UNIT = 1.5
MAX_DEVIATIONS = 3
"""In those units. Values beyond it are clipped."""
STAIN_LEVEL = 210.0, -45.0
"""The level of every stained image whose colours are kept. Glass comes out near 0 and stain above
it, as background and signal do in fluorescence, so that what is learned of one serves the other."""


@dataclass(frozen=True)
class Preprocessing:
    keep_colours: bool = True
    """Whether stained images share one level. Any other goes by its own median and spread."""
    shrink: int = 1
    """Working pixels for each pixel that the trunk sees."""
    whole_side: int | None = None
    """In place of `shrink`: the trunk sees each image at about this many pixels along."""
    mirror: bool = True
    """Whether an image may be mirrored and turned to any angle without changing its classes."""
    vary_stains: bool = False
    separate: bool = False
    """Whether the boundary output is trained, and parts the objects that touch."""
    smallest_object: int = 20
    core_below: float = 0.5
    discounts_doubt: bool = False
    """These three are those of `Parting`, in working pixels."""

    @property
    def parting(self) -> Parting:
        return Parting(self.smallest_object, self.core_below, self.discounts_doubt)

    def shrink_for(self, image_shape: tuple[int, int]) -> int:
        if self.whole_side is None:
            return self.shrink
        return min(MAX_SHRINK, max(1, round(max(image_shape) / self.whole_side)))


def normalise(pixels: np.ndarray, level: tuple[float, float], channels: int) -> np.ndarray:
    """Map (H, W, n) pixels of any type to float32 (H, W, channels), in -3..3.

    `level` is a median and a spread for the whole image, so every tile is treated alike, and for
    all channels together, so hues survive. Grey fills the first three channels.
    """
    median, spread = level
    scaled = pixels[..., :channels].astype(np.float32) - median
    scaled /= np.float32(SPREADS_IN_A_UNIT * spread)
    np.clip(scaled, -MAX_DEVIATIONS, MAX_DEVIATIONS, out=scaled)
    if scaled.shape[2] == 1:
        scaled = scaled.repeat(3, axis=2)
    missing = channels - scaled.shape[2]
    return np.pad(scaled, ((0, 0), (0, 0), (0, missing))) if missing else scaled
