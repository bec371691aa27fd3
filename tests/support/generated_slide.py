"""A generated Ki-67 section, whose every nucleus is known. A pixel stands for half a micrometre."""

from dataclasses import dataclass

import cv2
import numpy as np

from dubito.quantify.stains import Stains

MPP = 0.5
NEGATIVE, POSITIVE, LYMPHOCYTE = 1, 2, 3
_GLASS = 243
_SPACING = 30
_FADING = 0.6


@dataclass(frozen=True)
class SlideSpec:
    positive: float = 0.25
    """The share of tumour nuclei."""
    hot: float = 0
    """How much greater that is in the middle of one spot."""
    lymphocytes: float = 0
    """The share of all cells."""
    trouble: float = 0
    """From 0 to 1: patches of blur, faint stain and brown haze, as real sections have."""
    is_oval: bool = False
    """Whether there is glass around it."""


@dataclass(frozen=True)
class Section:
    pixels: np.ndarray
    classes: np.ndarray
    """NEGATIVE and POSITIVE. Lymphocytes do not count, and are background."""
    objects: np.ndarray
    cells: np.ndarray
    """(n, 3): x, y and kind."""


def generate(shape: tuple[int, int], seed: int, spec: SlideSpec) -> Section:
    rng = np.random.default_rng(seed)
    y, x = (
        axis.astype(np.float32) / side
        for axis, side in zip(np.ogrid[: shape[0], : shape[1]], shape, strict=True)
    )
    inside = np.ones(shape, np.float32)
    if spec.is_oval:
        inside = (60 * (0.47 - np.hypot(x - 0.5, y - 0.5) + 0.012 * _noise(shape, 200, rng))).clip(
            0, 1
        )
    blur, faint, haze = (
        (1.3 * _noise(shape, 260, rng) - 0.4).clip(0, 1) * spec.trouble for _ in range(3)
    )
    chance = spec.positive + spec.hot * np.exp(-((x - 0.62) ** 2 + (y - 0.4) ** 2) / 0.02)
    objects, cells = np.zeros(shape, np.int32), []
    amounts = [(0.0, 0.0)]
    for cx, cy in _centres(shape, rng):
        if inside[cy, cx] < 1:
            continue
        kind = POSITIVE if rng.random() < chance[cy, cx] else NEGATIVE
        kind = LYMPHOCYTE if rng.random() < spec.lymphocytes else kind
        radius, stretch = rng.uniform(7.3, 8.8), rng.uniform(1, 1.25)
        amounts.append((rng.uniform(0.3, 0.5), 0))
        if kind == POSITIVE:
            amounts[-1] = (
                rng.uniform(0.1, 0.25),
                rng.choice([0.31, 0.52, 0.8]) * rng.uniform(0.93, 1.1),
            )
        elif kind == LYMPHOCYTE:
            radius, stretch, amounts[-1] = rng.uniform(4.3, 5.2), 1, (rng.uniform(0.8, 1), 0)
        cells.append((cx + 0.5, cy + 0.5, kind))
        axes = round(16 * radius * stretch), round(16 * radius / stretch)
        cv2.ellipse(
            objects, (16 * cx, 16 * cy), axes, rng.uniform(0, 180), 0, 360, len(cells), -1, 8, 4
        )
    blue, brown = (theirs.take(objects) for theirs in np.array(amounts, np.float32).T)
    grain = (1 + 0.12 * _noise(shape, 3, rng)) * (1 - _FADING * faint)
    cytoplasm = inside * (objects == 0) * (1 + 0.25 * _noise(shape, 9, rng))
    planes = [blue * grain + 0.085 * cytoplasm, brown * grain + 0.22 * haze * cytoplasm]
    for number, plane in enumerate(planes):
        sharp, blurred = (
            cv2.GaussianBlur(plane, (5, 5), 0.8),
            cv2.blur(cv2.blur(plane, (13, 13)), (13, 13)),
        )
        planes[number] = sharp + blur * (blurred - sharp)
    planes.append(0.003 * _noise(shape, 1, rng))
    absorbing = -np.log(10) * np.array([Stains().haematoxylin, Stains().dab, (1, 1, 1)]).T
    pixels = cv2.convertScaleAbs(cv2.exp(cv2.transform(cv2.merge(planes), absorbing)), alpha=_GLASS)
    kinds = np.array([0, *(kind % LYMPHOCYTE for *_, kind in cells)], np.int16)
    classes = kinds[objects]
    return Section(pixels, classes, objects * (classes > 0), np.array(cells))


def _centres(shape: tuple[int, int], rng: np.random.Generator) -> list[list[int]]:
    """On a shaken honeycomb with gaps, so that none overlap."""
    rows, columns = np.mgrid[16 : shape[0] - 16 : 0.87 * _SPACING, 16 : shape[1] - 30 : _SPACING]
    columns[1::2] += _SPACING / 2
    places = np.stack([columns.ravel(), rows.ravel()], axis=1)
    places = places[rng.random(len(places)) < 0.85]
    return (places + rng.uniform(-3.2, 3.2, places.shape)).astype(int).tolist()


def _noise(shape: tuple[int, int], size: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth, with a standard deviation near 1 and blotches of about `size` pixels."""
    coarse = rng.standard_normal((shape[0] // size + 2, shape[1] // size + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
