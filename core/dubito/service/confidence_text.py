"""What a DHC means to a person: the item's rank in the study, and the work that is forecast."""

from dubito.service.session import Session
from dubito.study.records import Item, ItemScore

_FEW_OBJECTS = 3
_LIKELY = 0.75


def rank_words(session: Session, item_id: int, dhc: float) -> str:
    """Such as "3rd least sure of 120". Empty while no other item has a score."""
    rank, count = session.study.scores.rank(item_id, dhc)
    if count == 1:
        return ""
    place, end = (rank, "least sure") if 2 * rank <= count + 1 else (count + 1 - rank, "surest")
    return f"{end} of {count:,}" if place == 1 else f"{_ordinal(place)} {end} of {count:,}"


def forecast_words(score: Item | ItemScore, of_nuclei: bool) -> str:
    """Such as "About 12 of 80 nuclei need correcting". Empty where there is no forecast."""
    quality, count = score.expected_quality, score.object_count
    one, many = ("nucleus", "nuclei") if of_nuclei else ("object", "objects")
    if quality is None:
        return ""
    if score.dhc == 0:
        return "The model could not judge this image"
    if score.unfamiliar:
        return "No forecast: the model has learned from nothing like this image"
    if count is None:
        return f"Likely overlap with a person’s outline: {min(quality, 0.99):.0%}"
    if count == 0:
        return f"No {many} found, " + (
            "and none likely" if quality >= _LIKELY else "but some may be missed"
        )
    wrong, found = round((1 - quality) * count), f"{count:,} {one if count == 1 else many}"
    if count <= _FEW_OBJECTS or wrong == 0:
        outlook = "probably with nothing to correct" if quality >= _LIKELY else "with some doubt"
        return f"{found} found, {outlook}"
    wrong = min(count, round(wrong, 2 - len(str(wrong))))  # Two figures are more than it knows.
    return f"About {wrong:,} of {found} {'needs' if wrong == 1 else 'need'} correcting"


def _ordinal(number: int) -> str:
    last = 0 if number % 100 in (11, 12, 13) else number % 10
    return f"{number:,}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"
