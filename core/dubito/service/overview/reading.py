"""Reading the overview's table from the store, and keeping it up to date."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Generic, TypeVar

import numpy as np

from dubito.foreground import FOREGROUND
from dubito.service.overview.answer_cells import HIDDEN, AnswerCells, is_unmeasured
from dubito.service.overview.answers import BriefAnswer
from dubito.service.overview.table import Categorical, OverviewTable, natural_order
from dubito.service.session import Session
from dubito.service.team.visibility import second_readings
from dubito.study.records import Version
from dubito.study.vocabulary import ItemState, Origin, Split

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Onlooker:
    """Who looks at the overview, and what they are to answer blind."""

    rater: str
    is_in_blind_mode: bool = False
    second_opinion_ids: Collection[int] = ()
    """The items that are lined up for their second opinion."""


class _Codes(dict[Hashable, int], Generic[T]):
    """Numbers the distinct cells of a column, and makes each one's value once."""

    def __init__(
        self, value_of: Callable[[Any], T], key: Callable[[Any], Any] = natural_order
    ) -> None:
        self._value_of, self._key = value_of, key
        self._values: list[T] = []

    def __missing__(self, cell: Hashable) -> int:
        self._values.append(self._value_of(cell))
        return self.setdefault(cell, len(self))

    def of(self, cells: Iterable[Hashable]) -> list[int]:
        return list(map(self.__getitem__, cells))

    def column(self, codes: np.ndarray) -> Categorical[T]:
        return Categorical(codes, tuple(self._values), self._key)


class OverviewReader:
    """For one thread at a time, and not the window's."""

    def __init__(self, session: Session, onlooker: Onlooker) -> None:
        self._session, self._study, self._onlooker = session, session.study, onlooker
        self._answers = AnswerCells(session)
        self._codes: dict[str, _Codes[Any]] = {
            "name": _Codes(str),
            "patient": _Codes(str),
            "rater": _Codes(str),
            "split": _Codes(Split, list(Split).index),
            "state": _Codes(ItemState, list(ItemState).index),
            "origin": _Codes(lambda stored: stored and Origin(stored)),
            "label": _Codes(self._answers.label, attrgetter("order")),
            "prediction": _Codes(self._answers.prediction, attrgetter("order")),
        }
        self._arrays: dict[str, np.ndarray] = {}
        self._table: OverviewTable | None = None

    def read(self, changed_ids: Collection[int] | None = None) -> OverviewTable:
        """After the first time, only those items are read again. None stands for all."""
        earlier = None if changed_ids is None else self._table
        if earlier is None:
            ids = due = self._study.item_columns.ids()
            self._arrays = {name: np.zeros(len(ids), np.int32) for name in self._codes}
            self._arrays |= {
                name: np.zeros(len(ids), int) for name in ("revision_id", "version_id")
            }
            self._arrays |= {"dhc": np.zeros(len(ids)), "is_unmeasured": np.zeros(len(ids), bool)}
        else:
            ids, changed = earlier.ids, np.fromiter(changed_ids or (), int)
            if not np.isin(changed, ids).all():
                return self.read()
            due = np.union1d(changed, earlier.unmeasured_ids)
        self._answers.begin_reading()
        versions = {version.id: version for version in self._study.versions.all()}
        for cells in self._study.item_columns.read(due):
            if not versions.keys() >= set(cells["version_id"]) - {0}:
                versions = {version.id: version for version in self._study.versions.all()}
            self._take(np.searchsorted(ids, cells["id"]), cells, versions)
        table = self._blinded(ids)
        # These two stay as they are, and keep their order, which is slow to work out.
        self._table = (
            replace(table, name=earlier.name, patient=earlier.patient) if earlier else table
        )
        return self._table

    def _take(
        self, rows: np.ndarray, cells: dict[str, list[Any]], versions: Mapping[int, Version]
    ) -> None:
        cells["label"] = self._answers.of_labels(cells)
        cells["prediction"] = self._answers.of_predictions(cells, versions)
        cells["is_unmeasured"] = list(map(is_unmeasured, cells["label"]))
        for name, array in self._arrays.items():
            FOREGROUND.give_way()
            codes = self._codes.get(name)
            array[rows] = np.array(
                cells[name] if codes is None else codes.of(cells[name]), array.dtype
            )

    def _blinded(self, ids: np.ndarray) -> OverviewTable:
        stored, arrays, onlooker = self._study.item_columns, self._arrays, self._onlooker
        second = [*onlooker.second_opinion_ids, *second_readings(self._session)]
        with self._study.queues.refilling:  # The checks are off the queue while it is refilled.
            checks, hiding_model = stored.waiting_checks(), stored.hiding_model()
        waits = np.isin(ids, [*checks, *stored.begun_opinions(onlooker.rater), *second])
        is_labelled = arrays["revision_id"] > 0
        hides_model = waits | np.isin(ids, hiding_model)
        hides_model |= onlooker.is_in_blind_mode & ~is_labelled
        hides_model &= arrays["version_id"] > 0

        def column(name: str, rows: np.ndarray | None = None, cell: Hashable = None) -> Any:
            """With that cell in these rows."""
            codes = self._codes[name]
            if rows is None:
                return codes.column(arrays[name].copy())
            return codes.column(np.where(rows, codes[cell], arrays[name]))

        label = column("label", waits & is_labelled, HIDDEN)
        prediction = column("prediction", hides_model, HIDDEN)
        return OverviewTable(
            ids=ids,
            name=column("name"),
            patient=column("patient"),
            split=column("split"),
            state=column("state", waits, ItemState.BLIND),
            label=label,
            revision_ids=np.where(waits, 0, arrays["revision_id"]),
            rater=column("rater", waits, ""),
            origin=column("origin", waits, None),
            prediction=prediction,
            dhc=np.where(hides_model, np.nan, arrays["dhc"]),
            is_stale=arrays["version_id"] != self._study.versions.standing().active_id,
            disagrees=_disagreements(label, prediction),
            unmeasured_ids=ids[arrays["is_unmeasured"]],
        )


def _disagreements(
    label: Categorical[BriefAnswer], prediction: Categorical[BriefAnswer]
) -> np.ndarray:
    """Each distinct pair is compared once."""
    width = len(prediction.values)
    pairs, places = np.unique(
        label.codes.astype(int) * width + prediction.codes, return_inverse=True
    )
    differ = [
        label.values[k // width].differs_from(prediction.values[k % width]) for k in pairs.tolist()
    ]
    return np.array(differ, bool)[places]


def label_mask(session: Session, revision_id: int) -> np.ndarray:
    """The class ids of one of a table's `revision_ids`."""
    return session.study.labels.raster(revision_id)
