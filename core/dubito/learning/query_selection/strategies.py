"""The ways to choose the train items that would teach the model most."""

import numpy as np

from dubito.learning.tasks.registry import TASKS
from dubito.study.settings import Strategy
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split

_DRAWN = 500
_MAX_TAUGHT = 1000
_MIN_TISSUE = 0.25
"""A field that is mostly glass is asked for last."""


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
    if count := TASKS[study.settings.task].doubtful_candidates:
        drawn += study.queues.top_by_query_score(count, _MIN_TISSUE)
    return list(dict.fromkeys(drawn)), study.queues.labelled_or_queued(_MAX_TAUGHT)


def _covering(study: Study, count: int) -> list[int]:
    task = TASKS[study.settings.task]
    candidates, taught = coverage_pool(study)
    embeddings = task.stored_embeddings(study, [*candidates, *taught])
    if not (candidates := [item_id for item_id in candidates if item_id in embeddings]):
        return []
    points = np.array([embeddings[k] for k in (*candidates, *taught) if k in embeddings])
    return [candidates[k] for k in task.cover(study, candidates, points, count)]
