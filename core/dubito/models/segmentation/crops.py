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
BLUR_SIGMA = 1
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


@dataclass(kw_only=True, slots=True)
class CropPlan:
    """Every random choice for one crop. The processor and a graphics card cut the same from it."""

    example: int
    of_pixels: np.ndarray
    of_label: np.ndarray
    """Affine maps (2, 3) into the crop."""
    stains: np.ndarray | None = None
    saturation: float = 1
    blur: float = 0
    """The share of the way to a blurred copy. Below 0, it sharpens."""
    contrast: float = 1
    noise: float = 0
    grain: np.ndarray | float = 0
    """Standard normal (side, side, 1), which `noise` scales. A card draws its own."""
    gain: np.ndarray | float = 1
    offset: np.ndarray | float = 0
    """These two are for each channel."""


@dataclass(frozen=True)
class CropSource:
    channels: int
    preparation: Preprocessing
    rng: np.random.Generator

    def batch(self, examples: Sequence[Example], size: int, side: int) -> Batch:
        plans = self.plans(examples, size, side)
        crops = [self._cut(examples[plan.example], plan, side) for plan in plans]
        return Batch(*map(np.stack, zip(*crops, strict=True)))

    def plans(
        self, examples: Sequence[Example], size: int, side: int, with_grain: bool = True
    ) -> list[CropPlan]:
        rng, plans = self.rng, []
        for number in rng.integers(len(examples), size=size).tolist():
            of_pixels, of_label = self._maps(examples[number], side)
            plan = CropPlan(example=number, of_pixels=of_pixels, of_label=of_label)
            if self.preparation.vary_stains and examples[number].level == STAIN_LEVEL:
                if rng.random() < 0.5:
                    plan.stains = stain_augmentation.other_stains(rng)
                if rng.random() < 0.5:
                    plan.saturation = rng.uniform(*_SATURATION)
            if rng.random() < 0.5:
                plan.blur = rng.uniform(-1, 1)
            if rng.random() < 0.5:
                plan.contrast = exp(rng.uniform(-_CONTRAST, _CONTRAST))
            if rng.random() < 0.25:
                if with_grain:
                    plan.grain = rng.standard_normal((side, side, 1), np.float32)
                plan.noise = rng.uniform(0, _MAX_NOISE)
            plan.gain = np.exp(rng.uniform(-GAIN, GAIN) + rng.normal(0, 0.04, self.channels))
            plan.offset = rng.normal(0, 0.15) + rng.normal(0, 0.03, self.channels)
            plans.append(plan)
        return plans

    def _maps(self, example: Example, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Of its pixels and of its label, about a labelled pixel."""
        # Drawing each class alike lets a thin stroke count, but makes rare classes seem common.
        by_class = self.rng.random() < BY_CLASS
        anchors = example.anchors[
            self.rng.choice(len(example.anchors), p=None if by_class else example.shares)
        ]
        y, x = divmod(int(anchors[self.rng.integers(len(anchors))]), example.target.shape[1])
        scale, corner = 1 / example.shrink, (1 / example.shrink - 1) / 2
        to_pixels = np.array([[scale, 0, corner], [0, scale, corner], [0, 0, 1]])
        of_pixels = self._placement(to_pixels[:2] @ (x, y, 1), side)
        return of_pixels, of_pixels @ to_pixels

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

    def _cut(
        self, example: Example, plan: CropPlan, side: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        def warp(
            plane: np.ndarray, matrix: np.ndarray, flags: int = cv2.INTER_LINEAR
        ) -> np.ndarray:
            # A reflection beyond the edge would show a left lung that is labelled right.
            beyond = cv2.BORDER_REFLECT if self.preparation.mirror else cv2.BORDER_REPLICATE
            return cv2.warpAffine(plane, matrix, (side, side), flags=flags, borderMode=beyond)

        pixels = np.dstack([warp(plane, plan.of_pixels) for plane in example.planes])
        target = warp(example.target, plan.of_label, cv2.INTER_NEAREST)
        boundary = np.full(target.shape, -1, np.float32)
        if example.boundary is not None:
            np.divide(warp(example.boundary, plan.of_label), 255, out=boundary, where=target >= 0)
        pixels = normalise(_restained(pixels, plan), example.level, self.channels)
        return _rescanned(pixels, plan), target, boundary


def _restained(rgb: np.ndarray, plan: CropPlan) -> np.ndarray:
    if plan.stains is not None:
        rgb = stain_augmentation.restained(rgb, plan.stains)
    if plan.saturation != 1:
        grey = rgb.mean(2, np.float32, keepdims=True)
        rgb = grey + (rgb - grey) * plan.saturation
    return rgb


def _rescanned(pixels: np.ndarray, plan: CropPlan) -> np.ndarray:
    """As another camera might have seen it: in sharpness, contrast, noise and colour."""
    if plan.blur:
        blurred = cv2.GaussianBlur(pixels, (0, 0), BLUR_SIGMA).reshape(pixels.shape)
        pixels = pixels + plan.blur * (blurred - pixels)
    if plan.contrast != 1:
        mean = pixels.mean((0, 1))
        pixels = mean + (pixels - mean) * plan.contrast
    if plan.noise:
        pixels = pixels + plan.noise * plan.grain
    return pixels * np.float32(plan.gain) + np.float32(plan.offset)
