"""How large an image's nuclei are, and what that says of its scale."""

from dataclasses import dataclass
from math import log

import numpy as np

REFERENCE_MPP = 0.5
"""The working scale for which the sizes in pixels below are meant."""
PLAUSIBLE_DIAMETERS_UM = 3.5, 30
"""From below a small lymphocyte's nucleus to above that of a cell spread in culture."""
_SAME_MAGNIFICATION = 1.35
_SAME_CERTAINTY = 0.85
_DOWNSAMPLES = 0.5, 1.5, 2, 3, 4, 6, 8, 12, 16
"""Few and far apart, so that images of one magnification seldom differ."""


@dataclass(frozen=True)
class PatchNuclei:
    """The objects that a network finds in a patch, one value for each."""

    diameters: np.ndarray
    """Of circles of their areas, in level-0 pixels."""
    certainties: np.ndarray
    is_whole: np.ndarray


@dataclass(frozen=True)
class NuclearSize:
    diameter: float
    """Of a typical nucleus, in level-0 pixels."""
    count: int
    """How many were measured."""
    certainty: float
    """From 0 to 1: how sure a network was of them. It compares only with that network's others."""
    is_stained: bool

    def is_like(self, earlier: "NuclearSize") -> bool:
        """Whether these are about as large, and were found about as surely."""
        is_as_sure = self.certainty > _SAME_CERTAINTY * earlier.certainty
        return is_as_sure and are_alike(self.diameter, earlier.diameter)


@dataclass(frozen=True)
class _Diameters:
    """In working pixels. Those from the smallest to the largest are left as they are."""

    smallest: float
    best: float
    largest: float


_IN_TISSUE = _Diameters(8, 18, 25)
_IN_FLUORESCENCE = _Diameters(8, 40, 66)
"""Enlarged chromatin breaks a stained nucleus into pieces, while a glowing one stays whole."""


def suited_downsample(diameter: float, is_stained: bool, working_mpp: float | None = None) -> float:
    """Level-0 pixels for each working pixel, for nuclei that are `diameter` of them across."""
    suited = _IN_TISSUE if is_stained else _IN_FLUORESCENCE
    diameter *= (working_mpp or REFERENCE_MPP) / REFERENCE_MPP
    if suited.smallest <= diameter <= suited.largest:
        return 1
    return min(_DOWNSAMPLES, key=lambda downsample: abs(log(diameter / downsample / suited.best)))


def are_alike(diameter: float, other: float) -> bool:
    """Whether they differ less than one objective's would from the next."""
    return abs(log(diameter / other)) < log(_SAME_MAGNIFICATION)


def is_plausible(mpp: float, diameter: float) -> bool:
    """Whether nuclei can be `diameter` pixels across, at so many micrometres per pixel."""
    smallest, largest = PLAUSIBLE_DIAMETERS_UM
    return smallest <= mpp * diameter <= largest


def typical_diameter(diameters: np.ndarray) -> float:
    """The median, with each object weighted by its diameter so that scraps count for little."""
    return float(np.quantile(diameters, 0.5, weights=diameters, method="inverted_cdf"))
