"""What a DHC means to a person: the item's rank in the study, and the work that is forecast."""

from dataclasses import dataclass

from dubito.service.session import Session
from dubito.service.team.visibility import seen_items
from dubito.service.use_case import Access, use_case
from dubito.study.records import Item, ItemScore

_FEW_OBJECTS = 3
_LIKELY = 0.75
_MIN_CHECKS = 3


@use_case(access=Access.KEPT)
def rank_words(session: Session, item_id: int, dhc: float) -> str:
    """Such as "3rd least sure of 120". Empty while no other item has a score."""
    if session.member and any(item.hides_model for item in seen_items(session, [item_id])):
        return ""
    rank, count = session.study.scores.rank(item_id, dhc)
    if count == 1:
        return ""
    place, end = (rank, "least sure") if 2 * rank <= count + 1 else (count + 1 - rank, "surest")
    return f"{end} of {count:,}" if place == 1 else f"{_ordinal(place)} {end} of {count:,}"


@use_case(access=Access.KEPT)
def is_checked(session: Session) -> bool:
    """Whether enough blind checks have corrected the forecast of the version in use."""
    active = session.study.versions.active()
    return active is not None and len(active.figures.recalibrated_on) >= _MIN_CHECKS


@dataclass(frozen=True)
class ForecastText:
    of_nuclei: bool
    has_classes: bool
    """The forecast knows only of outlines, and not of a wrong class."""
    is_checked: bool

    @classmethod
    def of(cls, session: Session) -> "ForecastText":
        return cls(session.settings.is_of_nuclei, len(session.classes) > 1, is_checked(session))

    def words(self, score: Item | ItemScore) -> str:
        """Such as "About 12 of 80 nuclei need correcting". Empty where there is no forecast."""
        quality, count = score.expected_quality, score.object_count
        if quality is None:
            return ""
        if not score.dhc:
            return "The model could not judge this image"
        if score.unfamiliar:
            return "No forecast: the model has learned from nothing like this image"
        if count is not None:
            return self._of_objects(quality, count, min(quality, score.dhc) >= _LIKELY)
        if not self.is_checked:
            return "No forecast until a few random checks are answered"
        return f"Likely overlap with a person’s outline: {min(quality, 0.99):.0%}"

    def _of_objects(self, quality: float, count: int, is_sure: bool) -> str:
        one, many = ("nucleus", "nuclei") if self.of_nuclei else ("object", "objects")
        if count == 0:
            return f"No {many} found, " + (
                "and none likely" if is_sure else "but some may be missed"
            )
        wrong, found = round((1 - quality) * count), f"{count:,} {one if count == 1 else many}"
        if count <= _FEW_OBJECTS or wrong == 0:
            outlook = "probably with nothing to correct" if is_sure else "with some doubt"
            return f"{found} found, {outlook}"
        wrong = min(count, round(wrong, 2 - len(str(wrong))))  # Two figures are more than it knows.
        need = "needs" if wrong == 1 else "need"
        work = "a better outline" if self.has_classes else "correcting"
        return f"About {wrong:,} of {found} {need} {work}"


def _ordinal(number: int) -> str:
    last = 0 if number % 100 in (11, 12, 13) else number % 10
    return f"{number:,}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"
