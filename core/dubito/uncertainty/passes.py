"""Summaries of T stochastic passes, reduced as the passes arrive."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class PassSummary:
    """Moments of class probabilities over passes. Tensors are float, shaped (classes, ...)."""

    mean: Tensor
    epistemic: Tensor
    """Variance over passes, in 0..0.25 (Ghoshal, eq. 3.30)."""

    @property
    def aleatoric(self) -> Tensor:
        """Mean over passes of p(1 − p), in 0..0.25 (Ghoshal, eq. 3.29)."""
        return (self.mean * (1 - self.mean) - self.epistemic).clamp_min(0)

    @property
    def entropy(self) -> Tensor:
        """Entropy of the mean in nats, in 0..ln(classes), without the class axis."""
        floor = torch.finfo(self.mean.dtype).tiny
        return (self.mean * self.mean.clamp_min(floor).log()).sum(0).abs()


def summarise(passes: Iterable[Tensor]) -> PassSummary:
    """Reduce probabilities shaped (classes, ...) by Welford's method, holding one at a time."""
    remaining = iter(passes)
    mean = next(remaining).clone()
    squares = torch.zeros_like(mean)
    count = 1
    for probabilities in remaining:
        count += 1
        change = probabilities - mean
        mean.add_(change, alpha=1 / count)
        squares.addcmul_(change, change, value=(count - 1) / count)
    return PassSummary(mean, squares / count)
