"""The tables of scores: a row for each pool, for each slide, and for each region."""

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
from dubito.scoring.pools import PoolMember
from dubito.scoring.worklist import WorklistEntry
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.signed_results import Decision, Result
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

TABLES = "scores.csv", "regions.csv", "slides.csv"
UNREAD = "unread.csv"

Row = dict[str, object]
_NAMES = {
    INDEX: "positive_percent",
    H_SCORE: "h_score",
    ALLRED: "allred",
    DENSITY: "nuclei_per_mm2",
}
_WHERE = "file", "frame", "patient", "marker"
_COUNTS = "nuclei", "positive", "negative", "weak", "moderate", "strong"
_ALLRED_PARTS = "allred_proportion", "allred_intensity"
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
    measures += _ALLRED_PARTS
    if class_roles_of(study).kind is ScoreKind.AREAS:
        classes = dict.fromkeys(c.name for c in study.classes)
        classes |= {n: None for e in listed if e.result for n in e.result.score.basis.class_names}
        measures = ["nuclei", _NAMES[INDEX]]
        for name in classes:
            measures += [f"area_mm2_{name}", f"area_px_{name}", *_ranged(f"percent_{name}")]
    measures += ["area_mm2", "area_px", "counted_percent"]
    pools, slides, regions = [], [], []
    for entry in listed:
        pools.append(_pool(study, entry, naming))
        for member in entry.members:
            slides.append(row := _slide(study, entry, member, naming))
            result = member.result
            stands = result is None or result.signature.decision is Decision.ACCEPTED
            where = {name: row[name] for name in (*_WHERE, "status")}
            if score := result.score if result else member.score:
                regions += [where | region for region in _regions(score, stands)]
    hotspot = [*_ranged("hotspot_percent"), *_HOTSPOT]
    rest = ["count_percent", *_AUDIT, *hotspot, "crosses_cut_off", "notes", *_BASIS]
    first, last = _WHERE[:2], _WHERE[2:]
    return {
        TABLES[0]: ([*first, "status", *measures, *rest, *last, "slides", "hotspot_file"], pools),
        TABLES[1]: ([*first, "region", "status", *measures, "notes", *last], regions),
        TABLES[2]: ([*_WHERE, "status", *measures, *rest], slides),
    }


def _where(slide: Slide, naming: Naming) -> Row:
    cells = naming.of(slide.image).short, slide.frame + 1, naming.patient_of(slide), slide.marker
    return dict(zip(_WHERE, cells, strict=True))


def _pool(study: Study, entry: WorklistEntry, naming: Naming) -> Row:
    """`file` names the slides that its score rests on."""
    result, hottest = entry.result, entry.hotspot_slide
    slides = [member.slide for member in entry.scored_members or entry.members]
    notes = ["Synthetic."] * any(study.is_synthetic(slide.image) for slide in slides)
    notes += [case_text.OTHER_SLIDES] * entry.has_other_slides
    notes += ["It is being amended."] * entry.is_amending
    score = result.pool_score if result else entry.score
    row = _where(slides[0], naming) | _scores(score, result, entry.cut_offs, notes)
    row |= {"status": case_text.status(entry.slide, result), "slides": len(slides)}
    if result is None and entry.question is not None:
        row["status"] = "referred"
    if entry.is_not_scored:
        row |= {"status": "not scored", "notes": None, "reason": entry.slide.left_out}
    if hottest is not None and row.get("hotspot_nuclei"):
        row["hotspot_file"] = naming.of(hottest.image).short
    if len(slides) > 1:
        names = dict.fromkeys(naming.of(slide.image).short for slide in slides)
        # Each slide has its own threshold for 1+.
        row |= {"file": "; ".join(names), "frame": None, "weak_from": None}
    return row


def _slide(study: Study, entry: WorklistEntry, member: PoolMember, naming: Naming) -> Row:
    """A slide of several gives its own count, and never the percentage of its pool."""
    slide, result = member.slide, member.result
    notes = ["Synthetic."] * study.is_synthetic(slide.image)
    notes += ["It is being amended."] * (slide.amending is not None)
    score = result.score if result else member.score
    if result is None and len(entry.members) == 1:
        score = entry.score
    row = _where(slide, naming) | _scores(score, result, entry.cut_offs, notes)
    row["status"] = case_text.status(slide, result)
    if result and len(result.slide_ids) > 1 and result.signature.decision is not Decision.ACCEPTED:
        row[_NAMES[INDEX]] = None
    if slide.left_out is not None and result is None:
        row |= {"status": "left out", "notes": None, "reason": slide.left_out}
    return row


def _regions(score: SlideScore, stands: bool) -> list[Row]:
    return [
        {"region": roi.name, "notes": " ".join(case_text.roi_caveats(score, roi))}
        | (_roi(score, roi) if stands else {})
        for roi in score.regions
    ]


def _scores(
    score: SlideScore | None, result: Result | None, cut_offs: Sequence[float], notes: list[str]
) -> Row:
    if score is None:
        return {"counted_percent": 0, "notes": "Not counted."}
    basis, index = score.basis, score.whole.index
    cut_offs = result.cut_offs if result else cut_offs
    row: Row = {
        "count_percent": index and round(index.value, 2),
        "crosses_cut_off": "; ".join(f"{c:g}" for c in score.crossed(cut_offs)),
        "notes": " ".join(notes + case_text.caveats(score)),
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
            "result": result.signing_id,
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
    row |= _estimate(_NAMES[H_SCORE], score.h_score(roi))
    if parts := score.allred(roi):
        row |= dict(
            zip((_NAMES[ALLRED], *_ALLRED_PARTS), (float(parts.total), *parts), strict=True)
        )
    return row


def _ranged(name: str) -> tuple[str, str, str]:
    return name, f"{name}_low", f"{name}_high"


def _estimate(name: str, estimate: Estimate | None) -> Row:
    known = (round(number, 2) for number in estimate or () if number is not None)
    return dict(zip(_ranged(name), known, strict=False))
