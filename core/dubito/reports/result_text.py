"""A pool's result as its report gives it: only what was signed, or what is offered for signing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from dubito.quantify.protocol import ScoreKind
from dubito.quantify.scored_slide import SlideScore
from dubito.quantify.scores import DENSITY, Estimate
from dubito.reports import case_text, her2_text
from dubito.reports.case_names import CaseNames
from dubito.scoring.worklist import WorklistEntry, has_failed
from dubito.study.cases.signed_results import Decision, Result
from dubito.text import counted

LESS_CERTAIN = (
    "The material differs from that on which the image analysis was trained, so the automated "
    "count is less certain."
)


@dataclass(frozen=True)
class StatedResult:
    headline: str
    details: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def standing_count(entry: WorklistEntry) -> SlideScore | None:
    """None if the signer has set the count aside, if it has failed, or if there is none."""
    if result := entry.result:
        return result.pool_score if result.signature.decision is Decision.ACCEPTED else None
    score = entry.score
    stands = score and (score.whole.area_px or score.audit) and not has_failed(score)
    return score if stands else None


def stated_result(entry: WorklistEntry, names: CaseNames) -> StatedResult:
    if entry.result is not None:
        stated = stated_as_signed(entry.result, names)
        stated.cautions.extend([case_text.OTHER_SLIDES] * entry.has_other_slides)
        return stated
    if entry.is_not_scored:
        return StatedResult("Not scored", _reason(entry.slide.left_out or "", names))
    if score := standing_count(entry):
        return _counted(score, entry.cut_offs)
    if entry.score and has_failed(entry.score):
        return StatedResult("No score", cautions=_limits(entry.score, case_text.doubts))
    if entry.score and not entry.score.whole.uncounted:
        return StatedResult(
            "No tumour found" if entry.score.basis.tumour_from else "Nothing to score"
        )
    return StatedResult("Not counted yet")


def stated_as_signed(result: Result, names: CaseNames) -> StatedResult:
    signature, score = result.signature, result.pool_score
    reason = _reason(signature.reason, names)
    if signature.decision is Decision.NOT_ASSESSABLE:
        return StatedResult("Not assessable", reason)
    if signature.her2 is not None:
        return _her2(signature.her2, result, names)
    if signature.decision is Decision.OVERRIDDEN:
        own = "Overridden: this is the signer’s own assessment."
        headline = f"{case_text.own_percentage(result)}{_of_what(score)}"
        settled = [c for c in result.cut_offs if c >= 1 or not signature.is_under_one]
        sides = _sides(result.index or 0, settled)
        return StatedResult(headline, [own, *sides, *case_text.own_scores(result), *reason])
    stated = _counted(score, result.cut_offs)
    stated.details.extend(_comment(result, names))
    return stated


def _her2(signed: int, result: Result, names: CaseNames) -> StatedResult:
    """The shares stand only beside a score that they bear out."""
    headline, comment = f"Score {her2_text.named(signed)}", _comment(result, names)
    chosen = "The signer chose it by the ASCO/CAP criteria"
    if result.signature.decision is not Decision.ACCEPTED:
        return StatedResult(headline, [f"{chosen}, and set the count aside.", *comment])
    count = _counted(result.pool_score, ())
    return StatedResult(headline, [f"{chosen}.", *count.details, *comment], count.cautions)


def _comment(result: Result, names: CaseNames) -> list[str]:
    words = names.typed(result.signature.reason)
    return [f"Comment: {words}"] * bool(words)


def signed_on(result: Result) -> str:
    return result.created_at.astimezone().strftime("%d %b %Y, %H:%M %Z")


def _reason(words: str, names: CaseNames) -> list[str]:
    shown = "left out under pseudonyms." if names.uses_pseudonyms else words
    return [f"Reason: {shown}"] * bool(words)


def _of_what(score: SlideScore) -> str:
    if score.basis.kind is ScoreKind.AREAS:
        return f" {score.basis.class_names[0]}"
    return " positive"


def is_count_the_result(score: SlideScore) -> bool:
    """It is not if an audit gives the percentage, or if the signer chooses the score."""
    return score.audit is None and not score.basis.has_patterns


def _limits(score: SlideScore, caveats: Callable[[SlideScore], list[str]]) -> list[str]:
    """The window tells the signer what to do. A report tells its reader what is so."""
    stated = {
        case_text.UNFAMILIAR: LESS_CERTAIN if is_count_the_result(score) else "",
        case_text.WRONG_SCALE: "The size of the nuclei does not agree with the image’s scale.",
        case_text.UNCONFIRMED: "No Allred score is given, since under 1% of cells are positive and "
        "none of them was confirmed by eye.",
        case_text.too_few(score, score.whole): "Limited sample: "
        f"{counted(score.whole.nuclei, 'cell')}, where the protocol asks for at least "
        f"{score.basis.least_nuclei:,}.",
    }
    return list(filter(None, (stated.get(said, said) for said in caveats(score))))


def _counted(score: SlideScore, cut_offs: Sequence[float]) -> StatedResult:
    whole = score.whole
    cautions = _limits(score, case_text.caveats)
    if score.basis.kind is ScoreKind.AREAS:
        share = whole.estimates.get("1")
        headline = f"{share.value:.1f}%{_of_what(score)}" if share else "None found"
        return StatedResult(headline, [*_unchecked(score), *_areas(score)], cautions)
    if score.basis.has_patterns:
        if not whole.nuclei:
            return StatedResult("No cell counted", cautions=cautions)
        shares = [f"{pattern}: {share}" for pattern, share in her2_text.shares(whole).items()]
        details = [f"{case_text.UNCHECKED}, of {whole.nuclei:,} cells:", *shares]
        return StatedResult(her2_text.in_short(score, whole), details, cautions)
    if (index := score.index) is None:
        details = _unchecked(score)
        if density := whole.estimates.get(DENSITY):
            details.append(f"Nuclei per mm²: {case_text.ranged(density, ',.0f')}")
        return StatedResult(f"{whole.nuclei:,} nuclei", details, cautions)
    details = [_certainty(score, index), *_against(score, index, cut_offs), *_further(score)]
    if score.audit and score.audit.is_from_table:
        cautions.insert(0, f"For validation only: the frames were {case_text.FROM_TABLE}.")
    return StatedResult(f"{index.value:.1f}%{_of_what(score)}", details, cautions)


def _unchecked(score: SlideScore) -> list[str]:
    return [] if score.has_resampled_intervals else [f"{case_text.UNCHECKED}."]


def _certainty(score: SlideScore, index: Estimate) -> str:
    if audit := score.audit:
        if audit.is_exact:
            counts = f"{audit.positives:,} of {audit.tumour_cells:,}"
            return f"Every tumour cell was checked ({counts})."
        return f"Audited: {case_text.interval(index, audit.level)}."
    counts = f"{score.whole.positive:,} of {score.whole.nuclei:,} cells"
    return f"{case_text.interval(index)} ({counts})."


def _against(score: SlideScore, index: Estimate, cut_offs: Sequence[float]) -> list[str]:
    """Only an audit can put a count above or below a cut-off."""
    crossed = score.crossed(cut_offs)
    others = [cut_off for cut_off in cut_offs if cut_off not in crossed]
    said = [f"The interval crosses the {_named(crossed)}."] if crossed else []
    if score.audit is None:
        return said + _cut_offs(others)
    return _sides(index.value, others) + said


def _sides(percent: float, cut_offs: Sequence[float]) -> list[str]:
    sides = {
        "Above": [cut_off for cut_off in cut_offs if percent > cut_off],
        "At": [cut_off for cut_off in cut_offs if percent == cut_off],
        "Below": [cut_off for cut_off in cut_offs if percent < cut_off],
    }
    return [f"{side} the {_named(each)}." for side, each in sides.items() if each]


def _cut_offs(cut_offs: Sequence[float]) -> list[str]:
    return [f"{_named(cut_offs, ':').capitalize()}."] if cut_offs else []


def _named(cut_offs: Sequence[float], joint: str = " of") -> str:
    listed = " and ".join(f"{cut_off:g}%" for cut_off in cut_offs)
    return f"cut-off{'s' * (len(cut_offs) > 1)}{joint} {listed}"


def _further(score: SlideScore) -> list[str]:
    """The scores that its protocol asks for besides the percentage."""
    return case_text.receptor_scores(score) + case_text.hotspot_lines(score)


def _areas(score: SlideScore) -> list[str]:
    said, whole = [], score.whole
    for k, name in enumerate(score.basis.class_names, 1):
        share = case_text.ranged(whole.estimates.get(str(k)), unit="%")
        size = f", {case_text.area(score, whole.amounts[k])}" if score.basis.mpp else ""
        said.append(f"{name}: {share}{size}")
    return said
