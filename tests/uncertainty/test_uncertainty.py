import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from dubito.uncertainty.dhc import SMOOTHING_SHARE, MaskEvidence, ObjectForecast, class_dhc, dhc
from dubito.uncertainty.distance import distance_weighted
from dubito.uncertainty.passes import PassSummary

seeds = st.integers(0, 10**6)


def random_passes(seed, classes=3, shape=(6, 8), passes=5):
    drawn = np.random.default_rng(seed).dirichlet(np.full(classes, 0.5), (passes, *shape))
    return np.moveaxis(drawn, -1, 1)


def mask_dhc(passes, cuts=(), objects=None):
    evidence = MaskEvidence()
    for tile in np.split(passes, cuts, axis=3):
        summary = PassSummary(torch.tensor(tile).flatten(2))
        evidence.add(summary.mean, summary.mean.argmax(0), summary.passes)
    return float(evidence.confidence().dhc(objects))


def test_the_worked_example():
    summary = PassSummary(torch.tensor([[0.9, 0.1], [0.6, 0.4], [0.3, 0.7]], dtype=torch.float64))
    assert summary.aleatoric.tolist() == pytest.approx([0.18, 0.18])
    assert summary.epistemic.tolist() == pytest.approx([0.06, 0.06])
    assert float(summary.entropy) == pytest.approx(0.673012, abs=1e-6)
    assert float(summary.information) == pytest.approx(0.136692, abs=1e-6)
    assert float(class_dhc(summary)) == pytest.approx(0.449490, abs=1e-6)


@given(seeds, st.integers(2, 6), st.integers(1, 12))
def test_the_summary_matches_the_definitions(seed, classes, count):
    passes = random_passes(seed, classes, passes=count)
    summary = PassSummary(torch.tensor(passes))
    np.testing.assert_allclose(summary.epistemic, passes.var(0), atol=1e-12)
    np.testing.assert_allclose(summary.aleatoric, (passes * (1 - passes)).mean(0), atol=1e-12)
    np.testing.assert_allclose(summary.entropy, entropy(passes.mean(0)), atol=1e-12)
    divergence = entropy(passes, passes.mean(0, keepdims=True), axis=1).mean(0)
    np.testing.assert_allclose(summary.information, divergence, atol=1e-12)


def test_distance_weighting_counts_doubt_far_from_the_outline():
    predicted = np.array([[1, 1, 0, 0, 0, 0]], bool)  # Distances 2, 1, 1, 2, 3, 4.
    deviation = np.array([[0.1, 0.2, 0.3, 0, 0, 0.5]])
    assert distance_weighted(deviation, predicted) == pytest.approx((0.2 + 0.2 + 0.3 + 2) / 4)
    for uniform in (predicted & False, predicted | True):
        assert distance_weighted(deviation, uniform) == pytest.approx(1.1)


def test_what_is_not_a_number_goes_to_a_person():
    margin, sigma = torch.tensor([0, np.nan, np.inf, 1]), torch.tensor([0, 1, 1, 0])
    assert dhc(margin, sigma).tolist() == [0, 0, 0, 1]


@given(seeds)
def test_mask_dhc_matches_its_definition_however_it_is_tiled(seed):
    passes = random_passes(seed)
    mean, smooth = passes.mean(0), SMOOTHING_SHARE * 48

    def soft_dice(a, b):
        return (2 * (a * b).sum() + smooth) / (a.sum() + b.sum() + smooth)

    margin = np.mean([soft_dice(mean[k], mean.argmax(0) == k) for k in (1, 2)])
    agreements = [soft_dice(p.argmax(0) == k, mean.argmax(0) == k) for p in passes for k in (1, 2)]
    disagreement = 1 - np.mean(agreements)
    expected = margin / (margin + (1 - margin) + disagreement)
    assert mask_dhc(passes) == pytest.approx(expected)
    assert mask_dhc(passes, cuts=[3, 4]) == pytest.approx(expected)
    inside = mean[:, mean.argmax(0) > 0]
    certainty = (inside.max(0).sum() + smooth) / (inside[1:].sum() + smooth)
    of_objects = mask_dhc(passes, cuts=[3], objects=ObjectForecast(*torch.tensor([0.5, 4])))
    assert of_objects == pytest.approx(0.6 * certainty / (1 + disagreement))


def test_a_surely_empty_field_scores_high_and_a_disputed_one_low():
    empty = np.zeros((4, 2, 20, 20))
    empty[:, 0] = 1
    disputed = empty.copy()
    disputed[0, :, :10] = disputed[0, ::-1, :10]
    assert mask_dhc(empty) == 1
    assert mask_dhc(disputed) < 0.1
