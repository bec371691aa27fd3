"""The table that has a row for each cell of a fluorescence image, with every channel's means."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import isfinite
from pathlib import Path

import numpy as np

from dubito.exchange.exports.tiles import ExportTile
from dubito.exchange.exports.vectors import TracedObject, joined_objects, objects_of
from dubito.exchange.tables import write_table
from dubito.quantify.objects import renumbered
from dubito.scoring.cell_measurer import CellMeasurer
from dubito.study.records import StudyClass

CELLS = "cells.csv"
Columns = dict[str, Sequence[object] | np.ndarray]


class CellTable:
    def __init__(self, classes: Sequence[StudyClass]) -> None:
        self._class_names = {study_class.id: study_class.name for study_class in classes}
        self._frames: list[Columns] = []

    def measuring(
        self, name: str, measurer: CellMeasurer | None, tiles: Iterable[ExportTile]
    ) -> Iterator[ExportTile]:
        """Pass an image's tiles on, and measure their cells on the way."""
        if measurer is None:
            yield from tiles
            return
        for frame, of_frame in groupby(tiles, lambda tile: tile.frame):
            parts: list[TracedObject] = []
            origins = []
            for number, tile in enumerate(of_frame):
                parts += objects_of(tile, number)
                origins.append(tile.provenance.origin)
                yield tile
            self.measure(name, measurer, frame, parts, origins)

    def measure(
        self,
        name: str,
        measurer: CellMeasurer,
        frame: int,
        parts: list[TracedObject],
        origins: Sequence[str],
    ) -> None:
        """From the objects of all a frame's tiles, and the origin of each tile."""
        cells = sorted(joined_objects(parts), key=lambda cell: cell.object_id)
        self._frames.append(
            {
                "file": [name] * len(cells),
                "frame": [frame + 1] * len(cells),
                "object": _numbers(cells, len(origins)),
                "class": [self._class_names[cell.class_id] for cell in cells],
                "origin": [origins[cell.sources[0]] for cell in cells],
                **measurer.in_outlines(frame, [cell.geometry for cell in cells]).columns(),
            }
        )

    def header(self) -> list[str]:
        return list(dict.fromkeys(name for columns in self._frames for name in columns))

    def rows(self) -> Iterator[list[object]]:
        """Images with other channels leave each other's columns empty."""
        header = self.header()
        for columns in self._frames:
            for row in range(len(columns["file"])):
                yield [_cell(columns[name][row]) if name in columns else None for name in header]

    def write(self, folder: Path) -> None:
        if header := self.header():
            write_table(folder / CELLS, header, self.rows())


def _numbers(cells: Sequence[TracedObject], tiles: int) -> np.ndarray:
    """As the file of objects has them, unless several fields have each numbered their own."""
    ids = np.array([cell.object_id for cell in cells], np.uint32)
    if not cells or (tiles > 1 and len(set(ids)) < len(ids)):
        return np.arange(1, len(ids) + 1)
    return renumbered(ids)


def _cell(value: object) -> object:
    if not isinstance(value, float):
        return value
    return float(f"{value:.8g}") if isfinite(value) else None
