"""Muon (Jordan et al. 2024) for convolutions: momentum, made orthogonal before it is applied.

Torch's own takes matrices alone and computes in bfloat16, which most laptops only emulate.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_DECAY = 0.01
_ITERATIONS = 4
_QUINTIC = 3.4445, -4.7750, 2.0315


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with the singular values pushed towards 1 (Newton-Schulz)."""
    a, b, c = _QUINTIC
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: Iterable[Tensor], lr: float) -> None:
        super().__init__(kernels, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                gradient = kernel.grad.movedim(1, -1)
                if kernel not in self.state:
                    self.state[kernel]["momentum"] = torch.zeros_like(gradient)
                momentum = self.state[kernel]["momentum"].lerp_(gradient, 1 - _MOMENTUM)
                update = orthogonalised(gradient.lerp(momentum, _MOMENTUM).flatten(1))
                kernel.mul_(1 - group["lr"] * _DECAY)
                kernel.add_(update.view(gradient.shape).movedim(-1, 1), alpha=-group["lr"])
