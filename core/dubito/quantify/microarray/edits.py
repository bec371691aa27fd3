"""What a person changes in the grid that was found. The cores must be named again afterwards."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from math import dist

import numpy as np

from dubito.errors import DubitoError
from dubito.quantify.microarray.cores import Core, GridPlace, grid_shape


class Edge(Enum):
    """Its axis, and whether it is the far one."""

    TOP = 0, False
    BOTTOM = 0, True
    LEFT = 1, False
    RIGHT = 1, True


def with_core_at(cores: Sequence[Core], x: float, y: float, usual_radius: float) -> list[Core]:
    """It fills an empty place nearby, or else lies outside the grid. It comes last."""
    radius = float(np.median([core.radius for core in cores])) if cores else usual_radius
    empty = [c for c in cores if c.is_missing and dist((x, y), (c.x, c.y)) < 2 * c.radius]
    filled = min(empty, key=lambda core: dist((x, y), (core.x, core.y)), default=None)
    new = Core(x=x, y=y, radius=radius, place=filled.place if filled else None)
    return [*(core for core in cores if core is not filled), new]


def with_empty_line(cores: Sequence[Core], edge: Edge) -> list[Core]:
    (axis, is_far), shape = edge.value, grid_shape(cores)
    line = shape[axis] if is_far else -1
    places = [(k, line) if axis else (line, k) for k in range(shape[1 - axis])]
    return _from_zero([*cores, *missing_at(cores, places)])


def without_line(cores: Sequence[Core], edge: Edge) -> list[Core]:
    """Any cores that it has then lie outside the grid."""
    (axis, is_far), shape = edge.value, grid_shape(cores)
    if shape[axis] < 2:
        raise DubitoError("A grid needs one row and one column at least.")
    line = shape[axis] - 1 if is_far else 0
    moved = [replace(c, place=None) if c.place and c.place[axis] == line else c for c in cores]
    return _from_zero([core for core in moved if core.place or not core.is_missing])


def closed_up(cores: Sequence[Core]) -> list[Core]:
    """Without the rows and columns that have no tissue, which were only gaps between sectors."""
    rows, columns = lines_with_tissue(cores)
    return [
        replace(c, place=c.place and (rows.index(c.place[0]), columns.index(c.place[1])))
        for c in cores
        if c.place is None or (c.place[0] in rows and c.place[1] in columns)
    ]


def lines_with_tissue(cores: Sequence[Core]) -> tuple[list[int], list[int]]:
    places = [core.place for core in cores if core.place and not core.is_missing]
    return sorted({row for row, _ in places}), sorted({column for _, column in places})


def missing_at(cores: Sequence[Core], places: Sequence[GridPlace]) -> list[Core]:
    """Missing cores, each of which lies where the nearest in the grid suggests."""
    if not (gridded := [core for core in cores if core.place]):
        return []
    known, centres = np.array([c.place for c in gridded]), np.array([(c.x, c.y) for c in gridded])
    radius = float(np.median([core.radius for core in gridded]))
    # A grid of one line says nothing of the step to the next, which is then the usual one.
    usual = 3 * radius * np.array([[0, 1], [1, 0]])
    offsets = known - known.mean(0)
    steps = usual + np.linalg.lstsq(offsets, centres - centres.mean(0) - offsets @ usual)[0]
    found = []
    for place in places:
        nearest = np.abs(known - place).sum(1).argmin()
        x, y = (centres[nearest] + (place - known[nearest]) @ steps).round(1).tolist()
        found.append(Core(x=x, y=y, radius=radius, place=place, is_missing=True))
    return found


def _from_zero(cores: Sequence[Core]) -> list[Core]:
    top, left = (min((c.place[k] for c in cores if c.place), default=0) for k in (0, 1))
    return [replace(c, place=c.place and (c.place[0] - top, c.place[1] - left)) for c in cores]
