"""A table of cells that somebody has marked, with a row for each: `file`, `x`, `y` and `label`."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite
from pathlib import Path

import numpy as np

from dubito.errors import DubitoError
from dubito.exchange.imports.matching import ImageIndex, Name
from dubito.exchange.tables import Table, number, read_table
from dubito.quantify.audit.reference import MARK
from dubito.quantify.nuclei import Verdict
from dubito.study.records import Problem, StoredImage
from dubito.study.study import Study
from dubito.text import folded

_CELL = "cells?|nucleus|nuclei"
_TUMOUR = f"(?:(?:tumou?r|{_CELL}) )*"
_POSITIVE = r"(?:(?:weak|moderate|strong)(?:ly)? )?(?:(?:immuno)?positive|pos)|[123]\+"
_NEGATIVE = "(?:immuno)?negative|neg"
_NO_TUMOUR = (
    "others?|ignored?|no[nt]? ?tumou?r|(?:tumou?r infiltrating )?lymphocytes?|tils?|stromal?|immune"
    "|inflammatory|fibroblasts?|endothelial|macrophages?|necrosis|art[ei]facts?"
)
_BESIDE = f"(?:(?:{_CELL}|{_POSITIVE}|{_NEGATIVE}) )*"
_WORDINGS = {
    Verdict.POSITIVE: f"{_TUMOUR}(?:(?:{_POSITIVE}) )+{_TUMOUR}",
    Verdict.NEGATIVE: f"{_TUMOUR}(?:{_NEGATIVE}) {_TUMOUR}",
    Verdict.IGNORED: f"{_BESIDE}(?:(?:{_NO_TUMOUR}) )+{_BESIDE}",
}
"""Each word ends in a space."""
_ORNAMENTS = " .,;:!*_\"'"
_LABELS_LISTED = 5
_MARGIN = 0.02
"""A cell that the edge cuts may be marked so far outside, as a share of the longer side."""

Row = tuple[int, float, float, str]
"""Its line, x, y and label."""


@dataclass(frozen=True)
class MarkedCells:
    by_image: dict[int, np.ndarray]
    """MARK rows, of the tumour cells. An image that the table names may have none."""
    other_labels: Counter[str]
    """Those that were taken for no tumour, with their numbers of rows."""
    problems: list[Problem]
    """The names that fit no image."""


def read_marked_cells(study: Study, path: Path) -> MarkedCells:
    table = read_table(path, ["file", "x", "y", "label"])
    rows = _rows_by_file(table)
    labels = Counter(label for own in rows.values() for *_, label in own)
    others = _other_labels(path, labels)
    names = {file: Name.written(file, path.absolute()) for file in rows}
    matches = ImageIndex.of(study).find(names.values())
    images = {image.path: image for image in study.catalogue.images()}
    marks: dict[int, list[tuple[float, float, bool, bool]]] = defaultdict(list)
    problems = []
    for file, own in rows.items():
        match = matches[names[file]]
        if match.path is None:
            problems.append(Problem(Path(file), match.reason))
        else:
            marks[images[match.path].id] += _marks(path, images[match.path], own)
    if not marks:
        raise DubitoError(f"“{path.name}” names no image of this study. {problems[0].reason}")
    return MarkedCells({k: np.array(own, MARK) for k, own in marks.items()}, others, problems)


def listed_labels(labels: Counter[str]) -> str:
    said = [f"“{label}” ({count:,})" for label, count in labels.most_common(_LABELS_LISTED)]
    return ", ".join(said) + " and others" * (len(labels) > _LABELS_LISTED)


def _other_labels(path: Path, labels: Counter[str]) -> Counter[str]:
    """Those of no tumour. Refuses a table with any label whose meaning is not plain."""
    meanings = {label: _verdict(label) for label in labels}
    if unclear := Counter({k: n for k, n in labels.items() if meanings[k] is Verdict.NONE}):
        raise DubitoError(
            f"“{path.name}” has labels whose meaning is not plain: {listed_labels(unclear)}. Write "
            "“positive” or “negative” for a tumour cell, and “other” for any other cell."
        )
    others = Counter({k: n for k, n in labels.items() if meanings[k] is Verdict.IGNORED})
    if others == labels:
        found = f"Its labels are {listed_labels(others)}." if others else "It has no rows."
        raise DubitoError(f"“{path.name}” marks no cell as “positive” or “negative”. {found}")
    return others


@lru_cache
def _verdict(label: str) -> Verdict:
    """NONE unless every word of it is known."""
    words = " ".join(re.findall(r"[^\s_:;,.()*-]+", label)) + " "
    fitting = (verdict for verdict, wording in _WORDINGS.items() if re.fullmatch(wording, words))
    return next(fitting, Verdict.NONE)


def _rows_by_file(table: Table) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for line, (file, *written, label) in table.cells("file", "x", "y", "label"):
        where = f"Line {line} of “{table.path.name}”"
        if not (file and label):
            raise DubitoError(f"{where} has no {'label' if file else 'file'}.")
        x, y = (_pixels(where, *pair, table) for pair in zip("xy", written, strict=True))
        rows[file].append((line, x, y, folded(label).strip(_ORNAMENTS) or label))
    return rows


def _pixels(where: str, axis: str, written: str, table: Table) -> float:
    value = number(written, table.point_is_decimal)
    if value is None or not isfinite(value):
        raise DubitoError(
            f"{where} gives “{written}” for {axis}. Write a number of pixels, such as 1204.5, with "
            "no mark between thousands."
        )
    return value


def _marks(
    path: Path, image: StoredImage, rows: list[Row]
) -> list[tuple[float, float, bool, bool]]:
    """A mark in the margin is taken to lie just inside the image."""
    if image.frames > 1:
        raise DubitoError(
            f"“{image.name}” has several frames, and a mark cannot say which it is on."
        )
    width, height = image.bounds.width, image.bounds.height
    slack = _MARGIN * max(width, height)
    for line, x, y, _ in rows:
        if not (-slack <= x <= width + slack and -slack <= y <= height + slack):
            raise DubitoError(
                f"Line {line} of “{path.name}” marks {x:g}, {y:g}, outside the {width:,} × "
                f"{height:,} pixels of “{image.name}”. Give pixels of the image at its full size."
            )
    return [
        (min(max(x, 0), width - 0.5), min(max(y, 0), height - 0.5), True, said is Verdict.POSITIVE)
        for _, x, y, label in rows
        if (said := _verdict(label)) is not Verdict.IGNORED
    ]
