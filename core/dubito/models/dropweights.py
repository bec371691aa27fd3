"""Layers that drop weights, not activations (Ghoshal, section 3.3)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.models.quick_generator import QuickGenerator


def drop(weight: Tensor, rate: float, generator: torch.Generator) -> Tensor:
    """W ⊙ M / (1 − ρ) with M ~ Bernoulli(1 − ρ).

    A generator on the CPU gives one mask for one seed, wherever the weights are.
    """
    if isinstance(generator, QuickGenerator):
        return weight * generator.mask(weight.shape, rate)
    kept = torch.rand(weight.shape, generator=generator, device=generator.device) >= rate
    return weight * kept.to(weight.device) / (1 - rate)


class DropWeightsLinear(nn.Module):
    """Draws a fresh mask at every call, in training or not. Over pixels, a 1 × 1 convolution."""

    def __init__(self, inputs: int, outputs: int, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise ValueError(f"A drop rate must be at least 0 and below 1, not {rate}.")
        self.rate = rate
        self.weight = nn.Parameter(
            nn.init.kaiming_normal_(torch.empty(outputs, inputs), nonlinearity="linear")
        )
        self.bias = nn.Parameter(torch.zeros(outputs))

    def drawn(self, generator: torch.Generator) -> Tensor:
        return drop(self.weight, self.rate, generator)

    def forward(self, features: Tensor, generator: torch.Generator) -> Tensor:
        """(..., inputs) to (..., outputs)."""
        return functional.linear(features, self.drawn(generator), self.bias)
