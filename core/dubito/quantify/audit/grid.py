"""The grid of frames over one slide, and what its frozen count says of each frame.

A cell belongs to the frame that holds its centroid.
"""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
import shapely
from shapely import Geometry

from dubito.geometry import Rect

NUCLEI_PER_FRAME = 12
_SIDES = 48, 256
"""The least and the most, in working pixels."""
_GLASS = 0.02
"""No frame has less than this share of the area of one that is full of tissue."""
_ROW = 1 << 24
AMOUNTS = np.dtype([("tissue", "<f4"), ("nuclei", "<i4"), ("positives", "<i4"), ("dab", "<f4")])
"""`dab` is the brown area outside the found nuclei that count. Areas are in working pixels."""
FRAME = np.dtype([("id", "<i8"), ("scored", AMOUNTS), ("unproposed", AMOUNTS)])
"""What the model scores of a frame, and what only its proposal of tumour leaves out."""
PATCH = np.dtype([*((name, "<f4") for name in ("x", "y", "tissue", "dab")), ("is_unproposed", "?")])
"""A small part of the audited region, by its middle."""
DOT = np.dtype(
    [
        *((name, "<f4") for name in ("x", "y", "radius")),
        ("grade", "i1"),
        ("is_inside", "?"),
        ("is_unproposed", "?"),
    ]
)
"""A found nucleus. One that is inside the audited region may lie outside the proposed tumour."""


@dataclass(frozen=True, eq=False)
class SlideSurvey:
    """All that a draw needs to know of a slide, whatever its seed. In level-0 pixels."""

    region: Geometry
    """What is audited: all that no person has ruled out."""
    boxes: np.ndarray
    """(fields, 4): left, top, right and bottom of its fields."""
    dots: np.ndarray
    patches: np.ndarray
    downsample: float

    def frame_side(self) -> int:
        """Such that a scored nucleus has about `NUCLEI_PER_FRAME` others in its frame."""
        dots = self.dots[self.dots["is_inside"]]
        is_typical = ~dots["is_unproposed"] | dots["is_unproposed"].all()
        least, most = (side * self.downsample for side in _SIDES)
        side = sqrt(least * most)
        for _ in range(3):
            ids = Grid(round(side), 0, 0).ids_of(dots)
            _, places, held = np.unique(ids, return_inverse=True, return_counts=True)
            others = float((held - 1)[places[is_typical]].sum() / max(1, is_typical.sum()))
            side = min(max(side * sqrt(NUCLEI_PER_FRAME / max(others, 1)), least), most)
        return round(side)


@dataclass(frozen=True)
class Grid:
    side: int
    shift_x: int
    shift_y: int
    """How far the first frame reaches out of the image."""

    def ids_of(self, points: np.ndarray) -> np.ndarray:
        """Of the frames that hold some rows with an `x` and a `y`."""
        columns = (points["x"].astype(np.int64) + self.shift_x) // self.side
        return (points["y"].astype(np.int64) + self.shift_y) // self.side * _ROW + columns

    def rect(self, frame_id: int) -> Rect:
        row, column = divmod(frame_id, _ROW)
        x, y = column * self.side - self.shift_x, row * self.side - self.shift_y
        return Rect(x, y, self.side, self.side)

    def ids_over(self, boxes: np.ndarray) -> np.ndarray:
        ends = (boxes - (0, 0, 1, 1) + np.tile([self.shift_x, self.shift_y], 2)) // self.side
        each = [
            np.add.outer(np.arange(top, bottom + 1) * _ROW, np.arange(left, right + 1)).ravel()
            for left, top, right, bottom in ends
        ]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *each]))

    def overlap(self, ids: np.ndarray, shape: Geometry) -> np.ndarray:
        """Which frames have some of a shape's area."""
        rows, columns = np.divmod(ids, _ROW)
        x, y = columns * self.side - self.shift_x, rows * self.side - self.shift_y
        near, far = 1e-3, self.side - 1e-3
        own = shapely.from_wkb(shape.wkb)  # Threads must not share a prepared geometry.
        shapely.prepare(own)
        return shapely.intersects(own, shapely.box(x + near, y + near, x + far, y + far))


@dataclass(frozen=True, eq=False)
class FrozenCount:
    """Of one slide's audited region, frame by frame."""

    seed: int
    grid: Grid
    region: Geometry
    frames: np.ndarray
    """FRAME rows, by id."""

    @classmethod
    def of(cls, survey: SlideSurvey, seed: int, side: int) -> "FrozenCount":
        grid = Grid(side, *np.random.default_rng(seed).integers(side, size=2).tolist())
        return cls(seed, grid, survey.region, _frames(survey, grid))

    def followed(self, survey: SlideSurvey) -> "FrozenCount":
        """For today's region. A frame whose part of it is unchanged keeps its frozen count.

        What a person has learned from the frames so cannot leak into the count that they check.
        """
        frames = _frames(survey, self.grid)
        changed = self.region.symmetric_difference(survey.region)
        kept = self.frames[~self.grid.overlap(self.frames["id"], changed)]
        _, new, old = np.intersect1d(frames["id"], kept["id"], return_indices=True)
        frames[new] = kept[old]
        return replace(self, region=survey.region, frames=frames)

    def random_numbers(self) -> np.ndarray:
        """Each frame's depends only on the seed and on its place."""
        rows, columns = np.divmod(self.frames["id"], _ROW)
        numbers = np.zeros(len(rows))
        found, starts, lengths = np.unique(rows, return_index=True, return_counts=True)
        for row, start, end in zip(found.tolist(), starts, starts + lengths, strict=True):
            along = np.random.default_rng([self.seed, row + 1]).random(columns[end - 1] + 1)
            numbers[start:end] = along[columns[start:end]]
        return numbers


def _frames(survey: SlideSurvey, grid: Grid) -> np.ndarray:
    dots = survey.dots[survey.dots["is_inside"]]
    ids = grid.ids_over(survey.boxes)
    ids = np.union1d(ids[grid.overlap(ids, survey.region)], grid.ids_of(dots))

    def sums(points: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        theirs = grid.ids_of(points)
        places = np.searchsorted(ids, theirs)
        is_held = np.append(ids, -1)[places] == theirs
        return np.bincount(places[is_held], amounts[is_held], len(ids))

    frames = np.zeros(len(ids), FRAME)
    frames["id"] = ids
    for name, is_unproposed in (("scored", False), ("unproposed", True)):
        found, patches = (a[a["is_unproposed"] == is_unproposed] for a in (dots, survey.patches))
        part = frames[name]
        part["tissue"], part["dab"] = (sums(patches, patches[k]) for k in ("tissue", "dab"))
        part["nuclei"] = sums(found, found["grade"] >= 0)
        part["positives"] = sums(found, found["grade"] > 0)
    # So every frame has a chance. Under a proposal, glass is among what it leaves out.
    tissue = frames["unproposed" if survey.patches["is_unproposed"].any() else "scored"]["tissue"]
    tissue[:] = tissue.clip(_GLASS * (grid.side / survey.downsample) ** 2)
    return frames
