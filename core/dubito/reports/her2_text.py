"""A membrane stain's shares and HER2 score in words, for the window, the report and the tables."""

from dubito.quantify import her2
from dubito.quantify.her2 import RULE_PERCENT, Pattern
from dubito.quantify.scored_slide import SlideScore
from dubito.quantify.scores import RegionScore

SCORES = "0", "1+", "2+", "3+"
PATTERNS = "No membrane stain", "Faint, incomplete", "Weak to moderate", "Intense, complete"
CATEGORIES = "negative", "negative", "equivocal", "positive"
DEFINITIONS = (
    "No staining, or faint and incomplete in 10% of tumour cells or fewer",
    "Faint or barely perceptible, and incomplete, in more than 10%",
    "Weak to moderate, and complete, in more than 10%",
    "Intense, complete and circumferential in more than 10%",
)
UNUSUAL = (
    "Staining that is moderate to intense but incomplete, or intense and complete in 10% or fewer, "
    "is 2+ as well."
)
ONLY_PROPOSED = (
    "The proposal follows the ASCO/CAP rule of 10%, and the pathologist chooses the score. The "
    "shares are the model’s. Stroma lowers them unless the invasive tumour is outlined."
)
_NEAR = 3
"""Percentage points."""
COLUMNS = (
    *("her2_score", "her2_proposal", "membrane_none_percent", "faint_incomplete_percent"),
    *("weak_to_moderate_percent", "intense_complete_percent"),
)


def named(score: int) -> str:
    return f"{SCORES[score]} ({CATEGORIES[score]})"


def headline(score: SlideScore) -> tuple[str, str]:
    whole = score.whole
    if (proposed := score.her2_proposal) is None:
        return "–", "Too few cells to propose a score" if whole.area_px else ""
    return f"{SCORES[proposed]}?", f"Proposed, from {whole.nuclei:,} cells\n{reason(whole.amounts)}"


def reason(cells: list[float]) -> str:
    """The share that decides the proposal."""
    proposed = her2.proposal(cells) or 0
    if proposed and her2.share_from(cells, proposed) <= RULE_PERCENT:
        return f"Intense and complete, but in only {her2.shares(cells)[-1]:.1f}%"
    what = ("Any membrane stain", "Faint or stronger", "Weak to moderate or stronger", PATTERNS[3])
    return f"{what[proposed]} in {her2.share_from(cells, max(proposed, 1)):.1f}%"


def in_short(score: SlideScore, roi: RegionScore) -> str:
    proposed = score.her2_proposal_for(roi)
    return "No proposal" if proposed is None else f"Proposal: {SCORES[proposed]}"


def measures(roi: RegionScore) -> dict[str, str]:
    pairs = zip(shares(roi).items(), reversed(roi.amounts), strict=True)
    each = {pattern: f"{share} ({cells:,.0f})" for (pattern, share), cells in pairs}
    return each | {"Cells": f"{roi.nuclei:,}"}


def shares(roi: RegionScore) -> dict[str, str]:
    """Strongest first, as the guideline is read."""
    percents = her2.shares(roi.amounts)
    return {PATTERNS[k]: f"{percents[k]:.1f}%" for k in reversed(Pattern)}


def signed_headline(signed: int, score: SlideScore) -> tuple[str, str]:
    proposed = score.her2_proposal
    offered = "" if proposed is None else f"\nThe proposal was {SCORES[proposed]}"
    return SCORES[signed], f"{CATEGORIES[signed].capitalize()}, as the signer chose{offered}"


def caveats(score: SlideScore) -> list[str]:
    cells, proposed = score.whole.amounts, score.her2_proposal
    if proposed is None:
        return []
    return [
        f"The share that decides {SCORES[k]} is {share:.1f}%, close to {RULE_PERCENT}%."
        for k in (proposed, proposed + 1)
        if 0 < k < len(SCORES) and abs((share := her2.share_from(cells, k)) - RULE_PERCENT) < _NEAR
    ]


def thresholds(faint: str, moderate: str, intense: str) -> str:
    return (
        f"A membrane is faint from a DAB optical density of {faint} above the cytoplasm, "
        f"moderate from {moderate} above it, and intense from {intense} in all."
    )


def method(score: SlideScore) -> str:
    moderate = f"“{PATTERNS[2]}” means complete, or else at least moderate around half of the cell."
    densities = (f"{density:g}" for density in score.basis.thresholds)
    return f"{thresholds(*densities)} {moderate}"


def table_row(score: SlideScore, roi: RegionScore) -> dict[str, object]:
    """All of `COLUMNS` but the signed score."""
    if not roi.nuclei:
        return {}
    proposed = score.her2_proposal_for(roi)
    proposal = None if proposed is None else SCORES[proposed]
    percents = (round(share, 2) for share in her2.shares(roi.amounts))
    return dict(zip(COLUMNS[1:], (proposal, *percents), strict=True))
