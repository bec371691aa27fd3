"""Haematoxylin and DAB, parted by colour deconvolution (Ruifrok and Johnston 2001).

Optical density is base 10, as in QuPath, so its usual thresholds carry over.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

Colour = tuple[float, float, float]

_DENSITIES = 0.15, 1.2
"""Fainter pixels are mostly noise, and darker ones no longer follow the law of Beer and Lambert."""
_PURE_SHARE = 0.7
_MIN_PURE = 200
_MAX_DEGREES = 15
_FOREIGN_SINE = 0.25


class Stain(IntEnum):
    HAEMATOXYLIN = 0
    DAB = 1


def density(rgb: np.ndarray) -> np.ndarray:
    """float32, for each channel, against a white of 255."""
    return -np.log10(np.maximum(rgb, 1, dtype=np.float32) / 255)


@dataclass(frozen=True)
class Stains:
    haematoxylin: Colour = 0.651, 0.701, 0.29
    dab: Colour = 0.269, 0.568, 0.778
    """These two are unit vectors of density."""
    white: Colour = 255, 255, 255
    is_foreign: bool = False
    """Whether much of the slide's colour is neither, as in H&E or with a red chromogen."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Stains":
        colours: dict[str, Any] = {
            k: tuple(v) for k, v in stored.items() if not isinstance(v, bool)
        }
        return cls(**stored | colours)

    @cached_property
    def _unmixing(self) -> np.ndarray:
        rest = np.cross(self.haematoxylin, self.dab)
        return np.linalg.inv(np.array([self.haematoxylin, self.dab, rest]))[:, :2].astype(
            np.float32
        )

    def amounts(self, densities: np.ndarray) -> np.ndarray:
        """`density` (..., 3) to that of each stain (..., 2), above the slide's own white."""
        return (densities - density(np.array(self.white))) @ self._unmixing


@dataclass(frozen=True)
class StainView:
    """Redraws RGB pixels as if only one stain had been applied."""

    stains: Stains
    stain: Stain

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        amount = self.stains.amounts(density(rgb))[..., self.stain, None].clip(0)
        vector = np.array((self.stains.haematoxylin, self.stains.dab)[self.stain], np.float32)
        return (255 * 10 ** (-amount * vector)).astype(np.uint8)


def estimate(rgb: np.ndarray) -> Stains:
    """From a sample (n, 3) of a slide's pixels.

    Each vector is the direction of the purest pixels of its stain. Where there are too few, or
    they point far from the usual vector, that one stays: a slide with no DAB must not be given any.
    """
    brightness = rgb.min(1)
    low, high = np.percentile(brightness, [90, 99])
    usual = Stains(white=_colour(rgb[(brightness >= low) & (brightness <= high)].mean(0)))
    densities = density(rgb) - density(np.array(usual.white))
    strength = np.linalg.norm(densities, axis=1)
    usable = (strength > _DENSITIES[0]) & (strength < _DENSITIES[1])
    amounts = usual.amounts(density(rgb[usable]))
    directions = densities[usable] / strength[usable, None]
    shares = amounts / np.maximum(abs(amounts).sum(1, keepdims=True), 1e-6)
    haematoxylin, dab = (
        _purest(directions[shares[:, k] > _PURE_SHARE], vector)
        for k, vector in enumerate((usual.haematoxylin, usual.dab))
    )
    across = np.cross(usual.haematoxylin, usual.dab)
    astray = abs(directions @ across) > _FOREIGN_SINE * np.linalg.norm(across)
    return Stains(
        haematoxylin, dab, usual.white, bool(astray.sum() > max(_MIN_PURE, len(astray) / 3))
    )


def _purest(directions: np.ndarray, usual: Colour) -> Colour:
    if len(directions) < _MIN_PURE:
        return usual
    found = np.median(directions, axis=0)
    found /= np.linalg.norm(found)
    return _colour(found) if found @ usual > np.cos(np.radians(_MAX_DEGREES)) else usual


def _colour(values: np.ndarray) -> Colour:
    red, green, blue = values.astype(float).round(3).tolist()
    return red, green, blue
