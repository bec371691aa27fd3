"""Generated carcinoma: nests of crowded, unequal nuclei in a fibrous stroma.

The licensed sets are nearly all of normal organs, so they show little of it.
"""

import cv2
import numpy as np
from numpy.random import Generator

from starter_data.sections import DIAMETER, Section, as_planes, cells_around, membranes_of
from starter_data.textures import blurred, chance, log_uniform, noise, ramp, wobbled

SHAPE = 320, 320
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_WAVES = np.arange(2, 6)[:, None]


class _Layout:
    """Nuclei, each put where there is room for it."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._irregularity = log_uniform(rng, 0.03, 0.16)
        self.count = 0
        self.objects = np.zeros(SHAPE, np.uint16)
        self.layers = np.zeros(SHAPE, np.float32)
        """How many nuclei lie over each pixel."""

    def scatter(
        self,
        where: np.ndarray,
        tries: float,
        *,
        radius: float,
        spread: float,
        aspect: float,
        disorder: float,
        gap: float,
    ) -> None:
        """Lying across the picture to within `disorder` radians, and `gap` pixels apart."""
        rng, taken = self._rng, (self.objects > 0).astype(np.uint8)
        overlap = rng.uniform(0, 0.2)
        for y, x in rng.integers(0, SHAPE, (int(tries), 2)):
            if taken[y, x] or not where[y, x]:
                continue
            size = radius * np.exp(np.clip(rng.normal(0, spread), -0.7, 0.7))
            outline = self._outline(size, aspect ** rng.uniform(0.2, 1.6), rng.normal(0, disorder))
            reach = int(abs(outline).max()) + 2
            top, left = max(0, y - reach), max(0, x - reach)
            box = np.s_[top : y + reach, left : x + reach]
            points = [(outline + np.array([x - left, y - top])).round().astype(np.int32)]
            inside = cv2.fillPoly(np.zeros_like(taken[box]), points, 1) > 0
            if taken[box][inside].mean() > overlap:
                continue
            self.count += 1
            self.objects[box][inside] = self.count
            self.layers[box] += inside
            taken[box] |= inside
            cv2.polylines(taken[box], points, True, 1, int(2 * gap) + 1)

    def _outline(self, radius: float, aspect: float, angle: float) -> np.ndarray:
        heights = self._rng.normal(0, 2 * self._irregularity, (len(_WAVES), 1)) / _WAVES**1.5
        phases = self._rng.uniform(0, 2 * np.pi, (len(_WAVES), 1))
        radii = radius * np.exp((heights * np.cos(_WAVES * _ANGLES + phases)).sum(0))
        points = radii * (np.cos(_ANGLES) * aspect**0.5 + 1j * np.sin(_ANGLES) / aspect**0.5)
        points *= np.exp(1j * angle)
        return np.stack([points.real, points.imag], 1)


def drawn_section(rng: Generator) -> Section:
    in_nests = noise(rng, SHAPE, rng.uniform(40, 110), rng.uniform(1, 3)) > rng.uniform(-1.8, 0.7)
    solid = 1 - ramp(noise(rng, SHAPE, rng.uniform(25, 90)) - rng.uniform(0.9, 3), 0, 0.05)
    layout, radius = _Layout(rng), DIAMETER / 2
    layout.scatter(
        in_nests & (solid > 0.5),
        log_uniform(rng, 150, 1500),
        radius=radius * rng.uniform(0.85, 1.2),
        spread=rng.uniform(0.1, 0.33),
        aspect=log_uniform(rng, 1.2, 2),
        disorder=log_uniform(rng, 0.3, 4),
        gap=max(0, rng.uniform(-5, 7)),
    )
    cells, distance = cells_around(layout.objects, rng.uniform(6, 18))
    cytoplasm, membranes = _epithelium(rng, cells, distance), membranes_of(rng, cells)
    nests = blurred(cells > 0, 1.2)
    stroma = (solid > 0.5) & ((cells == 0) | chance(rng, 0.3))
    spindles, lymphocytes = log_uniform(rng, 10, 150), log_uniform(rng, 3, 900)
    layout.scatter(
        stroma, spindles, radius=0.62 * radius, spread=0.2, aspect=3, disorder=0.3, gap=1
    )
    layout.scatter(
        stroma, lymphocytes, radius=0.55 * radius, spread=0.13, aspect=1.25, disorder=3, gap=0
    )
    cytoplasm = solid * (nests * cytoplasm + (1 - nests) * _stroma(rng))
    chromatin = blurred(layout.layers ** rng.uniform(0, 0.8) * (layout.layers > 0), 0.7)
    chromatin += log_uniform(rng, 0.08, 0.45) * cytoplasm * (1 - chromatin.clip(0, 1))
    planes = as_planes(chromatin, cytoplasm, solid * membranes)
    return Section(objects=layout.objects, planes=planes)


def _epithelium(rng: Generator, cells: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Grainy cytoplasm, with vacuoles, clear cells and the cells' borders."""
    count = int(cells.max()) + 1
    levels = rng.normal(0, rng.uniform(0.05, 0.3), count).astype(np.float32)[cells]
    grain = rng.uniform(0.05, 0.3) * noise(rng, SHAPE, rng.uniform(1.5, 4))
    grain += rng.uniform(0.05, 0.3) * noise(rng, SHAPE, rng.uniform(5, 14))
    vacuoles = ramp(noise(rng, SHAPE, rng.uniform(5, 16)) - rng.uniform(0.7, 3), 0, 0.4)
    is_clear = (rng.random(count) < rng.uniform(-0.6, 0.8))[cells]
    halos = is_clear * ramp(rng.uniform(2, 9) - distance + 2 * noise(rng, SHAPE, 10), 0, 2)
    cytoplasm = np.exp(blurred(levels, 1.5) + grain) * (1 - 0.9 * np.maximum(vacuoles, halos))
    return cytoplasm + rng.uniform(-0.3, 0.6) * membranes_of(rng, cells)


def _stroma(rng: Generator) -> np.ndarray:
    """Wavy bundles of collagen, with clefts between them."""
    bundles = noise(rng, SHAPE, log_uniform(rng, 3, 12), log_uniform(rng, 1.5, 10))
    fibres = noise(rng, SHAPE, rng.uniform(1.5, 3.5), log_uniform(rng, 1.5, 10))
    kept = ramp(bundles + rng.uniform(-0.3, 2), 0, rng.uniform(0.4, 2))
    stroma = kept * np.exp(rng.uniform(0.1, 0.45) * fibres + 0.25 * noise(rng, SHAPE, 30))
    stroma = wobbled(rng, stroma, rng.uniform(10, 25), rng.uniform(0.5, 4))
    return log_uniform(rng, 0.5, 1.4) * wobbled(rng, stroma, 90, 10)
