"""The audit's figures for each site that a table gave."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dubito.evaluation.audit_results import AuditResults, ImageAudit, MaskAudit
from dubito.metrics.intervals import SampleFigure, mean_estimate
from dubito.metrics.mask_sample import MaskSample
from dubito.study.study import Study

NO_SITE = "(no site)"


@dataclass(frozen=True)
class SiteResult:
    name: str
    chosen: np.ndarray
    """Which of the audit's entries are the site's."""
    patients: int
    quality: SampleFigure | None
    """None if it has no entry."""


def by_site(study: Study, audit: AuditResults) -> list[SiteResult]:
    """In the order of their names. Empty unless a table gave sites."""
    if not (names := sorted(set(study.sites.by_image().values()), key=str.casefold)):
        return []
    sites = np.array([site or NO_SITE for site in study.sites.of_items(audit.item_ids)])
    parts = {name: sites == name for name in [*names, *([NO_SITE] if NO_SITE in sites else [])]}
    return [
        SiteResult(name, chosen, len(set(audit.groups[chosen])), quality_among(audit, chosen))
        for name, chosen in parts.items()
    ]


def figures_by_site(study: Study, audit: AuditResults) -> dict[str, dict[str, Any]] | None:
    """As `dubito evaluate` prints them. A site with no checks has None for each measure."""
    found = {}
    for site in by_site(study, audit):
        figures: dict[str, Any] = {"n": int(site.chosen.sum()), "patients": site.patients}
        measures = {"dice" if isinstance(audit, MaskAudit) else "accuracy": site.quality}
        if isinstance(audit, MaskAudit):
            measures["object_f1"] = site.quality and masks_among(audit, site.chosen).object_f1()
        for name, one in measures.items():
            figures |= {name: one and one.value, f"{name}_interval": one and one.interval}
        found[site.name] = figures
    return found or None


def quality_among(audit: AuditResults, chosen: np.ndarray) -> SampleFigure | None:
    """Dice, or for whole images the share of the answers that are right."""
    if not chosen.any():
        return None
    if isinstance(audit, MaskAudit):
        return masks_among(audit, chosen).dice()
    right = audit.shares_right if isinstance(audit, ImageAudit) else audit.right
    return mean_estimate(right[chosen], audit.groups[chosen])


def masks_among(audit: MaskAudit, chosen: np.ndarray) -> MaskSample:
    places = np.flatnonzero(chosen).tolist()
    counts, item_ids = audit.sample.counts, audit.item_ids
    return MaskSample(
        [counts[k] for k in places], [item_ids[k] for k in places], audit.groups[chosen]
    )
