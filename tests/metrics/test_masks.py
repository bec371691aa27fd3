import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance

from dubito.metrics.masks import overlap


@given(st.integers(0, 10**6))
def test_dice_and_iou_match_scipy_on_the_labelled_pixels(seed):
    rng = np.random.default_rng(seed)
    predicted, label = rng.integers(0, 3, (20, 20)), rng.integers(-2, 3, (20, 20))
    result = overlap(predicted, label)
    for k in (1, 2):
        a, b = predicted[label >= 0] == k, label[label >= 0] == k
        assert result.dice[k] == pytest.approx(1 - distance.dice(a, b))
        assert result.iou[k] == pytest.approx(1 - distance.jaccard(a, b))


def test_agreeing_that_a_field_is_empty_is_right():
    empty = np.zeros((4, 4), int)
    assert overlap(empty, empty).mean_dice == 1
    assert overlap(empty + 1, empty).mean_dice == 0
