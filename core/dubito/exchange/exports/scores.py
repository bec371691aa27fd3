"""The tables of scores: a row for each case, and one for each region."""

from collections.abc import Sequence
from pathlib import Path

from dubito.exchange.exports.naming import Naming
from dubito.exchange.tables import write_table
from dubito.quantify.protocol import ScoreKind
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
from dubito.reports import case_text
from dubito.scoring.worklist import WorklistEntry
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.signed_results import Decision
from dubito.study.study import Study

TABLES = "scores.csv", "regions.csv"
UNREAD = "unread.csv"

Row = dict[str, object]
_NAMES = {
    INDEX: "positive_percent",
    H_SCORE: "h_score",
    ALLRED: "allred",
    DENSITY: "nuclei_per_mm2",
}
_COUNTS = "nuclei", "positive", "negative", "weak", "moderate", "strong"
_HOTSPOT = "hotspot_nuclei", "hotspot_x", "hotspot_y"
_AUDIT = "audit", "audit_level", "audit_frames", "audit_cells", "audited_by"
_BASIS = (
    *("model_version", "graded_by", "weak_from", "moderate_from", "strong_from", "corrections"),
    "learned_from_corrections",
    *("signed_by", "signed_at", "reason", "result", "amends_result", "amended_because"),
)


def write_scores(
    folder: Path, study: Study, listed: Sequence[WorklistEntry], naming: Naming
) -> None:
    for table, (header, rows) in score_tables(study, listed, naming).items():
        write_table(folder / table, header, ([row.get(name) for name in header] for row in rows))
    if (problems := study.failed_files.all()) and not naming.uses_pseudonyms:
        rows_of_unread = [(problem.path.name, problem.reason) for problem in problems]
        write_table(folder / UNREAD, ["file", "reason"], rows_of_unread)


def score_tables(
    study: Study, listed: Sequence[WorklistEntry], naming: Naming
) -> dict[str, tuple[list[str], list[Row]]]:
    """The header and the rows of each of `TABLES`."""
    measures = [*_COUNTS, *(end for name in _NAMES.values() for end in _ranged(name))]
    if class_roles_of(study).kind is ScoreKind.AREAS:
        classes = dict.fromkeys(c.name for c in study.classes)
        classes |= {n: None for e in listed if e.result for n in e.result.score.basis.class_names}
        measures = ["nuclei", _NAMES[INDEX]]
        for name in classes:
            measures += [f"area_mm2_{name}", f"area_px_{name}", *_ranged(f"percent_{name}")]
    measures += ["area_mm2", "area_px", "counted_percent"]
    cases, regions = [], []
    for entry in listed:
        where: Row = {"file": naming.of(entry.slide.image).short, "frame": entry.slide.frame + 1}
        score = entry.result.score if entry.result else entry.score
        cases.append(where | _case(entry, score, study.is_synthetic(entry.slide.image)))
        stands = entry.result is None or entry.result.signature.decision is Decision.ACCEPTED
        where["status"] = cases[-1]["status"]
        regions += [where | row for row in _regions(score, stands)] if score else []
    hotspot = [*_ranged("hotspot_percent"), *_HOTSPOT]
    rest = ["count_percent", *_AUDIT, *hotspot, "crosses_cut_off", "notes", *_BASIS]
    return {
        TABLES[0]: (["file", "frame", "status", *measures, *rest], cases),
        TABLES[1]: (["file", "frame", "region", "status", *measures, "notes"], regions),
    }


def _regions(score: SlideScore, stands: bool) -> list[Row]:
    return [
        {"region": roi.name, "notes": " ".join(case_text.roi_caveats(score, roi))}
        | (_roi(score, roi) if stands else {})
        for roi in score.regions
    ]


def _case(entry: WorklistEntry, score: SlideScore | None, is_synthetic: bool) -> Row:
    result, slide = entry.result, entry.slide
    row: Row = {"status": case_text.status(slide, result)}
    if score is None:
        return row | {"counted_percent": 0, "notes": "Not counted."}
    basis, index = score.basis, score.whole.index
    cut_offs = result.cut_offs if result else entry.cut_offs
    notes = ["Synthetic."] * is_synthetic + case_text.caveats(score)
    row |= {
        "count_percent": index and round(index.value, 2),
        "crosses_cut_off": "; ".join(f"{c:g}" for c in score.crossed(cut_offs)),
        "notes": " ".join(notes + ["It is being amended."] * (slide.amending is not None)),
        "model_version": basis.version_id,
        "corrections": score.corrections,
        "learned_from_corrections": basis.lessons_from,
    }
    if basis.stains is not None:
        row["graded_by"] = "model" if score.is_graded_by_model else "DAB threshold"
        row |= dict(zip(_BASIS[2:5], basis.thresholds, strict=True))
    if result is None or result.signature.decision is Decision.ACCEPTED:
        row |= _roi(score, score.whole) | _audit(score.audit)
        if score.hotspot and score.circle:
            row |= _estimate("hotspot_percent", score.hotspot.index)
            row |= dict(
                zip(_HOTSPOT, (score.hotspot.nuclei, *map(round, score.circle[:2])), strict=True)
            )
    else:
        # What the signer has set aside must not be taken for the result.
        row[_NAMES[INDEX]] = result.index
    if result is not None:
        row |= {
            "signed_by": result.signature.rater,
            "signed_at": result.created_at.isoformat(timespec="seconds"),
            "reason": result.signature.reason,
            "result": result.id,
            "amends_result": result.amends_id,
            "amended_because": result.amended,
        }
    return row


def _audit(audit: AuditedIndex | None) -> Row:
    if audit is None:
        return {"audit": "not checked"}
    source = case_text.FROM_TABLE if audit.is_from_table else "checked by a person"
    cells = source, round(audit.level, 1), audit.frames, audit.cells, "; ".join(audit.raters)
    return dict(zip(_AUDIT, cells, strict=True)) | _estimate(_NAMES[INDEX], audit.estimate)


def _roi(score: SlideScore, roi: RegionScore) -> Row:
    def area(suffix: str, pixels: float) -> Row:
        mm2 = score.mm2(pixels)
        return {f"area_mm2{suffix}": mm2 and float(f"{mm2:.6g}"), f"area_px{suffix}": round(pixels)}

    row = area("", roi.area_px) | {"counted_percent": int(1000 * (1 - roi.uncounted)) / 10}
    if score.basis.kind is ScoreKind.AREAS:
        for k, name in enumerate(score.basis.class_names, 1):
            row |= area(f"_{name}", roi.amounts[k])
            row |= _estimate(f"percent_{name}", roi.estimates.get(str(k)))
        return row
    counts = [roi.nuclei, roi.positive, *map(round, roi.amounts)]
    row |= dict(zip(_COUNTS, counts if score.basis.stains else counts[:1], strict=False))
    for key, name in _NAMES.items():
        row |= _estimate(name, roi.estimates.get(key))
    return row


def _ranged(name: str) -> tuple[str, str, str]:
    return name, f"{name}_low", f"{name}_high"


def _estimate(name: str, estimate: Estimate | None) -> Row:
    known = (round(number, 2) for number in estimate or () if number is not None)
    return dict(zip(_ranged(name), known, strict=False))
