"""The quality that a model of masks forecast for the audit items, beside what was measured."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from dubito.evaluation.audit_results import MaskAudit
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.metrics.intervals import SampleFigure
from dubito.metrics.mask_counts import MaskCounts, pooled
from dubito.study.records import Version


def forecasts_objects(version: Version) -> bool:
    """Whether its forecast is of object F1, rather than of Dice."""
    return SegmenterConfig.from_stored(version.config).preparation.separate


def _size(counts: MaskCounts, of_objects: bool) -> float:
    return counts.objects.predicted + counts.objects.true if of_objects else counts.foreground


@dataclass(frozen=True)
class CheckedForecasts:
    """An entry for each item, less those whose crops show nothing, which say nothing of them."""

    item_ids: list[int]
    forecast: np.ndarray
    measured: np.ndarray
    weights: np.ndarray
    """What each counts for in `overall`, where a crop counts by how much it shows."""
    overall: SampleFigure
    """The same measure on the whole sample."""

    @classmethod
    def of(cls, audit: MaskAudit) -> "CheckedForecasts | None":
        by_item, of_objects = defaultdict(list), forecasts_objects(audit.version)
        for item_id, counts in zip(audit.item_ids, audit.sample.counts, strict=True):
            by_item[item_id].append(counts)
        together = {item_id: pooled(counts) for item_id, counts in by_item.items()}
        if not (kept := {k: one for k, one in together.items() if one.pixels or not one.is_crop}):
            return None
        is_crop = np.array([one.is_crop for one in kept.values()])
        sizes = np.array([_size(one, of_objects) / len(by_item[k]) for k, one in kept.items()])
        if sizes[is_crop].any():
            sizes /= sizes[is_crop].mean()
        return cls(
            [*kept],
            np.array([audit.expected_quality[item_id] for item_id in kept]),
            np.array([one.object_f1 if of_objects else one.dice for one in kept.values()]),
            np.where(is_crop, sizes.clip(1e-9), 1),
            audit.sample.object_f1() if of_objects else audit.sample.dice(),
        )

    @property
    def figures(self) -> dict[str, float]:
        return {
            "forecast": float(np.average(self.forecast, weights=self.weights)),
            "measured": self.overall.value,
            "mean_error": float(abs(self.forecast - self.measured).mean()),
        }
