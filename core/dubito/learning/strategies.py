"""The ways to choose the train items that would teach the model most."""

import numpy as np

from dubito.study.settings import Strategy
from dubito.study.study import Study
from dubito.study.vocabulary import Choice, Split

_DRAWN = 500
_MOST_DOUBTFUL = 100
_MOST_TAUGHT = 1000
_LEAST_TISSUE = 0.25
"""A field that is mostly glass is asked for last."""
_HEAD_START = 0.5


def choose_teachers(study: Study, count: int) -> list[tuple[int, Choice]]:
    """Open train items by the study's strategy, and at random where that has too few."""
    strategy, chosen = study.settings.strategy, {}
    if strategy == Strategy.COVERAGE:
        chosen = dict.fromkeys(_covering(study, count), Choice.COVERAGE)
    elif strategy != Strategy.RANDOM:
        chosen = dict.fromkeys(study.queues.best_teachers(count, _LEAST_TISSUE), Choice.DOUBT)
    for least_tissue in (_LEAST_TISSUE, 0):
        for item_id in study.queues.drawn_at_random(Split.TRAIN, 2 * count, least_tissue):
            chosen.setdefault(item_id, Choice.FIRST)
    return list(chosen.items())[:count]


def coverage_pool(study: Study) -> tuple[list[int], list[int]]:
    """The items to choose from, and those that teach already or soon will."""
    drawn = study.queues.drawn_at_random(Split.TRAIN, _DRAWN, _LEAST_TISSUE)
    doubtful = study.queues.best_teachers(_MOST_DOUBTFUL, _LEAST_TISSUE)
    return list(dict.fromkeys([*drawn, *doubtful])), study.queues.taught(_MOST_TAUGHT)


def _covering(study: Study, count: int) -> list[int]:
    candidates, taught = coverage_pool(study)
    looks = study.looks.of([*candidates, *taught])
    if not (candidates := [item_id for item_id in candidates if item_id in looks]):
        return []
    scores = study.scores.query_scores(candidates)
    doubt = np.array([scores.get(item_id, np.nan) for item_id in candidates])
    ours = np.array([looks[item_id] for item_id in candidates])
    theirs = np.array([looks[k] for k in taught if k in looks]).reshape(-1, ours.shape[1])
    return [candidates[k] for k in cover(ours, theirs, doubt, count)]


def cover(candidates: np.ndarray, taught: np.ndarray, doubt: np.ndarray, count: int) -> list[int]:
    """Choose rows of `candidates`, one by one, that most reduce the error expected over them all.

    An item's error is taken to be its `doubt` (NaN if unknown) now, and to fall as 1 / (n + ½)
    with the number n of labelled items that look like it. So each kind of item gets labels by
    how common and how doubtful it is, and a lone oddity gets none.
    """
    apart = _distances(candidates, candidates)
    width = max(float(np.median(apart)) / 2, 0.3)
    alike = np.exp(-((apart / width) ** 2))
    seen = _HEAD_START + np.exp(-((_distances(candidates, taught) / width) ** 2)).sum(1)
    known = np.isfinite(doubt)
    if known.any():
        # An unscored item takes after the scored ones that it resembles.
        weights = alike[:, known] + 1e-3
        doubt = np.where(known, doubt, weights @ doubt[known] / weights.sum(1))
        stake = doubt * seen
    else:
        stake = np.ones(len(candidates))
    stake, seen = stake.astype(np.float32), seen.astype(np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        left = (1 / (seen + alike)) @ stake
        left[chosen] = np.inf
        chosen.append(int(left.argmin()))
        seen += alike[chosen[-1]]
    return chosen


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squares = (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T
    return np.sqrt(squares.clip(0)).astype(np.float32)
