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
    limit: float
    """The distance beyond which an image is unfamiliar."""

    @classmethod
    def of(cls, points: np.ndarray, groups: np.ndarray) -> "OodDetector | None":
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
        beyond = max(0, np.log(1 / _FALSE_ALARMS / len(own))) * own.std()
        return cls(points, max(float(np.quantile(own, 1 - _FALSE_ALARMS) + beyond), 1e-6))

    @classmethod
    def taken_from(cls, stored: dict[str, Any]) -> "OodDetector | None":
        """Takes what `arrays` gave out of a model's tensors."""
        if _POINTS not in stored:
            return None
        return cls(np.asarray(stored.pop(_POINTS)), float(stored.pop(_LIMIT)[0]))

    def arrays(self) -> dict[str, np.ndarray]:
        return {_POINTS: self.points, _LIMIT: np.array([self.limit])}

    def score(self, points: np.ndarray) -> np.ndarray:
        """Above 1 for an unfamiliar image."""
        return _nearest(distances(points, self.points)) / self.limit


def _nearest(apart: np.ndarray) -> np.ndarray:
    return np.partition(apart, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS].mean(1)


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a.astype(np.float32), b.astype(np.float32)
    return np.sqrt(((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T).clip(0))
