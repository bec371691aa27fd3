"""The stochastic part of BRUNet: each pixel's features to its class probabilities."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.models.dropweights import DropWeightsLinear


class Head(nn.Module):
    def __init__(self, features: int, width: int, classes: int, rate: float) -> None:
        super().__init__()
        self.hidden = DropWeightsLinear(features, width, rate)
        self.output = DropWeightsLinear(width, classes, rate)

    def forward(self, features: Tensor, generator: torch.Generator) -> Tensor:
        """One pass: (..., features) to logits (..., classes)."""
        return self.output(self.hidden(features, generator).relu_(), generator)


def pass_generator(seed: int, member: int, number: int) -> torch.Generator:
    """A weight mask depends on these alone, so every tile meets the same masks."""
    state = np.random.SeedSequence([seed, member, number]).generate_state(1)
    return torch.Generator().manual_seed(int(state[0]))


class Passes:
    """A head under each of its masks, stacked so that all passes are two matrix products."""

    @torch.no_grad()
    def __init__(self, head: Head, count: int, seed: int, member: int = 0) -> None:
        generators = [pass_generator(seed, member, number) for number in range(count)]
        hidden = torch.stack([head.hidden.drawn(generator) for generator in generators])
        bias = head.hidden.bias[:, None].expand(count, -1, -1)
        self._hidden = torch.cat([hidden, bias], dim=2)
        self._output = torch.stack([head.output.drawn(generator) for generator in generators])
        self._bias = head.output.bias.detach()[:, None]

    @property
    def shape(self) -> tuple[int, int, int]:
        """Passes, hidden units and classes."""
        count, classes, width = self._output.shape
        return count, width, classes

    def probabilities(self, features: Tensor) -> Tensor:
        """(pixels, features) to (passes, classes, pixels)."""
        columns = functional.pad(features.float(), (0, 1), value=1).T
        hidden = self._hidden.bmm(columns.expand(len(self._hidden), -1, -1)).relu_()
        return self._output.bmm(hidden).add_(self._bias).softmax(1)
