"""A ResNet whose weights no longer change, laid out for speed. It needs no transformers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dubito.models.classification.backbone import STAGES, BackboneWeights
from dubito.models.classification.sparse_matrix import is_quick_on
from dubito.models.classification.tta import is_grey
from dubito.models.classification.winograd import WinogradConvolution
from dubito.steps import Steps

Layer = Callable[[Tensor], Tensor]

_EPSILON = 1e-5
_WINOGRAD_FROM = 32
"""Channels. With fewer, its transforms cost more than they save."""
_PIXELS_AT_ONCE = 6000
"""Of a stage's output. More would not stay in a processor's cache."""


def is_plain_resnet(config: Mapping[str, Any]) -> bool:
    kind = config.get("model_type"), config.get("hidden_act"), len(config.get("depths", ()))
    return kind == ("resnet", "relu", STAGES)


@dataclass(frozen=True)
class _Block:
    layers: list[Layer]
    shortcut: Layer | None

    def __call__(self, maps: Tensor) -> Tensor:
        inner = maps
        for layer in self.layers[:-1]:
            inner = layer(inner).relu_()
        return self.layers[-1](inner).add_(self.shortcut(maps) if self.shortcut else maps).relu_()


class _Stem:
    """Pictures to pooled maps. A grey one takes a third of the multiplications."""

    def __init__(self, weight: Tensor, bias: Tensor, mean: Tensor, spread: Tensor) -> None:
        self._weight, self._bias, self._mean, self._spread = weight, bias, mean, spread
        self._grey_weight = (weight / spread).sum(1, keepdim=True)
        self._of_mid_grey = lru_cache(8)(self._uniform)

    def __call__(self, pictures: np.ndarray) -> Tensor:
        pixels = torch.from_numpy(pictures).to(self._mean.device).permute(0, 3, 1, 2)
        if is_grey(pictures):
            maps = _convolved(pixels[:, :1] - self._mean[0], self._grey_weight, None, 2)
            maps += self._of_mid_grey(pictures.shape[1:3])
        else:
            maps = self._of_colour(pixels)
        return functional.max_pool2d(maps, 3, 2, 1).relu_()

    def _of_colour(self, pixels: Tensor) -> Tensor:
        return _convolved((pixels - self._mean) / self._spread, self._weight, self._bias, 2)

    def _uniform(self, shape: tuple[int, int]) -> Tensor:
        """The maps of a picture of one grey. They differ near its edges."""
        return self._of_colour(self._mean[0].expand(1, 3, *shape))


class FrozenResNet:
    """It gives the maps that `Backbone` gives, apart from rounding."""

    def __init__(self, source: BackboneWeights, device: torch.device) -> None:
        self._state = {name.removeprefix("resnet."): t for name, t in source.state.items()}
        self._state |= {name.removeprefix("network."): t for name, t in source.tuned.items()}
        self._config, self._device = source.config, device
        levels = source.mean.to(device), source.spread.to(device)
        self._stem = _Stem(*self._folded("embedder.embedder"), *levels)
        self._stages = [
            [self._block(stage, number) for number in range(depth)]
            for stage, depth in enumerate(source.config["depths"])
        ]
        self._state = {}

    def maps(self, pictures: np.ndarray) -> Steps[list[Tensor]]:
        found: list[Tensor] = []
        for stage, blocks in enumerate(self._stages):
            pixels = max(1, pictures[0, :, :, 0].size >> 2 * (stage + 2))
            at_once = max(1, _PIXELS_AT_ONCE // pixels) if self._device.type == "cpu" else None
            parts = []
            for start in range(0, len(pictures), at_once or len(pictures)):
                some = slice(start, at_once and start + at_once)
                maps = found[-1][some] if found else self._stem(pictures[some])
                for block in blocks:
                    maps = block(maps)
                parts.append(maps)
                yield
            found.append(torch.cat(parts))
        return found

    def _block(self, stage: int, number: int) -> _Block:
        config, name = self._config, f"encoder.stages.{stage}.layers.{number}"
        stride = 2 if number == 0 and (stage or config.get("downsample_in_first_stage")) else 1
        if config["layer_type"] == "basic":
            strides = [stride, 1]
        else:
            strides = [stride, 1, 1] if config.get("downsample_in_bottleneck") else [1, stride, 1]
        layers = [self._layer(f"{name}.layer.{k}", each) for k, each in enumerate(strides)]
        inputs = self._state[f"{name}.layer.0.convolution.weight"].shape[1]
        is_changed = stride > 1 or inputs != config["hidden_sizes"][stage]
        return _Block(layers, self._layer(f"{name}.shortcut", stride) if is_changed else None)

    def _layer(self, name: str, stride: int) -> Layer:
        weight, bias = self._folded(name)
        suits = weight.shape[2] == 3 and stride == 1 and weight.shape[1] >= _WINOGRAD_FROM
        if suits and is_quick_on(self._device):
            return WinogradConvolution(weight, bias)
        return partial(_convolved, weight=weight, bias=bias, stride=stride)

    def _folded(self, name: str) -> tuple[Tensor, Tensor]:
        """A convolution's weight and bias, with the batch norm that follows it taken in."""
        gain, shift, mean, variance = (
            self._state[f"{name}.normalization.{part}"].float()
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / (variance + _EPSILON).sqrt()
        weight = self._state[f"{name}.convolution.weight"].float() * scale[:, None, None, None]
        weight = weight.to(self._device, memory_format=torch.channels_last)
        return weight, (shift - mean * scale).to(self._device)


def _convolved(maps: Tensor, weight: Tensor, bias: Tensor | None, stride: int) -> Tensor:
    maps = maps.to(memory_format=torch.channels_last)
    return functional.conv2d(maps, weight, bias, stride, weight.shape[2] // 2)
