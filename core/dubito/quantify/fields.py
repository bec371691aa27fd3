"""One field of a slide: what was found in it, and what that adds to each ROI."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from shapely import Geometry, affinity

from dubito.geometry import Rect
from dubito.outlines import fill
from dubito.quantify import confidence
from dubito.quantify.confidence import NO_DOUBT_KEPT, CountEvidence, FieldDoubt
from dubito.quantify.grading import GRADED, GRADES, Grading
from dubito.quantify.nuclei import centroids
from dubito.quantify.protocol import Compartment
from dubito.quantify.rois import FieldOverlap

_STAMPS = count(1)


@dataclass(frozen=True, eq=False)
class Areas:
    runs: np.ndarray
    """(2, n): each run's value and length, row by row. 0 is background, k the k-th class."""
    shape: tuple[int, int]

    @classmethod
    def of(cls, places: np.ndarray) -> "Areas":
        flat = places.ravel()
        starts = np.flatnonzero(np.diff(flat, prepend=-1))
        runs = np.stack([flat[starts], np.diff(starts, append=len(flat))]).astype(np.int32)
        return cls(runs, (places.shape[0], places.shape[1]))

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.runs[
            0, np.searchsorted(self.runs[1].cumsum(), rows * self.shape[1] + columns, "right")
        ]

    def raster(self) -> np.ndarray:
        return np.repeat(self.runs[0].astype(np.int16), self.runs[1]).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class FieldDetections:
    """By one model version."""

    nuclei: np.ndarray
    areas: Areas | None = None
    is_damaged: bool = False
    is_unfamiliar: bool = False
    is_labelled: bool = False
    compartment: Compartment = Compartment.NUCLEUS
    """What it was counted for."""
    doubt: FieldDoubt = NO_DOUBT_KEPT
    ink: Geometry | None = None
    """What pen or lettering covers, in level-0 pixels."""


@dataclass(frozen=True, eq=False)
class Field:
    item_id: int
    count_id: int | None
    level0: Rect
    found: FieldDetections | None
    """None until it is counted."""


@dataclass(frozen=True, eq=False)
class GradedField:
    """A field as it is shown and summed."""

    level0: Rect
    nuclei: np.ndarray
    """GRADED rows."""
    areas: Areas | None
    is_waiting: bool
    """Whether it is to be counted, and has not been."""
    tallies: dict[int, np.ndarray]
    """By ROI: the nuclei of each grade, or the pixels of background and of each class."""
    grades: np.ndarray | None = None
    stamp: int = 0
    """Differs from that of every other."""
    doubt: FieldDoubt = NO_DOUBT_KEPT
    """A signed result keeps only its maps."""
    evidence: CountEvidence | None = None
    """Behind the DHC of its scored part. None if it has none, and in a signed result."""


def unscored(level0: Rect, is_waiting: bool) -> GradedField:
    return GradedField(level0, np.zeros(0, GRADED), None, is_waiting, {}, stamp=next(_STAMPS))


def signed_field(
    level0: Rect, nuclei: np.ndarray, areas: Areas | None, is_waiting: bool, maps: bytes
) -> GradedField:
    return GradedField(
        level0, nuclei, areas, is_waiting, {}, stamp=next(_STAMPS), doubt=FieldDoubt(maps=maps)
    )


def with_confidence(
    field: GradedField, found: FieldDetections, parts: tuple[FieldOverlap, ...]
) -> GradedField:
    if not parts:
        return field
    if field.grades is None:
        evidence = confidence.of_areas(found.doubt, parts[0].assessed)
    else:
        inside, share = field.nuclei["is_inside"], parts[0].area / field.level0.area
        evidence = confidence.of_nuclei(
            field.nuclei[inside], field.grades[inside], found.doubt, share
        )
    if evidence and found.is_damaged:
        evidence = confidence.of_damage(evidence)
    return replace(field, doubt=found.doubt, evidence=evidence)


def confidence_by_part(field: GradedField, side: int) -> list[tuple[float, Rect]]:
    """The DHC of each part of it that has scored nuclei, where it is larger than `side`."""
    places = list(field.level0.split(side))
    if field.evidence is None:
        return []
    if field.grades is None or len(places) == 1 or not field.evidence.right:
        return [(field.evidence.dhc, field.level0)]
    rows, found = field.nuclei, []
    for place in places:
        own = rows["is_inside"] & (rows["x"] >= place.x) & (rows["x"] < place.right)
        own &= (rows["y"] >= place.y) & (rows["y"] < place.bottom)
        if own.any():
            share = place.area / field.level0.area
            evidence = confidence.of_nuclei(rows[own], field.grades[own], field.doubt, share)
            found.append((evidence.dhc, place))
    return found


def restamped(field: GradedField, nuclei: np.ndarray) -> GradedField:
    return replace(field, nuclei=nuclei, stamp=next(_STAMPS))


def score_nuclei(
    level0: Rect, nuclei: np.ndarray, parts: tuple[FieldOverlap, ...], grading: Grading
) -> GradedField:
    rows, grades = grading.grade(nuclei)
    held = {part.roi: part.holds(centroids(rows)) for part in parts}
    rows["is_inside"] = held[parts[0].roi] if parts else False
    tallies = {roi: tally(grades[inside]) for roi, inside in held.items()}
    return GradedField(level0, rows, None, False, tallies, grades, next(_STAMPS))


def tally(grades: np.ndarray) -> np.ndarray:
    """How many nuclei have each grade in the result, which comes before the passes."""
    return (grades[:, :1] == np.arange(len(GRADES))).sum(0)


def score_areas(
    level0: Rect, areas: Areas, parts: tuple[FieldOverlap, ...], categories: int
) -> GradedField:
    tallies = {}
    for part in parts:
        if part.geometry is None:
            pixels = np.bincount(areas.runs[0], areas.runs[1], categories)
        else:
            across, down = areas.shape[1] / level0.width, areas.shape[0] / level0.height
            placement = [across, 0, 0, down, -level0.x * across, -level0.y * down]
            inside = fill(affinity.affine_transform(part.geometry, placement), areas.shape)
            pixels = np.bincount(areas.raster()[inside], minlength=categories)
        amounts = part.area * pixels / max(1, pixels.sum())
        amounts[0] = part.assessed - amounts[1:].sum()  # Glass is not even background.
        tallies[part.roi] = amounts
    return GradedField(level0, np.zeros(0, GRADED), areas, False, tallies, stamp=next(_STAMPS))
