"""One score for several slides. Their counts are added up, so each nucleus weighs the same."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from dubito.quantify import scores
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.scored_slide import ScoreProvenance, SlideScore
from dubito.quantify.scores import RegionScore


def pooled(each: Sequence[SlideScore], waiting: int = 0) -> SlideScore:
    """`waiting` more slides belong to it and have no count yet.

    It has no regions. Its pixels, stains and thresholds are those of the first slide, and its
    circle lies on the slide that `best_hotspot` names. A doubt about any slide is one about it.
    """
    basis, best = _basis([score.basis for score in each]), best_hotspot(each)
    sizes = np.array([_pixel_area(score.basis, basis) for score in each])
    areas = sizes * [score.whole.area_px for score in each]
    spot = None if best is None else each[best]
    hotspot = spot.hotspot if spot else None
    if best is not None and hotspot is not None:
        hotspot = replace(hotspot, area_px=float(hotspot.area_px * sizes[best]))
    return SlideScore(
        basis=basis,
        whole=_added([score.whole for score in each], sizes, basis, waiting),
        regions=[],
        hotspot=hotspot,
        circle=spot.circle if spot else None,
        is_hotspot_placed=spot is not None and spot.is_hotspot_placed,
        corrections=sum(score.corrections for score in each),
        confirmed=np.sum([score.confirmed for score in each], 0).tolist(),
        is_graded_by_model=any(score.is_graded_by_model for score in each),
        damaged=_mean([score.damaged for score in each], areas),
        labelled=_mean([score.labelled for score in each], areas),
        unfamiliar=_mean([score.unfamiliar for score in each], areas),
        dhc=_dhc(each, areas),
    )


def best_hotspot(each: Sequence[SlideScore]) -> int | None:
    """Which slide has it: one that a person placed, or else the highest by its exact lower bound.

    So a high percentage of a few nuclei does not beat a slightly lower one of many.
    """
    support = {
        k: (score.is_hotspot_placed, _lower_bound(score.hotspot))
        for k, score in enumerate(each)
        if score.hotspot is not None
    }
    return max(support, key=support.__getitem__, default=None)


def _lower_bound(spot: RegionScore) -> float:
    positive, negative = spot.positive, spot.nuclei - spot.positive
    return float(scipy.special.betaincinv(positive, negative + 1, 0.025)) if positive else 0


def _basis(each: Sequence[ScoreProvenance]) -> ScoreProvenance:
    first, stains = each[0], [basis.stains for basis in each if basis.stains]
    shown = next((s for s in stains if s.is_foreign), first.stains)
    return replace(
        first,
        fingerprint="",
        mpp=first.mpp if all(basis.mpp for basis in each) else None,
        # The nuclei of a slide that cannot be graded would all pass for negative.
        stains=shown if len(stains) == len(each) else None,
        refusal=next((basis.refusal for basis in each if basis.refusal), None),
        overruled=next((basis.overruled for basis in each if basis.overruled), None),
        is_scale_doubtful=any(basis.is_scale_doubtful for basis in each),
        tumour_from=max(basis.tumour_from for basis in each),
    )


def _pixel_area(own: ScoreProvenance, pool: ScoreProvenance) -> float:
    """In the pool's pixels."""
    return (own.mpp / pool.mpp) ** 2 if own.mpp and pool.mpp else 1


def _added(
    parts: Sequence[RegionScore], sizes: np.ndarray, basis: ScoreProvenance, waiting: int
) -> RegionScore:
    amounts = np.array([part.amounts for part in parts], float)
    area_px = float(sizes @ [part.area_px for part in parts])
    if basis.kind is ScoreKind.AREAS:
        total = sizes @ amounts
        estimates = scores.of_areas(total)
    else:
        total, area_mm2 = amounts.sum(0), basis.mpp and area_px * basis.mpp**2 / 1e6
        estimates = scores.of_nuclei(total, area_mm2, basis.has_index)
    uncounted = _uncounted(parts, sizes, waiting)
    return RegionScore("All slides", total.tolist(), area_px, uncounted, estimates)


def _uncounted(parts: Sequence[RegionScore], sizes: np.ndarray, waiting: int) -> float:
    """A slide that has not been begun is taken to be as large as the others are on average."""
    begun = [
        (part.uncounted, size * part.area_px / (1 - part.uncounted))
        for part, size in zip(parts, sizes, strict=True)
        if part.uncounted < 1
    ]
    if not begun:
        return 1
    shares, areas = np.transpose(begun)
    unbegun = waiting + len(parts) - len(begun)
    return (_mean(shares, areas) * len(begun) + unbegun) / (len(begun) + unbegun)


def _dhc(each: Sequence[SlideScore], areas: np.ndarray) -> float | None:
    known = [(s.dhc, area) for s, area in zip(each, areas, strict=True) if s.dhc is not None]
    return _mean(*np.transpose(known)) if known else None


def _mean(values: Sequence[float] | np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(values, weights=weights if weights.sum() else None))
