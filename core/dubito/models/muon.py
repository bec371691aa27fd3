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
    """A step has two halves. The first is the costly one, and does not depend on the rate."""

    def __init__(self, kernels: Iterable[Tensor], lr: float) -> None:
        super().__init__(kernels, {"lr": lr})
        self._kernels: list[Tensor] = self.param_groups[0]["params"]
        self.momenta = [torch.zeros_like(kernel).movedim(1, -1) for kernel in self._kernels]

    def step(self) -> None:  # type: ignore[override]
        self.turn_gradients()
        self.descend()

    @torch.no_grad()
    def turn_gradients(self) -> None:
        """Overwrite each gradient with the direction of its kernel's update."""
        for gradient, momentum in zip(self._gradients(), self.momenta, strict=True):
            rows = gradient.movedim(1, -1)
            momentum.lerp_(rows, 1 - _MOMENTUM)
            rows.copy_(orthogonalised(rows.lerp(momentum, _MOMENTUM).flatten(1)).view(rows.shape))

    @torch.no_grad()
    def descend(self) -> None:
        rate = self.param_groups[0]["lr"]
        torch._foreach_mul_(self._kernels, 1 - rate * _DECAY)
        torch._foreach_add_(self._kernels, self._gradients(), alpha=-rate)

    def _gradients(self) -> list[Tensor]:
        return [kernel.grad for kernel in self._kernels if kernel.grad is not None]
