"""An endless supply of training crops."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from skimage.measure import label as connected_parts

from dubito.images.statistics import measure
from dubito.models.segmentation.preprocessing import STAIN_LEVEL, normalise
from dubito.models.segmentation.stain_augmentation import DAB, HAEMATOXYLIN, colour
from starter_data import imaging, sections
from starter_data.drawn_tissue import drawn_section
from starter_data.sections import PLANE_UNIT, Section
from starter_data.staining import Tissue, add_vacuoles, restained_he
from starter_data.textures import blurred, chance, log_uniform, noise

FLAT_SHARE = 0.06
MICROSCOPY_SHARE = 0.34
"""Of the rest."""
DRAWN_SHARE = 0.25
"""Of the tissue."""
_TISSUE_ZOOMS = 0.45, 1.25
_TRIES_FOR_A_NUCLEUS = 200
_PICTURE_SIDE = 384
_RIM_ABOVE = 0.27
"""People outline a nucleus in tissue round the outside of its blurred rim."""


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray
    """uint8 (side, side, 1 or 3)."""
    level: tuple[float, float]
    objects: np.ndarray
    is_clump: np.ndarray
    """Where an object may be several nuclei."""


class Pool:
    """Sections to draw from, each by its weight."""

    def __init__(self, members: list[Section], weights: list[float]) -> None:
        self.members = members
        self._limits = np.cumsum(weights)

    def index(self, rng: Generator) -> int:
        return int(np.searchsorted(self._limits, rng.uniform(0, self._limits[-1])))


class Examples:
    def __init__(self, data: Path, drawn: int, rng: Generator) -> None:
        """`data` holds the folders nuclei/train, nuinsseg and tnbc."""
        cells = sections.microscopy(data / "nuclei/train")
        self._microscopy = Pool(cells, [_interest(section) for section in cells])
        self._levels = [_level(s.pixels) for s in cells if s.pixels is not None]
        organs = sections.tissue(data / "nuinsseg", rng)
        tumours = sections.tissue(data / "tnbc", rng, has_clumps=True)
        weights = [*map(_interest, organs), *(4 * _interest(section) for section in tumours)]
        self._tissue = Pool(organs + tumours, weights)
        self._drawn = [drawn_section(rng) for _ in range(drawn)]

    def crop(self, rng: Generator, side: int) -> Crop:
        if chance(rng, FLAT_SHARE):
            cells = self._microscopy.members[self._microscopy.index(rng)]
            return _flat(rng, cells if chance(rng, 0.6) else self._some_tissue(rng), side)
        if chance(rng, MICROSCOPY_SHARE):
            index = self._microscopy.index(rng)
            return _of_microscopy(rng, self._microscopy.members[index], self._levels[index], side)
        return _of_tissue(rng, self._some_tissue(rng), side)

    def sound_pictures(self, rng: Generator, of_tissue: int) -> Iterator[np.ndarray]:
        """uint8 pixels with no flaw or mark: half of the microscopy, and stained tissue."""
        yield from (s.pixels for s in self._microscopy.members[::2] if s.pixels is not None)
        for _ in range(of_tissue):
            section = self._some_tissue(rng)
            view = _View(rng, section, _PICTURE_SIDE, log_uniform(rng, *_TISSUE_ZOOMS))
            densities = _stained(rng, section, view, glowing=0.2)
            if densities.ndim == 2:
                yield _fluorescent(rng, densities, view).pixels
                continue
            if chance(rng, 0.25):
                imaging.glass(rng, densities)
            yield imaging.compressed(rng, imaging.photographed(rng, densities))

    def _some_tissue(self, rng: Generator) -> Section:
        if chance(rng, DRAWN_SHARE):
            return self._drawn[rng.integers(len(self._drawn))]
        return self._tissue.members[self._tissue.index(rng)]


def network_input(rng: Generator, crop: Crop) -> np.ndarray:
    """Normalised as in the app, give or take what the rest of an image does to its level."""
    pixels = normalise(crop.pixels, crop.level, 3)
    if crop.level == STAIN_LEVEL:
        return pixels
    return pixels * log_uniform(rng, 0.75, 1.3) + rng.normal(0, 0.12)


def _interest(section: Section) -> float:
    return float(np.clip(section.objects.max(), 10, 120) ** 0.5)


def _level(pixels: np.ndarray) -> tuple[float, float]:
    found = measure(pixels[::2, ::2])
    return STAIN_LEVEL if found.stained else (found.median, found.spread)


class _View:
    """A random square of a section, turned, zoomed and perhaps mirrored."""

    def __init__(self, rng: Generator, section: Section, side: int, zoom: float) -> None:
        degrees = rng.uniform(0, 360) if chance(rng, 0.8) else 90 * int(rng.integers(4))
        self._matrix, self._side = cv2.getRotationMatrix2D((0, 0), degrees, zoom), side
        self._matrix[0] *= rng.choice([-1, 1]) * log_uniform(rng, 0.85, 1.18)
        objects = section.objects
        places = rng.integers(0, objects.shape[::-1], (_TRIES_FOR_A_NUCLEUS, 2))
        is_nucleus = objects[places[:, 1], places[:, 0]] > 0
        place = places[is_nucleus.argmax() if chance(rng, 0.75) else 0]
        self._matrix[:, 2] = rng.uniform(0.1, 0.9, 2) * side - self._matrix[:, :2] @ place
        ids = self.of(objects, cv2.INTER_NEAREST)
        # A nucleus at the section's edge runs into its own reflection.
        cut = np.concatenate([objects[0], objects[-1], objects[:, 0], objects[:, -1]])
        self.is_clump = np.isin(ids, [*section.clumps, *np.unique(cut[cut > 0])])
        self.objects = connected_parts(ids).astype(np.uint16)

    def of(self, raster: np.ndarray, how: int = cv2.INTER_LINEAR) -> np.ndarray:
        size = self._side, self._side
        return cv2.warpAffine(raster, self._matrix, size, None, how, cv2.BORDER_REFLECT)


def _of_microscopy(rng: Generator, section: Section, level: tuple[float, float], side: int) -> Crop:
    assert section.pixels is not None
    view = _View(rng, section, side, log_uniform(rng, 0.7, 1.35))
    pixels = np.atleast_3d(view.of(section.pixels, cv2.INTER_CUBIC))
    if level != STAIN_LEVEL:
        if chance(rng, 0.2):
            grain = rng.normal(0, rng.uniform(0, 0.25) * level[1], (side, side, 1))
            pixels = (pixels + grain).clip(0, 255).round().astype(np.uint8)
        if level[0] < 50 and chance(rng, 0.08):
            overexposure = 255 / max(level[0] + rng.uniform(1, 4) * level[1], 1)
            pixels = (pixels * np.float32(max(1, overexposure))).clip(0, 255).astype(np.uint8)
            level = _level(pixels)
        if chance(rng, 0.08):
            pixels, level = 255 - pixels, (255 - level[0], level[1])
    objects = view.objects
    if chance(rng, 0.03):
        objects = objects * ~imaging.with_marks(rng, pixels)
    return Crop(pixels, level, objects, view.is_clump)


def _stained(rng: Generator, section: Section, view: _View, glowing: float = 0.04) -> np.ndarray:
    """Optical densities (side, side, 3), or by a chance of `glowing` the chromatin alone."""
    assert section.planes is not None
    if section.pixels is not None and chance(rng, 0.45):
        return restained_he(rng, view.of(section.pixels), view.objects)
    planes = view.of(section.planes) / np.float32(PLANE_UNIT)
    tissue = Tissue(rng, planes, view.objects, is_drawn=section.pixels is None)
    if chance(rng, glowing):
        return tissue.haematoxylin()
    return tissue.as_he() if chance(rng, 0.2) else tissue.as_ihc()


def _of_tissue(rng: Generator, section: Section, side: int) -> Crop:
    enlargement = rng.uniform(1, 1.6) if chance(rng, 0.15) else 1
    view = _View(rng, section, side, enlargement * log_uniform(rng, *_TISSUE_ZOOMS))
    densities = _stained(rng, section, view)
    if densities.ndim == 2:
        return _fluorescent(rng, densities, view)
    if chance(rng, 0.35):
        add_vacuoles(rng, densities, view.objects)
    hidden = imaging.with_flaws(rng, densities)
    pixels = imaging.photographed(rng, densities)
    if chance(rng, 0.07):
        hidden |= imaging.with_marks(rng, pixels)
    if chance(rng, 0.6):
        pixels = imaging.compressed(rng, pixels)
    if chance(rng, 0.03):
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None]
    level = STAIN_LEVEL if pixels.shape[2] == 3 else _level(pixels)
    return Crop(pixels, level, _with_rims(view.objects) * ~hidden, view.is_clump)


def _fluorescent(rng: Generator, chromatin: np.ndarray, view: _View) -> Crop:
    glow = blurred(chromatin, log_uniform(rng, 0.5, 1.3)) + rng.random() * blurred(chromatin, 5)
    glow += log_uniform(rng, 0.01, 0.12) * noise(rng, glow.shape, 1)
    pixels = (10 + log_uniform(rng, 30, 120) * glow[..., None]).clip(0, 255).astype(np.uint8)
    return Crop(pixels, _level(pixels), view.objects, view.is_clump)


def _flat(rng: Generator, section: Section, side: int) -> Crop:
    """Nuclei with no texture, as when they are saturated. Only their shape tells them from ink."""
    view = _View(rng, section, side, log_uniform(rng, 0.6, 1.3))
    count = int(view.objects.max()) + 1
    objects = view.objects * (rng.random(count) < rng.uniform(0.3, 1.5))[view.objects]
    if chance(rng, 0.45):
        shades = np.minimum(rng.uniform(80, 330) * rng.uniform(0.7, 1, (count, 1)), 255)
        shades[0] = max(0, rng.uniform(-20, 30))
    else:
        hues = np.array([HAEMATOXYLIN, DAB])[(rng.random(count) < rng.random()).astype(int)]
        strengths = log_uniform(rng, 0.7, 2.2) * rng.uniform(0.8, 1.3, (count, 1))
        shades = colour(strengths * (hues + rng.normal(0, 0.07, 3)))
        shades[0] = np.minimum(rng.uniform(215, 275) - rng.uniform(0, 25, 3), 255)
    drawn = shades[objects].astype(np.float32)
    if chance(rng, 0.4):
        drawn = np.atleast_3d(blurred(drawn, rng.uniform(0.4, 1.2)))
    drawn += max(0, rng.uniform(-6, 8)) * rng.standard_normal((side, side, 1), np.float32)
    pixels = drawn.clip(0, 255).astype(np.uint8)
    if chance(rng, 0.15):
        objects = objects * ~imaging.with_marks(rng, pixels)
    level = STAIN_LEVEL if pixels.shape[2] == 3 else _level(pixels)
    return Crop(pixels, level, objects, view.is_clump)


def _with_rims(objects: np.ndarray) -> np.ndarray:
    grown = np.where(objects > 0, objects, cv2.dilate(objects, np.ones((3, 3))))
    return grown * ((objects > 0) | (blurred(objects > 0, 1) > _RIM_ABOVE))
