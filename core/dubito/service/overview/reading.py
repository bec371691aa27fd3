"""Reading the overview's table from the store, and keeping it up to date."""

import json
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from time import monotonic
from typing import Any, Generic, TypeVar

import numpy as np

from dubito.editing.findings import from_text, with_present
from dubito.editing.merges import merged_findings
from dubito.foreground import FOREGROUND
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.decider import Decider
from dubito.service.overview import answers
from dubito.service.overview.answers import HIDDEN_ANSWER, NO_ANSWER, UNCHECKED_ANSWER, BriefAnswer
from dubito.service.overview.table import Categorical, OverviewTable, natural_order
from dubito.service.session import Session
from dubito.service.team.visibility import second_readings
from dubito.study.records import Version
from dubito.study.vocabulary import ItemState, Origin, Split

T = TypeVar("T")
_MEASURING_SECONDS = 0.4
"""Of one reading. The masks that are left list only their classes until the next."""
_HIDDEN, _UNCHECKED = "hidden", "unchecked"
_BLANKS = {None: NO_ANSWER, _HIDDEN: HIDDEN_ANSWER, _UNCHECKED: UNCHECKED_ANSWER}
Percents = tuple[tuple[int, int], ...]


@dataclass(frozen=True, kw_only=True)
class Onlooker:
    """Who looks at the overview, and what they are to answer blind."""

    rater: str
    is_in_blind_mode: bool = False
    second_opinion_ids: Collection[int] = ()
    """The items that are lined up for their second opinion."""


class _MeasuredMasks(dict[int, Percents]):
    """By revision, for as long as the study is open."""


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
        self._measured = session.kept(_MeasuredMasks)
        self._codes: dict[str, _Codes[Any]] = {
            "name": _Codes(str),
            "patient": _Codes(str),
            "rater": _Codes(str),
            "split": _Codes(Split, list(Split).index),
            "state": _Codes(ItemState, list(ItemState).index),
            "origin": _Codes(lambda stored: stored and Origin(stored)),
            "label": _Codes(self._label, attrgetter("order")),
            "prediction": _Codes(self._prediction, attrgetter("order")),
        }
        self._arrays: dict[str, np.ndarray] = {}
        self._table: OverviewTable | None = None
        self._deadline = 0.0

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
        self._deadline = monotonic() + _MEASURING_SECONDS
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
        cells["label"] = self._label_cells(cells)
        cells["prediction"] = self._prediction_cells(cells, versions)
        cells["is_unmeasured"] = [isinstance(k, tuple) and k[0] is True for k in cells["label"]]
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

        label = column("label", waits & is_labelled, _HIDDEN)
        prediction = column("prediction", hides_model, _HIDDEN)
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

    def _label_cells(self, cells: dict[str, list[Any]]) -> list[Hashable]:
        """The text of findings, a mask's areas, or whether it is complete and its classes."""
        if not self._study.settings.spec.has_outlines:
            return cells["findings"]
        masks = zip(cells["revision_id"], cells["complete"], cells["class_ids"], strict=True)
        return [
            self._mask_cell(k, bool(complete), ids) if k else None for k, complete, ids in masks
        ]

    def _mask_cell(self, revision_id: int, is_complete: bool, class_ids: str) -> Hashable:
        if is_complete and revision_id not in self._measured and monotonic() < self._deadline:
            raster = self._study.labels.raster(revision_id)
            pixels = np.bincount(raster[raster > 0])
            self._measured[revision_id] = tuple(
                (int(k), round(100 * pixels[k] / raster.size)) for k in np.flatnonzero(pixels)
            )
        if revision_id in self._measured:
            return frozenset(self._measured[revision_id])
        return is_complete, class_ids

    def _label(self, cell: Any) -> BriefAnswer:
        classes, merges = self._study.classes, self._study.class_list.merges
        if cell in _BLANKS:
            return _BLANKS[cell]
        if isinstance(cell, str):
            findings = merged_findings(from_text(cell), merges)
            return answers.of_findings(findings, classes, self._study.settings.exclusive)
        if isinstance(cell, frozenset):
            return answers.of_areas(dict(cell), classes)
        is_complete, class_ids = cell
        shown = {merges.get(k, k) for k in json.loads(class_ids)}
        return answers.of_unmeasured(shown, classes, is_complete)

    def _prediction_cells(
        self, cells: dict[str, list[Any]], versions: Mapping[int, Version]
    ) -> list[Hashable]:
        """The ids of the classes that are decided for, or a mask's areas."""
        found: list[Hashable] = [None] * len(cells["id"])
        version_ids, chances = np.array(cells["version_id"]), cells["probabilities"]
        for version in map(versions.__getitem__, set(cells["version_id"]) - {0}):
            rows = [k for k in np.flatnonzero(version_ids == version.id).tolist() if chances[k]]
            if not rows:
                continue
            probabilities = np.array([chances[k] for k in rows], float)
            theirs: Iterable[Hashable]
            if self._study.settings.spec.has_outlines:
                shown = [cells["shown_ids"][k] for k in rows]
                theirs = self._predicted_areas(version, probabilities, shown)
            else:
                config = ClassifierConfig.from_stored(version.config)
                decided = Decider(config, self._study.options.get()).present(probabilities)
                # A class can be remembered when its check comes. An area sways no outline.
                theirs = (
                    _UNCHECKED if cells["may_be_checked"][row] else present
                    for row, present in zip(rows, decided, strict=True)
                )
            for row, cell in zip(rows, theirs, strict=True):
                found[row] = cell
        return found

    def _predicted_areas(
        self, version: Version, shares: np.ndarray, shown: list[list[int] | None]
    ) -> Iterable[Hashable]:
        """A class's mean probability is the share of the item that it is expected to cover."""
        outputs, merges = np.array(version.config["class_ids"]), self._study.class_list.merges
        class_ids = np.unique(outputs[outputs > 0])
        percents = np.rint(100 * shares @ (outputs[:, None] == class_ids)).astype(int)
        for row, stored in zip(percents.tolist(), shown, strict=True):
            areas = zip(class_ids.tolist(), row, strict=True)
            if stored is None:  # Release 0.1.0 did not keep the classes that a mask shows.
                yield frozenset(area for area in areas if area[1])
            else:
                theirs = {merges.get(k, k) for k in stored}
                yield frozenset(area for area in areas if area[0] in theirs)

    def _prediction(self, cell: Any) -> BriefAnswer:
        classes, exclusive = self._study.classes, self._study.settings.exclusive
        if cell in _BLANKS:
            return _BLANKS[cell]
        if isinstance(cell, frozenset):
            return answers.of_areas(dict(cell), classes)
        findings = with_present(cell, [c.id for c in classes], exclusive)
        return answers.of_findings(findings, classes, exclusive)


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
