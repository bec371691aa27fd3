import numpy as np

from dubito.decisions.ood import OodDetector


def cloud(seed, centre, spread, count=100):
    return np.random.default_rng(seed).normal(centre, spread, (count, 4))


def detector(points):
    return OodDetector.of(points, np.arange(len(points)))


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
