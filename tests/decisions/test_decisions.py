import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix, matthews_corrcoef

from dubito.decisions.costs import cheapest, confusion, expected_cost, priced_threshold
from dubito.decisions.thresholds import best_threshold

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(2, 6))
def test_no_decision_is_cheaper_than_the_cheapest(seed, classes):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(0, 9, (classes, classes)) * (1 - np.eye(classes))
    probabilities = rng.dirichlet(np.ones(classes), 20)
    for p, chosen in zip(probabilities, cheapest(probabilities, costs), strict=True):
        each = [sum(p[c] * costs[c, h] for c in range(classes)) for h in range(classes)]
        assert each[chosen] == pytest.approx(min(each))
    assert (cheapest(probabilities, 1 - np.eye(classes)) == probabilities.argmax(1)).all()


def test_rows_are_the_truth():
    missing_the_second_costs_five = np.array([[0, 1], [5, 0]])
    assert cheapest(np.array([[0.8, 0.2], [0.9, 0.1]]), missing_the_second_costs_five).tolist() == [
        1,
        0,
    ]
    assert priced_threshold(0.4, missing_the_second_costs_five) == pytest.approx(1 / 6)
    assert priced_threshold(0.1, missing_the_second_costs_five) == 0.1
    assert priced_threshold(0.1, missing_the_second_costs_five.T) == pytest.approx(5 / 6)
    truth, decided = np.array([1, 1, 0, 0]), np.array([0, 1, 0, 0])
    counts = confusion(truth, decided, 2)
    assert (counts == confusion_matrix(truth, decided)).all()
    assert expected_cost(counts, missing_the_second_costs_five) == 5 / 4


def test_where_nothing_costs_anything_the_likeliest_wins():
    assert cheapest(np.array([[0.2, 0.7, 0.1]]), np.zeros((3, 3))).tolist() == [1]


@given(seeds)
def test_the_threshold_has_the_best_matthews_correlation(seed):
    rng = np.random.default_rng(seed)
    present = np.arange(30) < rng.integers(5, 25)
    probabilities = (0.1 + 0.5 * rng.random(30) + 0.3 * present).round(1)
    best = max(matthews_corrcoef(present, probabilities > t) for t in np.unique(probabilities))
    found = best_threshold(probabilities, present)
    assert matthews_corrcoef(present, probabilities > found) == pytest.approx(best)


def test_too_few_labels_give_no_threshold():
    assert best_threshold(np.linspace(0, 1, 40), np.arange(40) > 36) is None
    assert best_threshold(np.full(40, 0.3), np.arange(40) > 20) is None
