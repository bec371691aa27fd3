"""The deterministic part of BRUNet: pixels (N, channels, H, W) to features of the same size."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)
    )


def _elu(features: Tensor) -> Tensor:
    return functional.elu(features, inplace=True)


def _growers(widths: Sequence[int]) -> nn.ModuleList:
    return nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in pairwise(widths[::-1]))


def _initialise(trunk: nn.Module, gain: float) -> None:
    """He's initialisation, times `gain`."""
    for layer in trunk.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear").data.mul_(gain)
        if isinstance(layer, nn.ConvTranspose2d):
            # Four different taps would draw a checkerboard on flat areas for many rounds.
            layer.weight.data.copy_(layer.weight.data[..., :1, :1].clone())


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = _convolution(inputs, outputs)
        self.second = _convolution(outputs, outputs)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return _elu(self.second(_elu(self.first(features))) + self.shortcut(features))


class ThesisTrunk(nn.Module):
    """Two convolutions and a shortcut at each level, with the skips joined side by side."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(_Residual(a, b) for a, b in pairwise((channels, *widths)))
        self.grow = _growers(widths)
        self.up = nn.ModuleList(_Residual(2 * width, width) for width in widths[-2::-1])
        _initialise(self, gain=1)

    def forward(self, features: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            features = block(functional.max_pool2d(features, 2) if skips else features)
            skips.append(features)
        skips.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            features = block(torch.cat([skips.pop(), grow(features)], dim=1))
        return features


class _Refinement(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.path = _convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return _elu(self.path(features).add_(features))


class CompactTrunk(nn.Module):
    """One convolution at full size, where a processor is slowest, and the skips are added."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = _convolution(channels, widths[0])
        self.down = nn.ModuleList(
            nn.Sequential(nn.MaxPool2d(2), _convolution(a, b), nn.ELU(inplace=True), _Refinement(b))
            for a, b in pairwise(widths)
        )
        self.grow = _growers(widths)
        self.up = nn.ModuleList([*map(_Refinement, widths[-2:0:-1]), nn.ELU(inplace=True)])
        _initialise(self, gain=0.6)

    def forward(self, pixels: Tensor) -> Tensor:
        skips = [_elu(self.stem(pixels))]
        for block in self.down:
            skips.append(block(skips[-1]))
        features = skips.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            features = block(grow(features).add_(skips.pop()))
        return features
