"""Which of the overview's rows are listed, in what order, and which of them are selected."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from dubito.service.labelling.listeners import Listeners
from dubito.service.overview.answers import Tag
from dubito.service.overview.table import OverviewColumn, OverviewTable, tag_counts
from dubito.service.session import Session
from dubito.study.overview.item_columns import ALIAS
from dubito.study.ranking.filters import as_searched
from dubito.study.vocabulary import ItemState, Origin, Split

ANY_DHC = 0.0, 1.0


@dataclass(frozen=True, kw_only=True)
class OverviewFilter:
    """A listed item meets every condition."""

    label: Tag | None = None
    prediction: Tag | None = None
    disagrees: bool | None = None
    """True for a label and a prediction that differ, and False for two that agree."""
    dhc: tuple[float, float] = ANY_DHC
    state: ItemState | None = None
    rater: str | None = None
    origin: Origin | None = None
    split: Split | None = None
    patient: str = ""
    name: str = ""
    only_ids: frozenset[int] | None = None


class Picking(Enum):
    REPLACE = auto()
    ADD = auto()
    REMOVE = auto()


class Browsing:
    """What the table, the grid and the map share. Only listed items are ever selected."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.listed: Listeners[[]] = Listeners()
        """The table, the filter or the order has changed, and perhaps the selection."""
        self.picked: Listeners[[]] = Listeners()
        self.table: OverviewTable | None = None
        self.filter = OverviewFilter()
        self.order: tuple[OverviewColumn, bool] | None = None
        """The column, and whether it descends. None for the order of adding."""
        self.rows = np.empty(0, int)
        """Of the table: those that are listed, in order."""
        self.is_listed, self.is_selected = np.empty(0, bool), np.empty(0, bool)
        """These two are for each row of the table."""
        self._ids = self._sorted = np.empty(0, int)

    def take(self, table: OverviewTable | None) -> None:
        """None lists nothing for now, and keeps the selection for the next table."""
        self.table = table
        if table is not None:
            self._ids, self.is_selected = table.ids, np.isin(table.ids, self.selected_ids)
        self.sort(self.order)

    def sort(self, order: tuple[OverviewColumn, bool] | None) -> None:
        """Blanks come last either way, and ties keep the order of adding."""
        self.order, self._sorted = order, np.arange(len(self._ids))
        if order is not None and self.table is not None:
            column, descends = order
            key = self.table.sort_key(column)
            self._sorted = np.argsort(-key if descends else key, kind="stable")
        self.narrow(self.filter)

    def narrow(self, wanted: OverviewFilter) -> None:
        self.filter, self.is_listed = wanted, np.full(len(self._ids), self.table is not None)
        if self.table is not None:
            for is_met in self._conditions(self.table, wanted):
                self.is_listed &= is_met
            self.is_selected = self.is_selected & self.is_listed
        self.rows = self._sorted[self.is_listed[self._sorted]]
        self.listed.emit()

    def pick(self, rows: np.ndarray, how: Picking = Picking.REPLACE) -> None:
        chosen = self.is_selected & (how is not Picking.REPLACE)
        chosen[rows] = how is not Picking.REMOVE
        self.is_selected = chosen & self.is_listed
        self.picked.emit()

    @property
    def selected_rows(self) -> np.ndarray:
        """In the order of the list."""
        return self.rows[self.is_selected[self.rows]]

    @property
    def selected_ids(self) -> np.ndarray:
        return self._ids[self.is_selected]

    def counts(self) -> tuple[Counter[Tag], Counter[Tag]]:
        """Of the listed items' labels, and of their predictions."""
        if (table := self.table) is None:
            return Counter(), Counter()
        return tag_counts(table.label, self.rows), tag_counts(table.prediction, self.rows)

    def _conditions(self, table: OverviewTable, wanted: OverviewFilter) -> Iterator[np.ndarray]:
        if wanted.label is not None:
            yield table.label.where(lambda answer: wanted.label in answer.tags)
        if wanted.prediction is not None:
            yield table.prediction.where(lambda answer: wanted.prediction in answer.tags)
        if wanted.disagrees is not None:
            yield table.disagrees == wanted.disagrees
            yield table.label.where(lambda answer: answer.is_given)
            yield table.prediction.where(lambda answer: answer.is_given)
        if wanted.dhc != ANY_DHC:
            shown = table.dhc.round(3)
            yield (min(wanted.dhc) <= shown) & (shown <= max(wanted.dhc))
        for name in ("state", "rater", "origin", "split"):
            if (value := getattr(wanted, name)) is not None:
                yield getattr(table, name).where(lambda own, value=value: own == value)
        if text := as_searched(wanted.name):
            yield table.name.where(lambda name: text in name)
        if patient := wanted.patient.strip():
            yield self._of_patient(table, patient)
        if wanted.only_ids is not None:
            yield np.isin(table.ids, np.fromiter(wanted.only_ids, int))

    def _of_patient(self, table: OverviewTable, typed: str) -> np.ndarray:
        """The one patient of that name or id if there is one, or else all whose name holds it.

        An alias must be typed in full, lest an unknown id should find somebody else.
        """
        text, alias = typed.casefold(), self._session.study.item_columns.alias_of(typed)
        is_exact = table.patient.where(lambda name: name == alias or name.casefold() == text)
        if is_exact.any():
            return is_exact
        return table.patient.where(
            lambda name: text in name.casefold() and not name.startswith(ALIAS)
        )
