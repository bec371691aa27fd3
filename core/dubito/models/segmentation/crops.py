"""Random, augmented training crops from labelled examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp
from typing import NamedTuple

import cv2
import numpy as np
from skimage.measure import block_reduce

from dubito.models.segmentation import stain_augmentation
from dubito.models.segmentation.preprocessing import STAIN_LEVEL, Preprocessing, normalise

ZOOM = 0.35
GAIN = 0.3
BY_CLASS = 0.5
_STRETCH = 0.15
_CONTRAST = 0.3
_SATURATION = 0.5, 1.4
_MAX_NOISE = 0.1
_UPRIGHT_ZOOM = 0.2
_UPRIGHT_DEGREES = 10
_ANCHORS_PER_CLASS = 512
_BLOCK = 16


class Example:
    """Stored pixels (H, W, n) with int16 class indices (H, W), negative where not labelled.

    `boundary` is float32 (H, W), from 0 at an object's core to 1 at its edge, where that is known.
    With a `shrink`, both are that many times as large as the pixels each way.
    """

    def __init__(
        self,
        pixels: np.ndarray,
        level: tuple[float, float],
        target: np.ndarray,
        boundary: np.ndarray | None = None,
        shrink: int = 1,
    ) -> None:
        kind = pixels.dtype if pixels.dtype in (np.uint8, np.uint16, np.int16) else np.float32
        # OpenCV resamples these types, and four channels at a time.
        self.planes = [
            np.array(pixels[..., k : k + 4], kind, order="C") for k in range(0, pixels.shape[2], 4)
        ]
        self.level = level
        self.shrink = shrink
        self.target = target
        self.boundary = None if boundary is None else (255 * boundary).round().astype(np.uint8)
        rng = np.random.default_rng(0)
        counts = np.bincount(target[target >= 0])
        classes = np.flatnonzero(counts)
        self.shares = counts[classes] / counts.sum()
        self.anchors = [
            rng.choice(np.flatnonzero(target == k), _ANCHORS_PER_CLASS) for k in classes
        ]
        """For each class present, a sample of its pixels as flat indices."""
        self.is_partial = bool(2 * counts.sum() < target.size)
        blocks = block_reduce(target >= 0, _BLOCK, np.any)
        self.area = float(blocks.mean() * target.size / shrink)
        """How much it has to teach: its pixels near a labelled one, and fewer if it is shrunk."""

    @property
    def nbytes(self) -> int:
        return sum(plane.nbytes for plane in self.planes) + 3 * self.target.size


class Batch(NamedTuple):
    pixels: np.ndarray
    """float32 (N, side, side, channels)."""
    target: np.ndarray
    """int16 (N, side, side)."""
    boundary: np.ndarray
    """float32 (N, side, side), negative where it is not known."""


@dataclass(frozen=True)
class CropSource:
    channels: int
    preparation: Preprocessing
    rng: np.random.Generator

    def batch(self, examples: Sequence[Example], size: int, side: int) -> Batch:
        crops = [self._crop(examples[k], side) for k in self.rng.integers(len(examples), size=size)]
        return Batch(*map(np.stack, zip(*crops, strict=True)))

    def _crop(self, example: Example, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Drawing each class alike lets a thin stroke count, but makes rare classes seem common.
        by_class = self.rng.random() < BY_CLASS
        anchors = example.anchors[
            self.rng.choice(len(example.anchors), p=None if by_class else example.shares)
        ]
        y, x = divmod(int(anchors[self.rng.integers(len(anchors))]), example.target.shape[1])
        corner = (1 / example.shrink - 1) / 2
        to_pixels = np.array([[1, 0, corner], [0, 1, corner], [0, 0, 1]])
        to_pixels[:2, :2] /= example.shrink
        of_pixels = self._placement(to_pixels[:2] @ (x, y, 1), side)
        of_label = of_pixels @ to_pixels

        def warp(
            plane: np.ndarray, matrix: np.ndarray, flags: int = cv2.INTER_LINEAR
        ) -> np.ndarray:
            # A reflection beyond the edge would show a left lung that is labelled right.
            beyond = cv2.BORDER_REFLECT if self.preparation.mirror else cv2.BORDER_REPLICATE
            return cv2.warpAffine(plane, matrix, (side, side), flags=flags, borderMode=beyond)

        pixels = np.dstack([warp(plane, of_pixels) for plane in example.planes])
        if self.preparation.vary_stains and example.level == STAIN_LEVEL:
            pixels = self._restain(pixels)
        target = warp(example.target, of_label, cv2.INTER_NEAREST)
        boundary = np.full(target.shape, -1, np.float32)
        if example.boundary is not None:
            np.divide(warp(example.boundary, of_label), 255, out=boundary, where=target >= 0)
        pixels = normalise(pixels, example.level, self.channels)
        return self._recolour(self._rescan(pixels)), target, boundary

    def _placement(self, anchor: np.ndarray, side: int) -> np.ndarray:
        """An affine map that turns, stretches and mirrors about a point, and puts it in a crop."""
        mirror = self.preparation.mirror
        degrees, zoom = (180, ZOOM) if mirror else (_UPRIGHT_DEGREES, _UPRIGHT_ZOOM)
        matrix = cv2.getRotationMatrix2D(
            (0, 0), self.rng.uniform(-degrees, degrees), np.exp(self.rng.uniform(-zoom, zoom))
        )
        if mirror and self.rng.random() < 0.5:
            matrix[0] *= -1
        matrix *= np.exp(self.rng.uniform(-_STRETCH, _STRETCH) * np.array([[1], [-1]]))
        margin = 0.1 if mirror else 0.3
        matrix[:, 2] = self.rng.uniform(margin, 1 - margin, 2) * side - matrix[:, :2] @ anchor
        return matrix

    def _restain(self, rgb: np.ndarray) -> np.ndarray:
        if self.rng.random() < 0.5:
            rgb = stain_augmentation.varied(rgb, self.rng)
        if self.rng.random() < 0.5:
            grey = rgb.mean(2, np.float32, keepdims=True)
            rgb = grey + (rgb - grey) * self.rng.uniform(*_SATURATION)
        return rgb

    def _rescan(self, pixels: np.ndarray) -> np.ndarray:
        """As another camera might have seen it: in sharpness, contrast and noise."""
        rng = self.rng
        if rng.random() < 0.5:
            blurred = cv2.GaussianBlur(pixels, (0, 0), 1).reshape(pixels.shape)
            pixels = pixels + rng.uniform(-1, 1) * (blurred - pixels)
        if rng.random() < 0.5:
            mean = pixels.mean((0, 1))
            pixels = mean + (pixels - mean) * exp(rng.uniform(-_CONTRAST, _CONTRAST))
        if rng.random() < 0.25:
            noise = rng.standard_normal((*pixels.shape[:2], 1), np.float32)
            pixels = pixels + rng.uniform(0, _MAX_NOISE) * noise
        return pixels

    def _recolour(self, pixels: np.ndarray) -> np.ndarray:
        gain = np.exp(self.rng.uniform(-GAIN, GAIN) + self.rng.normal(0, 0.04, self.channels))
        offset = self.rng.normal(0, 0.15) + self.rng.normal(0, 0.03, self.channels)
        return pixels * gain.astype(np.float32) + offset.astype(np.float32)
