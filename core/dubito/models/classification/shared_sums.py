"""One layer under several masks, with each weight multiplied once for them all.

A unit's weights are sorted by which of the masks keep them, and each sort is summed. A mask's
output is then the sum of a few of those sums (the method of the Four Russians).
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from dubito.models.classification.sparse_matrix import SparseMatrix

MAX_MASKS = 7
COLUMNS = 48
"""Of the input at once. So many stay in a core's own cache."""


class SharedSums:
    def __init__(self, masked: Tensor) -> None:
        """`masked` is (masks, units, inputs): the same weights, each time with others at 0."""
        masks, units, inputs = masked.shape
        kept, bits = masked.numpy() != 0, 1 << np.arange(masks)
        weights = masked.numpy().max(0) + masked.numpy().min(0) * ~kept.all(0)
        rows = np.tensordot(bits, kept, 1) * units + np.arange(units)[:, None]
        places = rows.ravel(), np.tile(np.arange(inputs), units)
        shape = units << masks, inputs
        self._sorted = SparseMatrix(sparse.csr_array((weights.ravel(), places), shape))
        self._keeps = torch.from_numpy(bits[:, None] & np.arange(1 << masks) > 0).float()

    def __call__(self, columns: Tensor, out: Tensor) -> None:
        """From (inputs, n) into (masks, units, n)."""
        sums = self._sorted(columns).view(self._keeps.shape[1], -1)
        torch.mm(self._keeps, sums, out=out.flatten(1))
