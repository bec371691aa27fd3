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
    def __init__(
        self, head: Head, count: int, seed: int, member: int = 0, temperature: float = 1
    ) -> None:
        generators = [pass_generator(seed, member, number) for number in range(count)]
        hidden = torch.stack([head.hidden.drawn(generator) for generator in generators])
        self._hidden, self._hidden_bias = hidden, head.hidden.bias[:, None].repeat(count, 1, 1)
        output = torch.stack([head.output.drawn(generator) for generator in generators])
        self._output, self._bias = output / temperature, head.output.bias[:, None] / temperature
        self._offsets = _offsets(count, len(self._bias)).to(hidden.device)
        self._room = hidden.new_empty(0)
        """For the hidden units. Fresh memory at each call would cost more than the sums."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Passes, hidden units and classes."""
        count, classes, width = self._output.shape
        return count, width, classes

    def probabilities(self, features: Tensor) -> Tensor:
        """(pixels, features) to (passes, classes, pixels)."""
        return _probabilities(self._logits(features))

    def mean(self, features: Tensor) -> Tensor:
        """(classes, pixels): that of the `probabilities`, without holding them all."""
        logits = self._logits(features)
        if logits.shape[1] > 1:
            return logits.softmax(1).mean(0)
        second = logits.sigmoid_().sum(0).div_(len(logits))
        return torch.cat([1 - second, second])

    def plain_and_spread(self, features: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        """The `probabilities`, and the same once each pixel's logits vary by `spread` more."""
        logits = self._logits(features)
        offsets = self._offsets[:, -logits.shape[1] :]
        return _probabilities(logits), _probabilities(logits.addcmul_(offsets, spread))

    def one_by_one(self, features: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        """As `plain_and_spread`, but in operations that can be exported, and in less memory."""
        columns = functional.pad(features.T, (0, 0, 0, 1), value=1)
        layers = zip(torch.cat([self._hidden, self._hidden_bias], 2), self._output, strict=True)
        each = [output @ (hidden @ columns).relu() + self._bias for hidden, output in layers]
        logits = torch.stack(each)
        return logits.softmax(1), (logits + self._offsets * spread).softmax(1)

    def _logits(self, features: Tensor) -> Tensor:
        """(passes, classes, pixels). Of two classes, only the second's lead over the first."""
        (count, width, classes), pixels = self.shape, len(features)
        if len(self._room) < (size := count * width * pixels):
            self._room = self._hidden.new_empty(size)
        hidden = self._room[:size].view(count * width, pixels)
        weights, bias = self._hidden.flatten(0, 1), self._hidden_bias.flatten(0, 1)
        torch.addmm(bias, weights, features.float().T, out=hidden).relu_()
        hidden = hidden.view(count, width, pixels)
        if classes > 2:
            return self._output.bmm(hidden).add_(self._bias)
        return self._output.diff(dim=1).bmm(hidden).add_(self._bias.diff(dim=0))


def _probabilities(logits: Tensor) -> Tensor:
    count, classes, pixels = logits.shape
    if classes > 1:
        return logits.softmax(1)
    both = logits.new_empty(count, 2, pixels)
    torch.sub(1, torch.sigmoid(logits[:, 0], out=both[:, 1]), out=both[:, 0])
    return both


def _offsets(passes: int, classes: int) -> Tensor:
    """(passes, classes, 1): the normal quantiles, in another order for each class but background.

    Random draws would be lopsided, and so lean every novel region towards one class.
    """
    quantiles = torch.special.ndtri((torch.arange(passes) + 0.5) / passes)
    orders = [np.random.default_rng(k).permutation(passes) for k in range(1, classes)]
    return torch.stack([torch.zeros(passes), *(quantiles[k] for k in orders)], 1)[..., None]
