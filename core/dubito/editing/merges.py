"""Reading labels after classes have been merged. What is stored keeps its first ids."""

from collections.abc import Mapping

import numpy as np

from dubito.editing.findings import Findings, Presence

Merges = Mapping[int, int]
"""For each class that was merged away, the one that now stands for it."""
_PRECEDENCE = Presence.PRESENT, Presence.UNSURE, Presence.ABSENT


def merged_raster(raster: np.ndarray, merges: Merges) -> np.ndarray:
    for old, new in merges.items():
        raster = np.where(raster == old, np.int16(new), raster)
    return raster


def merged_findings(findings: Findings, merges: Merges) -> Findings:
    """The joint finding is present if either was, and absent only if neither was unsure."""
    if not merges.keys() & findings.keys():
        return findings
    weakest_first = sorted(findings, key=lambda k: -_PRECEDENCE.index(findings[k].presence))
    return {merges.get(k, k): findings[k] for k in weakest_first}
