"""Out-of-distribution (OOD) detection: how far an image lies from those a model learned from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

MIN_OOD_POINTS = 20
"""With fewer images to go by, none is called unfamiliar."""
MAX_OOD_POINTS = 1000
_POINTS, _LIMIT = "familiar.points", "familiar.limit"
_NEIGHBOURS = 3
_FALSE_ALARMS = 0.015


@dataclass(frozen=True)
class OodDetector:
    points: np.ndarray
    """float16 (images, features)."""
    limits: np.ndarray
    """How far from each of them an image is still familiar."""

    @classmethod
    def of(
        cls, points: np.ndarray, groups: np.ndarray, false_alarms: float = _FALSE_ALARMS
    ) -> "OodDetector | None":
        """The limit is what each of `points` shows against those of other patients."""
        if len(points) < MIN_OOD_POINTS:
            return None
        points, groups = points[:MAX_OOD_POINTS].astype(np.float16), groups[:MAX_OOD_POINTS]
        apart = distances(points, points)
        apart[groups[:, None] == groups] = np.inf
        own = _nearest(apart)
        if len(own := own[np.isfinite(own)]) < MIN_OOD_POINTS:
            return None
        # With few images the quantile lies beyond the farthest, and is reached by a longer step.
        beyond = max(0, np.log(1 / false_alarms / len(own))) * own.std()
        limit = max(float(np.quantile(own, 1 - false_alarms) + beyond), 1e-6)
        return cls(points, np.full(len(points), limit))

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
        return _nearest(distances(points, self.points) / self.limits)


def _nearest(apart: np.ndarray) -> np.ndarray:
    return np.partition(apart, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS].mean(1)


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a.astype(np.float32), b.astype(np.float32)
    return np.sqrt(((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T).clip(0))
