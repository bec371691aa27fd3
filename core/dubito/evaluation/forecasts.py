"""The quality that a model of masks forecast for the audit items, beside what was measured."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from dubito.evaluation.audit_results import MaskAudit
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.metrics.intervals import SampleFigure
from dubito.metrics.mask_counts import pooled
from dubito.study.records import Version


def forecasts_objects(version: Version) -> bool:
    """Whether its forecast is of object F1, rather than of Dice."""
    return SegmenterConfig.from_stored(version.config).preparation.separate


@dataclass(frozen=True)
class CheckedForecasts:
    """An entry for each item, less those whose crops show nothing, which say nothing of them."""

    item_ids: list[int]
    forecast: np.ndarray
    measured: np.ndarray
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
        return cls(
            [*kept],
            np.array([audit.expected_quality[item_id] for item_id in kept]),
            np.array([one.object_f1 if of_objects else one.dice for one in kept.values()]),
            audit.sample.object_f1() if of_objects else audit.sample.dice(),
        )

    @property
    def figures(self) -> dict[str, float]:
        return {
            "forecast": float(self.forecast.mean()),
            "measured": self.overall.value,
            "mean_error": float(abs(self.forecast - self.measured).mean()),
        }
