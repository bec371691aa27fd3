"""The small files beside masks and outlines that say what they mean and who made them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.provenance import Record
from dubito.exchange.tables import read_table, read_text
from dubito.study.records import StoredImage
from dubito.study.vocabulary import Origin
from dubito.text import folded

# What an export calls its folders and tables.
MASKS, OBJECTS = "masks", "objects"
CLASSES, LABELS, PREDICTIONS = "classes.csv", "labels.csv", "predictions.csv"
MAP_FOLDERS = {"entropy": "uncertainty", "aleatoric": "aleatoric", "epistemic": "epistemic"}

_CVAT_LEGEND = "labelmap.txt"
_CVAT_LINE = re.compile(r"^([^#\n].*?):\s*(\d+),\s*(\d+),\s*(\d+)\s*(?::.*)?$", re.MULTILINE)


def provenance_table(form: str) -> str:
    return f"provenance-{form}.csv"


class Sidecars:
    """Looks in a file's folder and the one above, and reads each table once."""

    def __init__(self) -> None:
        self._records_in = cache(_records_in)
        self._by_image = cache(lambda folder: _by_image(self._records_in(folder).values()))
        self._colours_in = cache(_colours_in)
        self._numbers_in = cache(_numbers_in)

    def records(self, file: Path, is_mask: bool) -> list[Record]:
        """They hold for a file that another program has saved again, even in another format."""
        if is_mask and self._lies_outside_export(file):
            return []
        folders = [file.parent]
        if is_mask and file.parent.name in (MASKS, OBJECTS):
            folders.append(file.parent.parent)
        key = folded(file.stem), is_mask
        return [record for folder in folders for record in self._records_in(folder).get(key, ())]

    def predictions_near(self, file: Path, image: StoredImage) -> list[Record]:
        """What a model made of this image, in an export that the file lies in, under any name.

        A folder that holds the images too is a project's, and its other labels are their own.
        """
        folders = [f for f in file.parents[:3] if not image.path.is_relative_to(f)]
        return [
            record
            for folder in folders
            for record in self._by_image(folder).get(folded(image.path.name), ())
            if f"/{image.path.as_posix()}".endswith(f"/{record.provenance.image}")
        ]

    def colour_names(self, mask: Path) -> dict[int, str]:
        return self._colours_in(mask.parent) or self._colours_in(mask.parent.parent)

    def number_names(self, mask: Path) -> dict[int, str]:
        """An export's masks of objects hold ids, and not these numbers."""
        if self._lies_outside_export(mask):
            return {}
        if mask.parent.name == MASKS:
            return self._numbers_in(mask.parent) or self._numbers_in(mask.parent.parent)
        return self._numbers_in(mask.parent)

    def is_by_product(self, file: Path) -> bool:
        """Whether an export wrote it beside its masks, as it does heatmaps and objects."""
        folder = file.parent
        if folder.name == "SegmentationObject":  # CVAT's.
            return (folder.parent / "SegmentationClass" / file.name).is_file()
        is_beside = folder.name in (OBJECTS, *MAP_FOLDERS.values())
        return is_beside and bool(self._records_in(folder.parent))

    def _lies_outside_export(self, mask: Path) -> bool:
        """The tables of an export into a folder of masks speak only of the export's subfolder."""
        return bool(self._records_in(mask.parent)) and (mask.parent / MASKS).is_dir()


def _records_in(folder: Path) -> dict[tuple[str, bool], list[Record]]:
    found = defaultdict(list)
    patterns = provenance_table("*"), "provenance-*.xlsx", PREDICTIONS
    for path in chain.from_iterable(map(folder.glob, patterns)):
        try:
            for output, record in _rows(path):
                found[folded(Path(output).stem), output.startswith(f"{MASKS}/")].append(record)
        except (DubitoError, KeyError, ValueError) as error:
            raise UnreadableFileError(
                f"The table “{path.name}” beside it says who made it, and is damaged. "
                "Export it again."
            ) from error
    return found


def _by_image(groups: Iterable[list[Record]]) -> dict[str, list[Record]]:
    found = defaultdict(list)
    for record in chain.from_iterable(groups):
        if record.provenance.origin in (Origin.PREDICTED, Origin.MODEL):
            found[folded(record.provenance.image.rpartition("/")[2])].append(record)
    return found


def _rows(path: Path) -> Iterator[tuple[str, Record]]:
    is_predicted = path.name == PREDICTIONS
    if is_predicted and not {"dhc", "mask", "model_version"} <= _first_words(path):
        return  # It is another program's, or is of whole images.
    table = read_table(path, ["file", "mask" if is_predicted else "output"])
    for _, cells in table.rows:
        row = dict(zip(map(folded, table.header), cells, strict=False))
        row["image"] = row.get("image_path") or row["file"]
        if is_predicted:
            row |= {"origin": Origin.PREDICTED, "output": row["mask"]}
        yield row["output"], Record.parsed(row)


def _first_words(path: Path) -> set[str]:
    with path.open("rb") as file:
        return set(
            re.findall(r"\w+", file.read(1000).replace(b"\0", b"").decode("ascii", "ignore"))
        )


def _colours_in(folder: Path) -> dict[int, str]:
    if not (folder / _CVAT_LEGEND).is_file():
        return {}
    try:
        lines = _CVAT_LINE.findall(read_text(folder / _CVAT_LEGEND)[0].replace("\r", "\n"))
    except DubitoError as error:
        raise UnreadableFileError(str(error)) from error
    return {int(r) << 16 | int(g) << 8 | int(b): name.strip() for name, r, g, b in lines}


def _numbers_in(folder: Path) -> dict[int, str]:
    if not (folder / CLASSES).is_file():
        return {}
    try:
        rows = read_table(folder / CLASSES, ["value", "class"]).cells("value", "class")
        return {int(value): name for _, (value, name) in rows if value.isdecimal()}
    except DubitoError:
        return {}  # Other programs keep other things under that name.
