"""The overview's table: a row for each item, held as columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from dubito.service.overview.answers import BriefAnswer, Tag
from dubito.study.vocabulary import ItemState, Origin, Split

T = TypeVar("T")
_NUMBER = re.compile(r"\d+")
_LONGEST_NUMBER = 20


class OverviewColumn(Enum):
    NAME = auto()
    LABEL = auto()
    PREDICTION = auto()
    DHC = auto()
    STATE = auto()
    RATER = auto()
    ORIGIN = auto()
    PATIENT = auto()
    SPLIT = auto()


def natural_order(text: str | None) -> str | None:
    """A key by which "scan 2" comes before "scan 10". None for a blank."""
    padded = _NUMBER.sub(lambda digits: digits[0].zfill(_LONGEST_NUMBER), text or "")
    return padded.casefold() or None


@dataclass(frozen=True, eq=False)
class Categorical(Generic[T]):
    """A column as its distinct values, and each row's place among them."""

    codes: np.ndarray
    values: Sequence[T]
    key: Callable[[T], Any]
    """What a value is sorted by, or None if it is blank."""

    def __getitem__(self, row: int) -> T:
        return self.values[self.codes[row]]

    def where(self, is_wanted: Callable[[T], bool]) -> np.ndarray:
        return np.fromiter(map(is_wanted, self.values), bool, len(self.values))[self.codes]

    def counts(self, rows: np.ndarray | slice = slice(None)) -> list[tuple[T, int]]:
        """Of the values that these rows have."""
        found = np.bincount(self.codes[rows])
        return [(self.values[code], int(found[code])) for code in np.flatnonzero(found).tolist()]

    @cached_property
    def ranks(self) -> np.ndarray:
        """Of each row, and NaN for a blank."""
        keys = list(map(self.key, self.values))
        places = {key: place for place, key in enumerate(sorted(set(keys) - {None}))}
        return np.array([places.get(key, np.nan) for key in keys], float)[self.codes]


@dataclass(frozen=True, kw_only=True, eq=False)
class OverviewTable:
    """It holds nothing that would sway a blind answer, so no order or filter can give that away."""

    ids: np.ndarray
    """Ascending."""
    name: Categorical[str]
    """Of the image, as searches compare it."""
    patient: Categorical[str]
    split: Categorical[Split]
    state: Categorical[ItemState]
    label: Categorical[BriefAnswer]
    revision_ids: np.ndarray
    """Of the label, or 0."""
    rater: Categorical[str]
    origin: Categorical[Origin | None]
    prediction: Categorical[BriefAnswer]
    dhc: np.ndarray
    """NaN where there is none to show."""
    is_stale: np.ndarray
    """Whether another version than the one in use gave the prediction."""
    disagrees: np.ndarray
    """Whether the label and the prediction differ."""
    unmeasured_ids: np.ndarray
    """The items whose labels' areas are still to be measured."""

    def __len__(self) -> int:
        return len(self.ids)

    def sort_key(self, column: OverviewColumn) -> np.ndarray:
        """NaN for a blank."""
        return (
            self.dhc if column is OverviewColumn.DHC else getattr(self, column.name.lower()).ranks
        )

    def prepare_sorting(self) -> None:
        """Names take a moment to put in order, so a window has that done in the background."""
        for column in OverviewColumn:
            self.sort_key(column)


def tag_counts(answers: Categorical[BriefAnswer], rows: np.ndarray) -> Counter[Tag]:
    counts: Counter[Tag] = Counter()
    for answer, count in answers.counts(rows):
        for tag in answer.tags:
            counts[tag] += count
    return counts
