"""The colours of the map's dots, and their legend. No two look alike with colour blindness."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

import numpy as np

from dubito.service.overview.answers import AnswerKind, BriefAnswer
from dubito.service.overview.table import Categorical, OverviewTable
from dubito.study.records import StudyClass

_OKABE_ITO = "#56b4e9", "#e69f00", "#009e73", "#f0e442", "#cc79a7", "#0072b2", "#d55e00"
_OTHER, _NONE = "#ffffff", "#5b6470"
_VIRIDIS = "#fde725", "#7ad151", "#22a884", "#2a788e", "#46508f"
"""The least sure items are the brightest."""
_BANDS = 0.05, 0.15, 0.35, 0.65
"""The shares of the items at which a band of DHC ends."""


class ColourBy(Enum):
    LABEL = "label"
    PREDICTION = "prediction"
    DOUBT = "doubt"


@dataclass(frozen=True, eq=False)
class DotColours:
    legend: list[tuple[str, str]]
    """Words and a colour. The last is for the items that have nothing to be coloured by."""
    entries: np.ndarray
    """For each row of the table, its place in the legend."""


def dot_colours(
    table: OverviewTable, by: ColourBy, classes: Sequence[StudyClass], nothing: str
) -> DotColours:
    """`nothing` is the word for an answer that finds none of the classes."""
    if by is ColourBy.DOUBT:
        return _by_doubt(table.dhc)
    answers = table.label if by is ColourBy.LABEL else table.prediction
    named = _commonest(table, classes)
    names = {c.id: c.name for c in classes}
    legend = [
        (" + ".join(names[k] for k in present) or nothing, colour)
        for present, colour in zip(named, _OKABE_ITO, strict=False)
    ]
    blank = "No label" if by is ColourBy.LABEL else "No prediction to show"
    legend += [("All the rest", _OTHER), (blank, _NONE)]
    places: dict[object, int] = {present: place for place, present in enumerate(named)}

    def entry(answer: BriefAnswer) -> int:
        return places.get(_group(answer), len(named)) if answer.is_given else len(named) + 1

    return DotColours(legend, np.array(list(map(entry, answers.values)), int)[answers.codes])


def _group(answer: BriefAnswer) -> tuple[int, ...] | None:
    return answer.present if answer.present or AnswerKind.NOTHING in answer.tags else None


def _commonest(table: OverviewTable, classes: Sequence[StudyClass]) -> list[tuple[int, ...]]:
    """The sets of classes that get a colour, the same for labels and for predictions."""
    counts = _group_counts(table.label) + _group_counts(table.prediction)
    singles = [(c.id,) for c in classes]
    if len(counts.keys() | singles) <= len(_OKABE_ITO):  # Each class then keeps its colour.
        return [*singles, *sorted(counts.keys() - singles)]
    return sorted(present for present, _ in counts.most_common(len(_OKABE_ITO)))


def _group_counts(answers: Categorical[BriefAnswer]) -> Counter[tuple[int, ...]]:
    counts: Counter[tuple[int, ...]] = Counter()
    for answer, count in answers.counts():
        if (group := _group(answer)) is not None:
            counts[group] += count
    return counts


def _by_doubt(dhc: np.ndarray) -> DotColours:
    is_known, shown = np.isfinite(dhc), dhc.round(3)
    edges = np.unique(np.quantile(shown[is_known], _BANDS).round(3) if is_known.any() else ())
    words = [f"Confidence {low:.3f} to {high:.3f}" for low, high in pairwise([0, *edges, 1])]
    colours = [_VIRIDIS[k] for k in np.linspace(0, len(_VIRIDIS) - 1, len(words)).astype(int)]
    entries = np.where(is_known, np.searchsorted(edges, shown, "right"), len(words))
    return DotColours([*zip(words, colours, strict=True), ("No prediction", _NONE)], entries)
