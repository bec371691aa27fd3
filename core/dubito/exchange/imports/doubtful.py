"""Finding the least sure images of a table of predictions, however long it is."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.batch.table_files import require_parquet
from dubito.exchange.tables import as_text, number, read_table
from dubito.images.files import find_files
from dubito.images.identity import ImageFile
from dubito.steps import Progress
from dubito.study.records import Problem
from dubito.text import folded

_COLUMNS = "file", "dhc", "image_path", "fingerprint", "frame", "weight"
_NEEDED = _COLUMNS[:2]
_READ_WHOLE_BYTES = 10_000_000
"""A spreadsheet may have saved a table of up to this size again, in any of its ways."""
_PAGE = 10_000
_NOT_FOUND = "It is in the table, but was not found among the images."
_CHANGED = "It is not the file that the table speaks of. It may have been changed since."
_AMBIGUOUS = "Several files have this name, and the table does not say which is meant."

Rows = Iterator[tuple[int, Sequence[str]]]


class StoppedReadingError(DubitoError):
    def __init__(self) -> None:
        super().__init__("Stopped. No image was added.")


@dataclass(frozen=True, order=True)
class ListedImage:
    name: str
    """Its path below the folder that was predicted on."""
    fingerprint: str


class _Ranked(NamedTuple):
    dhc: float
    row: int
    image: ListedImage


@dataclass(frozen=True)
class LeastSure:
    images: dict[ListedImage, float]
    """Each one's DHC, or that of its least sure frame, in rising order."""
    rows: int


@dataclass
class _Fields:
    """Those of one frame of a large image, which `whole_score` would make one in the same way."""

    row: int
    total: float = 0
    weight: float = 0
    is_damaged: bool = False

    def add(self, dhc: float, weight: float) -> None:
        self.total += dhc * weight
        self.weight += weight
        self.is_damaged |= not dhc

    @property
    def dhc(self) -> float:
        return 0 if self.is_damaged else self.total / self.weight


def least_sure(table: Path, count: int, progress: Progress) -> LeastSure:
    """Copies of one file count once, and equals keep their order.

    It holds about `count` rows, and a sum for each large image.
    """
    lowest: dict[str, _Ranked] = {}
    large: dict[tuple[ListedImage, str], _Fields] = {}
    bar, rows = 2.0, 0

    def keep(image: ListedImage, dhc: float, row: int) -> None:
        key, ranked = image.fingerprint or image.name, _Ranked(dhc, row, image)
        lowest[key] = min(ranked, lowest.get(key, ranked))

    for rows, (line, cells) in enumerate(_rows(table), 1):
        file, written, whole, fingerprint, frame, written_weight = cells
        dhc = number(written)
        if dhc is None or not 0 <= dhc <= 1 or not (whole or file):
            raise DubitoError(
                f"Line {line:,} of “{table.name}” needs a file’s name, and a DHC from 0 to 1."
            )
        if written_weight or dhc < bar:
            image = ListedImage((whole or file).replace("\\", "/"), fingerprint)
            if not written_weight:
                keep(image, dhc, rows)
            elif (weight := number(written_weight)) is not None and 0 < weight < inf:
                large.setdefault((image, frame), _Fields(rows)).add(dhc, weight)
            else:
                raise DubitoError(f"Line {line:,} of “{table.name}” needs a weight above 0.")
        if not rows % _PAGE:
            if not progress(0, 0):
                raise StoppedReadingError
            if len(lowest) > 2 * count:
                lowest = _first(lowest, count)
                bar = max(lowest.values()).dhc
    if not rows:
        raise DubitoError(f"“{table.name}” has no rows.")
    for (image, _), fields in large.items():
        keep(image, fields.dhc, fields.row)
    return LeastSure({each.image: each.dhc for each in _first(lowest, count).values()}, rows)


def locate(
    images: Sequence[ListedImage], folders: Sequence[Path], progress: Progress
) -> tuple[dict[ListedImage, Path], list[Problem]]:
    """The folders are searched only for those that are not where their names say."""
    found, problems = dict[ListedImage, Path](), []
    for done, image in enumerate(images):
        if not progress(done, len(images)):
            raise StoppedReadingError
        there = {(folder / image.name).resolve() for folder in folders if _stays_inside(image)}
        if (matching := _matching(image, there)) and (image.fingerprint or len(matching) == 1):
            found[image] = matching[0]
    lacking = [image for image in images if image not in found]
    namesakes = _namesakes(lacking, folders, progress)
    for image in lacking:
        there = namesakes[folded(image.name.rpartition("/")[2])]
        alike = {
            path for path in there if folded(path.as_posix()).endswith(folded(f"/{image.name}"))
        }
        matching = _matching(image, alike or (there if image.fingerprint else set()))
        if matching and (image.fingerprint or len(matching) == 1):
            found[image] = matching[0]
        else:
            reason = _AMBIGUOUS if matching else _CHANGED if alike else _NOT_FOUND
            problems.append(Problem(Path(image.name), reason))
    return {image: found[image] for image in images if image in found}, problems


def _first(lowest: dict[str, _Ranked], count: int) -> dict[str, _Ranked]:
    return dict(islice(sorted(lowest.items(), key=lambda pair: pair[1]), count))


def _stays_inside(image: ListedImage) -> bool:
    """A table must not lead to a file outside the folders that a person chose."""
    path = Path(image.name)
    return not (path.anchor or ".." in path.parts or "\0" in image.name)


def _matching(image: ListedImage, paths: set[Path]) -> list[Path]:
    matching = []
    for path in sorted(paths):
        with suppress(UnreadableFileError, OSError):
            if path.is_file() and image.fingerprint in ("", ImageFile.at(path).fingerprint):
                matching.append(path)
                if image.fingerprint:
                    break
    return matching


def _namesakes(
    images: Sequence[ListedImage], folders: Sequence[Path], progress: Progress
) -> dict[str, set[Path]]:
    """The files that have the name of one of these, by that name. A link counts as its file."""
    wanted = {folded(image.name.rpartition("/")[2]) for image in images}
    found = defaultdict[str, set[Path]](set)
    for done, file in enumerate(find_files(folders if wanted else ()), 1):
        if not done % _PAGE and not progress(0, 0):
            raise StoppedReadingError
        if (name := folded((file.resolve() if file.is_symlink() else file).name)) in wanted:
            found[name].add(file.resolve())
    return found


def _rows(path: Path) -> Rows:
    try:
        if path.suffix.lower() == ".parquet":
            yield from _parquet_rows(path)
        elif path.stat().st_size > _READ_WHOLE_BYTES and _is_as_written(path):
            yield from _long_csv_rows(path)
        else:
            yield from read_table(path, _NEEDED).cells(*_COLUMNS)
    except OSError as error:
        raise DubitoError(f"“{path}” cannot be read: {error.strerror or error}.") from error
    except (ValueError, csv.Error, IndexError) as error:
        raise DubitoError(f"“{path.name}” is damaged, or is no table of predictions.") from error


def _is_as_written(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(20).removeprefix(b"\xef\xbb\xbf").startswith(b"file,dhc,")


def _long_csv_rows(path: Path) -> Rows:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header = next(reader := csv.reader(file))
        places = [header.index(name) if name in header else None for name in _COLUMNS]
        for cells in filter(any, reader):
            yield reader.line_num, ["" if k is None else as_text(cells[k]) for k in places]


def _parquet_rows(path: Path) -> Rows:
    require_parquet()
    import pyarrow.parquet

    with path.open("rb") as file:
        table = pyarrow.parquet.ParquetFile(file)
        present = [name for name in _COLUMNS if name in table.schema_arrow.names]
        if not set(_NEEDED) <= set(present):
            raise DubitoError(f"“{path.name}” needs the columns “file” and “dhc”.")
        rows = (
            row for batch in table.iter_batches(_PAGE, columns=present) for row in batch.to_pylist()
        )
        for line, row in enumerate(rows, 1):
            yield line, ["" if (cell := row.get(name)) is None else str(cell) for name in _COLUMNS]
