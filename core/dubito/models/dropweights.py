"""Layers that drop weights, not activations (Ghoshal, section 3.3)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def drop(weight: Tensor, rate: float, generator: torch.Generator) -> Tensor:
    """W ⊙ M / (1 − ρ) with M ~ Bernoulli(1 − ρ).

    The mask is drawn on the CPU, so that one seed gives one mask on every device.
    """
    kept = torch.rand(weight.shape, generator=generator) >= rate
    return weight * kept.to(weight.device) / (1 - rate)


class DropWeightsConv2d(nn.Module):
    """A same-size convolution that draws a fresh mask at every call, in training or not."""

    def __init__(self, inputs: int, outputs: int, kernel: int, rate: float) -> None:
        super().__init__()
        self.rate = _checked(rate)
        self.weight = nn.Parameter(
            nn.init.kaiming_normal_(torch.empty(outputs, inputs, kernel, kernel))
        )
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor, generator: torch.Generator) -> Tensor:
        weight = drop(self.weight, self.rate, generator)
        return functional.conv2d(features, weight, self.bias, padding=weight.shape[-1] // 2)


def _checked(rate: float) -> float:
    if not 0 <= rate < 1:
        raise ValueError(f"A drop rate must be at least 0 and below 1, not {rate}.")
    return rate
