"""Training the later half of a backbone together with heads that already fit it."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from dubito.models.classification.backbone import Backbone, Pooled, batches_of_one_shape
from dubito.models.classification.hbnet import HBNet
from dubito.models.classification.head_training import noisy, rate_share
from dubito.models.classification.objectives import Objective
from dubito.models.classification.tta import viewed
from dubito.models.device import Device

_BACKBONE_RATE = 5e-5
_HEAD_RATE = 5e-4
_EPOCHS = 5
_MIN_STEPS = 30
_TILES_IN_A_STEP = 4
_DEGREES = 10
_ZOOM = 0.1


class TuningExample(NamedTuple):
    pictures: list[np.ndarray]
    """uint8 RGB: the overview, then any tiles."""
    handcrafted: Tensor
    """(views, features)."""
    target: Tensor


class FineTuner:
    """Trains the backbone and a copy of the heads. It may stop after any step, and go on later."""

    def __init__(
        self,
        backbone: Backbone,
        network: HBNet,
        objective: Objective,
        device: Device,
        seed: int,
        seen: int = 0,
    ) -> None:
        self.backbone, self.network = backbone, deepcopy(network).requires_grad_()
        self.seen = seen
        """How many examples it has taken, with repeats."""
        self._objective = objective
        self._device = device
        self._rng = np.random.default_rng([seed, seen])
        self._masks = torch.Generator(device.handle).manual_seed(seed + seen)
        tuned = [weight.requires_grad_() for weight in self.backbone.later_half().values()]
        groups: list[dict[str, Any]] = [{"params": tuned}, {"params": [*self.network.parameters()]}]
        self._optimiser = torch.optim.AdamW(groups, fused=True)

    def due(self, examples: int, batch: int) -> int:
        """How many examples it should take in all."""
        return max(_EPOCHS * examples, _MIN_STEPS * batch)

    def step(self, examples: Sequence[TuningExample], batch: int) -> None:
        share = rate_share(self.seen // batch, self.due(len(examples), batch) // batch + 1)
        rates = _BACKBONE_RATE, _HEAD_RATE
        for group, rate in zip(self._optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * max(0, share)
        drawn = [examples[k] for k in self._rng.integers(len(examples), size=batch)]
        views = self._rng.integers(len(drawn[0].handcrafted), size=batch)
        learned = self._vectors(
            [self._seen(e.pictures, k) for e, k in zip(drawn, views, strict=True)]
        )
        vectors = torch.cat(
            [learned, torch.stack([e.handcrafted[k] for e, k in zip(drawn, views, strict=True)])], 1
        )
        scaled = self.network.scaler(vectors, torch.from_numpy(views))
        logits = self.network(noisy(scaled, self._masks), self._masks)
        self._optimiser.zero_grad()
        self._objective.loss(logits, torch.stack([e.target for e in drawn])).backward()
        self._optimiser.step()
        self.seen += batch

    def _seen(self, pictures: Sequence[np.ndarray], view: int) -> list[np.ndarray]:
        tiles = 1 + self._rng.permutation(len(pictures) - 1)[:_TILES_IN_A_STEP]
        return [self._tilted(viewed(pictures[k], view)) for k in (0, *tiles)]

    def _tilted(self, rgb: np.ndarray) -> np.ndarray:
        rows, columns = rgb.shape[:2]
        degrees, zoom = self._rng.uniform(-1, 1, 2) * (_DEGREES, _ZOOM)
        matrix = cv2.getRotationMatrix2D((columns / 2, rows / 2), degrees, np.exp(zoom))
        return cv2.warpAffine(rgb, matrix, (columns, rows), borderMode=cv2.BORDER_REPLICATE)

    def _vectors(self, images: Sequence[Sequence[np.ndarray]]) -> Tensor:
        """Pictures of one shape go through the backbone together."""
        pooled: dict[tuple[int, int], Pooled] = {}
        is_half = self._device.half == torch.bfloat16
        for places, stack in batches_of_one_shape(images, sum(map(len, images))):
            with torch.autocast(self._device.handle.type, torch.bfloat16, is_half):
                maps = self.backbone(stack)
            pooled.update(zip(places, Pooled.of([m.float() for m in maps]).each(), strict=True))
        return torch.stack(
            [
                Pooled.together([pooled[image, k] for k in range(len(pictures))]).vector()
                for image, pictures in enumerate(images)
            ]
        )
