from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax

from dubito.decisions.bounds import CutOffTest
from dubito.decisions.error_forecast import ErrorForecast
from dubito.decisions.guarantee import bound_of, last_to_pass, passes, upper_bound
from dubito.decisions.guarantee_design import (
    DoubtedAnswers,
    GuaranteeLimits,
    design,
    proposed_design,
)
from dubito.decisions.ood import OodDetector
from dubito.decisions.temperature import fitted_temperature

AT_ITS_WORD = ErrorForecast(np.zeros(200), np.ones(200))
TEN_PERCENT = GuaranteeLimits(0.1, 0.5, 0.05)


def doubted(doubt, found=10**6):
    return DoubtedAnswers(doubt, np.ones((len(doubt), 1)), np.array([found]), AT_ITS_WORD)


def played(test, wrong, checks, population, draws, rng):
    """Each draw's passed cut-off, with the mistakes that it left unchecked. All are misses."""
    for _ in range(draws):
        places = rng.choice(population, checks, replace=False)
        missed = wrong[places, None][:, : len(test.most_missed)]
        passed = last_to_pass(test, places, wrong[places], missed)[0]
        yield passed, passed and wrong[: passed.items].sum() - passed.errors


@pytest.mark.parametrize("errors", [0, 1, 2])
def test_the_bound_against_every_possible_draw(errors):
    draws = np.array(list(combinations(range(14), 6)))
    plausible = [k for k in range(15) if ((draws < k).sum(1) <= errors).mean() > 0.1]
    assert upper_bound(14, 6, errors, 0.1) == max(plausible) - errors


def test_among_very_many_items_it_is_the_binomial_test():
    def holds(checks, errors):
        return upper_bound(10**7, checks, errors, 0.05) <= 0.05 * 10**7

    assert (holds(58, 0), holds(59, 0), holds(92, 1), holds(93, 1)) == (False, True, False, True)


@pytest.mark.parametrize("most_missed", [[], [40]])
@pytest.mark.parametrize("rates", [(0.105, 0.105), (0.0, 0.3), (0.2, 0.0), (0.04, 0.2), (0, 0.1)])
def test_no_stated_count_is_broken_more_often_than_it_says(rates, most_missed):
    test = CutOffTest(list(range(250, 1001, 50)), 0.1, 0.05, most_missed)
    wrong = np.diff(np.floor(np.linspace(*rates, 1000).cumsum()), prepend=0) > 0
    results = played(test, wrong, 250, 1000, 400, np.random.default_rng(0))
    assert sum(left > min([k.most_wrong, *k.most_missed]) for k, left in results if k) <= 20


def test_the_test_stops_at_its_first_failure():
    places, test = np.arange(0, 1000, 2), CutOffTest([200, 250, 1000], 0.1, 0.05)
    wrong = (places > 200) & (places < 240)
    passed, stopped = last_to_pass(test, places, wrong, np.zeros((500, 0), bool))
    assert (passed.items, passed.most_wrong, stopped.items, stopped.errors) == (200, 10, 250, 19)
    assert passes(bound_of(1000, 500, 19, [], 0.05), test)


@settings(max_examples=40, deadline=None)
@given(st.integers(0, 999), st.integers(1, 60), st.integers(0, 30))
def test_all_cut_offs_at_once_agree_with_each_by_its_bound(seed, checks, most_missed):
    rng, test = np.random.default_rng(seed), CutOffTest([5, 30, 60, 100], 0.5, 0.2, [most_missed])
    places, wrong = rng.choice(100, checks, replace=False), rng.random(checks) < 0.15
    passed, stopped = last_to_pass(test, places, wrong, wrong[:, None])
    counts = [(n, int((places < n).sum()), int(wrong[places < n].sum())) for n in test.sizes]
    each = [passes(bound_of(*count, [count[2]], 0.2), test) for count in counts]
    first_failure = [*each, False].index(False)
    assert (passed.items if passed else 0) == [0, *test.sizes][first_failure]
    assert (stopped and stopped.items) == [*test.sizes, None][first_failure]


def test_a_model_that_finds_nothing_cannot_pass_where_disease_is_rare():
    blind = [doubted(np.full(5000, 0.01), found=0)]
    assert design(blind, GuaranteeLimits(0.05, None, 0.05), 300).chance > 0.9
    assert not design(blind, GuaranteeLimits(0.05, 0.5, 0.05), 300).can_pass
    assert not proposed_design(blind, GuaranteeLimits(0.05, 0.5, 0.05)).can_pass


def test_checks_are_drawn_from_the_longest_run_within_the_error():
    doubt = np.random.default_rng(0).permutation(np.linspace(0, 0.5, 2000))
    drawn_from = design([doubted(doubt)], TEN_PERCENT, 200).drawn_from
    left = np.delete(doubt, drawn_from)
    assert doubt[drawn_from].max() < left.min()
    assert 0.0995 < doubt[drawn_from].mean() <= 0.1


def test_sure_answers_do_not_carry_one_that_is_probably_wrong():
    doubt = np.append(np.full(990, 0.001), np.full(10, 0.7))
    assert len(design([doubted(doubt)], TEN_PERCENT, 100).drawn_from) == 990


def test_findings_share_the_risk_and_the_checks():
    rising = np.linspace(0, 0.3, 3000)
    found = design(
        [doubted(rising), doubted(rising[::-1]), doubted(rising + 0.5)], TEN_PERCENT, 400
    )
    assert [test.risk for test in found.tests] == [0.05 / 3] * 3
    assert [bool(test.sizes) for test in found.tests] == [True, True, False]
    assert len(found.drawn_from) == 3000


def test_the_forecast_is_what_the_exact_test_spares():
    rng, doubt = np.random.default_rng(0), np.linspace(0, 1, 4000) ** 2 / 2
    wrong = np.diff(np.floor(doubt.cumsum()), prepend=0) > 0
    plan = design([doubted(doubt)], TEN_PERCENT, 150)
    results = played(plan.tests[0], wrong, 150, len(plan.drawn_from), 100, rng)
    spared = [passed.unchecked if passed else 0 for passed, _ in results]
    assert plan.expected == pytest.approx(np.mean(spared), rel=0.06)
    assert plan.chance == pytest.approx(np.mean(np.array(spared) > 0), abs=0.1)


@settings(max_examples=25, deadline=None)
@given(st.integers(400, 5000), st.sampled_from([0.05, 0.1, 0.2]))
def test_the_proposed_checks_pass_a_good_model(items, error):
    plan = proposed_design([doubted(np.full(items, error / 10))], GuaranteeLimits(error, 0.5, 0.05))
    first = plan.tests[0].sizes[0]
    assert plan.chance > 0.8 and plan.expected > items / 2
    assert passes(bound_of(first, first * plan.checks // items, 0, [0], 0.05), plan.tests[0])


def test_held_out_labels_correct_an_overconfident_forecast():
    rng = np.random.default_rng(0)
    doubt = expit(rng.normal(-3, 2, 2000))
    truly = expit(0.6 * logit(doubt) + 0.3)
    fitted = ErrorForecast.fitted(doubt, rng.random(2000) < truly)
    assert np.abs(fitted.typical(doubt) - truly).mean() < 0.02
    unfitted = ErrorForecast.fitted(np.empty(0), np.empty(0, bool))
    assert np.abs(unfitted.typical(doubt) - doubt).mean() < 0.01
    assert unfitted.shifts.std() > 4 * fitted.shifts.std()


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


def test_an_answer_that_is_shown_as_less_likely_than_not_is_never_tested():
    doubt = np.linspace(0.01, 0.7, 300)
    never_wrong = ErrorForecast.fitted(doubt, np.zeros(300, bool))
    answers = DoubtedAnswers(doubt, np.ones((300, 1)), np.array([100]), never_wrong)
    assert never_wrong.typical(doubt).max() < 0.5
    assert answers.narrowed(0.3) == (doubt <= 0.5).sum()
