"""The quick fit: a DropWeights head, refitted on cached pixel features after each stroke."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dubito.geometry import Rect
from dubito.models.segmentation.brunet import output_rows, twins
from dubito.models.segmentation.head import Head, Passes
from dubito.models.segmentation.sampling import Sampler, Segmentation
from dubito.steps import Steps

STEPS = 60
RATE = 0.03
DROP_RATE = 0.1
WIDTH = 24
PASSES = 4
STROKE_WORTH = {0: 4, 3000: 40}
"""A painted pixel counts for this many predicted ones, by how many are painted. One touch is a
correction, and many strokes say that the model is wrong."""
MAX_AGAINST = 0.2
"""Strokes that overrule a predicted class weigh this share at most of what is left of it, so that
painting over one nucleus does not remove its like."""
MAX_ONE_SIDED = 0.2
"""With no background among them, strokes weigh this share of the lessons at most. Only the
model's own background can then keep them from claiming the image."""
COLOUR_GAIN = 3
"""A pixel's own colour counts for more than its surroundings, which would draw haloes."""
_BATCH = 384
_SURVEYED = 20_000
_BAND_PIXELS = 300_000


@dataclass(frozen=True)
class TrainedHead:
    """A trained head, which reads the first of the features, and its output for each class."""

    head: Head
    outputs: Sequence[int | None]


class QuickFit:
    """Every fit starts afresh from the model's head, so undoing a stroke undoes its effect.

    The model's own answers for the unpainted pixels hold the head in place wherever the strokes
    say nothing, so that one correction does not undo a good prediction.
    """

    def __init__(
        self, features: Tensor, colours: int, classes: int, taught: TrainedHead | None
    ) -> None:
        """`features` is float16 (H, W, n): the trained head's, `colours`, others. It is changed."""
        self._features = features
        flat = features.flatten(0, 1)
        self._surveyed = np.random.default_rng(0).integers(len(flat), size=_SURVEYED)
        known = taught.head.hidden.weight.shape[1] if taught else 0
        sample = flat[self._surveyed, known:].float()
        flat[:, known:].sub_(sample.mean(0)).div_(sample.std(0).clamp_min(0.01))
        flat[:, known : known + colours] *= COLOUR_GAIN
        self._start = _widened(taught, flat.shape[1], classes)
        # An answer is a class, from a person, or an output of the model. That may span several
        # classes, which the model cannot tell apart and so has no opinion on.
        self._answers = torch.eye(classes)
        self._opinions = None
        if taught is not None:
            outputs = functional.one_hot(torch.tensor(twins(taught.outputs))).float()
            self._answers = torch.cat([self._answers, outputs], dim=1)
            self._opinions = self._opinions_on(self._surveyed)

    def segment(self, target: np.ndarray) -> Steps[Segmentation]:
        """`target` (H, W) holds class indices, negative where nothing is painted."""
        head = self._fitted(target.ravel())
        region = Rect.of_shape(target.shape)
        sampler = Sampler([Passes(head, PASSES, 0)], region, with_information=False)
        for band in region.bands(_BAND_PIXELS):
            yield
            sampler.add([self._features[band.slices]], band)
        return sampler.result()

    def _opinions_on(self, pixels: np.ndarray) -> Tensor:
        """(pixels, answers): the probability that the model gives to each of its outputs."""
        drawn = Passes(self._start, PASSES, 0).probabilities(self._features.flatten(0, 1)[pixels])
        opinions = drawn.mean(0).T @ self._answers
        opinions[:, : len(self._answers)] = 0
        return opinions

    def _fitted(self, target: np.ndarray) -> Head:
        rng, masks = np.random.default_rng(0), torch.Generator().manual_seed(0)
        head = deepcopy(self._start)
        pixels, answers = self._lessons(target, rng)
        features = self._features.flatten(0, 1)[pixels].float()
        optimiser = torch.optim.Adam(head.parameters(), RATE, (0.8, 0.95), fused=True)
        for step in range(STEPS):
            optimiser.param_groups[0]["lr"] = RATE * min(1, 2 * (1 - step / STEPS))
            optimiser.zero_grad()
            chances = head(features[step], masks).softmax(1) @ self._answers
            (-(answers[step] * (chances + 1e-9).log()).sum() / _BATCH).backward()
            optimiser.step()
        return head

    def _lessons(self, target: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Tensor]:
        """Pixels (steps, batch) to learn from, and the probability of each answer."""
        kinds, total = self._answers.shape[1], STEPS * _BATCH
        painted = np.flatnonzero(target >= 0)
        free = np.flatnonzero(target[self._surveyed] < 0)
        pixels = rng.choice(painted, total)
        if self._opinions is not None and len(free):
            unpainted = len(target) - len(painted)
            each = np.interp(len(painted), list(STROKE_WORTH), list(STROKE_WORTH.values()))
            worth = np.full(total, each * len(painted) / total)
            left = self._opinions[free].mean(0).numpy() * unpainted
            said = self._opinions_on(pixels).argmax(1).numpy()
            overruled = self._answers.numpy()[target[pixels], said] == 0
            for answer in np.unique(said[said > len(self._answers)]):
                against = overruled & (said == answer)
                worth[against] *= min(1, MAX_AGAINST * left[answer] / (worth[against].sum() + 1))
            worth += 1e-9
            share = worth.sum() / (worth.sum() + unpainted)
            if not (target == 0).any():
                share = min(share, MAX_ONE_SIDED)
            count = max(1, round(total * share))
            pixels = rng.choice(pixels, count, p=worth / worth.sum())
        answers = functional.one_hot(torch.from_numpy(target[pixels]).long(), kinds).float()
        if self._opinions is not None:
            held = rng.choice(free, total - len(pixels))
            pixels = np.concatenate([pixels, self._surveyed[held]])
            answers = torch.cat([answers, self._opinions[held]])
        order = rng.permutation(total).reshape(STEPS, _BATCH)
        return pixels[order], answers[order]


@torch.no_grad()
def _widened(taught: TrainedHead | None, features: int, classes: int) -> Head:
    """A head with room for more, which answers as the trained one does."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        head = Head(features, WIDTH, classes, DROP_RATE)
    head.output.weight.zero_()
    if taught is not None:
        width, known = taught.head.hidden.weight.shape
        head.hidden.weight[:width] = 0
        head.hidden.weight[:width, :known].copy_(taught.head.hidden.weight)
        head.hidden.bias[:width].copy_(taught.head.hidden.bias)
        weight, bias = output_rows(taught.head, taught.outputs)
        head.output.weight[:, :width].copy_(weight)
        head.output.bias.copy_(bias)
    return head
