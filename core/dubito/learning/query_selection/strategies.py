"""The ways to choose the train items that would teach the model most."""

import numpy as np

from dubito.learning.query_selection.coverage import cover
from dubito.learning.tasks.registry import TASKS
from dubito.study.settings import Strategy
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split

_DRAWN = 500
_DOUBTFUL = 100
_MAX_TAUGHT = 1000


def select_queries(study: Study, count: int) -> list[tuple[int, SelectionReason]]:
    """Open train items by the study's strategy, and at random where that has too few."""
    strategy, chosen = study.settings.strategy, {}
    if strategy == Strategy.COVERAGE:
        chosen = _covering(study, count)
    elif strategy != Strategy.RANDOM:
        chosen = dict.fromkeys(study.queues.top_by_query_score(count), SelectionReason.DOUBT)
    for item_id in study.queues.drawn_at_random(Split.TRAIN, 2 * count):
        chosen.setdefault(item_id, SelectionReason.FIRST)
    return list(chosen.items())[:count]


def coverage_pool(study: Study) -> tuple[list[int], list[int]]:
    """The items to choose from, and those that teach already or soon will."""
    drawn = study.queues.drawn_at_random(Split.TRAIN, _DRAWN)
    drawn += study.queues.top_by_query_score(_DOUBTFUL)
    return list(dict.fromkeys(drawn)), study.queues.labelled_or_queued(_MAX_TAUGHT)


def _covering(study: Study, count: int) -> dict[int, SelectionReason]:
    task = TASKS[study.settings.task]
    candidates, taught = coverage_pool(study)
    embeddings = task.stored_embeddings(study, [*candidates, *taught])
    if not (candidates := [item_id for item_id in candidates if item_id in embeddings]):
        return {}
    points = np.array([embeddings[k] for k in (*candidates, *taught) if k in embeddings])
    doubt = _relative_doubt(study, candidates)
    choices = cover(task.similarity(points), doubt, count, task.focus, task.quota)
    rare = task.may_be_rare(study, [candidates[choice.row] for choice in choices])
    reasons = {}
    for row, is_new in choices:
        if candidates[row] in rare:
            reason = SelectionReason.RARE
        elif doubt[row] > 1:
            reason = SelectionReason.DOUBT_OF_NEW_KIND if is_new else SelectionReason.DOUBT_OF_KIND
        else:
            reason = SelectionReason.NEW_KIND if is_new else SelectionReason.COVERAGE
        reasons[candidates[row]] = reason
    return reasons


def _relative_doubt(study: Study, item_ids: list[int]) -> np.ndarray:
    """Query scores over their version's mean, since an early version doubts everything more."""
    scores = study.scores.query_scores(item_ids)
    versions, doubt = np.array([scores.get(k, (0, np.nan)) for k in item_ids]).T
    doubt = doubt.clip(0)
    for version in np.unique(versions):
        doubt[versions == version] /= doubt[versions == version].mean() or 1
    return doubt
