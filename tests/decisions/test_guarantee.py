from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from dubito.decisions.guarantee import (
    bound,
    cut_offs,
    errors_allowed,
    last_to_pass,
    proposed_checks,
)
from dubito.decisions.ood import OodDetector
from dubito.decisions.temperature import fitted_temperature


@pytest.mark.parametrize("errors", [0, 1, 2])
def test_the_bound_against_every_possible_draw(errors):
    draws = np.array(list(combinations(range(14), 6)))
    plausible = [k for k in range(15) if ((draws < k).sum(1) <= errors).mean() > 0.1]
    assert bound(14, 6, errors, 0.1).most_wrong == max(plausible) - errors


def test_among_very_many_items_it_is_the_binomial_test():
    def holds(checks, errors):
        return bound(10**7, checks, errors, 0.05).holds(0.05)

    assert (holds(58, 0), holds(59, 0), holds(92, 1), holds(93, 1)) == (False, True, False, True)


@pytest.mark.parametrize("rates", [(0.105, 0.105), (0.0, 0.3), (0.2, 0.0), (0.04, 0.2)])
def test_a_guarantee_is_broken_no_more_often_than_it_says(rates):
    rng, sizes = np.random.default_rng(0), cut_offs(1000, 250, 0.1, 0.05)
    wrong = np.diff(np.floor(np.linspace(*rates, 1000).cumsum()), prepend=0) > 0
    broken = 0
    for _ in range(1000):
        places = rng.choice(1000, 250, replace=False)
        if passed := last_to_pass(places, wrong[places], sizes, 0.1, 0.05)[0]:
            broken += np.delete(wrong[: passed.items], places[places < passed.items]).mean() > 0.1
    assert broken <= 50


def test_the_test_stops_at_its_first_failure():
    places = np.arange(0, 1000, 2)
    wrong = (places > 200) & (places < 240)
    passed, stopped = last_to_pass(places, wrong, [200, 250, 1000], 0.1, 0.05)
    assert (passed.items, stopped.items, stopped.errors) == (200, 250, 19)
    assert bound(1000, 500, 19, 0.05).holds(0.1)


@given(st.integers(0, 5000), st.sampled_from([0.02, 0.05, 0.1, 0.2]))
def test_proposed_checks_can_pass(items, error):
    if checks := proposed_checks(items, error, 0.05):
        sizes = cut_offs(items, checks, error, 0.05)
        assert checks <= items / 2 and sizes[-1] == items
        allowed = errors_allowed(sizes[0], above := sizes[0] * checks // items, error, 0.05)
        assert allowed >= (len(sizes) > 1)
        assert bound(sizes[0], above, allowed, 0.05).holds(error)
        assert not bound(sizes[0], above, allowed + 1, 0.05).holds(error)
    else:
        assert items * error < 10


def test_the_temperature_that_sharpened_the_logits_is_found():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 3))
    truth = np.array([rng.choice(3, p=p) for p in softmax(logits, 1)])
    assert fitted_temperature(2.5 * logits[None], truth) == pytest.approx(2.5, rel=0.06)
    assert fitted_temperature(logits[None, :2], logits[:2].argmax(1), 3) > 2.5


def test_what_is_far_from_every_patient_is_unfamiliar():
    rng = np.random.default_rng(0)
    patients = np.arange(900) // 3
    familiar = OodDetector.of(rng.normal(size=(300, 8))[patients], patients)
    assert (familiar.score(rng.normal(size=(2000, 8))) > 1).mean() < 0.03
    assert (familiar.score(rng.normal(4, 1, (100, 8))) > 1).all()
    assert OodDetector.of(rng.normal(size=(19, 8)), np.arange(19)) is None
    assert OodDetector.of(rng.normal(size=(50, 8)), np.zeros(50)) is None
