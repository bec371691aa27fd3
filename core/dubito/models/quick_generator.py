"""Masks and noise for training on a processor, where torch's own take longer than the sums."""

from functools import cache
from math import ceil
from typing import Self

import numpy as np
import torch
from torch import Tensor

_LEVELS = 1 << 16


class QuickGenerator(torch.Generator):
    """It makes each value from 16 random bits, which NumPy draws four at a time."""

    def manual_seed(self, seed: int) -> Self:
        super().manual_seed(seed)
        self._bits = np.random.PCG64(self.initial_seed())
        return self

    def mask(self, shape: torch.Size, rate: float) -> Tensor:
        """M / (1 − ρ) with M ~ Bernoulli(1 − ρ)."""
        kept = self._levels(shape) >= round(rate * _LEVELS)
        return torch.from_numpy(kept * np.float32(1 / (1 - rate)))

    def normal(self, shape: torch.Size) -> Tensor:
        return torch.from_numpy(_normal_quantiles().take(self._levels(shape)))

    def _levels(self, shape: torch.Size) -> np.ndarray:
        words = self._bits.random_raw(ceil(shape.numel() / 4))
        return words.view(np.uint16)[: shape.numel()].reshape(shape)


@cache
def _normal_quantiles() -> np.ndarray:
    return torch.special.ndtri((torch.arange(_LEVELS) + 0.5) / _LEVELS).numpy()
