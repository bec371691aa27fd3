from types import SimpleNamespace

import pytest

from dubito.service.confidence_text import ForecastText, rank_words
from dubito.service.session import Session
from dubito.study.records import ItemScore


@pytest.mark.parametrize(
    ("quality", "count", "words"),
    [
        (0.85, 80, "About 12 of 80 nuclei need correcting"),
        (0.716, 1369, "About 390 of 1,369 nuclei need correcting"),
        (0.9, 10, "About 1 of 10 nuclei needs correcting"),
        (0.97, 9, "9 nuclei found, probably with nothing to correct"),
        (0.4, 1, "1 nucleus found, with some doubt"),
        (0.95, 0, "No nuclei found, and none likely"),
        (0.2, 0, "No nuclei found, but some may be missed"),
        (0.999, None, "Likely overlap with a person’s outline: 99%"),
        (None, None, ""),
    ],
)
def test_a_forecast_in_words(quality, count, words):
    score = ItemScore(0.9, 0, [], expected_quality=quality, object_count=count)
    assert ForecastText(of_nuclei=True, has_classes=False, is_checked=True).words(score) == words


def test_a_forecast_does_not_reassure_beyond_what_it_knows():
    text = ForecastText(of_nuclei=False, has_classes=True, is_checked=False)
    assert "No forecast until" in text.words(ItemScore(0.9, 0, [], expected_quality=0.93))
    torn_between_classes = ItemScore(0.53, 0, [], expected_quality=0.98, object_count=13)
    assert text.words(torn_between_classes) == "13 objects found, with some doubt"


@pytest.mark.parametrize(
    ("rank", "words"),
    [
        ((1, 1), ""),
        ((1, 40), "least sure of 40"),
        ((3, 40), "3rd least sure of 40"),
        ((12, 40), "12th least sure of 40"),
        ((1979, 2000), "22nd surest of 2,000"),
        ((40, 40), "surest of 40"),
    ],
)
def test_a_rank_is_counted_from_the_nearer_end(rank, words):
    session = Session(SimpleNamespace(scores=SimpleNamespace(rank=lambda *_: rank)))
    assert rank_words(session, 1, 0.5) == words
