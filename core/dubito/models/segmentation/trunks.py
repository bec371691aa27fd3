"""The deterministic part of BRUNet: pixels (N, channels, H, W) to features of the same size."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.models.segmentation import quick_layers
from dubito.models.segmentation.unet import UNet


class _Convolution(nn.Sequential):
    """With batch norm, which a prediction folds into the weights to save a pass over the image."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)
        )

    def forward(self, features: Tensor) -> Tensor:
        if self[1].training or not torch.is_inference_mode_enabled():
            return super().forward(features)
        return functional.conv2d(features, *self.folded(), padding=1)

    def folded(self) -> tuple[Tensor, Tensor]:
        """Weights and biases."""
        convolution, norm = cast(tuple[Any, Any], tuple(self))
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        return convolution.weight * scale[
            :, None, None, None
        ], norm.bias - norm.running_mean * scale


def _elu(features: Tensor) -> Tensor:
    if features.is_cpu and features.dtype == torch.float32 and torch.is_inference_mode_enabled():
        return quick_layers.elu(features)
    return functional.elu(features, inplace=True)


class _Elu(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return _elu(features)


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
        self.first = _Convolution(inputs, outputs)
        self.second = _Convolution(outputs, outputs)
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return _elu(self.second(_elu(self.first(features))) + self.shortcut(features))


class _Refinement(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.path = _Convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return _elu(self.path(features).add_(features))


def _quick_forms(layer: nn.Module) -> dict[int, nn.Module]:
    """Of a layer or of those within it, by the id of each."""
    match layer:
        case _Refinement():
            weight, bias = layer.path.folded()
            weight[:, :, 1, 1] += torch.eye(len(weight))
            return {id(layer): nn.Sequential(quick_layers.Convolution(weight, bias), _Elu())}
        case _Convolution():
            return {id(layer): quick_layers.Convolution(*layer.folded())}
        case nn.ConvTranspose2d():
            return {id(layer): quick_layers.Growing(layer)}
        case nn.MaxPool2d():
            return {id(layer): quick_layers.Pooling()}
    return {key: form for child in layer.children() for key, form in _quick_forms(child).items()}


class _Trunk(UNet):
    def quickened(self) -> UNet:
        return self if self.training else deepcopy(self, _quick_forms(self))


class ThesisTrunk(_Trunk):
    """Two convolutions and a shortcut at each level, with the skips joined side by side."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.levels = len(widths)
        self.down = nn.ModuleList(_Residual(a, b) for a, b in pairwise((channels, *widths)))
        self.grow = _growers(widths)
        self.up = nn.ModuleList(_Residual(2 * width, width) for width in widths[-2::-1])
        _initialise(self, gain=1)

    def encode(self, level: int, finer: Tensor) -> Tensor:
        return self.down[level](functional.max_pool2d(finer, 2) if level else finer)

    def decode(self, level: int, coarser: Tensor, skip: Tensor) -> Tensor:
        return self.up[-1 - level](torch.cat([skip, self.grow[-1 - level](coarser)], dim=1))

    def halos(self, level: int) -> tuple[int, int]:
        return 2, 2


class CompactTrunk(_Trunk):
    """One convolution at full size, where a processor is slowest, and the skips are added."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.levels = len(widths)
        self.stem = _Convolution(channels, widths[0])
        self.down = nn.ModuleList(
            nn.Sequential(nn.MaxPool2d(2), _Convolution(a, b), _Elu(), _Refinement(b))
            for a, b in pairwise(widths)
        )
        self.grow = _growers(widths)
        self.up = nn.ModuleList([*map(_Refinement, widths[-2:0:-1]), _Elu()])
        _initialise(self, gain=0.6)

    def encode(self, level: int, finer: Tensor) -> Tensor:
        return self.down[level - 1](finer) if level else _elu(self.stem(finer))

    def decode(self, level: int, coarser: Tensor, skip: Tensor) -> Tensor:
        return self.up[-1 - level](self.grow[-1 - level](coarser).add_(skip))

    def halos(self, level: int) -> tuple[int, int]:
        return (2, 1) if level else (1, 0)
