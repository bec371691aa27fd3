import pytest

from dubito.evaluation.version_comparison import Comparison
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
