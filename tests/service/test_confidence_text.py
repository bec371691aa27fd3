from types import SimpleNamespace

import pytest

from dubito.service.confidence_text import forecast_words, rank_words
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
    score = ItemScore(0.5, 0, [], expected_quality=quality, object_count=count)
    assert forecast_words(score, of_nuclei=True) == words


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
    session = SimpleNamespace(study=SimpleNamespace(scores=SimpleNamespace(rank=lambda *_: rank)))
    assert rank_words(session, 1, 0.5) == words
