"""The object F1 that a mask would score against a person's outlines, forecast without them."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.uncertainty.dhc import ObjectForecast
from dubito.uncertainty.object_features import FEATURES, object_features

FORECASTER = "object-forecast.safetensors"
_WIDTH = 16
_MAX_DEVIATIONS = 4


class ObjectOutlook(NamedTuple):
    """Logits, for each object that was found."""

    right: Tensor
    """That it matches a true object."""
    unmatched: Tensor
    """Of how many true objects it holds or lies beside that nothing matches."""


class ObjectForecaster(nn.Module):
    """It reads only a mask and the network's outputs, and so serves every model."""

    centre: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(2 * FEATURES))
        self.register_buffer("scale", torch.ones(2 * FEATURES))
        self.layers = nn.Sequential(
            nn.Linear(2 * FEATURES, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, 2)
        )
        self.missed_rate = nn.Parameter(torch.zeros(()))
        """The logarithm of the objects that are missed, for each one's worth of probability."""

    def outlook(self, inputs: Tensor) -> ObjectOutlook:
        scaled = ((inputs - self.centre) / self.scale).clamp(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        logits = self.layers(scaled)
        return ObjectOutlook(logits[:, 0] + 1.5, logits[:, 1] - 2)

    def forward(self, labels: Tensor, foreground: Tensor, boundary: Tensor) -> ObjectForecast:
        """From the rasters that `object_features` takes."""
        right, beside, elsewhere = self.each(labels, foreground, boundary)
        found, missed = labels.max().float(), beside.sum() + elsewhere
        return ObjectForecast(expected_f1(found, right.sum(), missed), found + missed)

    def each(
        self, labels: Tensor, foreground: Tensor, boundary: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each object's chance of being right, the objects missed at each, and those elsewhere."""
        features, left_over = object_features(labels, foreground, boundary)
        right, unmatched = self.outlook(with_context(features))
        return right.sigmoid(), functional.softplus(unmatched), left_over * self.missed_rate.exp()


def with_context(each: Tensor) -> Tensor:
    """Each object's features, and how they differ from those of the others in its field."""
    count = torch.ones_like(each).sum(0).clamp_min(1)
    return torch.cat([each, each - each.sum(0) / count], 1)


def expected_f1(found: Tensor, right: Tensor, missed: Tensor) -> Tensor:
    """Where nothing is found, F1 is 1 if nothing is missed, and else 0."""
    return torch.where(found > 0, 2 * right / (found + right + missed + 1e-6), (-missed).exp())


@cache
def shipped_forecaster() -> ObjectForecaster:
    """As `installer/train_forecaster.py` fitted it."""
    with torch.inference_mode(False), torch.random.fork_rng(devices=[]):
        forecaster = ObjectForecaster().requires_grad_(False)
        stored = (files("dubito_resources") / FORECASTER).read_bytes()
        forecaster.load_state_dict(safetensors.torch.load(stored))
    return forecaster
