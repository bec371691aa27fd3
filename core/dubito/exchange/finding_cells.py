"""The columns and cells of a table of findings."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
    Quantity,
    having,
    with_present,
)
from dubito.errors import DubitoError
from dubito.exchange.imports.class_mapping import LEFT_OUT
from dubito.exchange.options import Unmarked
from dubito.exchange.provenance import VERDICT_COLUMNS
from dubito.exchange.tables import Table, loosely, number
from dubito.study.records import StudyClass
from dubito.text import folded

AS_EXPORTED = "as_exported"
"""The column that repeats an export's label, so that a row that was edited since is noticed."""
BY_MODEL = "model_findings"
"""The column that names the findings that are the model's, where a row has others too."""
PROVENANCE_COLUMNS = (
    *("frame", "item", "split", "origin", "rater", "model_version", "time", "disputed"),
    *("prediction_shown", "image_path", "fingerprint", "study", AS_EXPORTED),
)
UNSURE_WORD = "unsure"
OWN_COLUMNS = BY_MODEL, *PROVENANCE_COLUMNS, *VERDICT_COLUMNS
"""All that an export may write besides the label."""
_RESERVED = {loosely(name) for name in ("file", "patient", "label", *OWN_COLUMNS)}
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
_QUANTITIES = {
    **dict.fromkeys(("<25", "under25", "below25", "0-25"), Quantity.FEW),
    **dict.fromkeys(("25-75", "75-25"), Quantity.SOME),
    **dict.fromkeys((">75", "over75", "above75", "75-100"), Quantity.MOST),
}
_STAINING = "intensity", "location", "quantity"


class CellError(DubitoError):
    """What is wrong with one row."""


class UnknownClassError(CellError):
    pass


class NoLabelsError(DubitoError):
    pass


def column_name(study_class: StudyClass) -> str:
    """The class's own, unless another column has that."""
    name = study_class.name
    return f"finding_{name}" if loosely(name) in _RESERVED else name


def summary(findings: Findings, classes: Sequence[StudyClass]) -> str:
    """What goes under AS_EXPORTED."""
    present = having(findings, Presence.PRESENT)
    return "|".join(c.name for c in classes if c.id in present) or "(none)"


def label_names(table: Table, classes: Sequence[StudyClass], exclusive: bool) -> Counter[str]:
    """The names under `label` that need a class, with how many rows have each."""
    known, names = {loosely(c.name) for c in classes}, Counter[str]()
    for cell, count in Counter(cell for _, (cell,) in table.cells("label")).items():
        is_known, word = loosely(cell) in known, folded(cell)
        if is_known or not (word in _BLANKS or _WORDS.get(word) == UNSURE):
            listed = [cell] if exclusive or is_known else [] if word in _NOTHING else _parts(cell)
            names.update(dict.fromkeys(listed, count))
    return names


def marks_presence(table: Table, heading: str) -> bool:
    """Whether a column could be a class's, by what its cells hold."""
    column = table.header.index(heading)
    cells = {cells[column] for _, cells in table.rows}
    marks = [_word(cell) for cell in cells if folded(cell) not in _BLANKS]
    return bool(marks) and None not in marks


def class_ids_by_name(classes: Sequence[StudyClass]) -> dict[str, int]:
    return {loosely(c.name): c.id for c in classes} | {folded(c.name): c.id for c in classes}


def class_id_of(name: str, ids: Mapping[str, int]) -> int | None:
    value = number(name)
    spellings = folded(name), loosely(name), *([] if value is None else [f"{value:g}"])
    return next((ids[key] for key in spellings if key in ids), None)


@dataclass(frozen=True)
class _Columns:
    class_id: int
    name: str
    presence: int
    intensity: int | None
    location: int | None
    quantity: int | None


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
        headings = {folded(heading) for heading in table.header}
        of_a_model = {"model_version", *(folded(f"p_{c.name}") for c in classes)}
        if "dhc" in headings and headings & of_a_model:
            raise DubitoError(
                f"“{table.path.name}” holds a model’s predictions, which are no labels."
            )
        self._classes = classes
        self.exclusive = exclusive
        self._label = table.column("label")
        self._ids = class_ids_by_name(classes)
        self._ids |= {folded(name): target for name, target in mapping.items()}
        self._columns = []
        for c in classes:
            names = [name for name, target in mapping.items() if target == c.id]
            if self._ids.get(folded(column_name(c)), c.id) == c.id:
                names.append(column_name(c))
            for name in [name for name in names if table.column(name) is not None][:1]:
                staining = (table.column(f"{name}_{part}") for part in _STAINING)
                self._columns.append(_Columns(c.id, name, table.column(name) or 0, *staining))
        if self._label is not None and (exclusive or table.chosen.get("label")):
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

    def joined(self, earlier: Findings, findings: Findings) -> Findings:
        """Two rows of one image and rater. A list of findings may give each its own row."""
        together = {**earlier, **findings}
        marked = [having(each, Presence.PRESENT) for each in (earlier, findings)]
        if not self.exclusive and not self._columns and all(marked):
            return together | dict.fromkeys(marked[0], PRESENT)
        if together != {**findings, **earlier} or (self.exclusive and findings != earlier):
            raise CellError("Its image was given another label further up.")
        return together

    def attributed(self, findings: Findings, named: str, exported: str) -> Findings:
        """Those that the BY_MODEL cell names stay the model's, unless they were changed since."""
        marked = dict(findings)
        for columns in self._columns if named else ():
            name, finding = columns.name.removeprefix("finding_"), findings.get(columns.class_id)
            was = Presence.PRESENT if f"|{name}|" in f"|{exported}|" else Presence.ABSENT
            if (
                finding
                and f"|{name}|" in f"|{named}|"
                and (finding.presence is was or not exported)
            ):
                marked[columns.class_id] = replace(finding, by_model=True)
        return marked

    def differs(self, findings: Findings, exported: str) -> bool:
        """Whether a row says something else than its AS_EXPORTED cell, if it has one."""
        if not exported or summary(findings, self._classes) == exported:
            return False
        whole = self._class_id(exported)
        before = {whole} if whole else {self._class_id(name) for name in exported.split("|")}
        if self.exclusive and before == {None} and exported != "(none)":
            before = {self._ids.get("*")}
        before &= {c.id for c in self._classes} if self.exclusive else findings.keys()
        return before != set(having(findings, Presence.PRESENT))

    def _class_id(self, name: str) -> int | None:
        return class_id_of(name, self._ids)

    def _known_class(self, name: str) -> int:
        if (class_id := self._class_id(name)) is None:
            class_id = self._ids.get("*")
        if class_id is None:
            raise UnknownClassError(f"The study has no class “{name}”.")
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
        strength, places, share = (
            "" if k is None or folded(cells[k]) in _BLANKS else folded(cells[k])
            for k in (columns.intensity, columns.location, columns.quantity)
        )
        if strength and strength not in list(Intensity):
            raise CellError(f"The intensity “{strength}” is none of {', '.join(Intensity)}.")
        locations = re.findall(r"\w+", places.replace(" and ", " "))
        if unknown := [place for place in locations if place not in _LOCATIONS]:
            raise CellError(f"The location “{unknown[0]}” is none of {', '.join(Location)}.")
        intensity = Intensity(strength) if strength else found.intensity
        where = frozenset(_LOCATIONS[k] for k in locations)
        return Finding(found.presence, intensity, where, quantity=_quantity(share))


def _quantity(cell: str) -> Quantity | None:
    plain = re.sub("[–—−]|to", "-", re.sub(r"[%\s]", "", cell))
    if cell and plain not in _QUANTITIES:
        raise CellError(f"The quantity “{cell}” is none of {', '.join(Quantity)}.")
    return _QUANTITIES.get(plain)


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in re.split("[|;,]", cell) if part.strip()]


@lru_cache(1024)
def _word(cell: str) -> Finding | None:
    value = number(cell)
    return _WORDS.get(folded(cell)) if value is None else _NUMBERS.get(value)
