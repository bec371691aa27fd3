import numpy as np
import pytest

from dubito.decisions.conformal import MIN_OF_A_CLASS, least_probabilities


def test_each_class_has_its_own_limit_and_none_with_too_few_items():
    truth = np.repeat([0, 1, 2], [19, MIN_OF_A_CLASS, MIN_OF_A_CLASS - 1])
    probabilities = np.tile(np.arange(1, len(truth) + 1)[:, None] / 100, 4)
    assert least_probabilities(probabilities, truth[:, None] == range(4)) == [0.02, 0.2, 0, 0]


def test_a_rare_and_hard_class_is_covered_as_often_as_a_common_and_easy_one():
    rng, is_true = np.random.default_rng(0), np.repeat([0, 1], [199, 29])[:, None] == [0, 1]
    # The true class's probability is uniform, from 0.5 up for one class and from 0 for the other.
    limits = [least_probabilities(rng.uniform([0.5, 0], 1, (228, 2)), is_true) for _ in range(1000)]
    assert (1 - np.mean(limits, 0)) * [2, 1] == pytest.approx([0.9, 0.9], abs=0.005)
