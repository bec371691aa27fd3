"""A frame while a person marks it."""

from collections.abc import Sequence
from math import dist
from statistics import median

from dubito.quantify.audit.frames import Cell, Frame
from dubito.quantify.nuclei import Verdict

_RADII_PER_SIDE = 16
"""Gives an added cell its size where the frame shows no other."""


class FrameDraft:
    """Places are in level-0 pixels. Each gesture starts with `begin`, and is undone as one."""

    def __init__(self, frame: Frame, cells: Sequence[Cell]) -> None:
        self.frame, self.cells = frame, tuple(cells)
        self._earlier: list[tuple[Cell, ...]] = []

    def cell_at(self, x: float, y: float, slack: float) -> Cell | None:
        """The nearest whose nucleus, or else `slack`, reaches the point. It may be a neighbour."""
        near = [
            (away, cell)
            for cell in (*self.cells, *self.frame.neighbours)
            if (away := dist(cell[:2], (x, y))) <= max(cell.radius, slack)
        ]
        return min(near)[1] if near else None

    def begin(self) -> None:
        if self._earlier[-1:] != [self.cells]:
            self._earlier.append(self.cells)

    def undo(self) -> None:
        while self._earlier:
            if (cells := self._earlier.pop()) != self.cells:
                self.cells = cells
                return

    def mark(self, chosen: Sequence[Cell], verdict: Verdict) -> None:
        """An added cell that is no tumour goes."""
        marked = (c._replace(verdict=verdict) if c in chosen else c for c in self.cells)
        self.cells = tuple(c for c in marked if not (c.is_added and c.verdict is Verdict.IGNORED))

    def add(self, x: float, y: float) -> None:
        radii = [cell.radius for cell in (*self.frame.cells, *self.frame.neighbours)]
        radius = median(radii or [self.frame.square.width / _RADII_PER_SIDE])
        self.cells = *self.cells, Cell(x, y, radius, is_added=True)
