"""HBNet's heads (Ghoshal, section 5.5): an image's features to its class probabilities.

Outputs are groups of exclusive answers: one group of all classes, or for each finding a group of
"absent" and "present".
"""

from copy import deepcopy
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.models.classification import shared_sums
from dubito.models.classification.handcrafted import HOG_SIZE
from dubito.models.classification.sparse_matrix import is_quick_on
from dubito.models.segmentation.architecture import DROP_RATES
from dubito.models.segmentation.head import Head, pass_generator

MEMBERS = 4
_WIDTH = 64
_PLACE_SIZE = 256
_HOG_COMPONENTS = 32
_MAX_DEVIATIONS = 5
_FIRST_WEIGHTS = 0.3
_SHARED_SUMS_FROM = 400
"""Images at once. With fewer, they seldom repay the time that they take to set up."""


class Scaler(nn.Module):
    """Reduces the HOG at the end of each vector by PCA, and brings all to one spread."""

    components: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, views: int, features: int) -> None:
        super().__init__()
        self.size = features - HOG_SIZE + _HOG_COMPONENTS
        self.register_buffer("components", torch.zeros(HOG_SIZE, _HOG_COMPONENTS))
        self.register_buffer("centre", torch.zeros(views, self.size))
        self.register_buffer("spread", torch.ones(views, self.size))

    def fit(self, vectors: Tensor) -> None:
        """`vectors` (n, views, features) are those of train items."""
        hog = vectors[:, 0, -HOG_SIZE:].cpu().double()
        hog = hog - hog.mean(0)
        variances, directions = torch.linalg.eigh(hog.T @ hog)
        # Few images span few directions, and the others would hold only rounding errors.
        self.components.copy_((directions * (variances > 1e-6))[:, -_HOG_COMPONENTS:])
        reduced = self._reduced(vectors)
        self.centre, self.spread = reduced.mean(0), reduced.std(0, correction=0) + 1e-3

    def forward(self, vectors: Tensor, views: Tensor | slice = slice(None)) -> Tensor:
        """Of (n, views, features), or of (n, features) with the view that each is."""
        scaled = self._reduced(vectors).sub_(self.centre[views]).div_(self.spread[views])
        return scaled.clamp_(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)

    def _reduced(self, vectors: Tensor) -> Tensor:
        others, hog = vectors.float().tensor_split([-HOG_SIZE], -1)
        return torch.cat([others, hog @ self.components], -1)


class HBNet(nn.Module):
    def __init__(
        self, shape: tuple[int, int], classes: int, exclusive: bool, members: int, seed: int
    ) -> None:
        """`shape` is the views and features of one image."""
        super().__init__()
        self.exclusive = exclusive
        self.scaler = Scaler(*shape)
        rates = [DROP_RATES[k % len(DROP_RATES)] for k in range(members)]
        with torch.random.fork_rng([]), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            self.heads = [Head(self.scaler.size, _WIDTH, classes, rate) for rate in rates]
            self.members = nn.ModuleList(self.heads)
            for weight in self.members.parameters():
                weight.mul_(_FIRST_WEIGHTS)

    def forward(self, scaled: Tensor, generator: torch.Generator) -> Tensor:
        """One pass of each member: logits (members, n, groups, answers)."""
        return self.grouped(torch.stack([head(scaled, generator) for head in self.heads]))

    def grouped(self, logits: Tensor) -> Tensor:
        return logits[..., None, :] if self.exclusive else functional.pad(logits[..., None], (1, 0))

    @torch.no_grad()
    def places(self, vectors: Tensor) -> np.ndarray:
        """(n, views, features) in a few dimensions, by a random projection that keeps distances."""
        return self.places_of_scaled(self.scaler(vectors))

    def places_of_scaled(self, scaled: Tensor) -> np.ndarray:
        return (scaled.mean(1).cpu() @ _projection(self.scaler.size)).numpy()

    def frozen(self) -> "HBNet":
        """A copy with its weights rounded as they are stored."""
        copy = deepcopy(self).requires_grad_(False)
        copy.members.half().float()
        if not all(weight.isfinite().all() for weight in copy.state_dict().values()):
            raise FloatingPointError("Training has led to weights that are not finite numbers.")
        return copy


@cache
def _projection(size: int) -> Tensor:
    """It is never stored, and NumPy keeps this generator's numbers the same for good."""
    signs = np.sign(np.random.RandomState(0).rand(size, _PLACE_SIZE) - 0.5)
    return torch.from_numpy(signs / (size * _PLACE_SIZE) ** 0.5).float()


class HeadPasses:
    """Every member under each of its masks. The passes take the image's views in turn."""

    @torch.no_grad()
    def __init__(self, network: HBNet, count: int, seed: int, temperature: float = 1) -> None:
        self._network = network
        self._temperature = temperature
        drawn = [
            (head, pass_generator(seed, member, number))
            for member, head in enumerate(network.heads)
            for number in range(count)
        ]
        self._hidden = torch.stack([head.hidden.drawn(masks) for head, masks in drawn])
        self._output = torch.stack([head.output.drawn(masks) for head, masks in drawn])
        self._hidden_bias = torch.stack([head.hidden.bias for head, _ in drawn])[..., None]
        self._output_bias = torch.stack([head.output.bias for head, _ in drawn])[..., None]

    @torch.no_grad()
    def probabilities(self, vectors: Tensor) -> Tensor:
        """(n, views, features) to (passes, answers, groups, n)."""
        return self.probabilities_of_scaled(self._network.scaler(vectors))

    def probabilities_of_scaled(self, scaled: Tensor) -> Tensor:
        return (self._logits(scaled) / self._temperature).permute(0, 3, 2, 1).softmax(1)

    @torch.no_grad()
    def logits(self, vectors: Tensor) -> Tensor:
        """(passes, n, groups, answers), before the temperature."""
        return self._logits(self._network.scaler(vectors))

    @torch.no_grad()
    def activation_maps(self, vectors: Tensor, last_map: Tensor, classes: Tensor) -> Tensor:
        """Grad-CAM (passes, classes, h, w) of one image's (views, features), for some classes.

        `last_map` is (channels, h, w). Its mean is the first of the features, so a logit's gradient
        is the same all over it. It is taken from the train items' mean, as the heads see it.
        """
        channels, scaler = len(last_map), self._network.scaler
        output = self._output
        if self._network.exclusive:
            output = output - output.mean(1, keepdim=True)  # What lifts all classes says nothing.
        active = self._hidden_units(scaler(vectors[None])).mT > 0
        gradients = (output[:, classes] * active).bmm(self._hidden[..., :channels])
        scaled = (last_map.flatten(1).T - scaler.centre[0, :channels]) / scaler.spread[0, :channels]
        return (gradients @ scaled.T).relu_().unflatten(2, last_map.shape[1:])

    def _logits(self, scaled: Tensor) -> Tensor:
        if len(scaled) >= _SHARED_SUMS_FROM and is_quick_on(scaled.device):
            parts = map(self._shared_hidden_units, scaled.split(shared_sums.COLUMNS))
            logits = torch.cat([self._output.bmm(part) for part in parts], 2)
        else:
            logits = self._output.bmm(self._hidden_units(scaled))
        return self._network.grouped((logits + self._output_bias).mT)

    def _hidden_units(self, scaled: Tensor) -> Tensor:
        """(passes, width, n)."""
        views = scaled.permute(1, 2, 0)
        sums = torch.stack([w @ views[k % len(views)] for k, w in enumerate(self._hidden)])
        return sums.add_(self._hidden_bias).relu_()

    def _shared_hidden_units(self, scaled: Tensor) -> Tensor:
        views = [view.T.contiguous() for view in scaled.unbind(1)]
        sums = scaled.new_empty(*self._hidden.shape[:2], len(scaled))
        for passes, layer in self._shared:
            layer(views[passes.start % len(views)], out=sums[passes])
        return sums.add_(self._hidden_bias).relu_()

    @cached_property
    def _shared(self) -> list[tuple[slice, shared_sums.SharedSums]]:
        """Runs of passes that have the same member and view."""
        views, count = (
            len(self._network.scaler.centre),
            len(self._hidden) // len(self._network.heads),
        )
        run = views * shared_sums.MAX_MASKS
        runs = [
            slice(first, min(first + run, end), views)
            for end in range(count, len(self._hidden) + 1, count)
            for start in range(end - count, end, run)
            for first in range(start, min(start + views, end))
        ]
        runs.sort(key=lambda passes: passes.start % views)  # A view then stays in the cache.
        return [(passes, shared_sums.SharedSums(self._hidden[passes])) for passes in runs]
