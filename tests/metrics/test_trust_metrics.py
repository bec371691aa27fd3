import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from dubito.metrics.calibration import Bins, calibration, larger_of_two, perfect_gap
from dubito.metrics.intervals import bootstrap, exact
from dubito.metrics.multilabel import kendall, multilabel
from dubito.metrics.objects import object_f1s
from dubito.metrics.referral import error_detection, kept_means

seeded = given(st.integers(0, 10**6).map(np.random.default_rng))


@seeded
def test_calibration_agrees_with_scikit_learn(rng):
    p, truth = rng.dirichlet([1, 1, 1], 200), rng.integers(3, size=200)
    found, right = calibration(p, truth), p.argmax(1) == truth
    assert found["nlpd"] == -found["pll"] == pytest.approx(reference.log_loss(truth, p))
    assert found["brier"] == pytest.approx(reference.brier_score_loss(truth, p))
    assert found["rmse"] == pytest.approx((found["brier"] / 3) ** 0.5)
    for name, strategy in {"mce": "uniform", "amce": "quantile"}.items():
        gaps = abs(np.subtract(*calibration_curve(right, p.max(1), n_bins=10, strategy=strategy)))
        assert found[name] == pytest.approx(gaps.max())
    assert found["aece"] == pytest.approx(gaps.mean())


def test_gaps_in_either_direction_do_not_cancel():
    bins = Bins.of(np.array([0.65, 0.65, 0.65, 0.95]), np.array([1, 1, 1, 0]))
    assert bins.mean_gap == pytest.approx((3 * 0.35 + 0.95) / 4)
    found = calibration(np.array([[0.5, 0.5], [1, 0]]), np.array([0, 0]))
    assert (found["uce"], found["muce"], found["sharpness"]) == (0.5, 1, 0.25)


def test_the_floor_is_the_mean_deviation_of_a_share():
    assert perfect_gap(np.full(400, 0.75)) == pytest.approx((0.1875 / 200 / np.pi) ** 0.5, rel=0.15)


def test_error_detection_by_hand():
    dhc, right = np.array([0.99, 0.95, 0.92, 0.5, 0.4]), np.array([1, 1, 0, 1, 0], bool)
    aurc = (0 + 0 + 1 / 3 + 1 / 4 + 2 / 5) / 5
    expected = [3 / 5, 2 / 3, 1 / 2, 5 / 6, aurc, aurc - 0.4 - 0.6 * np.log(0.6)]
    assert list(error_detection(dhc, right, 0.9).values()) == pytest.approx(expected)
    assert error_detection(dhc, np.ones(5, bool), 0.9)["uncertainty_recall"] is None
    assert kept_means(np.ones(4), np.array([1, 1, 0, 0])).tolist() == [0.5] * 4


@seeded
def test_several_findings_agree_with_scikit_learn(rng):
    table, p = rng.integers(2, size=(40, 4)), rng.integers(6, size=(40, 4)) / 5
    said = (p > 0.5).astype(int)
    assert list(multilabel(table, said, p).values()) == pytest.approx(
        [
            reference.hamming_loss(table, said),
            *(reference.f1_score(table, said, average=k) for k in ("micro", "macro")),
            reference.accuracy_score(table, said),
            reference.label_ranking_loss(table, p),
        ]
    )
    assert kendall(table) == pytest.approx(np.corrcoef(table.T))


def test_unsure_answers_count_for_nothing():
    table, said = np.array([[1, -1], [0, 1]]), np.array([[1, 1], [0, 1]])
    assert list(multilabel(table, said, said).values()) == [0, 1, 1, 1, 0]


@given(st.integers(0, 30), st.integers(1, 30))
def test_exact_intervals_agree_with_scipy(hits, misses):
    theirs = binomtest(hits, hits + misses).proportion_ci()
    assert exact(hits, hits + misses) == pytest.approx(tuple(theirs), abs=1e-6)


def test_copies_of_a_patient_do_not_narrow_an_interval():
    values = np.random.default_rng(0).normal(size=100)
    once = bootstrap(lambda k: values[k].mean(), np.arange(100))
    assert bootstrap(lambda k: values[k % 100].mean(), np.arange(500) % 100) == pytest.approx(once)
    assert once[1] - once[0] == pytest.approx(3.92 * values.std() / 10, rel=0.15)


def test_objects_stop_matching_above_their_overlap():
    label, predicted = np.array([[1] * 10 + [2]]), np.array([[7] * 8 + [0] * 3])
    assert object_f1s(predicted, label) == pytest.approx([2 / 3] * 6 + [0] * 4)


def test_the_likelier_of_two_answers_follows_from_their_entropy():
    assert larger_of_two(np.array([0, 0.673012, np.log(2)])) == pytest.approx(
        [1, 0.6, 0.5], abs=1e-4
    )
