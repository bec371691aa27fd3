"""The tables of scores: a row for each pool, for each slide, and for each region."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dubito.exchange.exports import score_columns
from dubito.exchange.exports.naming import Naming
from dubito.exchange.exports.score_columns import HER2_SCORE, PERCENT, Row
from dubito.exchange.imports.assigning import unread_slides
from dubito.exchange.tables import write_table
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.rois import PROPOSED
from dubito.quantify.scored_slide import SlideScore
from dubito.reports import case_text
from dubito.scoring.pools import PoolMember, by_pool
from dubito.scoring.worklist import WorklistEntry, has_failed
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.cases.signed_results import Decision, Result
from dubito.study.cases.slides import Slide
from dubito.study.study import Study

TABLES = "scores.csv", "regions.csv", "slides.csv"
UNREAD = "unread.csv"

_WHERE = "file", "frame", "patient", "marker", "part", "core"
_PLACE = "core_row", "core_column"
_MISSING = "missing"
_AMENDING = "It is being amended."


def write_scores(
    folder: Path, study: Study, listed: Sequence[WorklistEntry], naming: Naming
) -> None:
    for table, (header, rows) in score_tables(study, listed, naming).items():
        write_table(folder / table, header, ([row.get(name) for name in header] for row in rows))
    if (unread := unread_slides(study)) and not naming.uses_pseudonyms:
        said = [(u.path.name, u.reason, u.given.patient, u.given.marker) for u in unread]
        write_table(folder / UNREAD, ["file", "reason", "patient", "marker"], said)


def score_tables(
    study: Study, listed: Sequence[WorklistEntry], naming: Naming
) -> dict[str, tuple[list[str], list[Row]]]:
    """The header and the rows of each of `TABLES`, in the order in which slides were added."""
    missing = by_pool(study.slides.missing())
    slides = {s.id: _where([s], naming) | {"status": _MISSING} for m in missing.values() for s in m}
    pools, regions = {}, {}
    for entry in listed:
        lost = len(missing.pop(entry.slide.pool_key, ()))
        pools[entry.slides[0].id] = _pool(study, entry, naming) | {"missing_cores": lost}
        for member in entry.members:
            slides[member.slide.id] = row = _slide(study, entry, member, naming)
            regions[member.slide.id] = [*_regions(entry, member, naming, row)]
    for cores in missing.values():
        counts = {"status": _MISSING, "slides": 0, "missing_cores": len(cores)}
        pools[cores[0].id] = _where(cores, naming) | counts
    measures, rest = _measures(study, listed), score_columns.result_columns()
    return {
        TABLES[0]: (
            [*_WHERE, "status", *measures, *rest, "slides", "missing_cores", "hotspot_file"],
            [pools[k] for k in sorted(pools)],
        ),
        TABLES[1]: (
            [*_WHERE, "region", "status", *measures, "notes", "tumour_proposed"],
            [row for k in sorted(regions) for row in regions[k]],
        ),
        TABLES[2]: (
            [*_WHERE, *_PLACE, "status", *measures, *rest],
            [slides[k] for k in sorted(slides)],
        ),
    }


def _measures(study: Study, listed: Sequence[WorklistEntry]) -> list[str]:
    if class_roles_of(study).kind is not ScoreKind.AREAS:
        return score_columns.nucleus_columns()
    signed = [name for e in listed if e.result for name in e.result.score.basis.class_names]
    return score_columns.area_columns(dict.fromkeys([*(c.name for c in study.classes), *signed]))


def _where(slides: Sequence[Slide], naming: Naming) -> Row:
    first = slides[0]
    row: Row = {
        "file": _joined(naming.of(slide.image).short for slide in slides),
        "patient": naming.patient_of(first),
        "marker": first.marker,
        "part": first.part,
        "core": _joined(map(naming.core_of, slides)),
    }
    if len(slides) == 1:
        row["frame"] = first.frame + 1
        if first.core and first.core.place:
            row |= {name: k + 1 for name, k in zip(_PLACE, first.core.place, strict=True)}
    return row


def _joined(names: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, names)))


def _pool(study: Study, entry: WorklistEntry, naming: Naming) -> Row:
    """`file` names the slides that its score rests on."""
    result, hottest = entry.result, entry.hotspot_slide
    slides = [member.slide for member in entry.scored_members or entry.members]
    row = _where(slides, naming)
    if entry.is_not_scored:
        reason = naming.typed(entry.slide.left_out or "")
        return row | {"status": "not scored", "reason": reason, "slides": 0}
    notes = ["Synthetic."] * any(study.is_synthetic(slide.image) for slide in slides)
    notes += [case_text.OTHER_SLIDES] * entry.has_other_slides + [_AMENDING] * entry.is_amending
    score = result.pool_score if result else entry.score
    row |= _scores(score, result, entry.cut_offs, notes, naming)
    row |= {"status": _status(entry, result), "slides": len(slides)}
    if hottest is not None and row.get("hotspot_nuclei"):
        row["hotspot_file"] = naming.of(hottest.image).short
    if len({m.score.basis.thresholds[0] for m in entry.scored_members if m.score}) > 1:
        row["weak_from"] = None
    return row


def _slide(study: Study, entry: WorklistEntry, member: PoolMember, naming: Naming) -> Row:
    """A slide of several gives its own count, and never what was signed for its pool."""
    slide, result = member.slide, _result_of(member)
    row = _where([slide], naming)
    if slide.left_out is not None and result is None:
        return row | {"status": "left out", "reason": naming.typed(slide.left_out)}
    notes = ["Synthetic."] * study.is_synthetic(slide.image)
    notes += [_AMENDING] * (slide.amending is not None)
    row |= _scores(_score_of(entry, member), result, entry.cut_offs, notes, naming)
    if result and len(entry.scored_members) > 1:
        row[HER2_SCORE] = None
        if not _is_accepted(result):
            row[PERCENT] = None
    return row | {"status": _status(entry, result)}


def _regions(entry: WorklistEntry, member: PoolMember, naming: Naming, own: Row) -> Iterator[Row]:
    """`own` is the slide's row."""
    if (score := _score_of(entry, member)) is None:
        return
    result = _result_of(member)
    stands = _is_accepted(result) if result else not has_failed(score)
    for number, roi in enumerate(score.regions, 1):
        row = {name: own.get(name) for name in (*_WHERE, "status")}
        row["region"] = naming.region(roi.name, number)
        row["tumour_proposed"] = int(score.basis.tumour_from > 0 and roi.name == PROPOSED)
        row["notes"] = " ".join(case_text.roi_caveats(score, roi))
        yield row | (score_columns.region_cells(score, roi) if stands else {})


def _result_of(member: PoolMember) -> Result | None:
    """What was signed for another patient or marker is not this one's result."""
    return None if member.slide.has_moved else member.result


def _score_of(entry: WorklistEntry, member: PoolMember) -> SlideScore | None:
    """A slide that gives all of its pool's score has the pool's audit too."""
    is_alone = len(entry.scored_members) == 1
    if result := _result_of(member):
        return result.pool_score if is_alone and entry.result == result else result.score
    return entry.score if is_alone and entry.result is None and member.score else member.score


def _is_accepted(result: Result) -> bool:
    return result.signature.decision is Decision.ACCEPTED


def _status(entry: WorklistEntry, result: Result | None) -> str:
    if result is not None:
        return result.signature.decision.value
    return "not signed" if entry.question is None else "referred"


def _scores(
    score: SlideScore | None,
    result: Result | None,
    cut_offs: Sequence[float],
    notes: list[str],
    naming: Naming,
) -> Row:
    if score is None:
        return {"counted_percent": 0, "notes": "Not counted."}
    row = score_columns.score_cells(score, result, result.cut_offs if result else cut_offs)
    row["notes"] = " ".join(notes + case_text.caveats(score) + case_text.scale_notes(score))
    return row | (score_columns.signature_cells(result, naming) if result else {})
