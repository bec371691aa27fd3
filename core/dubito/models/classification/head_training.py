"""Fitting HBNet's heads on features that do not change."""

import torch
from torch import Tensor

from dubito.models.classification.hbnet import HBNet
from dubito.models.classification.objectives import Objective
from dubito.models.quick_generator import QuickGenerator
from dubito.steps import Steps

RATE = 7e-3
NOISE = 1.0
"""Added to the scaled features. There are more of them than labels, and it stops rote learning."""
_BATCH = 64
_WARM_UP_STEPS = 10
_STEPS_AT_ONCE = 8
_MAX_STEPS = 1500


def rate_share(step: int, steps: int) -> float:
    """A short rise, then a straight fall to nothing."""
    return min(1, (step + 1) / _WARM_UP_STEPS) * (1 - step / steps)


def usual_temperature(labels: int, exclusive: bool) -> float:
    """The fewer labels the heads have, the surer they are. Fitted on four public sets."""
    return float(min(5, max(1, (28 if exclusive else 17) * labels**-0.4)))


def noisy(scaled: Tensor, generator: torch.Generator) -> Tensor:
    if isinstance(generator, QuickGenerator):
        return scaled.add(generator.normal(scaled.shape), alpha=NOISE)
    return scaled + NOISE * torch.randn(scaled.shape, generator=generator, device=scaled.device)


def fit_heads(
    network: HBNet, vectors: Tensor, target: Tensor, objective: Objective, seed: int, rate: float
) -> Steps[None]:
    """Train in place on (n, views, features), for a number of steps that depends only on n."""
    count, views = vectors.shape[:2]
    steps = min(_MAX_STEPS, 100 + count // 7)
    generator = QuickGenerator() if vectors.is_cpu else torch.Generator(vectors.device)
    generator.manual_seed(seed)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * rate_share(step, steps)
        drawn = torch.randint(count * views, (_BATCH,), generator=generator, device=vectors.device)
        scaled = noisy(network.scaler(vectors.flatten(0, 1)[drawn], drawn % views), generator)
        optimiser.zero_grad()
        objective.loss(network(scaled, generator), target[drawn // views]).backward()
        optimiser.step()
        if step % _STEPS_AT_ONCE == 0:
            yield
