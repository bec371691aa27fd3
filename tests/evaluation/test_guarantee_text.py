"""No statement contradicts itself, whatever the checks and later answers were."""

import re
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dubito.decisions.bounds import CutOffTest
from dubito.decisions.guarantee import last_to_pass
from dubito.evaluation.guarantee_standing import CoveredAnswers, GuaranteeStanding
from dubito.evaluation.guarantee_text import of_failure, of_guarantee
from dubito.study.ranking.guarantee_attempts import (
    AttemptItem,
    AttemptState,
    GuaranteeAttempt,
    PlannedTest,
    SamplingPlan,
)

NAMES = {1: "tumour"}
ITEM = AttemptItem(item_id=1, places=[0], present=[1], is_check=False)


def numbers(pattern, text):
    found = re.search(pattern.replace("#", r"(\d[\d,]*(?:\.\d+)?)"), text)
    return found and [float(part.replace(",", "")) for part in found.groups()]


@st.composite
def attempts(draw, most_wrong):
    """Concluded by the real test, on checks that are wrong up to so many times the limit."""
    items, error = draw(st.integers(40, 3000)), draw(st.sampled_from([0.02, 0.05, 0.1, 0.2]))
    rng, finding_id = (
        np.random.default_rng(draw(st.integers(0, 999))),
        draw(st.sampled_from([None, 1])),
    )
    places = rng.choice(items, draw(st.integers(10, min(200, items // 2))), replace=False)
    wrong = rng.random(len(places)) < error * most_wrong * draw(st.integers(0, 10)) / 10
    found = draw(st.lists(st.integers(0, items), max_size=1))
    cut_offs = CutOffTest([items // 2, 3 * items // 4, items], error, 0.05, [n // 2 for n in found])
    missed = (wrong & (rng.random(len(places)) < 0.7))[:, None][:, : len(found)]
    passed, stopped = last_to_pass(cut_offs, places, wrong, missed)
    test = PlannedTest(
        finding_id=finding_id,
        cut_offs=cut_offs,
        levels=[0.9, 0.8, 0.7],
        places=places.tolist(),
        check_levels=[],
        found=[(1, n) for n in found],
    )
    plan = SamplingPlan(
        version_id=1,
        items=items,
        error=error,
        risk=0.05,
        spent=0.05,
        least_dice=None,
        measure="probability",
        is_blind=True,
        check_ids=places.tolist(),
        tests=[test],
    )
    state = AttemptState.PASSED if passed else AttemptState.FAILED
    return GuaranteeAttempt(1, plan, state, [passed], [stopped])


@settings(max_examples=150, deadline=None)
@given(attempts(2).filter(lambda attempt: not attempt.passed[0]))
def test_a_failure_names_a_bound_beyond_the_limit(attempt):
    text, limit = " ".join(of_failure(attempt, NAMES).lines), 100 * attempt.plan.error
    assert "within" not in text
    if stated := numbers(
        "Up to #% of the others may be, which is more than your limit of #%", text
    ):
        assert stated[0] > stated[1] == limit
    elif stated := numbers("Up to #% of the others may be, which is too near", text):
        assert 0.9 * limit < stated[0] <= limit
    elif stated := numbers("in up to # others. Your limit is #", text):
        assert stated[0] > stated[1]
    else:
        assert "unevenly" in text
    if "More of them would help" in text:
        errors, checks = numbers("# of # spot checks", text)
        assert 100 * errors / checks < limit


@settings(max_examples=150, deadline=None)
@given(attempts(0.4).filter(lambda attempt: attempt.passed[0]), st.data())
def test_a_guarantee_s_figures_agree_or_it_has_ended(attempt, data):
    (bound,), (test,) = attempt.passed, attempt.plan.tests
    answered = data.draw(st.integers(0, min(bound.unchecked, 3 * bound.most_wrong + 3)))
    mistakes = data.draw(st.integers(0, min(answered, bound.most_wrong + 2)))
    misses = [data.draw(st.integers(0, mistakes)) for _ in test.found]
    covered = CoveredAnswers(
        test=test,
        bound=bound,
        is_supported=True,
        check_wrong=[],
        waiting=[ITEM] * (count := bound.unchecked - answered),
        accepted=[],
        answered=answered,
        mistakes=mistakes,
        misses=misses,
    )
    said = of_guarantee(GuaranteeStanding(attempt, [covered]), NAMES, 10, 1)
    text, limit = " ".join(said.lines), 100 * attempt.plan.error
    if mistakes > bound.most_wrong or np.greater(misses, bound.most_missed).any():
        assert "disproved" in said.headline
    elif "used up" in said.headline:
        assert "as many as it allowed" in text and "more than" not in text
    elif "too few" in said.headline:
        assert numbers("found # mistakes? in # of", text) == [mistakes, answered]
        assert numbers("covers only #", text) == [count]
        earlier = GuaranteeStanding(replace(attempt, state=AttemptState.DISPROVED), [covered])
        assert "within the limit" not in " ".join(of_guarantee(earlier, NAMES, 10, 1).lines)
    assert not re.search(r"(?<![\d,.])1 (were|items|mistakes|answers|times)", text)
    if not said.cut_offs:
        assert not said.acceptable and "confidence" not in text
        return
    (share,), (cut_off,) = numbers("at most #% are wrong", text), said.cut_offs
    assert 100 * cut_off.most_wrong / count <= share + 1e-9 and share <= 1.25 * limit + 0.1
    assert (share > limit) == ("fewer answers, so the share" in text) and (
        answered or share == limit
    )
    assert all(0 <= k.most_missed <= min(cut_off.most_wrong, k.found) for k in cut_off.missed)
    faultless = replace(covered, mistakes=0, misses=[0] * len(misses))
    assert (
        said.cut_offs
        == of_guarantee(GuaranteeStanding(attempt, [faultless]), NAMES, 10, 1).cut_offs
    )
