"""Tables that say whose tissue each core of a microarray is: a list, or a map like the array."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path, PureWindowsPath

from dubito.errors import DubitoError
from dubito.exchange.tables import MissingColumnsError, Table, find_table, read_cells
from dubito.quantify.microarray.cores import MAX_CORES, Donor, GridPlace
from dubito.quantify.microarray.naming import line_named, parts_of_name
from dubito.quantify.microarray.plans import ArrayPlan
from dubito.study.splits.splits import known_patient
from dubito.text import folded

_BLANKS = {"empty", "blank", "gap", "x", "–", "—"}
_HEADING_WORDS = re.compile(r"^(row|column|col)\.? *", re.IGNORECASE)


def read_plan(path: Path, image: Path) -> ArrayPlan:
    """A list that has a column of files may cover several arrays, and gives that of `image`."""
    try:
        table = find_table(path, _is_list, "the columns “core” and “patient”")
    except MissingColumnsError:
        plan = _map(path, read_cells(path, 10 * MAX_CORES))
    else:
        plan = _list(table, image)
    if not plan.donors:
        raise DubitoError(f"“{path.name}” names no core of “{image.name}”.")
    if plan.shape[0] * plan.shape[1] > MAX_CORES:
        raise DubitoError(f"“{path.name}” has more places than an array can: {MAX_CORES:,}.")
    return plan


def _is_list(table: Table) -> bool:
    def has(name: str) -> bool:
        return table.column(name) is not None

    is_map = bool(_headings(table.header[1:]))
    return not is_map and (has("core") or (has("row") and has("column")))


def _list(table: Table, image: Path) -> ArrayPlan:
    whose = next((name for name in ("patient", "accession") if table.column(name) is not None), "")
    if not whose:
        raise DubitoError(f"“{table.path.name}” needs a column called “patient”.")
    is_by_name = table.column("row") is None or table.column("column") is None
    donors: dict[GridPlace, Donor] = {}
    places, numbers_rows = set(), None
    columns = "file", "core", "row", "column", whose, "marker"
    for line, (file, core, row, column, patient, marker) in table.cells(*columns):
        if file and folded(PureWindowsPath(file).name) not in map(folded, (image.name, image.stem)):
            continue
        if not (core or row or column or patient):
            continue
        where = f"Line {line} of “{table.path.name}”"
        if (place := parts_of_name(core) if is_by_name else _place(row, column)) is None:
            written = core if is_by_name else f"{row}, {column}"
            raise DubitoError(
                f"{where} has “{written}” for its core. Give a name such as B7, or a row and a "
                "column that are counted from A or 1."
            )
        if not is_by_name and row.isdigit() != column.isdigit():
            numbers_rows = row.isdigit()
        places.add(place)
        donor = Donor(_patient(patient), marker)
        if donor.patient and donors.setdefault(place, donor) != donor:
            raise DubitoError(f"{where} gives a core another patient or marker than a line before.")
    rows, across = (max((place[k] + 1 for place in places), default=0) for k in (0, 1))
    return ArrayPlan(donors, (rows, across), is_by_name, numbers_rows)


def _place(row: str, column: str) -> GridPlace | None:
    down, across = _line(row), _line(column)
    return None if down is None or across is None else (down, across)


def _line(heading: str) -> int | None:
    return line_named(_HEADING_WORDS.sub("", heading).removesuffix(".0"))


def _patient(cell: str) -> str:
    return "" if folded(cell) in _BLANKS else known_patient(cell) or ""


def _map(path: Path, cells: list[list[str]]) -> ArrayPlan:
    """Its headings, if it has any, say where the cores are and which way they are counted."""
    for top, header in enumerate(cells):
        for left in range(min(4, len(header))):
            beside = [row[left] for row in cells[top + 1 :]]
            if (across := _headings(header[left + 1 :])) and (down := _headings(beside)):
                donors = {
                    (row, column): Donor(patient)
                    for y, row in down.items()
                    for x, column in across.items()
                    if (patient := _patient(cells[top + 1 + y][left + 1 + x]))
                }
                first_row, first_column = (next(iter(lines.items())) for lines in (down, across))
                return ArrayPlan(
                    donors,
                    (max(down.values()) + 1, max(across.values()) + 1),
                    numbers_rows=header[left + 1 + first_column[0]][-1].isalpha()
                    and beside[first_row[0]][-1].isdigit(),
                    from_bottom=first_row[1] > 0 or None,
                    from_right=first_column[1] > 0 or None,
                )
    return _bare_map(path, cells)


def _headings(cells: Sequence[str]) -> dict[int, int]:
    """By cell, the lines that they name. Empty unless they count up from A or 1, or down to it.

    The letter I is often passed over, and a blank cell may part two sectors. Notes may follow.
    """
    lines: dict[int, int] = {}
    for k, cell in enumerate(cells):
        if cell:
            if (line := _line(cell)) is None:
                break
            lines[k] = line
    order = list(lines.values())
    order = order[::-1] if order and order[0] else order
    steps = (b - a == 1 or (a, b) == (7, 9) for a, b in pairwise(order))
    return lines if len(order) > 1 and order[0] == 0 and all(steps) else {}


def _bare_map(path: Path, cells: list[list[str]]) -> ArrayPlan:
    """A line of one cell above or below it is a title or a note. Blank lines part sectors."""
    wide = [k for k, row in enumerate(cells) if sum(map(bool, row)) > 1]
    if not wide:
        raise DubitoError(
            f"“{path.name}” is neither a list with the columns “core” and “patient”, nor a map "
            "that has a cell for each core."
        )
    rows = [row for row in cells[wide[0] : wide[-1] + 1] if any(row)]
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    if any(
        len(headings := _headings(line)) > 2
        and (line[min(headings)].isalpha() or line is not rows[0])
        for line in (rows[0], columns[0])
    ):
        raise DubitoError(
            f"“{path.name}” needs headings for both its rows and its columns, or none."
        )
    donors = {
        (row, column): Donor(patient)
        for column, line in enumerate(columns)
        for row, cell in enumerate(line)
        if (patient := _patient(cell))
    }
    return ArrayPlan(donors, (len(rows), len(columns)))
