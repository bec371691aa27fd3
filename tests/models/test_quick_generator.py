"""The quick masks and noise follow the same laws as torch's own."""

import pytest
import torch
from scipy import stats

from dubito.models.dropweights import drop
from dubito.models.quick_generator import QuickGenerator


@pytest.mark.parametrize("rate", [0, 0.2, 0.5])
def test_weights_are_dropped_at_their_rate_and_keep_their_mean(rate):
    generator, weight = QuickGenerator().manual_seed(0), torch.ones(301, 333)
    first, second = (drop(weight, rate, generator) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(rate, abs=0.005)
    assert (first + second == 0).float().mean() == pytest.approx(rate**2, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.01)


def test_the_noise_is_normal_and_follows_the_seed():
    first, again, other = (
        QuickGenerator().manual_seed(seed).normal(torch.Size([20_001])) for seed in (0, 0, 1)
    )
    assert stats.kstest(first, "norm").pvalue > 0.01
    assert first.equal(again) and not first.equal(other)
