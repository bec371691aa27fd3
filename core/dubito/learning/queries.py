"""Choosing what the Label queue asks for."""

from collections.abc import Collection

import numpy as np

from dubito.study.queues import Filter
from dubito.study.study import Study
from dubito.study.vocabulary import Choice, Split

QUEUE_LENGTH = 15
IN_HAND = 3
"""The head of the queue, which is never reshuffled."""
RANDOM_EVERY = 5
_CANDIDATES = 500
_LEAST_TISSUE = 0.25
"""A field that is mostly glass is asked for last."""


def choose_queries(study: Study, afresh: bool = False, keep: Collection[int] = ()) -> None:
    """Fill the Label queue. `afresh` first withdraws what is neither in hand, begun nor kept."""
    waiting = study.items.several(study.queues.label(Filter()))
    if afresh:
        idle = [item.id for item in waiting[IN_HAND:] if not item.has_draft and item.id not in keep]
        study.queues.ask([], withdraw=idle)
        waiting = [item for item in waiting if item.id not in idle]
    wanted = QUEUE_LENGTH - len(waiting)
    if wanted <= 0:
        return
    asked, asked_at_random = study.queues.asked()
    teachers = _teachers(study, wanted, np.random.default_rng([study.settings.seed, asked]))
    audit, tune = (study.queues.drawn_at_random(s, wanted) for s in (Split.AUDIT, Split.TUNE))
    chosen: list[tuple[int, Choice]] = []
    while len(chosen) < wanted and (teachers or audit or tune):
        random_is_due = (asked + len(chosen) + 1) // RANDOM_EVERY > asked_at_random
        if (audit or tune) and (random_is_due or not teachers):
            held_out = (audit or tune) if asked_at_random % 2 == 0 else (tune or audit)
            chosen.append((held_out.pop(0), Choice.RANDOM))
            asked_at_random += 1
        else:
            chosen.append(teachers.pop(0))
    study.queues.ask(chosen)


def _teachers(study: Study, count: int, rng: np.random.Generator) -> list[tuple[int, Choice]]:
    """Train items by −ln(rank) plus Gumbel noise, then unscored ones at random.

    The least confident items tend to be alike, and the noise keeps the batch varied.
    """
    ranked = study.queues.best_teachers(_CANDIDATES, _LEAST_TISSUE)
    noisy = rng.gumbel(size=len(ranked)) - np.log(np.arange(1, len(ranked) + 1))
    chosen = {ranked[k]: Choice.DOUBT for k in np.argsort(-noisy)[:count]}
    for least_tissue in (_LEAST_TISSUE, 0):
        for item_id in study.queues.drawn_at_random(Split.TRAIN, 2 * count, least_tissue):
            chosen.setdefault(item_id, Choice.FIRST)
    return list(chosen.items())[:count]
