"""A slide's scored fields and its scores: all that is shown, signed and exported."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dubito.geometry import Rect
from dubito.quantify import her2, receptors
from dubito.quantify.correction_model import MIN_CORRECTIONS
from dubito.quantify.fields import GradedField, confidence_by_part
from dubito.quantify.grading import DOUBTFUL_FROM, GRADED
from dubito.quantify.nuclei import at_point
from dubito.quantify.protocol import Compartment, Score, ScoreKind, Thresholds
from dubito.quantify.receptors import Allred
from dubito.quantify.rois import Region
from dubito.quantify.scores import H_SCORE, AuditedIndex, Estimate, RegionScore
from dubito.quantify.stain_site import Refusal
from dubito.quantify.stains import Stains

_GROSS_POINTS, _GROSS_ODDS = 5, 3
"""An audit that differs from the count by both of these is suspect."""
_WIDEST_NUCLEUS = 128
_LARGEST_FIELD = 600
"""These two are in working pixels. The nuclei of a larger field are too small on a screen."""


class Circle(NamedTuple):
    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class ScoreProvenance:
    """How a slide's scores came about."""

    kind: ScoreKind
    class_names: list[str]
    fingerprint: str
    """Of the image's file."""
    version_id: int | None
    downsample: float
    mpp: float | None
    thresholds: Thresholds
    stains: Stains | None
    are_stains_locked: bool
    least_nuclei: int
    lessons_from: int
    """How many corrections, of all the study's slides, took part in grading other nuclei."""
    is_scale_doubtful: bool = False
    tumour_from: int = 0
    """How many slides taught the tissue model that proposed its tumour. 0 if none was proposed."""
    marker: str = ""
    compartment: Compartment = Compartment.NUCLEUS
    scores: tuple[Score, ...] = Score.INDEX, Score.HOTSPOT, Score.H_SCORE, Score.ALLRED
    """The defaults are those of the results that release 0.1.0 signed."""
    refusal: Refusal | None = None
    """With one, there are no `stains`."""
    overruled: Refusal | None = None
    """One in spite of which a person had it graded."""

    @property
    def has_index(self) -> bool:
        return self.stains is not None and self.compartment is Compartment.NUCLEUS

    @property
    def has_patterns(self) -> bool:
        """Whether its amounts are the cells of each `her2.Pattern`."""
        return self.stains is not None and self.compartment is Compartment.MEMBRANE


@dataclass(frozen=True)
class SlideScore:
    basis: ScoreProvenance
    whole: RegionScore
    regions: list[RegionScore]
    hotspot: RegionScore | None
    circle: Circle | None
    is_hotspot_placed: bool
    """By a person."""
    corrections: int
    is_graded_by_model: bool
    damaged: float
    labelled: float
    unfamiliar: float
    """These three are shares of the counted fields."""
    dhc: float | None = None
    """The model's confidence in what is scored, in 0..1. None until something is counted, and in
    a result of release 0.1.0."""
    audit: AuditedIndex | None = None
    """Only the score of a whole pool has one. All else here is the model's count."""
    confirmed: list[int] = field(default_factory=lambda: [0, 0, 0])
    """The weak, moderate and strong nuclei that a person has called positive."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "SlideScore":
        basis = stored["basis"]
        own = {
            "kind": ScoreKind(basis["kind"]),
            "thresholds": tuple(basis["thresholds"]),
            "stains": basis["stains"] and Stains.from_stored(basis["stains"]),
        }
        if "scores" in basis:
            own["compartment"] = Compartment(basis["compartment"])
            own["scores"] = tuple(map(Score, basis["scores"]))
        own |= {name: Refusal(basis[name]) for name in ("refusal", "overruled") if basis.get(name)}
        parts: dict[str, Any] = {
            "basis": ScoreProvenance(**basis | own),
            "whole": RegionScore.from_stored(stored["whole"]),
            "regions": list(map(RegionScore.from_stored, stored["regions"])),
            "hotspot": stored["hotspot"] and RegionScore.from_stored(stored["hotspot"]),
            "circle": stored["circle"] and Circle(*stored["circle"]),
            "audit": stored.get("audit") and AuditedIndex.from_stored(stored["audit"]),
        }
        return cls(**stored | parts)

    @property
    def index(self) -> Estimate | None:
        """The result: the audited index, or else the model's count."""
        return self.audit.result if self.audit and not self.basis.refusal else self.whole.index

    @property
    def audit_saw_no_tumour(self) -> bool:
        return self.audit is not None and self.audit.result is None

    @property
    def audit_contradicts_count(self) -> bool:
        """Whether they lie so far apart that the frames, or else the count, have gone wrong."""
        if self.audit is None or self.whole.index is None:
            return False
        if (audited := self.audit.result) is None:
            return True
        counted = self.whole.index.value
        if not self.audit.positives and self.audit.model_positives >= MIN_CORRECTIONS:
            return audited.value < counted
        low, high = sorted((audited.value, counted))
        is_gross = high * (100 - low) >= _GROSS_ODDS * low * (100 - high)
        return is_gross and high - low >= _GROSS_POINTS and not audited.crosses(counted)

    @property
    def her2_proposal(self) -> int | None:
        return self.her2_proposal_for(self.whole)

    def her2_proposal_for(self, roi: RegionScore) -> int | None:
        """None from too few cells, since a count that has failed would read as a score of 0."""
        has_enough = self.basis.has_patterns and roi.nuclei >= self.basis.least_nuclei
        return her2.proposal(roi.amounts) if has_enough else None

    @property
    def has_resampled_intervals(self) -> bool:
        """As those have that release 0.1.0 signed."""
        return any(estimate.interval for estimate in self.whole.estimates.values())

    def h_score(self, roi: RegionScore) -> Estimate | None:
        if self.has_resampled_intervals:
            return roi.estimates.get(H_SCORE)
        if Score.H_SCORE not in self.basis.scores or (index := self._index_of(roi)) is None:
            return None
        return Estimate(receptors.h_score(index.value, roi.amounts[1:]))

    def allred(self, roi: RegionScore) -> Allred | None:
        """None also in a result of release 0.1.0, which has only the total among its estimates."""
        index = self._index_of(roi)
        if Score.ALLRED not in self.basis.scores or index is None or self.has_resampled_intervals:
            return None
        confirmed = self.confirmed if roi is self.whole else []
        if roi is self.whole and self.audit and self.audit.confirms_positive and not any(confirmed):
            confirmed = [*map(round, roi.amounts[1:])] if roi.positive else [1]
        return receptors.allred(index.value, roi.amounts[1:], confirmed)

    @property
    def awaits_positive(self) -> bool:
        """Whether its Allred score waits for a person to confirm a positive tumour cell."""
        has_allred = Score.ALLRED in self.basis.scores and not self.has_resampled_intervals
        has_index = self._index_of(self.whole) is not None
        return has_allred and has_index and self.allred(self.whole) is None

    def _index_of(self, roi: RegionScore) -> Estimate | None:
        """For the scores that need intensities too, which only counted nuclei have."""
        return self.index if roi is self.whole and roi.nuclei else roi.index

    def crossed(self, cut_offs: Sequence[float]) -> list[float]:
        return [cut_off for cut_off in cut_offs if self.index and self.index.crosses(cut_off)]

    def mm2(self, pixels: float) -> float | None:
        return self.basis.mpp and pixels * self.basis.mpp**2 / 1e6


@dataclass(frozen=True, eq=False)
class ScoredSlide:
    """Immutable, so any thread may draw or export it."""

    fields: Sequence[GradedField]
    boxes: np.ndarray
    """(fields, 4): left, top, right and bottom."""
    regions: tuple[Region, ...]
    score: SlideScore

    @cached_property
    def _stamps(self) -> np.ndarray:
        return np.array([each.stamp for each in self.fields], np.int64)

    def near(self, level0: Rect) -> np.ndarray:
        """The fields whose nuclei may reach into a rectangle."""
        return touching(self.boxes, level0.grown(reach(self.score.basis.downsample)))

    def stamp(self, level0: Rect) -> int:
        """A number that changes with any of those fields."""
        return int(self._stamps[self.near(level0)].sum())

    def nuclei(self, level0: Rect | None = None) -> np.ndarray:
        chosen = self.fields if level0 is None else [self.fields[k] for k in self.near(level0)]
        return joined([each.nuclei for each in chosen], GRADED)

    def nucleus_at(self, x: float, y: float, slack: float = 0) -> np.ndarray | None:
        """Its row, as an array of one."""
        rows = self.nuclei(Rect(int(x), int(y), 1, 1))
        found = at_point(rows, x, y, slack)
        return None if found is None else rows[found : found + 1]

    def field_at(self, x: float, y: float) -> int | None:
        return next(iter(touching(self.boxes, Rect(int(x // 1), int(y // 1), 1, 1))), None)

    def least_confident(self) -> list[tuple[float, Rect]]:
        """Each scored field's DHC and place, the lowest first. A large one goes in parts."""
        side = round(_LARGEST_FIELD * self.score.basis.downsample)
        each = [part for field in self.fields for part in confidence_by_part(field, side)]
        return sorted(each, key=lambda field: field[0])

    def doubtful(self) -> np.ndarray:
        """The rows that a person should look at, most doubtful first."""
        with_positives = self.score.awaits_positive

        def wanted(rows: np.ndarray) -> np.ndarray:
            is_doubtful = (rows["doubt"] >= DOUBTFUL_FROM) | (with_positives & (rows["grade"] > 0))
            return rows[rows["is_inside"] & is_doubtful]

        rows = joined([wanted(each.nuclei) for each in self.fields], GRADED)
        return rows[np.argsort(-rows["doubt"], kind="stable")]


def boxes_of(rects: Sequence[Rect]) -> np.ndarray:
    return np.array([(r.x, r.y, r.right, r.bottom) for r in rects], np.int64).reshape(-1, 4)


def touching(boxes: np.ndarray, level0: Rect) -> np.ndarray:
    left, top, right, bottom = boxes.T
    across = (left < level0.right) & (right > level0.x)
    return np.flatnonzero(across & (top < level0.bottom) & (bottom > level0.y))


def reach(downsample: float) -> int:
    return round(_WIDEST_NUCLEUS / 2 * downsample)


def joined(parts: Sequence[np.ndarray], kind: np.dtype) -> np.ndarray:
    """As bytes, since NumPy compares and copies rows column by column."""
    if any(part.dtype != kind for part in parts):
        raise TypeError("Rows with other columns cannot be joined.")
    return np.concatenate([np.zeros(0, np.uint8), *(part.view(np.uint8) for part in parts)]).view(
        kind
    )
