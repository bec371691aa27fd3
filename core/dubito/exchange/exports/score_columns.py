"""The columns that the tables of scores share, and what one score puts into them."""

from collections.abc import Iterable, Sequence

from dubito.quantify.protocol import ScoreKind
from dubito.quantify.receptors import Allred
from dubito.quantify.scored_slide import SlideScore
from dubito.quantify.scores import (
    ALLRED,
    DENSITY,
    H_SCORE,
    INDEX,
    AuditedIndex,
    Estimate,
    RegionScore,
)
from dubito.reports import case_text, her2_text
from dubito.reports.case_names import CaseNames
from dubito.scoring.worklist import flaw, has_failed
from dubito.study.cases.signed_results import Decision, Result

Row = dict[str, object]

PERCENT = "positive_percent"
HER2_SCORE, _HER2_PROPOSAL = her2_text.COLUMNS[:2]
_NAMES = {INDEX: PERCENT, H_SCORE: "h_score", ALLRED: "allred", DENSITY: "nuclei_per_mm2"}
_COUNTS = "nuclei", "positive", "negative", "weak", "moderate", "strong"
_ALLRED_PARTS = "allred_proportion", "allred_intensity"
_EXTENT = "area_mm2", "area_px", "counted_percent"
_HOTSPOT = "hotspot_nuclei", "hotspot_x", "hotspot_y"
_AUDIT = "audit", "audit_level", "audit_frames", "audit_cells", "audited_by"
_THRESHOLDS = "weak_from", "moderate_from", "strong_from"
_SIGNATURE = "signed_by", "signed_at", "reason", "result", "amends_result", "amended_because"


def nucleus_columns() -> list[str]:
    scores = (end for name in _NAMES.values() for end in _ranged(name))
    return [*_COUNTS, *scores, *_ALLRED_PARTS, *her2_text.COLUMNS, *_EXTENT]


def area_columns(class_names: Iterable[str]) -> list[str]:
    columns = ["nuclei", PERCENT]
    for name in class_names:
        columns += [f"area_mm2_{name}", f"area_px_{name}", *_ranged(f"percent_{name}")]
    return [*columns, *_EXTENT]


def result_columns() -> list[str]:
    """Those that a region lacks."""
    return [
        *("count_percent", *_AUDIT, *_ranged("hotspot_percent"), *_HOTSPOT),
        *("cut_offs", "crosses_cut_off", "warning", "notes", "model_version", "graded_by"),
        *(*_THRESHOLDS, "corrections", "learned_from_corrections", "tumour_proposed", *_SIGNATURE),
    ]


def score_cells(score: SlideScore, result: Result | None, cut_offs: Sequence[float]) -> Row:
    """What the signer has set aside, and a failed count, must not be taken for a result."""
    basis = score.basis
    row: Row = {
        "cut_offs": _listed(cut_offs),
        "warning": flaw(score),
        "model_version": basis.version_id,
        "corrections": score.corrections,
        "learned_from_corrections": basis.lessons_from,
        "tumour_proposed": int(basis.tumour_from > 0),
    }
    if basis.stains is not None:
        row["graded_by"] = "model" if score.is_graded_by_model else "DAB threshold"
        row |= dict(zip(_THRESHOLDS, basis.thresholds, strict=True))
    if score.whole.index and (score.has_resampled_intervals or not has_failed(score)):
        row["count_percent"] = round(score.whole.index.value, 2)
    if result is None and has_failed(score):
        is_audited = score.audit_saw_no_tumour
        return row | _extent(score, score.whole) | (_audit(score.audit) if is_audited else {})
    if result is not None and result.signature.her2 is not None:
        row[HER2_SCORE] = her2_text.SCORES[result.signature.her2]
    is_set_aside = result is not None and result.signature.decision is not Decision.ACCEPTED
    if score.has_resampled_intervals or not is_set_aside:
        row["crosses_cut_off"] = _listed(score.crossed(cut_offs))
    if result is not None and is_set_aside:
        if (proposed := score.her2_proposal) is not None and not has_failed(score):
            row[_HER2_PROPOSAL] = her2_text.SCORES[proposed]
        if result.signature.is_under_one:
            row |= dict(zip(_ranged(PERCENT)[1:], (0, 1), strict=True))
        return row | {PERCENT: result.index} | _allred(result.own_allred)
    row |= region_cells(score, score.whole) | ({} if basis.has_patterns else _audit(score.audit))
    if score.hotspot and score.circle:
        row |= _estimate("hotspot_percent", score.hotspot.index)
        cells = score.hotspot.nuclei, *map(round, score.circle[:2])
        row |= dict(zip(_HOTSPOT, cells, strict=True))
    return row


def signature_cells(result: Result, names: CaseNames) -> Row:
    cells = (
        result.signature.rater,
        result.created_at.isoformat(timespec="seconds"),
        names.typed(result.signature.reason),
        result.signing_id,
        result.amends_id,
        names.typed(result.amended),
    )
    return dict(zip(_SIGNATURE, cells, strict=True))


def region_cells(score: SlideScore, roi: RegionScore) -> Row:
    row = _extent(score, roi)
    if score.basis.kind is ScoreKind.AREAS:
        for k, name in enumerate(score.basis.class_names, 1):
            row |= _area(score, roi.amounts[k], f"_{name}")
            row |= _estimate(f"percent_{name}", roi.estimates.get(str(k)))
        return row
    counts = [roi.nuclei, roi.positive, *map(round, roi.amounts)]
    if score.basis.has_patterns:
        row |= her2_text.table_row(score, roi)
    row |= dict(zip(_COUNTS, counts if score.basis.has_index else counts[:1], strict=False))
    for key, name in _NAMES.items():
        row |= _estimate(name, roi.estimates.get(key))
    row |= _estimate(_NAMES[H_SCORE], score.h_score(roi))
    return row | _allred(score.allred(roi))


def _allred(parts: Allred | None) -> Row:
    if parts is None:
        return {}
    return {_NAMES[ALLRED]: float(parts.total)} | dict(zip(_ALLRED_PARTS, parts, strict=True))


def _audit(audit: AuditedIndex | None) -> Row:
    if audit is None:
        return {"audit": "not checked"}
    source = case_text.FROM_TABLE if audit.is_from_table else "checked by a person"
    cells = source, round(audit.level, 1), audit.frames, audit.cells, "; ".join(audit.raters)
    index = audit.result and audit.result.rounded(2)
    return dict(zip(_AUDIT, cells, strict=True)) | _estimate(PERCENT, index)


def _extent(score: SlideScore, roi: RegionScore) -> Row:
    return _area(score, roi.area_px) | {"counted_percent": int(1000 * (1 - roi.uncounted)) / 10}


def _area(score: SlideScore, pixels: float, suffix: str = "") -> Row:
    mm2 = score.mm2(pixels)
    return {f"area_mm2{suffix}": mm2 and float(f"{mm2:.6g}"), f"area_px{suffix}": round(pixels)}


def _listed(cut_offs: Iterable[float]) -> str:
    return "; ".join(f"{cut_off:g}" for cut_off in cut_offs)


def _ranged(name: str) -> tuple[str, str, str]:
    return name, f"{name}_low", f"{name}_high"


def _estimate(name: str, estimate: Estimate | None) -> Row:
    known = (round(number, 2) for number in estimate or () if number is not None)
    return dict(zip(_ranged(name), known, strict=False))
