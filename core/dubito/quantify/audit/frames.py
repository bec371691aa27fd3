"""The frames that are drawn across a pool's slides, and what a person says of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely import Geometry

from dubito.geometry import Rect
from dubito.quantify.audit import sampling
from dubito.quantify.audit.estimator import FrameTally
from dubito.quantify.audit.grid import FrozenCount, SlideSurvey
from dubito.quantify.audit.sampling import FrameSample
from dubito.quantify.nuclei import Verdict

_SURROUNDINGS = 0.25
"""What is shown beyond each edge, in sides of the frame."""


class Cell(NamedTuple):
    """A dot in a frame, in level-0 pixels."""

    x: float
    y: float
    radius: float
    verdict: Verdict = Verdict.NEGATIVE
    is_added: bool = False


def stored_cells(stored: Sequence[Sequence[Any]]) -> tuple[Cell, ...]:
    return tuple(Cell(x, y, radius, Verdict(said), added) for x, y, radius, said, added in stored)


def tally_of(cells: Sequence[Cell]) -> FrameTally:
    said = [cell.verdict for cell in cells]
    return FrameTally(
        len(said) - said.count(Verdict.IGNORED), said.count(Verdict.POSITIVE), len(said)
    )


@dataclass(frozen=True, kw_only=True)
class Frame:
    """It holds nothing of the model's grades."""

    slide_id: int
    square: Rect
    scored: Geometry
    """The part of the square that lies in the audited region."""
    cells: tuple[Cell, ...]
    neighbours: tuple[Cell, ...]
    """The found nuclei that show around it, and are not its own."""

    @classmethod
    def of(cls, slide_id: int, survey: SlideSurvey, square: Rect) -> "Frame":
        """Dots beside the proposed tumour start as no tumour, which most are.

        A frame that lies wholly outside it starts like any other. One key dismisses it, and the
        tissue model must not lead the reader where it may have missed a whole part.
        """
        near = survey.dots[_within(survey.dots, _view_of(square))]
        is_own = near["is_inside"] & _within(near, square)
        is_crossed = is_own & near["is_unproposed"] & (is_own & ~near["is_unproposed"]).any()
        dots = [
            Cell(x, y, radius, Verdict.IGNORED if crossed else Verdict.NEGATIVE)
            for (x, y, radius), crossed in zip(
                near[["x", "y", "radius"]].tolist(), is_crossed, strict=True
            )
        ]
        cells, neighbours = (tuple(compress(dots, chosen)) for chosen in (is_own, ~is_own))
        box = shapely.box(square.x, square.y, square.right, square.bottom)
        scored = box.intersection(survey.region).buffer(0)
        return cls(
            slide_id=slide_id, square=square, scored=scored, cells=cells, neighbours=neighbours
        )

    @classmethod
    def from_stored(cls, stored: Sequence[Any]) -> "Frame":
        slide_id, square, scored, cells, neighbours = stored
        return cls(
            slide_id=slide_id,
            square=Rect(*square),
            scored=shapely.from_wkb(scored),
            cells=stored_cells(cells),
            neighbours=stored_cells(neighbours),
        )

    def stored(self) -> list[Any]:
        square = self.square.x, self.square.y, self.square.width, self.square.height
        return [self.slide_id, square, self.scored.wkb_hex, self.cells, self.neighbours]

    @property
    def view(self) -> Rect:
        return _view_of(self.square)

    @property
    def key(self) -> str:
        """An answer holds for every frame of the same key: the same part of the same slide."""
        measures = self.square.x, self.square.y, self.scored.area, *self.scored.bounds
        return f"{self.slide_id} " + " ".join(f"{value:.1f}" for value in measures)

    def holds(self, x: float, y: float) -> bool:
        return bool(self.scored.intersects(shapely.Point(x, y)))


def draw_frames(
    counts: Mapping[int, FrozenCount], size: int
) -> tuple[list[tuple[int, int]], FrameSample]:
    """The first frames, each as its slide's id and its own, and their sample."""
    frames = np.concatenate([count.frames for count in counts.values()])
    owners = np.repeat(list(counts), [len(count.frames) for count in counts.values()])
    numbers = np.concatenate([count.random_numbers() for count in counts.values()])
    scored, unproposed = frames["scored"], frames["unproposed"]
    shares = sampling.frame_shares(scored, unproposed)
    numbers = sampling.spread(numbers, shares, unproposed["nuclei"] > scored["nuclei"])
    order, sample = sampling.draw(shares, numbers, scored["nuclei"], scored["positives"], size)
    return list(zip(owners[order].tolist(), frames["id"][order].tolist(), strict=True)), sample


def _view_of(square: Rect) -> Rect:
    return square.grown(round(_SURROUNDINGS * square.width))


def _within(points: np.ndarray, rect: Rect) -> np.ndarray:
    x, y = points["x"], points["y"]
    return (x >= rect.x) & (x < rect.right) & (y >= rect.y) & (y < rect.bottom)
