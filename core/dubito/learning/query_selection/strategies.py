"""The ways to choose the train items that would teach the model most."""

import numpy as np

from dubito.learning.query_selection.embeddings import condensed, embeddings_of
from dubito.study.settings import Strategy
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split

_DRAWN = 500
_MAX_DOUBTFUL = 100
_MAX_TAUGHT = 1000
_MIN_TISSUE = 0.25
"""A field that is mostly glass is asked for last."""
_UNLIKE = 0.05
_NEAR_DUPLICATE = 0.02
_MIN_OF_A_KIND = 2.5
_MIN_SHARE_OF_A_KIND = 0.005
_NEAR = 0.3
"""The squared distance at which two directions are 1 / e alike."""


def select_queries(study: Study, count: int) -> list[tuple[int, SelectionReason]]:
    """Open train items by the study's strategy, and at random where that has too few."""
    strategy, chosen = study.settings.strategy, {}
    if strategy == Strategy.COVERAGE:
        chosen = dict.fromkeys(_covering(study, count), SelectionReason.COVERAGE)
    elif strategy != Strategy.RANDOM:
        chosen = dict.fromkeys(
            study.queues.top_by_query_score(count, _MIN_TISSUE), SelectionReason.DOUBT
        )
    for least_tissue in (_MIN_TISSUE, 0):
        for item_id in study.queues.drawn_at_random(Split.TRAIN, 2 * count, least_tissue):
            chosen.setdefault(item_id, SelectionReason.FIRST)
    return list(chosen.items())[:count]


def coverage_pool(study: Study) -> tuple[list[int], list[int]]:
    """The items to choose from, and those that teach already or soon will."""
    drawn = study.queues.drawn_at_random(Split.TRAIN, _DRAWN, _MIN_TISSUE)
    if study.settings.whole_images:
        drawn += study.queues.top_by_query_score(_MAX_DOUBTFUL, _MIN_TISSUE)
    return list(dict.fromkeys(drawn)), study.queues.labelled_or_queued(_MAX_TAUGHT)


def _covering(study: Study, count: int) -> list[int]:
    candidates, taught = coverage_pool(study)
    looks = embeddings_of(study, [*candidates, *taught])
    if not (candidates := [item_id for item_id in candidates if item_id in looks]):
        return []
    points = np.array([looks[k] for k in (*candidates, *taught) if k in looks])
    if study.settings.whole_images:
        scores = study.scores.query_scores(candidates)
        doubt = np.array([scores.get(item_id, np.nan) for item_id in candidates])
        points = condensed(points)
        chosen = cover_doubt(points[: len(candidates)], points[len(candidates) :], doubt, count)
    else:
        chosen = cover_kinds(points[: len(candidates)], points[len(candidates) :], count)
    return [candidates[k] for k in chosen]


def cover_kinds(candidates: np.ndarray, taught: np.ndarray, count: int) -> list[int]:
    """Choose rows of `candidates`, which are in random order: first one of each kind with no label.

    Beyond that they keep their order, since typical or doubtful masks teach no better than any.
    Near-duplicates of what is taught or chosen come last.
    """
    apart = _distances(candidates, candidates)
    width = max(float(np.median(apart)) / 2, 0.3)
    alike = np.exp(-((apart / width) ** 2))
    nearest = _distances(candidates, taught).min(1, initial=np.inf)
    least = max(_MIN_OF_A_KIND, _MIN_SHARE_OF_A_KIND * len(candidates))
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        is_new = np.exp(-((nearest / width) ** 2)) < _UNLIKE
        is_wanted = is_new & (alike[:, is_new].sum(1) >= least)
        order = np.lexsort((~is_wanted, nearest < _NEAR_DUPLICATE)).tolist()
        chosen.append(next(k for k in order if k not in chosen))
        nearest = np.minimum(nearest, apart[chosen[-1]])
    return chosen


def cover_doubt(
    candidates: np.ndarray, taught: np.ndarray, doubt: np.ndarray, count: int
) -> list[int]:
    """Choose rows of `candidates` that bring the most doubt closer to a label than it was.

    Rows are of length 1. `doubt` is NaN where it is not known.
    """
    alike = np.exp(-(_distances(candidates, candidates) ** 2) / _NEAR)
    reached = np.exp(-(_distances(candidates, taught) ** 2) / _NEAR).max(1, initial=0)
    known = np.isfinite(doubt)
    doubt = np.where(known, doubt, doubt[known].mean() if known.any() else 1).astype(np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gain = (alike - reached).clip(0) @ doubt
        gain[chosen] = -np.inf
        chosen.append(int(gain.argmax()))
        reached = np.maximum(reached, alike[chosen[-1]])
    return chosen


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squares = (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T
    return np.sqrt(squares.clip(0)).astype(np.float32)
