"""A frame as the model sees it: at the working scale, whatever the display settings."""

from dataclasses import dataclass

import numpy as np

from dubito.geometry import Rect
from dubito.images.source import ImageSource
from dubito.images.statistics import Statistics, measure
from dubito.images.tissue import find_tissue

SPARSE_ABOVE_PIXELS = 16_000_000
"""A larger image is taken to be mostly glass, like a slide."""
_CT_LEVEL = 0.0, 200.0
_PATCHES = 16
_PATCH_SIDE = 96
_SAMPLE_SIDE = 512


def is_sparse(source: ImageSource) -> bool:
    info = source.info
    return info.kind == "slide" or (info.kind != "dicom" and info.bounds.area > SPARSE_ABOVE_PIXELS)


@dataclass(frozen=True)
class ScaledImage:
    """Rectangles are in its own pixels, each of which spans `downsample` level-0 pixels."""

    source: ImageSource
    frame: int = 0
    downsample: float = 1

    @property
    def bounds(self) -> Rect:
        return self.source.info.bounds.reduced(self.downsample)

    def read(self, region: Rect) -> np.ndarray:
        return self.source.read(self.frame, region, self.downsample)

    def damage(self, region: Rect) -> list[Rect]:
        """The parts of a region, once read, that could not be decoded."""
        found = self.source.damage(self.frame, region.enlarged(self.downsample), self.downsample)
        return [rect.reduced(self.downsample).clipped(region) for rect in found]

    def statistics(self) -> Statistics:
        if self.frame not in self.source.model_statistics:
            patches = self._tissue_patches() if is_sparse(self.source) else []
            self.source.model_statistics[self.frame] = (
                measure(np.concatenate(patches)) if patches else self.source.statistics(self.frame)
            )
        return self.source.model_statistics[self.frame]

    def sample(self) -> np.ndarray:
        """Values (pixels, channels) from all over the frame or, in a slide, its tissue."""
        patches = self._tissue_patches() if is_sparse(self.source) else []
        parts = patches or [self.source.overview(self.frame, _SAMPLE_SIDE)[0]]
        return np.concatenate(parts).reshape(-1, self.source.info.channels)

    def normalisation(self) -> tuple[float, float]:
        """The median and spread to normalise by. The spread is negative if low values are white."""
        if self.source.info.modality == "CT" and self.source.info.channels == 1:
            median, spread = _CT_LEVEL  # Hounsfield units mean the same in every slice.
        else:
            median, spread = self.statistics().median, self.statistics().spread
        return median, -spread if self.source.info.inverted else spread

    def _tissue_patches(self) -> list[np.ndarray]:
        """So that a slide's level does not depend on how much glass was scanned with it."""
        tissue = find_tissue(self.source, self.frame, side=512, with_nuclei=False)
        places = np.argwhere(tissue.mask)
        patches = []
        for y, x in places[np.linspace(0, len(places) - 1, min(_PATCHES, len(places)), dtype=int)]:
            corner = Rect(int(x), int(y), 1, 1).enlarged(tissue.downsample)
            patch = Rect(corner.x, corner.y, _PATCH_SIDE, _PATCH_SIDE).clipped(
                self.source.info.bounds
            )
            if patch.area:
                patches.append(self.source.read(self.frame, patch).reshape(patch.area, -1))
        return patches
