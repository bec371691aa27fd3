"""Choosing what the Label queue asks for."""

from collections.abc import Collection
from contextlib import nullcontext

from dubito.learning.query_selection.strategies import select_queries
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split

QUEUE_LENGTH = 15
IN_HAND = 3
"""The head of the queue, which is never reshuffled."""
RANDOM_EVERY = 5
SPARE_FOR_EACH = 2
"""Member of a team who is at work. To choose many queries takes hardly longer than one."""


def choose_queries(
    study: Study, afresh: bool = False, keep: Collection[int] = (), is_watched: bool = True
) -> None:
    """Fill the Label queue. `afresh` first withdraws what is neither in hand, begun nor kept.

    If nobody watches the queue, what was drawn at random for want of a model is not in hand.
    """
    with study.queues.refilling if afresh else nullcontext():
        _fill(study, afresh, keep, is_watched)


def _fill(study: Study, afresh: bool, keep: Collection[int], is_watched: bool) -> None:
    waiting = study.queues.unleased()
    if afresh:
        asked = study.items.several(waiting)
        held = [k for k in asked[:IN_HAND] if is_watched or k.query is not SelectionReason.FIRST]
        idle = [k.id for k in asked if not (k in held or k.has_draft or k.id in keep)]
        study.queues.ask([], withdraw=idle)
        waiting = [item.id for item in asked if item.id not in idle]
    if len(waiting) >= QUEUE_LENGTH:
        return
    wanted = QUEUE_LENGTH + SPARE_FOR_EACH * study.leases.holder_count() - len(waiting)
    last_split, since_check = study.queues.last_check()
    is_audits_turn = last_split is not Split.AUDIT
    selected = select_queries(study, wanted)
    checks = wanted if study.settings.asks_for_checks and not study.settings.synthetic_images else 0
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
