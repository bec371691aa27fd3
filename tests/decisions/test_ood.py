import numpy as np
import pytest
from scipy.stats import norm

from dubito.decisions.ood import OodDetector, robust_limit


def cloud(seed, centre, spread, count=100):
    return np.random.default_rng(seed).normal(centre, spread, (count, 4))


def detector(points):
    return OodDetector.of(points, np.arange(len(points)))


def test_the_limit_is_two_and_a_half_deviations_above_the_median_of_the_logarithms():
    logs = norm.ppf((np.arange(199) + 0.5) / 199, 1, 0.2)
    assert robust_limit(np.exp(logs)) == pytest.approx(np.exp(1 + 2.5 * 0.2), rel=0.01)


def test_among_many_images_the_limit_takes_in_no_more_than_nearly_all():
    own = np.random.default_rng(0).uniform(1, 2, 1000)
    assert (own > robust_limit(own)).sum() == 15


@pytest.mark.parametrize("odd", [1, 2, 3])
def test_a_few_odd_images_among_thirty_make_nothing_else_familiar(odd):
    with_glass = detector(np.vstack([cloud(0, 0, 1, 30 - odd), cloud(1, -40, 0.01, odd)]))
    assert (with_glass.score(cloud(2, 5, 1)) > 1).all()
    assert with_glass.limits == pytest.approx(detector(cloud(0, 0, 1, 30)).limits, rel=0.25)


def test_tissue_stays_familiar_where_most_labels_are_of_blank_fields():
    mostly_blank = detector(np.vstack([cloud(0, 0, 1, 40), np.full((60, 4), 9)]))
    assert (mostly_blank.score(cloud(1, 0, 1)) > 1).mean() < 0.5
    assert (mostly_blank.score(cloud(2, 5, 0.5)) > 1).all()


def test_joined_detectors_keep_their_own_limits():
    both = detector(cloud(0, 0, 0.1)).joined(detector(cloud(1, 20, 2)))
    near_tight, near_wide = both.score(np.array([[0.7] * 4, [20.7] * 4]))
    assert near_tight > 1 > near_wide
    stored = OodDetector.taken_from(both.arrays())
    assert np.array_equal(stored.score(cloud(2, 0, 9)), both.score(cloud(2, 0, 9)))


def test_a_few_more_images_become_familiar_and_nothing_else_changes():
    given, more = detector(cloud(0, 0, 1)), cloud(1, 30, 0.5, count=5)
    extended, others = given.extended(more, np.arange(5)), cloud(2, 0, 3)
    assert (given.score(more) > 1).all() and (extended.score(more) < 1).all()
    assert np.allclose(extended.score(others), given.score(others))
