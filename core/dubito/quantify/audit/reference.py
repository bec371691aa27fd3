"""Answering frames from marked cells, as the person who marked them would have clicked."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely
from scipy.spatial import KDTree

from dubito.quantify.audit.estimator import FrameTally, audited_index
from dubito.quantify.audit.frames import draw_frames
from dubito.quantify.audit.grid import FrozenCount, Grid, SlideSurvey
from dubito.quantify.audit.sampling import FIXED_LEVEL, LOOK_LEVEL, LOOKS, FrameSample
from dubito.quantify.nuclei import centroids
from dubito.quantify.scores import AuditedIndex

MARK = np.dtype([("x", "<f8"), ("y", "<f8"), ("is_tumour", "?"), ("is_positive", "?")])
"""A cell, in level-0 pixels."""
FRAMES_WITH_NO_CUT_OFF = 20
_MATCHED_WITHIN = 2
"""Usual radii of a nucleus."""


class MarkedSlide:
    """A slide's dots, each with the verdict of its mark, and the marks that have no dot."""

    def __init__(self, survey: SlideSurvey, marks: np.ndarray) -> None:
        """`marks` are tumour cells. Those outside the audited region are passed over."""
        self.survey, self.side = survey, survey.frame_side()
        region = shapely.from_wkb(survey.region.wkb)
        marks = marks[shapely.intersects_xy(region, centroids(marks))]
        dots = survey.dots[survey.dots["is_inside"]]
        found = np.zeros(len(dots), MARK)
        found["x"], found["y"] = dots["x"], dots["y"]
        radius = _MATCHED_WITHIN * float(np.median(dots["radius"])) if len(dots) else 0
        ours, theirs = matched(centroids(dots), centroids(marks), radius).T
        found["is_tumour"][ours], found["is_positive"][ours] = True, marks["is_positive"][theirs]
        self.cells = np.concatenate([found, np.delete(marks, theirs)])

    def tallies(self, grid: Grid) -> dict[int, FrameTally]:
        """By the id of each frame that has a cell."""
        ids, places = np.unique(grid.ids_of(self.cells), return_inverse=True)
        kinds = self.cells["is_tumour"], self.cells["is_positive"], None
        sums = (np.bincount(places, kind).astype(int).tolist() for kind in kinds)
        return dict(zip(ids.tolist(), map(FrameTally, *sums), strict=True))


def index_of_marks(slides: Sequence[MarkedSlide]) -> float | None:
    """In percent. It is what their audit estimates."""
    cells = np.concatenate([slide.cells for slide in slides])
    tumour = cells["is_tumour"].sum()
    return float(100 * cells["is_positive"].sum() / tumour) if tumour else None


def matched(these: np.ndarray, those: np.ndarray, radius: float) -> np.ndarray:
    """(pairs, 2): the places of a point of each, with the nearest pairs taken first."""
    near = KDTree(these).sparse_distance_matrix(KDTree(those), radius, output_type="ndarray")
    pairs, taken = {}, set()
    for this, that, _ in np.sort(near, order="v").tolist():
        if this not in pairs and that not in taken:
            pairs[this] = that
            taken.add(that)
    return np.array(list(pairs.items()), int).reshape(-1, 2)


def audit_from_marks(
    slides: Mapping[int, MarkedSlide],
    seeds: Mapping[int, int],
    frames: int | None,
    cut_offs: Sequence[float],
) -> AuditedIndex:
    """Of so many frames or, with None, up to the first look that is clear of the cut-offs."""
    if frames is None and not cut_offs:
        frames = FRAMES_WITH_NO_CUT_OFF
    sample, tallies = answered_sample(slides, seeds, frames or LOOKS[-1])
    if frames is not None:
        return audited_index(sample, tallies, FIXED_LEVEL, ())
    looks = [audited_index(sample, tallies[:look], LOOK_LEVEL, ()) for look in sample.looks]
    return next((a for a in looks if not any(map(a.estimate.crosses, cut_offs))), looks[-1])


def answered_sample(
    slides: Mapping[int, MarkedSlide], seeds: Mapping[int, int], size: int
) -> tuple[FrameSample, list[FrameTally]]:
    counts = {k: FrozenCount.of(slide.survey, seeds[k], slide.side) for k, slide in slides.items()}
    tallies = {k: slide.tallies(counts[k].grid) for k, slide in slides.items()}
    drawn, sample = draw_frames(counts, size)
    return sample, [tallies[k].get(frame_id, FrameTally(0, 0, 0)) for k, frame_id in drawn]
