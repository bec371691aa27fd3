from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from skimage.draw import ellipse
from skimage.measure import regionprops

from dubito.decisions.recalibration import fitted_shift, shifted
from dubito.geometry import Rect
from dubito.learning.tasks.segment.starter import starter_on_processor
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.quantify.objects import boundary_target
from dubito.steps import finish
from dubito.uncertainty.object_features import object_features
from dubito.uncertainty.object_forecast import shipped_forecaster

CENTRES = [(y, x) for y in (20, 60, 100) for x in (20, 60, 100)]


def drawn(*shapes):
    labels = np.zeros((120, 130), np.int64)
    for number, shape in enumerate(shapes, 1):
        labels[ellipse(*shape)] = number
    return labels


def rasters(labels, truth):
    """What a network would give that sees `truth`, and whose mask was parted into `labels`."""
    foreground = np.where(truth > 0, 0.98, 0.0002).astype(np.float32)
    return [torch.from_numpy(each) for each in (labels, foreground, boundary_target(truth))]


def forecast(labels, truth):
    return float(shipped_forecaster()(*rasters(labels, truth)).f1)


def test_shapes_agree_with_scikit_image():
    labels = drawn((30, 30, 14, 7), (80, 70, 9, 20), (100, 20, 8, 8))
    each = object_features(*rasters(labels, labels)).each.numpy()
    regions = regionprops(labels)
    assert np.exp(each[:, 0]) == pytest.approx([region.area for region in regions])
    ratios = np.array([k.axis_major_length / k.axis_minor_length for k in regions])
    assert np.exp(each[:, 12]) == pytest.approx((ratios + 1 / ratios) / 2, rel=0.01)


def test_missed_merged_and_split_objects_each_lower_the_forecast():
    truth = drawn(*[(y, x + side, 8, 8) for y, x in CENTRES for side in (0, 15)])
    right = forecast(truth, truth)
    missed = truth * (truth <= 10)
    merged = (truth + 1) // 2
    rows = np.arange(120)[:, None] % 40
    split = np.where(truth > 0, 2 * truth - (rows < 20), 0)
    assert right > 0.8
    assert all(1 - forecast(wrong, truth) > 3 * (1 - right) for wrong in (missed, merged, split))


def test_an_empty_field_is_right_unless_something_seems_to_be_there():
    nothing, some = drawn(), drawn(*[(*centre, 8, 8) for centre in CENTRES])
    assert forecast(nothing, nothing) > 0.9 and forecast(nothing, some) < 0.1


@given(st.integers(0, 10**6), st.floats(-2, 2, allow_subnormal=False))
def test_many_checks_find_the_true_shift_and_few_go_part_of_the_way(seed, shift):
    logits = np.random.default_rng(seed).normal(1, 1, 400)
    forecasts, measured, weights = expit(logits), expit(logits + shift), np.ones(400)
    assert fitted_shift(forecasts, measured, weights) == pytest.approx(shift, abs=0.02)
    assert shifted(forecasts, shift) == pytest.approx(measured, abs=1e-6)
    few = fitted_shift(forecasts[:2], measured[:2], weights[:2])
    assert abs(few) <= abs(shift) + 1e-9 and few * shift >= -1e-9


def test_the_sliver_of_a_neighbours_nucleus_does_not_make_a_bare_field_doubtful():
    pixels = np.zeros((120, 130, 3), np.float32)
    pixels[drawn((60, 60, 9, 9)) > 0] = 2
    whole = Rect.of_shape(pixels.shape[:2])
    picture = NetworkInput(lambda rect: pixels[rect.slices], whole)
    segmenter = replace(starter_on_processor().segmenter(), patches=None)
    bare = finish(segmenter.segment(picture, whole, Rect(0, 0, 54, 120)))
    assert bare.mask.any() and bare.object_count == 0 and bare.dhc > 0.9
