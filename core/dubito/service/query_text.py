"""Why the Label queue asks for an item, in words that give no answer of the model away.

A reason is stored when the item is chosen and the model moves on, so the words are in the past.
Only the latest labels are compared with an item.
"""

from typing import NamedTuple

from dubito.study.records import Item
from dubito.study.vocabulary import SelectionReason


class Reason(NamedTuple):
    brief: str
    """For a row of the queue."""
    line: str


_REASONS = {
    SelectionReason.FIRST: Reason("To do", "Chosen at random."),
    SelectionReason.DOUBT: Reason(
        "Model unsure", "Chosen because the model was least sure of it then."
    ),
    SelectionReason.COVERAGE: Reason(
        "Typical", "Chosen because it stood for many others that had no label."
    ),
    SelectionReason.NEW_KIND: Reason("New kind", "Chosen because no recent label was like it."),
    SelectionReason.DOUBT_OF_KIND: Reason(
        "Model unsure", "Chosen because the model was unsure of it then, and others look like it."
    ),
    SelectionReason.DOUBT_OF_NEW_KIND: Reason(
        "New kind",
        "Chosen because the model was unsure of it then, and no recent label was like it.",
    ),
    SelectionReason.RARE: Reason(
        "Rare class?", "Chosen because it may show a class that had few labels."
    ),
    SelectionReason.RANDOM: Reason(
        "Random check", "Drawn at random, to measure the model and not to teach it."
    ),
}
_WITHHELD = Reason("To do", "Chosen to teach the model, whose opinion is hidden.")


def why_chosen(item: Item) -> Reason | None:
    """None for an item that the Label queue has not asked for."""
    if item.query not in _REASONS:
        return None
    is_random = item.query in (SelectionReason.FIRST, SelectionReason.RANDOM)
    return _WITHHELD if item.hides_model and not is_random else _REASONS[item.query]
