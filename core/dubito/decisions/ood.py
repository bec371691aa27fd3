"""Out-of-distribution (OOD) detection: how far an image lies from those a model learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

MIN_OOD_POINTS = 20
"""With fewer images to go by, none is called unfamiliar."""
MAX_OOD_POINTS = 1000
_POINTS, _LIMIT = "familiar.points", "familiar.limit"
_NEIGHBOURS = 3
_DEVIATIONS = 2.5
_DEVIATION_PER_MAD = 1.4826
_PAST_THE_FARTHEST = 1.25
_ALWAYS_FAMILIAR = 0.85
_MANY, _MOST_FAMILIAR = 200, 0.985
"""Among so many images, that quantile is safe from a few odd ones, and may be the stricter."""
_LEAST_DISTANCE = 1e-6


@dataclass(frozen=True)
class OodDetector:
    points: np.ndarray
    """float16 (images, features)."""
    limits: np.ndarray
    """How far from each of them an image is still familiar."""

    @classmethod
    def of(cls, points: np.ndarray, groups: np.ndarray) -> "OodDetector | None":
        """The limit follows from how far each of `points` lies from those of other patients."""
        if len(points) < MIN_OOD_POINTS:
            return None
        points, groups = points[:MAX_OOD_POINTS].astype(np.float16), groups[:MAX_OOD_POINTS]
        own = neighbour_distances(points, groups)
        if len(own := own[np.isfinite(own)]) < MIN_OOD_POINTS:
            return None
        return cls(points, np.full(len(points), robust_limit(own)))

    @classmethod
    def taken_from(cls, stored: dict[str, Any]) -> "OodDetector | None":
        """Takes what `arrays` gave out of a model's tensors."""
        if _POINTS not in stored:
            return None
        points, limits = (np.asarray(stored.pop(name)) for name in (_POINTS, _LIMIT))
        return cls(points, np.resize(limits, len(points)))

    def arrays(self) -> dict[str, np.ndarray]:
        return {_POINTS: self.points, _LIMIT: self.limits}

    def among(self, chosen: np.ndarray) -> "OodDetector":
        """Only the chosen points, if they are enough to go by."""
        if chosen.sum() < MIN_OOD_POINTS:
            return self
        return OodDetector(self.points[chosen], self.limits[chosen])

    def joined(self, other: "OodDetector") -> "OodDetector":
        """What is familiar to either."""
        points, limits = np.vstack([self.points, other.points]), np.r_[self.limits, other.limits]
        return OodDetector(points[: 2 * MAX_OOD_POINTS], limits[: 2 * MAX_OOD_POINTS])

    def extended(self, points: np.ndarray, groups: np.ndarray) -> "OodDetector":
        """With more images. Each has the limit of its nearest, unless their own is wider."""
        points = points[:MAX_OOD_POINTS].astype(np.float16)
        limits = self.limits[distances(points, self.points).argmin(1)]
        if (own := OodDetector.of(points, groups)) is not None:
            limits = np.maximum(limits, own.limits)
        return OodDetector(points, limits).joined(self)

    def score(self, points: np.ndarray) -> np.ndarray:
        """Above 1 for an unfamiliar image."""
        return self.score_at(distances(points, self.points))

    def score_at(self, apart: np.ndarray) -> np.ndarray:
        """The same, from images' distances to each of `points`."""
        return _nearest(apart / self.limits)


def neighbour_distances(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """From each point to the nearest ones of other groups. Infinite if there are too few."""
    apart = distances(points, points)
    apart[groups[:, None] == groups] = np.inf
    return _nearest(apart)


def robust_limit(own: np.ndarray) -> float:
    """The median of the log distances plus 2.5 robust deviations, which no odd image can move."""
    own = own.clip(_LEAST_DISTANCE)
    logs = np.log(own, dtype=float)
    middle = np.median(logs)
    highest = middle + _DEVIATIONS * _DEVIATION_PER_MAD * np.median(abs(logs - middle))
    # A few images of several kinds spread so widely that the limit would lie far beyond them all.
    limit = min(np.exp(highest), _PAST_THE_FARTHEST * own[logs <= highest].max())
    if len(own) >= _MANY:
        limit = min(limit, np.quantile(own, _MOST_FAMILIAR))
    # If most are blank and so alike, the median says nothing of the others.
    return float(max(limit, np.quantile(own, _ALWAYS_FAMILIAR)))


def _nearest(apart: np.ndarray) -> np.ndarray:
    return np.partition(apart, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS].mean(1)


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a.astype(np.float32), b.astype(np.float32)
    return np.sqrt(((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T).clip(0))
