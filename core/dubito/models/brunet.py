"""BRUNet: a residual U-Net whose last layers drop weights (Ghoshal, section 4.5)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.models.dropweights import DropWeightsConv2d

WIDTHS = {"compact": (8, 16, 32, 64), "thesis": (24, 48, 96, 192, 384)}
HEAD_WIDTH = 16
DROP_RATES = (0.3, 0.2, 0.4, 0.5)


@dataclass(frozen=True)
class Architecture:
    size: str
    channels: int
    classes: int
    """Outputs, background included."""
    networks: int = 1

    @property
    def stride(self) -> int:
        """Input sides, and the corners of tiles, must be multiples of this."""
        return 2 ** (len(WIDTHS[self.size]) - 1)

    @property
    def reach(self) -> int:
        """No input pixel farther away than this changes an output pixel."""
        return 7 * self.stride


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ELU(inplace=True),
            nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return functional.elu(self.path(features) + self.shortcut(features), inplace=True)


class Trunk(nn.Module):
    """The deterministic part: pixels (N, channels, H, W) to features of the same size."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(_Residual(a, b) for a, b in pairwise((channels, *widths)))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in pairwise(widths[::-1]))
        self.up = nn.ModuleList(_Residual(2 * width, width) for width in widths[-2::-1])
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            if isinstance(layer, nn.ConvTranspose2d):
                # Four different taps would draw a checkerboard on flat areas for many rounds.
                layer.weight.data.copy_(layer.weight.data[..., :1, :1].clone())

    def forward(self, features: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            features = block(functional.max_pool2d(features, 2) if skips else features)
            skips.append(features)
        skips.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            features = block(torch.cat([skips.pop(), grow(features)], dim=1))
        return features


class Head(nn.Module):
    """The stochastic part: features to class logits."""

    def __init__(self, features: int, classes: int, rate: float) -> None:
        super().__init__()
        self.hidden = DropWeightsConv2d(features, HEAD_WIDTH, 1, rate)
        self.output = DropWeightsConv2d(HEAD_WIDTH, classes, 1, rate)

    def forward(self, features: Tensor, generator: torch.Generator) -> Tensor:
        hidden = functional.elu(self.hidden(features, generator), inplace=True)
        return self.output(hidden, generator)


class BRUNet(nn.Module):
    """One network, or an ensemble of them with their own weights and drop rates."""

    def __init__(self, architecture: Architecture, seed: int) -> None:
        super().__init__()
        self.architecture = architecture
        widths = WIDTHS[architecture.size]
        members = range(architecture.networks)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.trunks = nn.ModuleList(Trunk(architecture.channels, widths) for _ in members)
            self.heads = nn.ModuleList(
                Head(widths[0], architecture.classes, DROP_RATES[k % len(DROP_RATES)])
                for k in members
            )

    def placed(self, device: torch.device) -> Self:
        """On `device`, ready to predict, with channels last, which is faster on every device."""
        return self.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def take_weights(self, earlier: "BRUNet") -> None:
        """Go on from a network of this size. Input channels that it lacked start with no effect."""
        theirs = earlier.state_dict()
        for name, tensor in self.state_dict().items():
            tensor.zero_()
            tensor[tuple(slice(side) for side in theirs[name].shape)] = theirs[name].to(
                tensor.device
            )

    def forward(self, pixels: Tensor, generator: torch.Generator) -> list[Tensor]:
        """One pass of each member, as logits (N, classes, H, W)."""
        pairs = zip(self.trunks, self.heads, strict=True)
        return [head(trunk(pixels), generator) for trunk, head in pairs]

    def sample(
        self, pixels: Tensor, keep: tuple[slice, slice], passes: int, seed: int
    ) -> Iterator[Tensor]:
        """Probabilities (classes, h, w) of the `keep` part of one image (channels, H, W).

        Each member gives `passes` passes from one run of its trunk. A weight mask depends only
        on the seed, the member and the pass, so every tile meets the same masks.
        """
        batch = pixels[None].contiguous(memory_format=torch.channels_last)
        for member, (trunk, head) in enumerate(zip(self.trunks, self.heads, strict=True)):
            features = trunk(batch)[..., keep[0], keep[1]].contiguous()
            for number in range(passes):
                state = np.random.SeedSequence([seed, member, number]).generate_state(1)
                logits = head(features, torch.Generator().manual_seed(int(state[0])))
                yield logits[0].contiguous().softmax(0)
