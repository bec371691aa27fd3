"""The grid of a microarray as QuPath exports it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dubito.errors import DubitoError
from dubito.exchange.annotations.reading import read_annotations
from dubito.exchange.annotations.shapes import ShapeKind
from dubito.geometry import Rect
from dubito.quantify.microarray.cores import Core, grid_shape
from dubito.quantify.microarray.naming import GridNaming, all_namings, parts_of_name


def read_grid(path: Path, bounds: Rect) -> tuple[list[Core], GridNaming]:
    """The naming gives the cores the names that they have in the file."""
    cores = []
    for shape in read_annotations(path).shapes:
        if shape.kind is ShapeKind.CORE and shape.geometry.area:
            if (place := parts_of_name(shape.title or "")) is None:
                raise DubitoError(f"“{path.name}” has a core without a name such as B-7.")
            left, top, right, bottom = shape.geometry.bounds
            x, y, radius = (
                (left + right) / 2,
                (top + bottom) / 2,
                max(right - left, bottom - top) / 2,
            )
            cores.append(Core(x=x, y=y, radius=radius, place=place, is_missing=shape.is_missing))
    if not cores:
        raise DubitoError(f"“{path.name}” holds no cores of a microarray.")
    if not all(core.is_missing or core.bounds.clipped(bounds).area for core in cores):
        raise DubitoError(f"“{path.name}” has cores outside this image, so it belongs to another.")
    size, centres = grid_shape(cores), np.array([(core.y, core.x) for core in cores])

    def placed(naming: GridNaming) -> list[Core]:
        turned = replace(naming, is_turned=naming.numbers_rows)
        return [replace(c, place=c.place and turned.in_image(c.place, size)) for c in cores]

    def agreement(naming: GridNaming) -> float:
        return float(((centres - centres.mean(0)) * [core.place for core in placed(naming)]).sum())

    best = max((naming for naming in all_namings() if not naming.is_turned), key=agreement)
    return placed(best), best
