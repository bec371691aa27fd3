"""Summaries of T stochastic passes."""

from functools import cached_property

import torch
from torch import Tensor


class PassSummary:
    """Of probabilities shaped (passes, classes, ...). Each summary is computed when first used."""

    def __init__(self, passes: Tensor) -> None:
        self.passes = passes
        self.mean = passes.mean(0)

    @cached_property
    def epistemic(self) -> Tensor:
        """Variance over passes, for each class, in 0..0.25 (Ghoshal, eq. 3.30)."""
        first = int(len(self.mean) == 2)  # Two classes vary alike.
        return (self.passes[:, first:] - self.mean[first:]).square_().mean(0).expand_as(self.mean)

    @property
    def aleatoric(self) -> Tensor:
        """Mean over passes of p(1 − p), for each class, in 0..0.25 (Ghoshal, eq. 3.29)."""
        return (self.mean * (1 - self.mean) - self.epistemic).clamp_min_(0)

    @cached_property
    def entropy(self) -> Tensor:
        """Entropy of the mean in nats, in 0..ln(classes), without the class axis."""
        return _entropy(self.mean, 0)

    @property
    def information(self) -> Tensor:
        """Mutual information in nats, without the class axis (Ghoshal, eq. 5.2)."""
        return (self.entropy - _entropy(self.passes, 1).mean(0)).clamp_min_(0)

    @property
    def jackknifed_entropy(self) -> Tensor:
        """Less the bias of few passes (Ghoshal, algorithm 2). It can exceed ln(classes)."""
        count = len(self.passes)
        if count == 1:
            return self.entropy
        without_each = ((count * self.mean - self.passes) / (count - 1)).clamp_min_(0)
        return count * self.entropy - (count - 1) * _entropy(without_each, 1).mean(0)

    @property
    def corrected_information(self) -> Tensor:
        """Mutual information from the jackknifed entropy."""
        return (self.jackknifed_entropy - _entropy(self.passes, 1).mean(0)).clamp_min_(0)


def _entropy(probabilities: Tensor, axis: int) -> Tensor:
    floor = torch.finfo(probabilities.dtype).tiny
    return probabilities.clamp_min(floor).log_().mul_(probabilities).sum(axis).abs_()
