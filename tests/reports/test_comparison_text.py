from types import SimpleNamespace

import pytest

from dubito.evaluation.version_comparison import Comparison, _is_beyond_chance
from dubito.learning.task import Quality
from dubito.reports.comparison_text import verdict
from dubito.study.settings import Settings


@pytest.mark.parametrize(
    ("means", "is_beyond_chance", "words"),
    [
        ((0.838, 0.842), True, "is 0.84 for both versions, so no gain"),
        ((0.80, 0.84), False, "was 0.80 and is now 0.84. That could be chance"),
        ((0.80, 0.84), True, "rose from 0.80 to 0.84"),
        ((0.84, 0.80), True, "fell from 0.84 to 0.80"),
        (None, False, "no gain is measured"),
    ],
)
def test_only_a_measured_gain_is_called_one(means, is_beyond_chance, words):
    assert words in verdict(Comparison((), (), [], 20, means, is_beyond_chance), Settings())


@pytest.mark.parametrize(
    ("mended", "spoiled", "patients", "is_beyond"),
    [(4, 0, 80, False), (8, 0, 80, True), (12, 6, 80, False), (8, 0, 2, False)],
)
def test_a_few_mended_answers_or_patients_could_be_chance(mended, spoiled, patients, is_beyond):
    rights = [(0, 1)] * mended + [(1, 0)] * spoiled + [(1, 1)] * 60
    qualities = [[Quality(right, 0) for right in both] for both in rights]
    labels = [SimpleNamespace(group_id=k % patients) for k in range(len(rights))]
    assert _is_beyond_chance(qualities, labels) == is_beyond
