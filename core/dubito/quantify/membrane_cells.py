"""Rows of nuclei made into rows of whole cells, each outlined by its membrane."""

import numpy as np
import scipy

from dubito.quantify.membranes import Membranes
from dubito.quantify.nuclei import SURE, centroids, set_outlines

_MAX_GAP = 0.75
"""To its second nearest neighbour, in its own diameters. Tumour cells stick together."""
_SPINDLE = 2
_SMALL = 0.6
"""Of the area of the field's typical nucleus."""


def as_cells(rows: np.ndarray, membranes: Membranes, downsample: float) -> np.ndarray:
    """Stroma and lymphocytes do not count, unless a stained membrane encloses them."""
    cells, offsets = rows.copy(), membranes.offsets * downsample
    set_outlines(cells, offsets)
    x, y = np.moveaxis(offsets, 2, 0)
    cells["area"] = abs((x * np.roll(y, 1, 1) - y * np.roll(x, 1, 1)).sum(1)) / 2
    cells["membrane"], cells["membrane_dab"] = membranes.rise, membranes.dab
    cells["counts"][_look_stromal(rows)] = -SURE
    cells["counts"][membranes.is_enclosed], cells["presence"][membranes.is_enclosed] = SURE, 1
    return cells


def _look_stromal(rows: np.ndarray) -> np.ndarray:
    """Nuclei that lie apart, and are small or spindle-shaped."""
    if len(rows) < 3:
        return np.zeros(len(rows), bool)
    area, centres = rows["area"], centroids(rows)
    radii = np.sqrt(area / np.pi)
    distances, neighbours = scipy.spatial.KDTree(centres).query(centres, k=3)
    gaps = (distances[:, 2] - radii - radii[neighbours[:, 2]]) / (2 * radii)
    typical = np.quantile(area, 0.5, weights=area, method="inverted_cdf")
    return (gaps > _MAX_GAP) & ((rows["elongation"] > _SPINDLE) | (area < _SMALL * typical))
