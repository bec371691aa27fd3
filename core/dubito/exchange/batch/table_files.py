"""A table of any length as a CSV or Parquet file, written as its rows come."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from dubito.cluster.choice import ADD_THE_EXTRA
from dubito.errors import DubitoError
from dubito.exchange.tables import inert

_ROW_GROUP_CELLS = 400_000
_KINDS: dict[str, set[type]] = {"model_version": {int}}
"""Of columns that are not text, and may be empty throughout."""


def require_parquet() -> None:
    if not find_spec("pyarrow"):
        raise DubitoError(f"Parquet needs PyArrow, which is not installed. {ADD_THE_EXTRA}")


class TableLayout:
    """What must be known of all the rows before the first can be written."""

    def __init__(self) -> None:
        self.columns: dict[str, set[type]] = {}
        self.is_ascii = True

    def add_header(self, header: Sequence[str]) -> None:
        for name in header:
            if name not in self.columns:
                self.columns[name] = set(_KINDS.get(name, ()))
                self.is_ascii &= name.isascii()

    def add_row(self, header: Sequence[str], row: Sequence[object]) -> None:
        for name, cell in zip(header, row, strict=True):
            self.columns[name].add(type(cell))
            if type(cell) is str and not cell.isascii():
                self.is_ascii = False


def write_long_table(path: Path, layout: TableLayout, rows: Iterable[Sequence[object]]) -> None:
    """The suffix chooses the format. CSV is as `write_table` writes it."""
    if path.suffix == ".parquet":
        _write_parquet(path, layout, iter(rows))
        return
    with path.open("w", encoding="ascii" if layout.is_ascii else "utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(inert, layout.columns))
        writer.writerows(map(inert, row) for row in rows)


def _write_parquet(path: Path, layout: TableLayout, rows: Iterator[Sequence[object]]) -> None:
    import pyarrow
    import pyarrow.parquet

    def type_of(kinds: set[type]) -> Any:
        if str in kinds or kinds <= {type(None)}:
            return pyarrow.string()
        return pyarrow.float64() if float in kinds else pyarrow.int64()

    schema = pyarrow.schema((name, type_of(kinds)) for name, kinds in layout.columns.items())
    with pyarrow.parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        while group := list(islice(rows, max(1, _ROW_GROUP_CELLS // len(schema)))):
            writer.write_table(pyarrow.table(list(zip(*group, strict=True)), schema=schema))
