"""Finding the cores of an array, and each one's place in its grid."""

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from dubito.quantify.microarray.cores import MAX_CORES, Core
from dubito.quantify.microarray.discs import RADIUS, Discs, find_discs, without_discs
from dubito.quantify.microarray.glass import with_glass_brightest
from dubito.quantify.microarray.grid import Lattice, fit_lattice

_AREA = np.pi * RADIUS**2
_LEAST_TISSUE = 0.1
_LITTLE_TISSUE = 0.35
"""These two are shares of a usual core."""
_MARGIN = 1.06
_ASTRAY = 0.35
"""In pitches."""


def find_cores(overview: np.ndarray, downsample: float) -> list[Core]:
    """Unnamed, row by row and then those outside the grid. Empty if nothing looks like cores.

    `overview` is uint8 RGB, with light glass.
    """
    discs = find_discs(with_glass_brightest(overview))
    if discs is None or not 2 <= len(discs.centres) <= MAX_CORES:
        return []
    weights = (discs.fills / 0.8).clip(0.1, 1) ** 1.5
    lattice = fit_lattice(discs.centres, weights, 2 * RADIUS)
    places = lattice.places.reshape(-1, 2)
    shape = lattice.places.shape[:2]
    if len(places) > MAX_CORES:
        return []
    centres, is_disc, strays = _placed(discs, lattice)
    expected = np.vstack([places, strays])
    pieces = _tissue_of(discs.mask, np.vstack([centres, strays]), is_disc)
    is_there = np.reshape([len(p) >= _LEAST_TISSUE * _AREA for p in pieces[: len(places)]], shape)
    is_alone = _alone_at_edge(is_there).ravel()
    scale, cores = downsample / discs.zoom, []
    for k, (place, pixels) in enumerate(zip(expected, pieces, strict=True)):
        share, is_in_grid = len(pixels) / _AREA, k < len(places)
        is_missing = share < _LEAST_TISSUE
        centre, radius = (place, RADIUS) if is_missing else _circle_around(pixels, place)
        doubts = {
            "It lies outside the grid.": not is_in_grid,
            "It is alone in its line, and may only mark the orientation.": is_in_grid
            and is_alone[k],
            "It lies far from its place.": np.hypot(*(centre - place)) > _ASTRAY * lattice.pitch,
            "It has little tissue, and may be debris.": not is_missing and share < _LITTLE_TISSUE,
        }
        x, y = (centre * scale).round(1).tolist()
        cores.append(
            Core(
                x=x,
                y=y,
                radius=round(float(_MARGIN * radius * scale.mean()), 1),
                place=divmod(k, shape[1]) if is_in_grid else None,
                is_missing=is_missing,
                doubt=next((words for words, holds in doubts.items() if holds), ""),
            )
        )
    return cores


def _alone_at_edge(is_there: np.ndarray) -> np.ndarray:
    is_alone = np.zeros_like(is_there)
    for there, alone in ((is_there, is_alone), (is_there.T, is_alone.T)):
        for edge in (0, -1):
            alone[edge] |= there[edge] & (there[edge].sum() == 1 and there.shape[1] > 2)
    return is_alone


def _placed(discs: Discs, lattice: Lattice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each place's centre, whether that is a disc's, and the whole discs that have no place."""
    places = lattice.places.reshape(-1, 2)
    apart = cdist(discs.centres, places) / lattice.pitch
    is_whole = (discs.roundness > 0.3) & (discs.fills > 0.7)
    gains = (np.where(is_whole, 0.75, 0.5)[:, None] ** 2 - apart**2).clip(0)
    chosen, taken = linear_sum_assignment(gains, maximize=True)
    chosen, taken = (numbers[gains[chosen, taken] > 0] for numbers in (chosen, taken))
    centres, is_disc = places.copy(), np.zeros(len(places), bool)
    centres[taken], is_disc[taken] = discs.centres[chosen], True
    is_whole[chosen] = False
    return centres, is_disc, discs.centres[is_whole]


def _tissue_of(mask: np.ndarray, centres: np.ndarray, is_disc: np.ndarray) -> list[np.ndarray]:
    """The pixels of each core. Centres beyond the length of `is_disc` are those of discs."""
    is_disc = np.append(is_disc, np.ones(len(centres) - len(is_disc), bool))
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask)
    pixels = np.argwhere(mask)[:, ::-1]
    part, is_free = parts[mask > 0], without_discs(mask, centres[is_disc], 1.3)[mask > 0] > 0
    owners = KDTree(centres).query(pixels + 0.5)[1]
    # A core that has slid towards an empty place keeps all of its tissue.
    if is_disc.any():
        nearest = KDTree(centres[is_disc]).query(pixels[~is_free] + 0.5)[1]
        owners[~is_free] = np.flatnonzero(is_disc)[nearest]
    apart = np.hypot(*(pixels + 0.5 - centres[owners]).T) / RADIUS
    order, pieces = np.argsort(owners, kind="stable"), []
    for own in np.split(order, np.searchsorted(owners[order], np.arange(1, len(centres)))):
        own = own[apart[own] < 1.6]
        numbers, which, sizes = np.unique(part[own], return_inverse=True, return_counts=True)
        inside = np.bincount(which, apart[own] < 1.1, len(numbers))
        is_fringe = (sizes < 0.15 * _AREA) & (sizes < 0.5 * stats[numbers, cv2.CC_STAT_AREA])
        is_piece = (inside > 0.25 * sizes) & ~is_fringe & (sizes > 0.02 * _AREA)
        pieces.append(pixels[own[is_piece[which]]])
    return pieces


def _circle_around(pixels: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, float]:
    """Around a fragment it has the usual size, and lies as near to the place as it can."""
    middle, radius = cv2.minEnclosingCircle(pixels.astype(np.float32) + 0.5)
    towards = place - middle
    slack = min(1, max(0, RADIUS - radius) / max(1e-6, np.hypot(*towards)))
    return middle + slack * towards, max(radius + 0.5, RADIUS)
