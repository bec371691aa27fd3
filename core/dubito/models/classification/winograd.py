"""A 3 × 3 convolution in a quarter of the multiplications, or fewer (Lavin and Gray 2016).

It is the same function as `conv2d` with a padding of 1, apart from rounding. Overlapping tiles are
transformed, each place in a tile is multiplied by a matrix of its own, and the products are
transformed back. Neither torch nor onnxruntime does this on a processor.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from dubito.models.classification.sparse_matrix import SparseMatrix

_POINTS = 1, 0, -1, 2, -2, 0.5, -0.5
"""At which polynomials are evaluated, besides infinity. These round least."""
_LARGE_TILES_UP_TO = 256
"""Channels. Layers with more have small maps, on which a large tile would be mostly padding."""


class WinogradConvolution:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._side = 8 if weight.shape[1] <= _LARGE_TILES_UP_TO else 6
        transform = torch.from_numpy(np.kron(*[_powers(self._side, 3)] * 2)).float()
        kernels = transform @ weight.permute(2, 3, 1, 0).reshape(9, -1)
        self._kernels, self._bias = kernels.unflatten(1, (weight.shape[1], -1)), bias

    def __call__(self, maps: Tensor) -> Tensor:
        """(N, channels, rows, columns). It is quickest with the channels last in memory."""
        count, channels, rows, columns = maps.shape
        down, across, back_across, back_down = _transforms(self._side, count, rows, columns)
        tiles = across(down(maps.permute(0, 2, 3, 1).reshape(-1, channels)))
        products = tiles.view(len(self._kernels), -1, channels).bmm(self._kernels)
        products[0] += self._bias  # Every output takes the point (1, 1) once.
        pixels = back_down(back_across(products.flatten(0, 1)))
        return pixels.view(count, rows, columns, -1).permute(0, 3, 1, 2)


@lru_cache(128)
def _transforms(side: int, count: int, rows: int, columns: int) -> tuple[SparseMatrix, ...]:
    """From pixels to the tiles' places, an axis at a time, and back again."""
    (down, back_down), (across, back_across) = _along(side, rows), _along(side, columns)
    images, lines = sparse.eye_array(count), sparse.eye_array(count * down.shape[0])
    each_column = sparse.eye_array(columns)
    places = np.arange(lines.shape[0] * across.shape[0])
    by_place = places.reshape(-1, side, across.shape[0] // side, side).transpose(1, 3, 0, 2).ravel()
    matrices = (
        sparse.kron(sparse.kron(images, down, "csr"), each_column, "csr"),
        sparse.kron(lines, across, "csr")[by_place],
        sparse.kron(lines, back_across, "csr")[:, by_place],
        sparse.kron(sparse.kron(images, back_down, "csr"), each_column, "csr"),
    )
    return tuple(map(SparseMatrix, matrices))


def _along(side: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """One axis, into overlapping tiles and back. The padding is zero, and so has no columns."""
    step = side - 2
    tiles, of_input = -(-length // step), np.linalg.inv(_powers(side, side)).T.round(12)
    into = np.zeros((tiles, side, tiles * step + 2))
    for tile in range(tiles):
        into[tile, :, tile * step : tile * step + side] = of_input
    back = np.kron(np.eye(tiles), _powers(side, step).T)
    return into.reshape(tiles * side, -1)[:, 1 : length + 1], back[:length]


def _powers(points: int, terms: int) -> np.ndarray:
    """It takes a polynomial of so many terms to its values at so many points."""
    return np.vstack([np.vander(_POINTS[: points - 1], terms, increasing=True), np.eye(terms)[-1]])
