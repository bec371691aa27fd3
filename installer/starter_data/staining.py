"""Tissue as other laboratories would stain it, by the law of Beer and Lambert.

Each function gives float32 optical densities (H, W, 3), to the base e.
"""

import cv2
import numpy as np
from numpy.random import Generator

from dubito.models.segmentation.stain_augmentation import DAB, density
from dubito.quantify.objects import depth_of
from starter_data.textures import blurred, chance, log_uniform, noise, ramp, wobbled

_COUNTERSTAINS = np.array(
    [
        [0.55, 0.76, 0.34],
        [0.65, 0.70, 0.29],
        [0.70, 0.60, 0.38],
        [0.80, 0.55, 0.20],
        [0.93, 0.38, 0.05],
    ]
)
"""Violet, blue, grey-blue, sky blue and cyan."""
_BROWNS = np.array(
    [DAB, [0.25, 0.68, 0.68], [0.42, 0.58, 0.70], [0.20, 0.50, 0.84], [0.45, 0.67, 0.6]]
)
_EOSINS = np.array([[0.07, 0.99, 0.11], [0.15, 0.85, 0.5], [0.4, 0.85, 0.33]])


class Tissue:
    """A crop's planes, with each nucleus given a strength and a chromatin of its own."""

    def __init__(
        self, rng: Generator, planes: np.ndarray, objects: np.ndarray, is_drawn: bool
    ) -> None:
        self._rng, self._objects, self._shape = rng, objects, objects.shape
        chromatin, self._cytoplasm, self._membranes = cv2.split(planes)
        self._inside = blurred(objects > 0, 0.7)
        self._owners = np.where(objects > 0, objects, cv2.dilate(objects, np.ones((3, 3))))
        areas = np.bincount(objects.ravel()).clip(20)
        self._count = len(areas)
        self._sizes = np.log(areas / np.median(areas[1:] if objects.any() else areas)).clip(-1.3, 1)
        if not is_drawn:
            chromatin = chromatin.clip(0, 2.5) ** rng.uniform(1, 1.8)
            chromatin *= 1 - rng.uniform(0, 0.5) * (1 - self._inside)
        self._texture = self._nuclear_texture(1 if is_drawn else rng.uniform(-0.3, 1))
        self._chromatin = chromatin

    def haematoxylin(self) -> np.ndarray:
        """About 1 in a usual nucleus. Small nuclei are the darker."""
        rng = self._rng
        strengths = rng.normal(0, rng.uniform(0.1, 0.4), self._count)
        strengths = np.exp(strengths - rng.uniform(0, 0.6) * self._sizes)
        return self._chromatin * (1 + self._inside * (self._each(strengths) * self._texture - 1))

    def as_he(self) -> np.ndarray:
        rng = self._rng
        blue = log_uniform(rng, 0.6, 2.4) * self.haematoxylin()
        pink = log_uniform(rng, 0.3, 1.6) * self._cytoplasm
        pink *= 1 - rng.uniform(0.1, 0.65) * self._inside
        return self._coloured((blue, _COUNTERSTAINS[:2]), (pink, _EOSINS))

    def as_ihc(self) -> np.ndarray:
        rng = self._rng
        has_membranes = chance(rng, 0.4)
        strength = log_uniform(rng, 0.4 if has_membranes else 0.22, 1.5)
        haze = strength * rng.uniform(0, 0.25) * self._cytoplasm * (1 - 0.6 * self._inside)
        brown = np.zeros(self._shape, np.float32)
        if has_membranes:
            brown += self._brown_cells()
        if chance(rng, 0.15 if has_membranes else 0.85):
            brown += self._brown_nuclei()
        if chance(rng, 0.15):
            brown += self._brown_scraps()
        hues = self._hue(_COUNTERSTAINS)[None]
        blue = strength * self.haematoxylin()
        return self._coloured((blue, hues), (haze, hues), (brown, _BROWNS))

    def _nuclear_texture(self, amount: float) -> np.ndarray:
        """Large nuclei are often hollow within their rim, with clumps and a nucleolus."""
        rng, shape = self._rng, self._shape
        if amount <= 0:
            return np.ones(shape, np.float32)
        openness = rng.uniform(-0.15, 0.6) + 0.25 * self._sizes + rng.normal(0, 0.15, self._count)
        openness = amount * self._each(openness.clip(0, 0.72))
        depth = depth_of(self._objects)
        rim = rng.uniform(0.5, 1.5) + 0.4 * noise(rng, shape, 5)
        interior = ramp(depth - rim, 0, rng.uniform(0.8, 2.5))
        clumps = rng.uniform(0.05, 0.3) * (1 + openness) * noise(rng, shape, rng.uniform(1.2, 3))
        clumps += rng.uniform(0, 0.2) * noise(rng, shape, rng.uniform(4, 9))
        spots = (rng.random(shape, np.float32) < rng.uniform(-0.004, 0.012)) & (depth > 3)
        sigma = rng.uniform(0.8, 1.6)
        nucleoli = (9 * sigma**2 * blurred(spots, sigma)).clip(0, 1)
        return (1 - openness * interior) * np.exp(amount * clumps) + 1.3 * openness * nucleoli

    def _brown_nuclei(self) -> np.ndarray:
        """From barely tinted to black, evenly or in grains."""
        rng = self._rng
        is_positive = rng.random(self._count) < rng.random() ** 1.5 * np.exp(0.5 * self._sizes)
        levels = is_positive * 0.2 * 26 ** (rng.random(self._count) ** rng.uniform(0.4, 1.3))
        levels[0] = 0
        grain = np.exp(rng.uniform(0.05, 0.45) * noise(rng, self._shape, rng.uniform(1.5, 5)))
        body = self._inside * (self._chromatin * self._texture).clip(0.05) ** rng.uniform(0.2, 1)
        return blurred(self._each(levels) * body * grain, log_uniform(rng, 0.4, 2))

    def _brown_cells(self) -> np.ndarray:
        rng, shape = self._rng, self._shape
        near = blurred(self._membranes + self._inside, 3)
        cytoplasm = self._cytoplasm * (ramp(near, 0.03, 0.2) if chance(rng, 0.7) else 1)
        broken = np.exp(rng.uniform(0.2, 0.7) * noise(rng, shape, rng.uniform(3, 10)))
        brown = log_uniform(rng, 0.1, 1.8) * cytoplasm
        brown += max(0, rng.uniform(-0.5, 2)) * self._membranes * broken
        patches = ramp(noise(rng, shape, 40) + rng.uniform(-0.5, 2), -0.5, 0.5)
        grain = np.exp(rng.uniform(0.05, 0.3) * noise(rng, shape, rng.uniform(1.3, 3)))
        return brown * patches * grain * (1 - min(1, rng.uniform(0.35, 1.2)) * self._inside)

    def _brown_scraps(self) -> np.ndarray:
        """Threads and grains of stain that belong to no nucleus."""
        rng, shape = self._rng, self._shape
        threads = ramp(-abs(noise(rng, shape, rng.uniform(8, 20))), -0.2, 0)
        grains = ramp(noise(rng, shape, 2), 0.8, 1.8)
        patches = ramp(noise(rng, shape, 14), 1, 1.5) * (1 - self._inside)
        return log_uniform(rng, 0.5, 3) * patches * (threads if chance(rng, 0.6) else grains)

    def _each(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32)[self._owners]

    def _hue(self, hues: np.ndarray) -> np.ndarray:
        return self._rng.dirichlet(np.full(len(hues), 0.4)) @ hues

    def _coloured(self, *stains: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        vectors = [(self._hue(hues) + self._rng.normal(0, 0.035, 3)).clip(0) for _, hues in stains]
        amounts = cv2.merge([amount.astype(np.float32) for amount, _ in stains])
        return amounts @ np.array(vectors, np.float32)


def restained_he(rng: Generator, pixels: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Real H&E in another hue and strength."""
    densities = density(pixels)
    usual = max(float(np.median(densities[objects > 0, 0])), 0.2) if objects.any() else 1.2
    gain = (log_uniform(rng, 0.5, 1.9) / usual) ** rng.uniform(0.3, 1)
    return cv2.transform(densities, gain * (np.eye(3) + rng.normal(0, 0.09, (3, 3))))


def add_vacuoles(rng: Generator, densities: np.ndarray, objects: np.ndarray) -> None:
    """Empty ovals between the nuclei, such as fat and mucin, to be told from hollow nuclei."""
    taken, holes = objects > 0, np.zeros(objects.shape, bool)
    radius = log_uniform(rng, 4, 17)
    for x, y in rng.integers(0, len(objects), (int(log_uniform(rng, 4, 40)), 2)):
        axes = radius * np.exp(rng.normal(0, 0.25, 2))
        oval = cv2.ellipse2Poly(
            (x, y), axes.astype(int).tolist(), int(rng.integers(180)), 0, 360, 15
        )
        hole = cv2.fillConvexPoly(np.zeros(objects.shape, np.uint8), np.array(oval), 1) > 0
        if not taken[y, x] and taken[hole].mean() < 0.12:
            holes |= hole & ~taken
            taken = taken | hole
    empty = blurred(wobbled(rng, holes.astype(np.float32), 8, 0.7), log_uniform(rng, 0.5, 1.3))
    rim = rng.uniform(0, 2) * blurred(empty, 1.5)
    left = rng.uniform(0, 0.25) * blurred(densities, 3)
    left *= np.exp(0.3 * noise(rng, objects.shape, 3))[..., None]
    densities += (empty * (objects == 0))[..., None] * (left - densities)
    densities *= 1 + (rim * (1 - empty) * (objects == 0))[..., None]
