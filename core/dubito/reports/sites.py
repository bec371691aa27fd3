"""The figure that compares sites."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dubito.evaluation.audit_results import AuditResults, MaskAudit
from dubito.evaluation.sites import NO_SITE, SiteResult, masks_among, quality_among
from dubito.metrics.intervals import MIN_GROUPS, SampleFigure
from dubito.reports.figures import Figure, FigureTable, as_percent, as_score
from dubito.reports.lines import clipped

_MAX_SITES = 20
_NAME_WIDTH = 40


def compared_sites(audit: AuditResults, sites: Sequence[SiteResult]) -> Figure | None:
    if len(sites) < 2:
        return None
    numbered = [
        site if site.name == NO_SITE else replace(site, name=f"Site {k}")
        for k, site in enumerate(sites, 1)
    ]
    return replace(_figure(audit, sites), anonymous=_figure(audit, numbered))


def _figure(audit: AuditResults, sites: Sequence[SiteResult]) -> Figure:
    largest = sorted(sites, key=lambda site: -site.patients)[:_MAX_SITES]
    worse = [site.name for site in largest if _is_worse(audit, site)]
    is_of_masks = isinstance(audit, MaskAudit)
    header = ["Site", "Patients", "Checks", *(("Dice", "Object F1") if is_of_masks else ("Right",))]
    rows = [
        [clipped(s.name, _NAME_WIDTH), f"{s.patients:,}", f"{s.chosen.sum():,}", *_cells(audit, s)]
        for s in largest
    ]
    shades = np.zeros((len(rows), len(header) - 1))
    shades[[site.name in worse for site in largest], 2] = -0.5
    firm = sum(site.patients >= MIN_GROUPS for site in sites)
    if worse:
        named = " and ".join(f"“{clipped(name, _NAME_WIDTH)}”" for name in worse[:3])
        named += f" and {len(worse) - 3} more" * (len(worse) > 3)
        answer = f"The model does clearly worse at {named} than at the other sites."
    elif firm < 2:
        answer = f"It takes checks of {MIN_GROUPS} patients at each site to compare the sites."
    else:
        answer = "No site is clearly worse than the others."
        answer += " Some have too few checks to tell." * (firm < len(sites))
    more = f" These are the {_MAX_SITES} largest of {len(sites):,}." * (len(sites) > _MAX_SITES)
    return Figure(
        f"{answer} A site’s figure depends on its mix of cases as well as on its images.{more}",
        FigureTable(header, rows, shades),
        "A site is clearly worse if its 95% interval lies wholly below that of the other sites "
        f"together. An interval takes {MIN_GROUPS} patients. An image with no patient id counts as "
        "a patient.",
        answer=answer if worse or firm > 1 else "",
    )


def _cells(audit: AuditResults, site: SiteResult) -> list[str]:
    if not isinstance(audit, MaskAudit):
        return [as_percent(site.quality) if site.quality else "Not measured"]
    if site.quality is None:
        return ["Not measured", "–"]
    return [as_score(site.quality), as_score(masks_among(audit, site.chosen).object_f1())]


def _is_worse(audit: AuditResults, site: SiteResult) -> bool:
    own, others = map(_interval, (site.quality, quality_among(audit, ~site.chosen)))
    return own[1] < others[0]


def _interval(found: SampleFigure | None) -> tuple[float, float]:
    return (found and found.interval) or (0, 1)
