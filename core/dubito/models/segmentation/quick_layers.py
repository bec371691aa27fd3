"""Layers that give what torch's own give, apart from rounding, in less of a processor's time.

They predict only. Each takes one float32 image (1, channels, rows, columns), with its channels
last in memory.
"""

import cv2
import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.models.classification.sparse_matrix import is_quick_on
from dubito.models.classification.winograd import WinogradConvolution

_WINOGRAD_FROM = 32
"""Input channels. With fewer, its transforms take as long as they save."""
_WINOGRAD_STEP = 6
"""Its transforms are built for each shape, so shapes are rounded up to whole tiles."""


def elu(features: Tensor) -> Tensor:
    """In place. OpenCV's exponential takes a quarter of the time of torch's."""
    below = features.clamp_max(0)
    values = below.as_strided((1, below.numel()), (below.numel(), 1)).numpy()
    cv2.exp(values, values)
    return features.clamp_min_(below.sub_(1))


class Convolution(nn.Module):
    """3 × 3, with a padding of 1."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        is_wide = weight.shape[1] >= _WINOGRAD_FROM and is_quick_on(weight.device)
        self._winograd = WinogradConvolution(weight, bias) if is_wide else None
        self._weight, self._bias = weight, bias

    def forward(self, features: Tensor) -> Tensor:
        rows, columns, channels = (pixels := as_pixels(features)).shape
        if self._winograd is None:
            dense = as_planes(pixels.contiguous())
            return functional.conv2d(dense, self._weight, self._bias, padding=1)
        below, right = -rows % _WINOGRAD_STEP, -columns % _WINOGRAD_STEP
        if below or right:
            padded = pixels.new_empty(rows + below, columns + right, channels)
            padded[:rows, :columns], padded[rows:], padded[:, columns:] = pixels, 0, 0
            features = as_planes(padded)
        return self._winograd(features)[..., :rows, :columns]


class Pooling(nn.Module):
    """The greatest of each 2 × 2 pixels."""

    def forward(self, features: Tensor) -> Tensor:
        pixels = as_pixels(features)
        rows = torch.maximum(pixels[::2], pixels[1::2])
        return as_planes(torch.maximum(rows[:, ::2], rows[:, 1::2]))


class Growing(nn.Module):
    """A transposed convolution that makes 2 × 2 pixels of each, as one matrix product."""

    def __init__(self, layer: nn.ConvTranspose2d) -> None:
        super().__init__()
        assert layer.bias is not None
        self._weight, self._bias = layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias.repeat(4)

    def forward(self, features: Tensor) -> Tensor:
        rows, columns, _ = (pixels := as_pixels(features)).shape
        products = (pixels.flatten(0, 1) @ self._weight).view(rows, columns, 2, -1)
        grown = products.new_empty(rows, 2, columns, products.shape[3])
        torch.add(products.transpose(1, 2), self._bias.view(2, 1, -1), out=grown)
        return as_planes(grown.view(2 * rows, 2 * columns, -1))


def as_planes(pixels: Tensor) -> Tensor:
    """A view of (rows, columns, channels) as (1, channels, rows, columns)."""
    return pixels[None].permute(0, 3, 1, 2)


def as_pixels(planes: Tensor) -> Tensor:
    return planes[0].permute(1, 2, 0)
