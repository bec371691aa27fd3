"""Haematoxylin and DAB, parted by colour deconvolution (Ruifrok and Johnston 2001).

Optical density is base 10, as in QuPath, so its usual thresholds carry over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

Colour = tuple[float, float, float]


class Stain(IntEnum):
    HAEMATOXYLIN = 0
    DAB = 1


def density(rgb: np.ndarray) -> np.ndarray:
    """float32, for each channel, against a white of 255."""
    if rgb.dtype == np.uint8:
        return _DENSITY_OF_LEVEL.take(rgb)
    return -np.log10(np.maximum(rgb, 1, dtype=np.float32) / 255)


_DENSITY_OF_LEVEL = density(np.arange(256))


def chromaticity(densities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How blue and how pink `density` (..., 3) is, whatever its strength. Grey is 0 for both.

    Haematoxylin is from 0.1 (violet) to 0.6 (cyan) blue, and DAB about -0.3. Eosin is over 0.2
    pink, and green is under 0.
    """
    red, green, blue = np.moveaxis(densities, -1, 0)
    total = np.maximum(abs(red) + abs(green) + abs(blue), 1e-6)
    return (red - blue) / total, (green - (red + blue) / 2) / total


@dataclass(frozen=True)
class Stains:
    haematoxylin: Colour = 0.651, 0.701, 0.29
    dab: Colour = 0.269, 0.568, 0.778
    """These two are unit vectors of density."""
    white: Colour = 255, 255, 255
    is_foreign: bool = False
    """Whether the slide is pink or red where it is not blue, as H&E and a red chromogen are."""
    visible_dab: float = 0.2
    """The density from which a nucleus looks brown against this slide's counterstain and ground."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Stains":
        colours: dict[str, Any] = {
            k: tuple(v) for k, v in stored.items() if isinstance(v, Sequence)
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
