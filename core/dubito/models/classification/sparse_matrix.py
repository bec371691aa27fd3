"""The product of a fixed sparse matrix with dense ones, on a processor."""

import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional


def is_quick_on(device: torch.device) -> bool:
    """Torch has vectorised kernels for it on these processors alone."""
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class SparseMatrix:
    """A row of the product is a weighted sum of rows, which is what `embedding_bag` computes."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        matrix.eliminate_zeros()
        self._columns = torch.tensor(matrix.indices, dtype=torch.int32)
        self._starts = torch.tensor(matrix.indptr, dtype=torch.int32)
        self._values = torch.tensor(matrix.data, dtype=torch.float32)

    def __call__(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self._columns,
            dense,
            self._starts,
            mode="sum",
            per_sample_weights=self._values,
            include_last_offset=True,
        )
