"""Tables as people save them, and as spreadsheets can safely open them."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dubito.errors import DubitoError, UnreadableFileError, explained_failures
from dubito.text import folded

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers"})
MAX_TABLE_BYTES = 100_000_000
MAX_UNPACKED_BYTES = 500_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_FORMULA_STARTS = tuple("=+-@\t\r")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_OTHER_NAMES = {
    "file": ("filename", "file name", "image", "image name", "image file", "image id", "path"),
    "patient": ("patient id", "patientid"),
    "label": ("labels", "class", "grade", "diagnosis"),
}

Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[tuple[int, list[str]]]
    """Each with its line, and a cell for every column at least."""

    def column(self, name: str) -> int | None:
        """By its name in any letter case, else by another usual name for it."""
        for spelling in (folded, loosely):
            for wanted in (name, *_OTHER_NAMES.get(name, ())):
                found = [k for k, h in enumerate(self.header) if spelling(h) == spelling(wanted)]
                if len(found) > 1:
                    raise DubitoError(f"“{self.path.name}” has two columns called “{wanted}”.")
                if found:
                    return found[0]
        return None

    def cells(self, *names: str) -> Iterator[tuple[int, list[str]]]:
        """Each row's line, and its cells in these columns: blank for one that the table lacks."""
        columns = [self.column(name) for name in names]
        for line, cells in self.rows:
            yield line, ["" if k is None else cells[k] for k in columns]


def loosely(name: str) -> str:
    """The same for "Hard exudate", "hard_exudate" and "hard-exudate"."""
    return re.sub(r"(?<=[^-_ ])[-_ ]+(?=[^-_ ])", " ", folded(name))


def number(written: str) -> float | None:
    """With a point or a comma. None for what is no number, or could be thousands, as "1,000"."""
    if re.fullmatch(r"[-+]?\d+([.,]\d+)?", written) and not re.search(r"[1-9]\d*,\d{3}$", written):
        return float(written.replace(",", "."))
    return None


def read_table(path: Path, columns: Sequence[str]) -> Table:
    """The header is the first row that has these columns."""
    wanted = " and ".join(f"“{column}”" for column in columns)
    return find_table(
        path,
        lambda table: all(table.column(name) is not None for name in columns),
        f"the column{'s' * (len(columns) > 1)} {wanted}",
    )


def find_table(path: Path, is_header: Callable[[Table], bool], wanted: str) -> Table:
    """From UTF-8 text or a workbook. `is_header` is asked of a table that has no rows yet."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise DubitoError(f"“{path.name}” is larger than {MAX_TABLE_BYTES // 10**6} MB.")
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise DubitoError(f"“{path.name}” cannot be read. Save it as .xlsx or as “CSV UTF-8”.")
        is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
        found = []
        for lines in _sheets(path) if is_workbook else _readings(path):
            for _, header in islice(lines, _HEADER_WITHIN_LINES):
                if is_header(Table(path, header, [])):
                    found.append(Table(path, header, _rows(header, lines)))
                    break
            if found and not is_workbook:
                break
    except UnicodeDecodeError as error:
        raise DubitoError(f"“{path.name}” is not UTF-8 text. Save it as “CSV UTF-8”.") from error
    except OSError as error:
        raise DubitoError(f"“{path}” cannot be read: {error.strerror}.") from error
    except (csv.Error, UnreadableFileError) as error:
        raise DubitoError(f"“{path.name}” is not a table that can be read: {error}") from error
    if len(found) > 1:
        raise DubitoError(f"Several sheets of “{path.name}” have {wanted}. Save one by itself.")
    if not found:
        raise DubitoError(f"“{path.name}” needs a header row with {wanted}.")
    return found[0]


def _readings(path: Path) -> Iterator[Lines]:
    """The text, split by each separator in turn."""
    text = path.read_text(encoding="utf-8-sig")
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        yield ((reader.line_num, list(map(_as_text, cells))) for cells in reader)


def _sheets(path: Path) -> Iterator[Lines]:
    import openpyxl

    with explained_failures(), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise DubitoError(f"“{path.name}” unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB.")
        sheets = []
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Writers often state them wrongly.
            if sheet.sheet_state == "visible":
                rows = enumerate(sheet.iter_rows(values_only=True), 1)
                lines = {line: list(map(_as_text, row)) for line, row in rows if row}
                # The reader that streams does not give merged cells.
                _fill_down(lines, zipfile.ZipFile(file).read(sheet._worksheet_path))  # type: ignore[attr-defined]
                sheets.append(lines.items())
    return map(iter, sheets)


def _fill_down(lines: dict[int, list[str]], sheet_xml: bytes) -> None:
    """A cell that is merged over several rows, as a patient's id often is, holds for each."""
    from openpyxl.utils import column_index_from_string

    last = max(lines, default=0)
    for letters, top, bottom in _MERGED.findall(sheet_xml):
        column, first = column_index_from_string(letters.decode()), lines.get(int(top), [])
        for line in range(int(top) + 1, min(int(bottom), last) + 1):
            if line in lines and column <= len(first):
                lines[line] += [""] * (column - len(lines[line]))
                lines[line][column - 1] = first[column - 1]


def _as_text(cell: object) -> str:
    """Less the mark that `write_table` puts before what looks like a formula."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = "" if cell is None else str(cell).strip()
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def _rows(header: list[str], lines: Lines) -> list[tuple[int, list[str]]]:
    padded = ((line, cells + [""] * (len(header) - len(cells))) for line, cells in lines)
    return [(line, cells) for line, cells in padded if any(cells) and cells != header]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which no text can run as a formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for row in (header, *rows):
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
                for cell in row
            )
