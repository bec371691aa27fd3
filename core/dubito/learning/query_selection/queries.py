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
    last_split, since_check = study.queues.last_check()
    is_audits_turn = last_split is not Split.AUDIT
    selected = select_queries(study, wanted)
    # A demo's held-out labels come with it, and an image from its audience must show the model.
    checks = 0 if study.settings.synthetic_images else wanted
    audit, tune = (study.checks.due(s, checks) for s in (Split.AUDIT, Split.TUNE))
    chosen: list[tuple[int, SelectionReason]] = []
    while len(chosen) < wanted and (selected or audit or tune):
        since_check += 1
        if (audit or tune) and (since_check >= RANDOM_EVERY or not selected):
            held_out = (audit or tune) if is_audits_turn else (tune or audit)
            chosen.append((held_out.pop(0), SelectionReason.RANDOM))
            is_audits_turn, since_check = not is_audits_turn, 0
        else:
            chosen.append(selected.pop(0))
    study.queues.ask(chosen)
