from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from scipy.stats import t as student

from dubito.quantify.audit.estimator import estimate_index
from dubito.quantify.audit.frames import Frame, draw_frames
from dubito.quantify.audit.grid import DOT, PATCH, FrozenCount, SlideSurvey
from dubito.quantify.audit.reference import (
    MARK,
    MarkedSlide,
    answered_sample,
    audit_from_marks,
    index_of_marks,
)
from dubito.quantify.audit.sampling import FrameSample, draw, shares_of, spread
from dubito.quantify.scores import Estimate

SIDE = 2000


def equal_sample(size, of, nuclei=0, positives=0):
    return FrameSample(
        shares=[1 / of] * size,
        nuclei=[nuclei] * size,
        positives=[positives] * size,
        largest_shares=[1 / of] * size,
        all_frames=of,
        all_nuclei=nuclei * of,
        all_positives=positives * of,
    )


def slide_of(seed=0, cells=4000, index=0.15, region=None, missed=0.2):
    """Tumour on the left, with more positives at the top. The model errs in every way."""
    rng = np.random.default_rng(seed)
    marks = np.zeros(cells, MARK)
    marks["x"], marks["y"] = rng.random((2, cells)) * SIDE
    marks["is_tumour"] = marks["x"] < 0.6 * SIDE
    marks["is_positive"] = rng.random(cells) < 2 * index * (1 - marks["y"] / SIDE)
    is_found = rng.random(cells) >= missed
    dots = np.zeros(is_found.sum(), DOT)
    dots["x"], dots["y"], dots["radius"] = marks["x"][is_found], marks["y"][is_found], 2
    dots["grade"] = marks["is_positive"][is_found] & (rng.random(len(dots)) < 0.8)
    region = region or shapely.box(0, 0, SIDE, SIDE)
    dots["is_inside"] = shapely.intersects_xy(region, dots["x"], dots["y"])
    patches = np.zeros(cells, PATCH)
    patches["x"], patches["y"], patches["tissue"] = marks["x"], marks["y"], SIDE**2 / cells
    patches["dab"] = marks["is_positive"] & ~is_found
    survey = SlideSurvey(region, np.array([[0, 0, SIDE, SIDE]]), dots, patches, 1)
    return MarkedSlide(survey, marks[marks["is_tumour"]])


def test_with_no_model_it_is_the_textbook_ratio_estimate():
    x = np.array([1200, 900, 1500, 300, 1100, 700, 1300, 1000, 800, 1400.0])
    y = np.array([240, 100, 410, 20, 200, 190, 220, 260, 90, 330.0])
    ratio = y.sum() / x.sum()
    error = np.sqrt((1 - 10 / 50) * np.square(y - ratio * x).sum() / 8 / 10) / x.mean()
    expected = 100 * (ratio + student.ppf([0.5, 0.025, 0.975], 8) * error)
    assert estimate_index(equal_sample(10, 50), x, y, 95) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("positives", [0, 12])
def test_a_clean_sample_is_about_as_wide_as_the_exact_bound(positives):
    sample = equal_sample(10, 10**6, 12, positives)
    found = estimate_index(sample, np.full(10, 12), np.full(10, positives), 95)
    exact = binomtest(10 * positives, 120).proportion_ci()
    assert found.interval == pytest.approx((100 * exact.low, 100 * exact.high), abs=0.3)
    assert found.low <= 100 * exact.low and found.high >= 100 * exact.high


def test_frames_with_no_tumour_say_nothing():
    assert estimate_index(equal_sample(10, 99, 10, 1), np.zeros(10), np.zeros(10), 95) == (
        10,
        0,
        100,
    )


def test_frames_are_drawn_as_often_as_their_chances_say():
    rng, seen, said = np.random.default_rng(0), np.zeros(60), np.zeros(60)
    shares, none = shares_of(np.append(rng.exponential(size=59), 200)), np.zeros(60, int)
    for _ in range(3000):
        order, sample = draw(shares, rng.random(60), none, none, 10)
        seen[order] += 1 / 3000
        said[order] = sample.inclusion_chances(10)
    assert said.sum() == pytest.approx(10) and said[-1] == 1
    assert abs(seen - said).max() < 0.04


def test_spread_frames_keep_their_chances():
    rng, seen, none = np.random.default_rng(0), np.zeros(200), np.zeros(200, int)
    shares = np.concatenate([np.linspace(0.025, 0.015, 10), np.full(190, 0.8 / 190)])
    for _ in range(3000):
        numbers = spread(rng.random(200), shares, np.arange(200) < 60)
        order = draw(shares, numbers, none, none, 10)[0]
        seen[order] += 1 / 3000
    assert abs(seen - 10 * shares).max() < 0.03


@pytest.mark.parametrize(("index", "missed"), [(0.15, 0.2), (0.01, 0.2), (0.4, 0.7)])
def test_intervals_hold_the_truth_of_a_pool_where_the_model_is_wrong(index, missed):
    slides = {1: slide_of(1, 4000, index, missed=missed), 2: slide_of(2, 900, index / 2)}
    truth = index_of_marks(list(slides.values()))
    found = [audit_from_marks(slides, {1: k, 2: k + 999}, 20, ()).estimate for k in range(100)]
    value, low, high = np.transpose(found)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert abs(value.mean() - truth) < 0.3 * value.std() < 0.1 * (high - low).mean()


def under_a_proposal(hot_cells):
    """A tenth of the tissue is tumour at 10%, and is proposed. A nest at 80% lies outside."""
    rng, sizes = np.random.default_rng(0), (2000, hot_cells, 5000)
    part = np.repeat([0, 1, 2], sizes)
    corner, extent = np.array(
        [[(0, 0), (1500, 1500), (0, 0)], [(630, 630), (400, 400), (SIDE,) * 2]]
    )
    marks, dots = np.zeros(len(part), MARK), np.zeros(len(part), DOT)
    marks["x"], marks["y"] = (corner[part] + extent[part] * rng.random((len(part), 2))).T
    marks["is_tumour"] = part < 2
    marks["is_positive"] = rng.random(len(part)) < np.array([0.1, 0.8, 0.02])[part]
    dots["x"], dots["y"], dots["grade"] = marks["x"], marks["y"], marks["is_positive"]
    dots["radius"], dots["is_inside"] = 2, True
    patches = np.zeros(100**2, PATCH)
    patches["x"], patches["y"] = np.mgrid[10:SIDE:20, 10:SIDE:20].reshape(2, -1)
    patches["tissue"] = 20**2
    for rows in (dots, patches):
        rows["is_unproposed"] = np.maximum(rows["x"], rows["y"]) > 630
    box = 0, 0, SIDE, SIDE
    survey = SlideSurvey(shapely.box(*box), np.array([box]), dots, patches, 1)
    return MarkedSlide(survey, marks[marks["is_tumour"]])


def test_the_interval_holds_where_the_proposal_misses_a_hot_part():
    slide = under_a_proposal(hot_cells=800)
    truth = index_of_marks([slide])
    found = [audit_from_marks({1: slide}, {1: k}, None, [20]).estimate for k in range(100)]
    _, low, high = np.transpose(found)
    assert truth > 28 and np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.mean(high < 20) <= 0.05


def test_stroma_outside_a_proposal_gets_some_frames_and_not_most():
    slide = under_a_proposal(hot_cells=0)
    samples = [answered_sample({1: slide}, {1: k}, 10)[0] for k in range(30)]
    assert 1.5 < np.mean([sample.nuclei.count(0) for sample in samples]) < 3.5


@given(st.integers(0, 2**32), st.integers(200, 1500))
@settings(max_examples=10, deadline=None)
def test_every_cell_lies_in_one_frame_so_that_all_frames_are_exact(seed, radius):
    ring = shapely.Point(700, 900).buffer(radius).difference(shapely.Point(700, 900).buffer(90))
    ring = ring.intersection(shapely.box(0, 0, SIDE, SIDE))
    everything = slide_of(cells=1500).cells
    inside = everything[shapely.intersects_xy(ring, everything["x"], everything["y"])]
    found = audit_from_marks({1: slide_of(cells=1500, region=ring)}, {1: seed}, 10_000, ())
    assert found.is_exact and found.cells == len(inside)
    exact = 100 * inside["is_positive"].sum() / inside["is_tumour"].sum()
    assert found.estimate == pytest.approx([exact] * 3)


def test_the_looks_stop_once_clear_of_every_cut_off():
    slides = {1: slide_of()}
    last = audit_from_marks(slides, {1: 0}, 40, ()).estimate.value
    found = [audit_from_marks(slides, {1: 0}, None, cut) for cut in ([90], [90, last], [])]
    assert [(a.frames, round(a.level, 1)) for a in found] == [(10, 98.3), (40, 98.3), (20, 95)]


def test_a_smaller_region_keeps_the_frozen_count_and_most_frames():
    before = slide_of().survey
    after = slide_of(seed=5, region=shapely.box(0, 0, SIDE, 0.9 * SIDE)).survey
    frozen = FrozenCount.of(before, 3, before.frame_side())
    followed = frozen.followed(after)
    upper = sum(frozen.grid.rect(k).bottom <= 0.9 * SIDE for k in frozen.frames["id"].tolist())
    assert np.array_equal(followed.frames[:upper], frozen.frames[:upper])
    old, new = (
        {Frame.of(1, survey, count.grid.rect(k)).key for _, k in draw_frames({1: count}, 40)[0]}
        for survey, count in ((before, frozen), (after, followed))
    )
    assert 32 <= len(old & new) < 40


def test_rounding_widens_an_interval():
    assert Estimate(17.301, 17.301, 17.301).rounded(2) == (17.3, 17.3, 17.31)


def test_a_reader_who_rejects_every_positive_gets_an_index_of_zero():
    sample = replace(equal_sample(10, 200, nuclei=12, positives=2), all_positives=900)
    found = estimate_index(sample, np.full(10, 12.0), np.zeros(10), 95)
    assert found.value == found.low == 0 < found.high
