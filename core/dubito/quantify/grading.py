"""From measured nuclei to grades, once for each pass and once for the result."""

from dataclasses import dataclass

import numpy as np
import scipy

from dubito.quantify import her2
from dubito.quantify.correction_model import LogitCorrection
from dubito.quantify.nuclei import MEASURED, SURE, Verdict
from dubito.quantify.protocol import Compartment, Thresholds
from dubito.quantify.stains import Stain, Stains

IGNORED = -1
GRADES = "Negative", "Weak (1+)", "Moderate (2+)", "Strong (3+)"
DOUBTFUL_FROM = 0.5
GRADED = np.dtype(
    [
        *MEASURED,
        ("grade", "i1"),
        ("stains", "<f2", 2),
        ("doubt", "<f2"),
        ("grade_doubt", "<f2"),
        ("is_inside", "?"),
    ]
)
"""`doubt` is 1 for a toss-up, and `grade_doubt` leaves out whether there is a nucleus at all.
`is_inside` tells whether it lies in the area that is scored."""

_DENSITY_PER_LOGIT = 0.03
"""Or less under a low threshold, so that a nucleus with no DAB is still surely negative."""
_SHARPER = 4
"""Corrections of ordinary nuclei, as by a lasso, lower every other's odds of counting to 2 to 1.
That must not make them all doubtful."""


@dataclass(frozen=True)
class Grading:
    stains: Stains | None
    """None where there is no DAB to measure, and nuclei are only counted."""
    thresholds: Thresholds
    downsample: float
    trusts_model: bool = True
    on_positive: LogitCorrection | None = None
    on_counting: LogitCorrection | None = None
    compartment: Compartment = Compartment.NUCLEUS

    def grade(self, nuclei: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """GRADED rows, and int8 grades (n, 1 + passes), of which the first is the result."""
        is_membrane = self.compartment is Compartment.MEMBRANE
        grades, doubts = self._of_membranes(nuclei) if is_membrane else self._of_nuclei(nuclei)
        rows = np.zeros(len(nuclei), GRADED)
        for name, *_ in MEASURED:
            rows[name] = nuclei[name]
        rows["grade"], rows["stains"] = grades[:, 0], self._amounts(nuclei)
        rows["doubt"], rows["grade_doubt"] = doubts.max(0), doubts[:2].max(0)
        return rows, grades

    def _of_membranes(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The grade is the `her2.Pattern`. What was said of a nucleus's stain is not about it."""
        told, is_measured = cells["told"][:, None], ~np.isnan(cells["membrane_dab"][:, None])
        measured = her2.patterns(cells, self.thresholds)[:, None] * (self.stains is not None)
        is_told = told >= Verdict.NO_MEMBRANE
        counts = np.where(told > 0, told != Verdict.IGNORED, _with_mean(cells["counts"]) >= 0)
        pattern = np.where(is_told, told - Verdict.NO_MEMBRANE, measured)
        grades = np.where(counts & (is_measured | is_told), pattern, IGNORED)
        return grades.astype(np.int8), np.zeros((3, len(cells)))

    def _of_nuclei(self, nuclei: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The grades, and the doubts (3, n) of being positive, of counting, and of being there."""
        told = np.where(nuclei["told"] < Verdict.NO_MEMBRANE, nuclei["told"], 0)[:, None]
        positive, counts = self.uncorrected(nuclei)
        if self.on_positive is not None:
            positive += _with_mean(self.on_positive.shift(self.stain_features(nuclei)))
        if self.on_counting is not None:
            counts += _with_mean(self.on_counting.shift(self.cell_features(nuclei)))
        is_positive = np.where(told > 0, told == Verdict.POSITIVE, positive >= 0)
        does_count = np.where(told > 0, told != Verdict.IGNORED, counts >= 0)
        dab, (_, moderate, strong) = self._dab(nuclei), self.thresholds
        level = is_positive * (1 + (dab >= moderate).astype(np.int8) + (dab >= strong))
        grades = np.where(does_count, level, IGNORED).astype(np.int8)
        chances = (
            scipy.special.expit(positive).mean(1),
            scipy.special.expit(_SHARPER * counts).mean(1),
            nuclei["presence"].clip(0.7),
        )
        return grades, (1 - abs(2 * np.array(chances) - 1)) * (told[:, 0] == Verdict.NONE)

    def uncorrected(self, nuclei: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Logits (n, 1 + passes) of being positive, and of counting, before any correction."""
        weak = self.thresholds[0]
        step = min(_DENSITY_PER_LOGIT, weak / SURE)
        by_stain = ((self._dab(nuclei) - weak) / step).clip(-SURE, SURE)
        by_model, counts = _with_mean(nuclei["positive"]), _with_mean(nuclei["counts"])
        if not self.trusts_model:
            return by_stain, np.full_like(counts, SURE)
        return np.where(np.isnan(by_model), by_stain, by_model), counts

    def stain_features(self, nuclei: np.ndarray) -> np.ndarray:
        """Here and in `cell_features`, a difference of 1 is plain to the eye."""
        haematoxylin, dab = np.sqrt(self._amounts(nuclei).clip(0) + 0.01).T
        return np.stack([dab / 0.1, haematoxylin / 0.25], axis=1)

    def cell_features(self, nuclei: np.ndarray) -> np.ndarray:
        haematoxylin, dab = np.sqrt(self._amounts(nuclei).clip(0) + 0.01).T
        features = [
            np.log(nuclei["area"] / self.downsample**2) / 0.5,
            np.log(nuclei["elongation"].astype(np.float32)) / 0.45,
            haematoxylin / 0.15,
            dab / 0.3,
            nuclei["texture"] / 0.1,
            nuclei["presence"] / 0.25,
        ]
        return np.stack(features, axis=1, dtype=np.float32)

    def _amounts(self, nuclei: np.ndarray) -> np.ndarray:
        if self.stains is None:
            return np.zeros((len(nuclei), 2), np.float32)
        return self.stains.amounts(nuclei["density"].astype(np.float32))

    def _dab(self, nuclei: np.ndarray) -> np.ndarray:
        gains = np.concatenate([np.ones((len(nuclei), 1), np.float32), nuclei["gain"]], axis=1)
        return self._amounts(nuclei)[:, Stain.DAB, None] * gains


def _with_mean(passes: np.ndarray) -> np.ndarray:
    return np.concatenate([passes.mean(1, np.float32, keepdims=True), passes], axis=1)
