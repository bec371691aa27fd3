"""Drawing frames without replacement, by sequential Poisson sampling (Ohlsson 1998).

Each frame has a permanent random number, and frames are taken in the order of that number over
their share. So a longer sample holds every shorter one, and a change to part of the region leaves
most of the sample as it was.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

LOOKS = 10, 20, 40
"""The numbers of frames after which a person may see the result, and stop."""
FIXED_LEVEL = 95.0
"""In percent, for a number of frames that was settled beforehand."""
LOOK_LEVEL = 100 - (100 - FIXED_LEVEL) / len(LOOKS)
"""So that all the looks hold together at `FIXED_LEVEL`, whichever one a person stops at."""
_FLATTENING = 2 / 3
"""It limits the weight of a frame in which the model has missed everything."""
_UNPROPOSED = {"tissue": (0.02, 1), "nuclei": (0.25, 2), "positives": (0.2, 2), "dab": (0.03, 1)}
"""For each amount outside the proposed tumour: the most of the draw that follows it, and its power.

Together they take at most half. The squares favour a missed nest over scattered stromal cells.
"""
_STRATUM = 1 / LOOKS[0]
"""The share of the draw that has one frame in the first look."""


@dataclass(frozen=True, kw_only=True)
class FrameSample:
    """The first frames in the order of drawing, with what the frozen count says of them."""

    shares: list[float]
    nuclei: list[int]
    positives: list[int]
    largest_shares: list[float]
    """As many of the largest among all frames, in falling order."""
    all_frames: int
    all_nuclei: int
    all_positives: int

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "FrameSample":
        return cls(**stored)

    @property
    def looks(self) -> list[int]:
        """A small region runs out of frames, and its last look is then a full count."""
        return sorted({min(look, self.all_frames) for look in LOOKS})

    def inclusion_chances(self, size: int) -> np.ndarray:
        """For each of the first frames, its chance of being among so many."""
        if size == self.all_frames:
            return np.ones(size)
        largest = np.array(self.largest_shares[:size])
        # If the k largest are certain, the other frames share the other places.
        rest = 1 - largest.cumsum() + largest
        scale = ((size - np.arange(size)) / rest).max()
        return np.minimum(1, scale * np.array(self.shares[:size]))


def shares_of(*amounts: np.ndarray) -> np.ndarray:
    """They add up to 1. Each kind of amount that any frame has weighs the same."""
    shares = np.sum([a / a.sum() for a in amounts if a.sum() > 0], axis=0) ** _FLATTENING
    return shares / shares.sum()


def frame_shares(scored: np.ndarray, unproposed: np.ndarray) -> np.ndarray:
    """From each frame's amounts in the scored regions, and in what only a proposal leaves out."""
    pairs = [(scored[name].astype(float), unproposed[name].astype(float)) for name in _UNPROPOSED]
    if not (scored["nuclei"].any() and unproposed["tissue"].any()):
        return shares_of(*(inside + outside for inside, outside in pairs))
    beyond = np.zeros(len(scored))
    for (inside, outside), (most, power) in zip(pairs, _UNPROPOSED.values(), strict=True):
        if outside.any():
            part = most * outside.sum() / (inside + outside).sum()
            beyond += part * outside**power / (outside**power).sum()
    return beyond + (1 - beyond.sum()) * shares_of(*(inside for inside, _ in pairs))


def spread(numbers: np.ndarray, shares: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`numbers` that draw the `chosen` frames at even steps, and each about as often as before.

    They are put in strata by their shares, so that luck cannot pass over all the likeliest ones.
    """
    numbers, places = numbers.copy(), np.flatnonzero(chosen)
    places = places[np.argsort(-shares[places], kind="stable")]
    strata = shares[places].cumsum() // _STRATUM
    for stratum in np.unique(strata):
        own = places[strata == stratum]
        falling, counts = shares[own], np.arange(len(own))
        # By the time 1 / share, so many of the stratum are expected to have been drawn.
        expected = counts + falling[::-1].cumsum()[::-1] / falling
        order = own[np.argsort(numbers[own] / falling, kind="stable")]
        start = numbers[order[0]] * 2**26 % 1  # Its last digits had no say in the order.
        times = np.interp(counts + start, np.append(0, expected), np.append(0, 1 / falling))
        numbers[order] = times * shares[order]
    return numbers


def draw(
    shares: np.ndarray, numbers: np.ndarray, nuclei: np.ndarray, positives: np.ndarray, size: int
) -> tuple[np.ndarray, FrameSample]:
    """Which frames come first, and their sample. `numbers` are uniform in 0..1."""
    order = np.argsort(numbers / shares, kind="stable")[:size]
    return order, FrameSample(
        shares=shares[order].tolist(),
        nuclei=nuclei[order].tolist(),
        positives=positives[order].tolist(),
        largest_shares=np.sort(shares)[::-1][:size].tolist(),
        all_frames=len(shares),
        all_nuclei=int(nuclei.sum()),
        all_positives=int(positives.sum()),
    )
