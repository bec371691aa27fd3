"""Masks compared on crops, and the intervals of a sample."""

import numpy as np
import pytest
from scipy.stats import binomtest, sem

from dubito.editing.raster import blank
from dubito.geometry import Rect
from dubito.metrics.intervals import MIN_GROUPS, bootstrap, mean_estimate
from dubito.metrics.mask_counts import compare_masks, pooled
from dubito.metrics.mask_sample import MaskSample
from tests.support.synthetic import crowd, dice


def on_crop(found, truth, crop):
    label = blank(truth.shape)
    label[crop.slices] = truth[crop.slices] > 0
    return compare_masks(np.int16(found > 0), found, label, truth)


@pytest.mark.parametrize("seed", range(3))
def test_the_crops_of_a_field_add_up_to_the_field(seed):
    truth = crowd(seed, (256, 256))[1]
    found = np.roll(np.where(truth % 5 == 0, 0, truth), 1, axis=0)
    count, kept = truth.max(), len(np.unique(found)) - 1
    crops = [on_crop(found, truth, crop) for crop in Rect(0, 0, 256, 256).split(60)]
    total = pooled(crops)
    assert total.dice == pytest.approx(dice(found, truth))
    assert total.objects.predicted == pytest.approx(kept)
    assert total.object_f1 == pytest.approx(2 * kept / (kept + count), abs=0.02)
    sample = MaskSample(crops, range(len(crops)), np.arange(len(crops)))
    assert (sample.dice().value, sample.object_f1().value) == pytest.approx(
        (total.dice, total.object_f1)
    )


def test_a_study_s_only_class_has_the_study_s_dice():
    truth = np.zeros((20, 20), int)
    truth[:8, :8] = 1
    crops = [on_crop(np.roll(truth, 2, 0), truth, crop) for crop in Rect(0, 0, 20, 20).split(10)]
    sample = MaskSample(
        [*crops, on_crop(truth, truth, Rect(0, 0, 10, 10))], [1, 1, 1, 1, 2], np.arange(5)
    )
    assert sample.showing(1).dice().value == sample.dice().value
    assert not sample.showing(2).counts


def test_a_sliver_that_nobody_drew_costs_only_its_share():
    found = np.zeros((40, 40), int)
    found[5:15, 5:15], found[5:15, 19:29] = 1, 2
    counts = on_crop(found, found * (found == 1), Rect(0, 0, 20, 20)).objects
    assert (counts.matched[0], counts.predicted, counts.true) == pytest.approx((1, 1.1, 1))


def test_whole_items_are_averaged_and_weigh_as_much_as_an_item_with_many_crops():
    full, half = np.ones((20, 20), int), np.tile(np.arange(20) < 10, (20, 1)).astype(int)
    wholes = [on_crop(found, full, Rect(0, 0, 20, 20)) for found in (full, half)]
    crops = [on_crop(0 * full, full, crop) for crop in Rect(0, 0, 20, 20).split(10)]
    owners = [1, 2, 3, 3, 3, 3]
    found = MaskSample([*wholes, *crops], owners, np.array(owners)).dice()
    assert found.value == pytest.approx((1 + 2 / 3 + 0) / 3)


@pytest.mark.parametrize("hits", [0, 7, 26, 30])
def test_independent_answers_get_the_exact_interval(hits):
    right = (np.arange(30) < hits).astype(float)
    found = mean_estimate(right, np.arange(30))
    assert found.standard_error == pytest.approx(sem(right))
    assert found.interval == pytest.approx(tuple(binomtest(hits, 30).proportion_ci()), abs=0.01)


def test_an_interval_holds_where_a_patient_s_images_are_alike():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(12), 8)
    draws = (rng.random(96) < rng.beta(2, 0.5, 12)[groups] for _ in range(500))
    intervals = (mean_estimate(right.astype(float), groups).interval for right in draws)
    assert np.mean([low <= 0.8 <= high for low, high in intervals]) >= 0.93


def test_there_is_no_interval_below_ten_groups():
    values = np.random.default_rng(0).random(90)
    for count, has_one in ((MIN_GROUPS - 1, False), (MIN_GROUPS, True)):
        groups = np.arange(90) % count
        assert (mean_estimate(values, groups).interval is not None) == has_one
        assert (bootstrap(lambda k: values[k].mean(), groups) is not None) == has_one
