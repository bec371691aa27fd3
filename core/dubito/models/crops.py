"""Random, augmented training crops from labelled examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from dubito.models.inputs import normalise

CROP = 64
"""Many small crops teach more in a second than a few large ones."""
ZOOM = 0.35
GAIN = 0.3
_ANCHORS_PER_CLASS = 512


class Example:
    """Stored pixels (H, W, n) with int16 class indices (H, W), negative where not labelled."""

    def __init__(self, pixels: np.ndarray, level: tuple[float, float], target: np.ndarray) -> None:
        self.pixels = pixels
        self.level = level
        self.target = target
        rng = np.random.default_rng(0)
        classes = np.flatnonzero(np.bincount(target[target >= 0]))
        self.anchors = {
            int(k): rng.choice(np.flatnonzero(target == k), _ANCHORS_PER_CLASS) for k in classes
        }
        """For each class present, a sample of its pixels as flat indices."""

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + self.target.nbytes


@dataclass(frozen=True)
class CropSource:
    channels: int
    mirror: bool
    """Whether an image may be mirrored and turned to any angle without changing its classes."""
    rng: np.random.Generator

    def batch(self, examples: Sequence[Example], size: int) -> tuple[np.ndarray, np.ndarray]:
        """float32 pixels (size, CROP, CROP, channels) and int16 targets (size, CROP, CROP)."""
        crops = [self._crop(examples[k]) for k in self.rng.integers(len(examples), size=size)]
        return np.stack([crop[0] for crop in crops]), np.stack([crop[1] for crop in crops])

    def _crop(self, example: Example) -> tuple[np.ndarray, np.ndarray]:
        # Each class is as likely to anchor the crop, so that a thin stroke counts too.
        anchors = list(example.anchors.values())
        anchor = self.rng.choice(anchors[self.rng.integers(len(anchors))])
        y, x = divmod(int(anchor), example.target.shape[1])
        top, left = max(0, y - 2 * CROP), max(0, x - 2 * CROP)
        near = slice(top, y + 2 * CROP), slice(left, x + 2 * CROP)
        matrix = self._placement(x - left, y - top)
        side = CROP, CROP
        planes = [
            cv2.warpAffine(plane.astype(np.float32), matrix, side, borderMode=cv2.BORDER_REFLECT)
            for plane in np.moveaxis(example.pixels[near], 2, 0)
        ]
        target = cv2.warpAffine(
            example.target[near],
            matrix,
            side,
            flags=cv2.INTER_NEAREST,
            borderMode=cv2.BORDER_REFLECT,
        )
        pixels = normalise(np.stack(planes, axis=2), example.level, self.channels)
        return self._recolour(pixels), target

    def _placement(self, x: int, y: int) -> np.ndarray:
        """An affine map that turns, zooms and mirrors about (x, y), and puts it in the crop."""
        angle = self.rng.uniform(-1, 1) * (180 if self.mirror else 10)
        matrix = cv2.getRotationMatrix2D((0, 0), angle, np.exp(self.rng.uniform(-ZOOM, ZOOM)))
        if self.mirror and self.rng.random() < 0.5:
            matrix[0] *= -1
        matrix[:, 2] = self.rng.uniform(0.1, 0.9, 2) * CROP - matrix[:, :2] @ (x, y)
        return matrix

    def _recolour(self, pixels: np.ndarray) -> np.ndarray:
        gain = np.exp(self.rng.uniform(-GAIN, GAIN) + self.rng.normal(0, 0.04, self.channels))
        offset = self.rng.normal(0, 0.15) + self.rng.normal(0, 0.03, self.channels)
        return (pixels * gain + offset).astype(np.float32)
