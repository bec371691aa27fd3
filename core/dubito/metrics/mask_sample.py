"""Figures of masks over a sample of checks, some of whole items and some of crops."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dubito.metrics.intervals import SampleFigure, estimate
from dubito.metrics.mask_counts import MaskCounts


@dataclass(frozen=True)
class MaskSample:
    """A figure is the mean over whole items, and is pooled over crops. Each item weighs the same.

    A mean over crops would mislead: an empty one scores 1, and one with a sliver 0.
    """

    counts: Sequence[MaskCounts]
    item_ids: Sequence[int]
    groups: np.ndarray

    def showing(self, class_id: int) -> "MaskSample":
        """That class alone, less the whole items in which neither side has it."""
        in_crops = any(one.is_crop and class_id in one.pixels for one in self.counts)
        kept = [
            k
            for k, one in enumerate(self.counts)
            if (in_crops if one.is_crop else class_id in one.pixels)
        ]
        theirs = (self.counts[k] for k in kept)
        return MaskSample(
            [
                replace(c, pixels={k: n for k, n in c.pixels.items() if k == class_id})
                for c in theirs
            ],
            [self.item_ids[k] for k in kept],
            self.groups[kept],
        )

    def dice(self) -> SampleFigure:
        both, total = self._pixels()
        return self._ratio(2 * both, total)

    def iou(self) -> SampleFigure:
        both, total = self._pixels()
        return self._ratio(both, total - both)

    def object_f1(self, level: int = 0) -> SampleFigure:
        """`level` is a place in `IOU_LEVELS`."""
        matched, total = self._objects(level)
        return self._ratio(2 * matched, total)

    def matched_share(self, level: int = 0) -> SampleFigure:
        """TP / (TP + FP + FN)."""
        matched, total = self._objects(level)
        return self._ratio(matched, total - matched)

    def _pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """(checks, classes): those that overlap, and the predicted and the true together."""
        class_ids = sorted({k for one in self.counts for k in one.pixels}) or [0]
        table = np.array([[c.pixels.get(k, (0, 0, 0)) for k in class_ids] for c in self.counts])
        return table[..., 0], table[..., 1] + table[..., 2]

    def _objects(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        found = [one.objects for one in self.counts]
        table = np.array([[one.matched[level], one.predicted + one.true] for one in found])
        return table[:, :1], table[:, 1:]

    def _ratio(self, above: np.ndarray, below: np.ndarray) -> SampleFigure:
        is_crop = np.array([one.is_crop for one in self.counts])
        checks = Counter(self.item_ids)
        share = np.array([1 / checks[item_id] for item_id in self.item_ids])
        rows = np.column_stack(
            [
                share,
                share * is_crop,
                ~is_crop * share * _mean_ratio(above, below),
                (is_crop * share)[:, None] * np.hstack([above, below]),
            ]
        )

        def figure(sums: np.ndarray) -> np.ndarray:
            of_crops = _mean_ratio(*np.split(sums[..., 3:], 2, axis=-1))
            return (sums[..., 2] + sums[..., 1] * of_crops) / sums[..., 0]

        return estimate(figure, rows, self.groups)


def _mean_ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Over the last axis, where there is anything to find. With nothing, it is 1."""
    shown = below > 1e-9
    total = np.where(shown, above / np.where(shown, below, 1), 0).sum(-1)
    return np.where(shown.any(-1), total / shown.sum(-1).clip(1), 1.0)
