"""Tables as people save them, and as spreadsheets can safely open them."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dubito.errors import DubitoError
from dubito.text import folded

MAX_TABLE_BYTES = 100_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50


@dataclass(frozen=True)
class TableRow:
    line: int
    cells: dict[str, str]


def read_table(path: Path, columns: Sequence[str]) -> list[TableRow]:
    """The named columns of a UTF-8 text table. The header is the first row that has them all."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise DubitoError(f"“{path.name}” is larger than {MAX_TABLE_BYTES // 10**6} MB.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DubitoError(f"“{path.name}” is not UTF-8 text. Save it as “CSV UTF-8”.") from error
    except OSError as error:
        raise DubitoError(f"“{path}” cannot be read: {error.strerror}.") from error
    try:
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            for cells in reader:
                header = [folded(cell) for cell in cells]
                if set(columns) <= set(header):
                    return _rows(path, ((reader.line_num, row) for row in reader), header, columns)
                if reader.line_num >= _HEADER_WITHIN_LINES:
                    break
    except csv.Error as error:
        raise DubitoError(f"“{path.name}” is not a table that can be read: {error}.") from error
    wanted = " and ".join(f"“{column}”" for column in columns)
    raise DubitoError(f"“{path.name}” needs a header row with the columns {wanted}.")


def _rows(
    path: Path, lines: Iterable[tuple[int, list[str]]], header: list[str], columns: Sequence[str]
) -> list[TableRow]:
    for column in columns:
        if header.count(column) > 1:
            raise DubitoError(f"“{path.name}” has two columns called “{column}”.")
    rows = []
    for line, cells in lines:
        named = dict(zip(header, (cell.strip() for cell in cells), strict=False))
        wanted = {column: named.get(column, "") for column in columns}
        repeats_header = all(cell.casefold() == column for column, cell in wanted.items())
        if any(wanted.values()) and not repeats_header:
            rows.append(TableRow(line, wanted))
    return rows


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which no text can run as a formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for row in (header, *rows):
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
                for cell in row
            )
