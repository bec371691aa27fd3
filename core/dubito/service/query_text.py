"""Why the Label queue asks for an item, in words that give no answer of the model away."""

from typing import NamedTuple

from dubito.study.records import Item
from dubito.study.vocabulary import SelectionReason


class Reason(NamedTuple):
    brief: str
    """For a row of the queue."""
    line: str


_REASONS = {
    SelectionReason.FIRST: Reason("To do", "Chosen at random."),
    SelectionReason.DOUBT: Reason("Model unsure", "Chosen because the model is least sure of it."),
    SelectionReason.COVERAGE: Reason(
        "Typical", "Chosen because it stands for many others that have no label."
    ),
    SelectionReason.NEW_KIND: Reason("New kind", "Chosen because nothing like it has a label yet."),
    SelectionReason.DOUBT_OF_KIND: Reason(
        "Model unsure", "Chosen because the model is unsure of it, and others look like it."
    ),
    SelectionReason.DOUBT_OF_NEW_KIND: Reason(
        "New kind", "Chosen because the model is unsure of it, and nothing like it has a label."
    ),
    SelectionReason.RARE: Reason(
        "Rare class?", "Chosen because it may show a class that has few labels."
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
