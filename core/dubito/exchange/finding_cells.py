"""The columns and cells of a table of findings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from dubito.editing.findings import (
    ABSENT,
    PRESENT,
    UNSURE,
    Finding,
    Findings,
    Intensity,
    Location,
    Presence,
    having,
    with_present,
)
from dubito.errors import DubitoError
from dubito.exchange.class_mapping import LEFT_OUT
from dubito.exchange.options import Unmarked
from dubito.exchange.tables import Table, loosely, number
from dubito.study.records import StudyClass
from dubito.text import folded

PROVENANCE_COLUMNS = "frame", "item", "split", "origin", "rater", "model_version", "time"
UNSURE_WORD = "unsure"
_RESERVED = {loosely(name) for name in ("file", "patient", "label", *PROVENANCE_COLUMNS)}
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "null"}
_NOTHING = {"none", "no finding", "no findings", "normal", "negative"}
_WORDS = {
    **dict.fromkeys(("yes", "y", "true", "present", "positive", "pos", "x", "+", "✓"), PRESENT),
    **dict.fromkeys(("no", "n", "false", "absent", "negative", "neg", "-", "−", "–"), ABSENT),
    **dict.fromkeys((UNSURE_WORD, "not sure", "uncertain", "?", "u"), UNSURE),
    **{strength.value: Finding(Presence.PRESENT, strength) for strength in Intensity},
}
_NUMBERS = {1.0: PRESENT, 0.0: ABSENT, -1.0: UNSURE}
_LOCATIONS = {
    **{location.value: location for location in Location},
    **dict(zip(("nuclear", "cytoplasmic", "membranous"), Location, strict=True)),
}


class CellError(DubitoError):
    """What is wrong with one row."""


class NoLabelsError(DubitoError):
    pass


def column_name(study_class: StudyClass) -> str:
    """The class's own, unless another column has that."""
    return "finding_" * (loosely(study_class.name) in _RESERVED) + study_class.name


@dataclass(frozen=True)
class _Columns:
    class_id: int
    name: str
    presence: int
    intensity: int | None
    location: int | None


class RowReader:
    """Reads a column for each class where the table has those, and else its `label` column."""

    def __init__(
        self,
        table: Table,
        classes: Sequence[StudyClass],
        exclusive: bool,
        mapping: Mapping[str, int],
        unmarked: Unmarked | None = None,
    ) -> None:
        """`mapping` gives the class id, or LEFT_OUT, for other names of labels or columns."""
        if None not in (table.column("dhc"), table.column("model_version")):
            raise DubitoError(
                f"“{table.path.name}” holds a model’s predictions, which are no labels."
            )
        self._classes = classes
        self.exclusive = exclusive
        self._label = table.column("label")
        self._ids = {loosely(c.name): c.id for c in classes} | {
            folded(c.name): c.id for c in classes
        }
        self._ids |= {folded(name): target for name, target in mapping.items()}
        self._columns = []
        for c in classes:
            names = [*(name for name, target in mapping.items() if target == c.id), column_name(c)]
            for name in [name for name in names if table.column(name) is not None][:1]:
                staining = (table.column(f"{name}_{part}") for part in ("intensity", "location"))
                self._columns.append(_Columns(c.id, name, table.column(name) or 0, *staining))
        if exclusive and self._label is not None:
            self._columns = []
        if not self._columns and self._label is None:
            raise NoLabelsError(
                f"“{table.path.name}” needs a “label” column, or a column for each class, such as "
                f"“{classes[0].name}”."
            )
        read = {columns.class_id for columns in self._columns}
        self.unanswered = [c.name for c in classes if read and not exclusive and c.id not in read]
        """Findings that have no column."""
        marks = {_word(cells[c.presence]) for _, cells in table.rows for c in self._columns}
        self._all_is_marked = unmarked is Unmarked.BACKGROUND
        self.blank_is_absent = bool(marks) and (
            self._all_is_marked if unmarked else ABSENT not in marks
        )
        """By default, in a table that only marks what is present."""

    def findings(self, cells: Sequence[str]) -> Findings:
        """Empty if the row gives no answer."""
        if not self._columns:
            return self._listed(cells[self._label or 0])
        if not (self._all_is_marked or any(cells[c.presence] for c in self._columns)):
            return {}  # It may only not have been scored yet.
        found = {c.class_id: f for c in self._columns if (f := self._finding(c, cells))}
        if not self.exclusive:
            return found
        if len(present := having(found, Presence.PRESENT)) > 1:
            raise CellError("It marks several classes, and an item of this study has one.")
        if having(found, Presence.UNSURE):
            return self._listed(UNSURE_WORD)
        return dict.fromkeys(present, PRESENT)

    def _listed(self, cell: str) -> Findings:
        class_ids = [c.id for c in self._classes]
        if (whole := self._class_id(cell)) is not None:
            present = [whole]
        elif folded(cell) in _BLANKS:
            return {}
        elif _WORDS.get(folded(cell)) == UNSURE:
            return dict.fromkeys(class_ids, UNSURE)
        elif folded(cell) in _NOTHING and not self.exclusive:
            present = []
        else:
            names = [cell] if self.exclusive else _parts(cell)
            present = [self._known_class(name) for name in names]
        if self.exclusive and present == [LEFT_OUT]:
            return {}
        return with_present(set(present) - {LEFT_OUT}, class_ids, self.exclusive)

    def _class_id(self, name: str) -> int | None:
        value = number(name)
        spellings = folded(name), loosely(name), *([] if value is None else [f"{value:g}"])
        return next((self._ids[key] for key in spellings if key in self._ids), None)

    def _known_class(self, name: str) -> int:
        if (class_id := self._class_id(name)) is None:
            class_id = self._ids.get("*")
        if class_id is None:
            raise CellError(f"The study has no class “{name}”.")
        return class_id

    def _finding(self, columns: _Columns, cells: Sequence[str]) -> Finding | None:
        cell = cells[columns.presence]
        if not cell and self.blank_is_absent:
            return ABSENT
        if folded(cell) in _BLANKS:
            return None
        if (found := _word(cell)) is None:
            raise CellError(f"Under “{columns.name}”, “{cell}” is none of 1, 0 and {UNSURE_WORD}.")
        if found.presence is not Presence.PRESENT:
            return found
        strength, places = (
            "" if k is None or folded(cells[k]) in _BLANKS else folded(cells[k])
            for k in (columns.intensity, columns.location)
        )
        if strength and strength not in list(Intensity):
            raise CellError(f"The intensity “{strength}” is none of {', '.join(Intensity)}.")
        locations = re.findall(r"\w+", places.replace(" and ", " "))
        if unknown := [place for place in locations if place not in _LOCATIONS]:
            raise CellError(f"The location “{unknown[0]}” is none of {', '.join(Location)}.")
        intensity = Intensity(strength) if strength else found.intensity
        return Finding(found.presence, intensity, frozenset(_LOCATIONS[k] for k in locations))


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in re.split("[|;,]", cell) if part.strip()]


@lru_cache(1024)
def _word(cell: str) -> Finding | None:
    value = number(cell)
    return _WORDS.get(folded(cell)) if value is None else _NUMBERS.get(value)
