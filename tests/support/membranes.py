"""A generated sheet of cells, with DAB wherever it is wanted."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from dubito.quantify.stains import Stains

ACROSS, PITCH, BORDER = 7, 30, 40
CELLS = ACROSS**2


def sheet(membrane=0.0, cytoplasm=0.0, nuclear=0.0, counterstain=0.6, lateral=False, radius=8):
    """RGB pixels, and the ids of the nuclei. The arguments are densities.

    A `lateral` membrane lies only between the cells of a row.
    """
    rng, side = np.random.default_rng(0), ACROSS * PITCH + 2 * BORDER
    rows, columns = np.indices((ACROSS + 2, ACROSS + 2)).reshape(2, -1) - 1
    centres = np.stack([columns + 0.25 * (-1.0) ** rows, rows], axis=1) * PITCH + BORDER + PITCH / 2
    centres += rng.uniform(-1.5, 1.5, centres.shape)
    is_cell = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < ACROSS)
    away, near = KDTree(centres).query(np.indices((side, side))[::-1].transpose(1, 2, 0), k=2)
    own, other = near[..., 0], near[..., 1]
    is_nucleus = is_cell[own] & (away[..., 0] < radius)
    is_wall = is_cell[near].any(2) & (away[..., 1] - away[..., 0] < 3)
    if lateral:
        is_wall &= rows[own] == rows[other]
    mottle = 1 + 0.8 * cv2.GaussianBlur(rng.normal(0, 1, own.shape), (0, 0), 1.5)
    dab = np.select(
        [is_wall, is_nucleus], [max(membrane, cytoplasm), nuclear], cytoplasm * is_cell[own]
    )
    blue = np.where(is_nucleus, counterstain * mottle, 0.05 * is_cell[own])
    density = dab[..., None] * Stains.dab + blue[..., None] * Stains.haematoxylin
    pixels = 245 * 10 ** -cv2.GaussianBlur(density, (0, 0), 0.6) + rng.normal(0, 1, (side, side, 1))
    ids = np.where(is_nucleus, is_cell.cumsum()[own], 0).astype(np.int32)
    return pixels.clip(0, 255).astype(np.uint8), ids
