"""How a pool's result came about, in a few sentences for its report."""

from collections.abc import Sequence

from dubito.quantify.protocol import Score, ScoreKind
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import SlideScore
from dubito.reports import case_text, her2_text
from dubito.reports.result_text import LESS_CERTAIN, is_count_the_result, standing_count
from dubito.scoring.worklist import WorklistEntry
from dubito.study.cases.signed_results import Decision
from dubito.text import counted

_PROPOSED = "proposed by the software from examples that a person marked"
_LIMITS = "the staining, a person’s choice of regions, or differences between pathologists"


def method_of(entry: WorklistEntry, regions: Sequence[Sequence[Region]]) -> str:
    """`regions` are those of each slide that the result rests on."""
    if (score := standing_count(entry)) is None:
        if entry.result is None:
            return "There is no count to report."
        signature = entry.result.signature
        if signature.decision is Decision.OVERRIDDEN:
            return f"{signature.rater} assessed the stain, and set the automated count aside."
        return f"{signature.rater} found that the stain cannot be assessed."
    slides = [member.slide for member in entry.scored_members if member.score]
    unit = "core" if all(slide.core for slide in slides) else "slide"
    first = f"{_extent(score, regions, unit)}, and {_count(score, len(slides), unit)}."
    is_unfamiliar = case_text.UNFAMILIAR in case_text.doubts(score)
    doubt = LESS_CERTAIN if is_unfamiliar and not is_count_the_result(score) else ""
    said = first, doubt, _check(score), _thresholds(entry, score), _lessons(score)
    return " ".join(filter(None, said))


def _extent(score: SlideScore, regions: Sequence[Sequence[Region]], unit: str) -> str:
    what = "Tumour was" if score.basis.kind is ScoreKind.STAINED else "The regions were"
    proposed = sum(any(region.is_proposed for region in own) for own in regions)
    whole = sum(not any(region.includes for region in own) for own in regions)
    each = {"outlined": len(regions) - proposed - whole, _PROPOSED: proposed}
    ways = [
        how if slides == len(regions) else f"{how} on {counted(slides, unit)}"
        for how, slides in each.items()
        if slides
    ]
    said = f"{what} {' and '.join(ways)}" if ways else "All the tissue was scored, with no outline"
    if ways and whole:
        said += f" (all the tissue was scored on {counted(whole, 'other')})"
    if excluded := sum(not region.includes for own in regions for region in own):
        said += f", with {counted(excluded, 'area')} left out"
    return said


def _count(score: SlideScore, slides: int, unit: str) -> str:
    size = case_text.area(score, score.whole.area_px) if score.basis.mpp else "the area"
    where = f" on {counted(slides, unit)} together" if slides > 1 else ""
    if score.basis.kind is ScoreKind.AREAS:
        said = f"image analysis measured {size}{where}"
    else:
        where = f" in {size}{where}" if score.basis.mpp else where
        said = f"image analysis counted {counted(score.whole.nuclei, 'cell')}{where}"
    if score.corrections:
        said += f", with {counted(score.corrections, 'correction')} by hand"
    if score.labelled:
        said += f", taking {score.labelled:.0%} of the fields from their stored labels"
    return said


def _check(score: SlideScore) -> str:
    if score.basis.has_patterns:
        return "The count proposes a score by the ASCO/CAP rule of 10%, and the signer chooses."
    if score.has_resampled_intervals:
        return case_text.interval_meaning(score)
    if (audit := score.audit) is None:
        return "Nobody has audited this, so the result has no interval."
    frames = f"{counted(audit.frames, 'random frame')} with {counted(audit.cells, 'cell')}"
    if audit.is_from_table:
        who = f"{case_text.FROM_TABLE} and not by a person"
    else:
        who = f"which {' and '.join(audit.raters)} checked"
    if audit.is_exact:
        cells = counted(audit.tumour_cells, "tumour cell")
        return f"The percentage rests on all {cells} of the region, {who}."
    if score.basis.tumour_from:
        frames += " from inside and outside the proposed tumour"
    return (
        f"The percentage rests on {frames}, {who}; its interval covers the errors of the "
        f"automated count, but not {_LIMITS}."
    )


def _thresholds(entry: WorklistEntry, score: SlideScore) -> str:
    """That of a positive cell matters only where it alone decided the percentage."""
    if score.basis.stains is None:
        return ""
    each = [member.score.basis.thresholds for member in entry.scored_members if member.score]
    if not each:
        return ""
    weak, moderate, strong = map(_spanned, zip(*each, strict=True))
    if score.basis.has_patterns:
        return her2_text.thresholds(weak, moderate, strong)
    said = [] if score.audit or score.is_graded_by_model else [f"positive from {weak}"]
    if {Score.H_SCORE, Score.ALLRED} & {*score.basis.scores}:
        said += [f"moderate from {moderate}", f"strong from {strong}"]
    how = "Intensity was not audited, and was" if score.audit else "Nuclei were"
    return f"{how} graded by DAB optical density: {', '.join(said)}." if said else ""


def _lessons(score: SlideScore) -> str:
    if not (corrections := score.basis.lessons_from):
        return ""
    what = "" if score.basis.has_patterns else " and which are positive"
    slides = f"{score.basis.marker} slides".strip()
    return (
        f"From {counted(corrections, 'correction')} made on this study’s {slides}, image analysis "
        f"also learned which cells count{what}."
    )


def _spanned(values: Sequence[float]) -> str:
    return "–".join(dict.fromkeys(f"{value:.2f}" for value in (min(values), max(values))))
