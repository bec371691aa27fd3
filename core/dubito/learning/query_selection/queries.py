"""Choosing what the Label queue asks for."""

from collections.abc import Collection

from dubito.learning.query_selection.strategies import select_queries
from dubito.study.ranking.queues import Filter
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split

QUEUE_LENGTH = 15
IN_HAND = 3
"""The head of the queue, which is never reshuffled."""
RANDOM_EVERY = 5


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
    selected = select_queries(study, wanted)
    audit, tune = (study.queues.drawn_at_random(s, wanted) for s in (Split.AUDIT, Split.TUNE))
    chosen: list[tuple[int, SelectionReason]] = []
    while len(chosen) < wanted and (selected or audit or tune):
        random_is_due = (asked + len(chosen) + 1) // RANDOM_EVERY > asked_at_random
        if (audit or tune) and (random_is_due or not selected):
            held_out = (audit or tune) if asked_at_random % 2 == 0 else (tune or audit)
            chosen.append((held_out.pop(0), SelectionReason.RANDOM))
            asked_at_random += 1
        else:
            chosen.append(selected.pop(0))
    study.queues.ask(chosen)
