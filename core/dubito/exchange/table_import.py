"""Importing tables of whole-image labels: all of their rows, or none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dubito.editing.findings import PRESENT, Findings, Presence
from dubito.errors import DubitoError
from dubito.exchange.finding_cells import CellError, NoLabelsError, RowReader
from dubito.exchange.names import FileIndex
from dubito.exchange.options import Unmarked
from dubito.exchange.patients import patients_in
from dubito.exchange.tables import TABLE_SUFFIXES, Table, number, read_table
from dubito.study.queues import Filter
from dubito.study.records import Answer, Item, Problem
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED, Choice, Origin
from dubito.text import folded


@dataclass
class TableReport:
    labels: int = 0
    replaced: int = 0
    unchanged: int = 0
    blank: int = 0
    """Rows that give no answer."""
    unknown_files: int = 0
    with_patient: int = 0
    without_patient: int = 0
    moved_to_train: int = 0
    blanks_as_absent: bool = False
    unanswered: list[str] = field(default_factory=list)
    """Findings that have no column."""


@dataclass(frozen=True)
class _Row:
    path: Path
    findings: Findings
    origin: Origin
    rater: str


class BadRowsError(DubitoError):
    def __init__(self, rows: list[Problem], unknown_files: int, usable: int) -> None:
        count = f"{len(rows):,} row{'s' * (len(rows) > 1)}"
        super().__init__(f"Nothing was imported, since {count} cannot be used.")
        self.rows = rows
        self.usable = usable if unknown_files == len(rows) else 0
        """How many rows are left without those that name an unknown file, if that is all."""


class _UnknownFileError(CellError):
    pass


def table_holds(study: Study, path: Path) -> tuple[bool, bool]:
    """Whether it has patients, and whether it has labels. One with neither is refused."""
    table = read_table(path, ["file"])
    has_patients = table.column("patient") is not None
    try:
        RowReader(table, study.classes, study.settings.exclusive, {})
    except NoLabelsError:
        if not has_patients:
            raise
        return True, False
    return has_patients, True


def import_tables(
    study: Study,
    paths: Sequence[Path],
    rater: str,
    mapping: Mapping[str, int] | None = None,
    skip_unknown_files: bool = False,
    unmarked: Unmarked | None = None,
) -> TableReport:
    """A `patient` column is taken too, so that no patient is both learned from and measured on."""
    if others := [path for path in paths if path.suffix.lower() not in TABLE_SUFFIXES]:
        raise DubitoError(
            f"“{others[0].name}” is no table. This study takes its labels from CSV, TSV or Excel."
        )
    items, report = _Items(study), TableReport()
    found: dict[int, _Row] = {}
    bad: list[Problem] = []
    tables = [read_table(path, ["file"]) for path in paths]
    for table in tables:
        reader = RowReader(table, study.classes, study.settings.exclusive, mapping or {}, unmarked)
        report.unanswered += reader.unanswered
        report.blanks_as_absent |= reader.blank_is_absent
        bad += _read_rows(table, reader, items, found, report, skip_unknown_files)
    if bad:
        raise BadRowsError(bad, report.unknown_files, len(found))
    if not found:
        raise DubitoError("No row gives a label for an image of this study.")
    patients: dict[Path, str] = {}
    for table in tables:
        if table.column("patient") is not None:
            patients |= patients_in(table, items.index).patients
    report.with_patient = len(patients)
    report.without_patient = len(patients) and sum(
        row.path not in patients for row in found.values()
    )
    report.moved_to_train = study.catalogue.add([], patients).moved_to_train if patients else 0
    answers = _new_answers(study, found, rater.strip())
    study.labels.bring_in(answers)
    report.labels, report.unchanged = len(answers), len(found) - len(answers)
    report.replaced = len(items.labelled & answers.keys())
    return report


def _new_answers(study: Study, found: dict[int, _Row], rater: str) -> dict[int, Answer]:
    """Importing a table twice must not bury the corrections that people made in between."""
    labels = {label.item_id: label for label in study.labels.in_force()}
    imports, answers = study.labels.latest_imports(), {}
    raters = {item.id: item.rater for item in study.items.several(list(labels.keys() & found))}
    for item_id, row in found.items():
        name, findings, label = row.rater or rater, row.findings, labels.get(item_id)
        amends = False
        if label is not None and (label.origin not in UNREVIEWED or row.origin in UNREVIEWED):
            by, imported = imports.get(item_id, ("", {}))
            # Another rater who says all the same gives an opinion, unless the row is an export's.
            amends = _laid_over(label.findings, findings, study.settings.exclusive) != findings
            is_own = amends or bool(row.rater) or raters[item_id] == name.strip()
            earlier = [label.findings] * is_own + [imported] * (by == name)
            if any(_laid_over(k, findings, study.settings.exclusive) == k for k in earlier):
                continue
            findings = _laid_over(label.findings, findings, study.settings.exclusive)
        answers[item_id] = Answer(findings, name, row.origin, Choice.IMPORT, amends=amends)
    return answers


def _laid_over(old: Findings, new: Findings, exclusive: bool) -> Findings:
    """The findings and the staining that a row does not speak of stay as they were."""
    if exclusive:
        return new
    is_kept = {k for k in old if new.get(k) == PRESENT and old[k].presence is Presence.PRESENT}
    return {**old, **{k: finding for k, finding in new.items() if k not in is_kept}}


def _read_rows(
    table: Table,
    reader: RowReader,
    items: "_Items",
    found: dict[int, _Row],
    report: TableReport,
    skip_unknown_files: bool,
) -> list[Problem]:
    bad = []
    for (line, cells), (_, (name, frame, origin, rater)) in zip(
        table.rows, table.cells("file", "frame", "origin", "rater"), strict=True
    ):
        try:
            if any(cells[len(table.header) :]):
                raise CellError("It has more cells than the header. Is a separator not quoted?")
            item, findings = items.named(name, frame), reader.findings(cells)
            earlier = found[item.id].findings if item.id in found else {}
            together = {**earlier, **findings}
            if together != {**findings, **earlier} or (
                reader.exclusive and earlier and findings not in (earlier, {})
            ):
                raise CellError(f"“{name}” was given another label further up.")
            if not findings:
                report.blank += 1
            elif folded(origin) in list(Origin):
                # An export keeps its raters, and what its labels owe to a model.
                how = Origin(folded(origin))
                found[item.id] = _Row(
                    item.path, together, Origin.IMPORTED if how is Origin.DRAWN else how, rater
                )
            else:
                found[item.id] = _Row(item.path, together, Origin.IMPORTED, "")
        except CellError as error:
            report.unknown_files += (is_unknown := isinstance(error, _UnknownFileError))
            if not (is_unknown and skip_unknown_files):
                bad.append(Problem(table.path, f"Line {line}: {error}"))
    return bad


class _Items:
    def __init__(self, study: Study) -> None:
        self._frames: dict[Path, dict[int, Item]] = defaultdict(dict)
        self.labelled = set()
        for item in study.items.several(study.queues.review(Filter(None))):
            self._frames[item.path][item.frame] = item
            if item.revision_id is not None:
                self.labelled.add(item.id)
        self.index = FileIndex(self._frames)

    def named(self, name: str, frame: str) -> Item:
        if not (paths := self.index.named(name)):
            raise _UnknownFileError(
                f"No image of the study is called “{name}”." if name else "It names no file."
            )
        if len(paths) > 1:
            raise CellError(f"Several images are called “{name}”. Add the folder’s name.")
        frames = self._frames[paths[0]]
        if len(frames) == 1:
            return frames[0]
        if (wanted := number(frame)) is None or wanted - 1 not in frames:
            raise CellError(f"“{name}” needs a number from 1 to {len(frames)} under “frame”.")
        return frames[int(wanted) - 1]
