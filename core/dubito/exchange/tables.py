"""Tables as people save them, and as spreadsheets can safely open them."""

import csv
import io
import locale
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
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
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')
_OTHER_NAMES = {
    "file": (
        *("filename", "file name", "image", "image name", "image file", "image id", "path"),
        *("image index", "image path", "file path", "filepath", "imagename", "imageid", "img"),
        *("image filename", "dicom id", "id code", "slide", "slide name", "slide id"),
    ),
    "patient": ("patient id", "patientid", "subject id", "subject", "donor", "donor id"),
    "accession": tuple(
        f"{kind}{detail}"
        for kind in ("accession", "case")
        for detail in ("", " number", " no", " no.", " id", "number", "id")
    ),
    "core": ("core id", "core name", "core label", "tma core", "position", "spot", "spot id"),
    "column": ("col",),
    "part": ("specimen part",),
    "marker": ("stain", "antibody", "biomarker", "staining", "marker name", "stain name"),
    "site": tuple(
        f"{kind}{place}{detail}"
        for place in (
            *("site", "centre", "center", "hospital", "institution", "institute", "clinic"),
            *("laboratory", "lab", "facility"),
        )
        for kind in ("", "study ", "clinical ", "medical ")
        for detail in ("", " name", "name", " id", "id", " code", " no", " no.", " number")
    ),
    "label": (
        *("labels", "class", "grade", "diagnosis", "finding labels", "findings", "finding"),
        *("class name", "category", "dx"),
    ),
    "rater": ("rad id", "reader", "annotator"),
}
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d{1,2})?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")

Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: list[tuple[int, list[str]]]
    """Each with its line, and a cell for every column at least."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The headings that a person has picked for `file` and the like. An empty one means none."""
    point_is_decimal: bool = True
    """False where the separator leaves room for decimal commas, so that 1.200 may be 1200."""
    is_unicode: bool = True
    """False for text in an encoding of one region, which another region's computer misreads."""

    def column(self, name: str) -> int | None:
        """By its name in any letter case, else by another usual name for it."""
        names = [self.chosen[name]] if name in self.chosen else [name, *_OTHER_NAMES.get(name, ())]
        for spelling in (folded, loosely):
            header = list(map(spelling, self.header))
            for wanted in filter(None, names):
                spelt = spelling(wanted)
                found = [k for k, heading in enumerate(header) if heading == spelt]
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


def number(written: str, point_is_decimal: bool = True) -> float | None:
    """With a point or a comma. None for what is no number, or could be thousands, as "1,000"."""
    thousands = _MAYBE_THOUSANDS.fullmatch(written)
    if not _NUMBER.fullmatch(written) or (
        thousands and not (point_is_decimal and thousands[1] == ".")
    ):
        return None
    return float(written.replace(",", "."))


class MissingColumnsError(DubitoError):
    pass


def read_table(
    path: Path, columns: Sequence[str], chosen: Mapping[str, str] | None = None
) -> Table:
    """The header is the first row that has these columns, and any that were `chosen`."""
    chosen = chosen or {}
    needed = [name for name in dict.fromkeys([*columns, *chosen]) if chosen.get(name, name)]
    wanted = " and ".join(f"“{chosen.get(name, name)}”" for name in needed)

    def is_header(table: Table) -> bool:
        return all(replace(table, chosen=chosen).column(name) is not None for name in needed)

    noun = "columns" if len(needed) > 1 else "column"
    return replace(find_table(path, is_header, f"the {noun} {wanted}"), chosen=chosen)


def read_any_table(path: Path) -> Table:
    """For a person to choose its columns. The header is the first row with two headings."""
    try:
        return read_table(path, ["file"])
    except MissingColumnsError:
        return find_table(path, lambda table: sum(map(bool, table.header)) > 1, "two columns")


def find_table(path: Path, is_header: Callable[[Table], bool], wanted: str) -> Table:
    """From text or a workbook. `is_header` is asked of a table that has no rows yet."""
    found = []
    with _opened(path) as readings:
        for lines, table in readings:
            for _, header in islice(lines, _HEADER_WITHIN_LINES):
                if is_header(table := replace(table, header=header)):
                    found.append(replace(table, rows=_rows(header, lines)))
                    break
            if found and not _is_workbook(path):
                break
    if len(found) > 1:
        raise DubitoError(f"Several sheets of “{path.name}” have {wanted}. Save one by itself.")
    if not found:
        raise MissingColumnsError(f"“{path.name}” needs a header row with {wanted}.")
    return found[0]


def read_cells(path: Path, most: int) -> list[list[str]]:
    """A sheet that has no header, as rows of one length. A merged cell fills all that it spans."""
    with _opened(path, fills_across=True) as readings:
        each = [[cells for _, cells in lines] for lines, _ in readings]
    filled = [sum(bool(cell) for row in rows for cell in row) for rows in each]
    if _is_workbook(path) and sum(map(bool, filled)) > 1:
        raise DubitoError(f"“{path.name}” has several sheets. Save the one you mean by itself.")
    rows = [row for row in each[filled.index(max(filled))] if any(row)] if each else []
    width = max((k + 1 for row in rows for k, cell in enumerate(row) if cell), default=0)
    if width * len(rows) > most:
        raise DubitoError(f"“{path.name}” has more than {most:,} cells.")
    return [(row + [""] * width)[:width] for row in rows]


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


@contextmanager
def _opened(path: Path, fills_across: bool = False) -> Iterator[Iterator[tuple[Lines, Table]]]:
    """Each sheet of a workbook, or each way of reading a text."""
    try:
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise DubitoError(f"“{path.name}” cannot be read. Save it as .xlsx or as CSV.")
        _refuse_if_too_large(path)
        empty = Table(path, [], [])
        if _is_workbook(path):
            yield ((lines, empty) for lines in _sheets(path, fills_across))
        else:
            yield _readings(empty)
    except OSError as error:
        raise DubitoError(f"“{path}” cannot be read: {error.strerror}.") from error
    except (csv.Error, UnreadableFileError) as error:
        raise DubitoError(f"“{path.name}” is not a table that can be read: {error}") from error


def read_text(path: Path) -> tuple[str, str]:
    """The text and its encoding, which is one that Excel saves: Unicode, or the computer's own."""
    from bs4 import UnicodeDammit

    _refuse_if_too_large(path)
    encodings = ["utf-8", locale.getencoding(), "cp1252"]
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=encodings)
    return decoded.unicode_markup or "", decoded.original_encoding or ""


def _refuse_if_too_large(path: Path) -> None:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise DubitoError(f"“{path.name}” is larger than {MAX_TABLE_BYTES // 10**6} MB.")


def _readings(empty: Table) -> Iterator[tuple[Lines, Table]]:
    """The text split by each separator in turn, with the table that has yet to get those lines."""
    text, encoding = read_text(empty.path)
    for separator in _SEPARATORS:
        lines = io.StringIO(text, newline=None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        table = replace(
            empty, point_is_decimal=separator == ",", is_unicode="utf" in encoding.lower()
        )
        yield ((reader.line_num, list(map(as_text, cells))) for cells in reader), table


def _sheets(path: Path, fills_across: bool) -> Iterator[Lines]:
    import openpyxl

    with explained_failures(), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise DubitoError(f"“{path.name}” unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB.")
        sheets = []
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Writers often state them wrongly.
            if sheet.sheet_state == "visible":
                rows = enumerate(sheet.iter_rows(values_only=True), 1)
                lines = {line: list(map(as_text, row)) for line, row in rows if row}
                # The reader that streams does not give merged cells.
                xml = zipfile.ZipFile(file).read(sheet._worksheet_path)  # type: ignore[attr-defined]
                _fill_merged(lines, xml, fills_across)
                sheets.append(lines.items())
    return map(iter, sheets)


def _fill_merged(lines: dict[int, list[str]], sheet_xml: bytes, across: bool) -> None:
    """A cell that is merged over several rows, as a patient's id often is, holds for each."""
    from openpyxl.utils import column_index_from_string

    last = max(lines, default=0)
    for letters, top, last_letters, bottom in _MERGED.findall(sheet_xml):
        column, first = column_index_from_string(letters.decode()), lines.get(int(top), [])
        end = (
            min(column_index_from_string(last_letters.decode()), column + 99) if across else column
        )
        for line in range(int(top), min(int(bottom), last) + 1):
            if line in lines and column <= len(first):
                lines[line] += [""] * (end - len(lines[line]))
                lines[line][column - 1 : end] = [first[column - 1]] * (end - column + 1)


def as_text(cell: object) -> str:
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
    text = io.StringIO(newline="")
    csv.writer(text).writerows(map(inert, row) for row in (header, *rows))
    content = text.getvalue()
    # Excel needs the byte-order mark to read anything beyond ASCII.
    path.write_text(content, "ascii" if content.isascii() else "utf-8-sig", newline="")


def inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
