"""A case's scores in words, as the window, the report and the table all give them."""

from collections.abc import Sequence
from math import ceil

from dubito.quantify.protocol import Score, ScoreKind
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
from dubito.reports import her2_text, refusal_text
from dubito.scoring.worklist import (
    WorklistEntry,
    has_failed,
)
from dubito.study.cases.signed_results import Decision, Result
from dubito.study.cases.slides import Slide

UNCHECKED = "Model’s count, not checked"
FROM_TABLE = "answered from a table of marked cells"
_AUDITED = (
    "The interval is for the index that a count of every tumour cell would give. It covers the "
    "model’s mistakes, also in proposing tumour. It does not cover tissue that a person ruled out, "
    "the staining, or differences between pathologists. Intensities are the model’s."
)
_RESAMPLED = {
    True: "Ranges are 95% intervals. They cover the chance in which cells were counted, and the "
    "model’s uncertainty in grading them. They do not cover nuclei that it missed, the staining, "
    "or the choice of regions and thresholds.",
    False: "Ranges are 95% intervals. They cover the model’s uncertainty and, from ten fields up, "
    "the differences between fields. They do not cover its systematic errors, or the choice of "
    "regions.",
}
UNFAMILIAR = "The model learned from images unlike this one. Check its outlines."
WRONG_SCALE = "Its nuclei cannot be as large or small as its scale says. Check the scale."
UNCONFIRMED = "Under 1% are positive, so Allred waits until a person has confirmed a positive cell."
NO_TUMOUR_SEEN = "The frames held no tumour cell, so there is no percentage."
_NO_SCALE = "The image has no scale, so nothing is given in mm²."
UNREAD = "The file could not be read"
CHANGED = "The image file is no longer the one that was signed."
HOTSPOT = "The hotspot is the highest of many circles, so chance alone raises it."
OTHER_SLIDES = "Its slides have changed since it was signed, and its result has not."
_FORMS = {INDEX: ".1f", H_SCORE: ".0f", ALLRED: ".0f", DENSITY: ",.0f"}


def interval_meaning(score: SlideScore) -> str:
    if score.basis.has_patterns:
        return her2_text.ONLY_PROPOSED
    if score.has_resampled_intervals:
        return _RESAMPLED[score.basis.kind is not ScoreKind.AREAS]
    return (
        _AUDITED
        if score.audit and score.audit.result
        else "The model’s own figures have no interval."
    )


def audited_by(audit: AuditedIndex) -> str:
    who = "checked by " + " and ".join(f"“{name}”" for name in audit.raters)
    frames = f"{audit.frames} random frame{'s' * (audit.frames != 1)}"
    return f"{frames} with {audit.cells:,} cells, {FROM_TABLE if audit.is_from_table else who}"


def interval(estimate: Estimate, level: float = 95) -> str:
    if estimate.interval is None:
        return UNCHECKED
    return f"{level:.3g}% interval {estimate.low:.1f} to {estimate.high:.1f}%"


def ranged(estimate: Estimate | None, form: str = ".1f", unit: str = "") -> str:
    if estimate is None:
        return "–"
    ends = f" ({estimate.low:{form}} to {estimate.high:{form}})" if estimate.interval else ""
    return f"{estimate.value:{form}}{unit}{ends}"


def area(score: SlideScore, pixels: float) -> str:
    mm2 = score.mm2(pixels)
    return f"{pixels:,.0f} pixels" if mm2 is None else f"{mm2:,.{3 if mm2 < 10 else 1}f} mm²"


def audited_headline(audit: AuditedIndex) -> tuple[str, str]:
    if audit.result is None:
        return "No score", f"No tumour cell lay in {audited_by(audit)}"
    ends = "Every frame was counted" if audit.is_exact else interval(audit.estimate, audit.level)
    return f"{audit.estimate.value:.1f}%", f"{ends}\nFrom {audited_by(audit)}"


def headline(score: SlideScore) -> tuple[str, str]:
    """The one number, and what it is."""
    whole = score.whole
    if score.basis.refusal:
        return "No score", "Not graded"
    if score.basis.has_patterns and has_failed(score):
        return "No score", f"The count of {whole.nuclei:,} cells cannot be relied on"
    if score.basis.has_patterns:
        return her2_text.headline(score)
    if score.audit:
        return audited_headline(score.audit)
    if whole.index and has_failed(score) and not score.has_resampled_intervals:
        return "No score", f"The count of {whole.nuclei:,} nuclei cannot be relied on"
    if whole.index:
        return f"{whole.index.value:.1f}%", (
            f"{whole.positive:,} positive of {whole.nuclei:,} nuclei\n{interval(whole.index)}"
        )
    if score.basis.kind is not ScoreKind.AREAS:
        checked = "" if score.has_resampled_intervals else f"\n{UNCHECKED}"
        return (f"{whole.nuclei:,}", f"nuclei counted{checked}") if whole.area_px else ("–", "")
    if (share := whole.estimates.get("1")) is None:
        return "–", ""
    names = score.basis.class_names
    return f"{share.value:.1f}%", (
        f"{names[0]}, of {'all the classes’' if len(names) > 1 else 'the assessed'} area\n"
        f"{interval(share)}"
    )


def measures(score: SlideScore, roi: RegionScore) -> dict[str, str]:
    """Every ROI of a case has the same ones."""
    found, assessed = roi.estimates, {"Area assessed": area(score, roi.area_px)}
    if score.basis.kind is ScoreKind.AREAS:
        return assessed | {
            name: f"{area(score, roi.amounts[k])}, {ranged(found.get(str(k)), unit='%')}"
            for k, name in enumerate(score.basis.class_names, 1)
        }
    if score.basis.has_patterns:
        return her2_text.measures(roi) | assessed
    said = {"Nuclei": f"{roi.nuclei:,}"}
    if score.basis.stains is not None:
        said |= {
            "Positive index": ranged(roi.index, unit="%"),
            "1+ / 2+ / 3+": " / ".join(f"{count:,.0f}" for count in roi.amounts[1:]),
        }
        if Score.H_SCORE in score.basis.scores:
            said["H-score"] = ranged(score.h_score(roi), _FORMS[H_SCORE])
        if Score.ALLRED in score.basis.scores:
            said["Allred"] = allred(score, roi)
    return said | {"Nuclei per mm²": ranged(found.get(DENSITY), _FORMS[DENSITY])} | assessed


def receptor_scores(score: SlideScore) -> list[str]:
    """Those of the whole that its protocol asks for. They follow the audited index."""
    said, whole = [], score.whole
    if score.allred(whole) or ALLRED in whole.estimates:
        said.append(f"Allred score: {allred(score, whole)}")
    if Score.H_SCORE in score.basis.scores and (h_score := score.h_score(whole)):
        said.append(f"H-score: {ranged(h_score, '.0f', ' of 300')}")
    return said


def hotspot_lines(score: SlideScore) -> list[str]:
    if not ((spot := score.hotspot) and spot.index):
        return []
    unchecked = f" ({UNCHECKED.lower()})" if score.audit else ""
    return [f"Hotspot: {ranged(spot.index, unit='%')} of {spot.nuclei:,} cells{unchecked}"]


def full_headline(score: SlideScore) -> tuple[str, str]:
    """With Allred and the H-score, if the number is an index that stands."""
    number, meaning = headline(score)
    stands = score.index is not None and not has_failed(score)
    return number, "\n".join([meaning, *receptor_scores(score)]) if stands else meaning


def allred(score: SlideScore, roi: RegionScore) -> str:
    if (parts := score.allred(roi)) is None:
        return ranged(roi.estimates.get(ALLRED), _FORMS[ALLRED])
    return _with_parts(parts)


def _with_parts(parts: Allred) -> str:
    return f"{parts.total} of 8 (proportion {parts.proportion}, intensity {parts.intensity})"


def roi_caveats(score: SlideScore, roi: RegionScore) -> list[str]:
    said = []
    if roi.uncounted:
        said.append(f"{min(100, ceil(100 * roi.uncounted))}% of the area is not counted.")
    least = score.basis.least_nuclei
    if score.basis.kind is not ScoreKind.AREAS and roi.nuclei < least and roi.uncounted < 1:
        said.append(too_few(score, roi))
    return said


def too_few(score: SlideScore, roi: RegionScore) -> str:
    what = "cells" if score.basis.has_patterns else "nuclei"
    return f"Too few {what}: {roi.nuclei:,} of the {score.basis.least_nuclei:,} wanted."


def caveats(score: SlideScore, cut_offs: Sequence[float] = ()) -> list[str]:
    """What must stand beside the number."""
    basis, said = score.basis, roi_caveats(score, score.whole)
    if basis.refusal:  # More nuclei would not help.
        return doubts(score) + [words for words in said if words != too_few(score, score.whole)]
    said += [f"The interval crosses the cut-off of {c:g}%." for c in score.crossed(cut_offs)]
    if score.basis.has_patterns:
        said += her2_text.caveats(score)
    if score.awaits_positive:
        said.append(UNCONFIRMED)
    if basis.tumour_from and not (score.whole.area_px or score.whole.uncounted):
        but = ", so only the frames’ cells are counted" if score.index else ""
        said.append(f"The tissue model found no tumour here{but}.")
    return said + doubts(score)


def contradiction(score: SlideScore, with_figures: bool = True) -> str:
    """For whoever is about to sign. Empty unless an index and its count lie far apart."""
    if not (score.audit_contradicts_count and score.index and (count := score.whole.index)):
        return ""
    side = "lower" if score.index.value < count.value else "higher"
    figure = f" of {count.value:.1f}%" if with_figures else ""
    return f"The frames give a far {side} percentage than the model’s count{figure}."


def scale_notes(score: SlideScore) -> list[str]:
    """They are no warnings, since a percentage does not rest on a scale."""
    return [_NO_SCALE] if score.basis.mpp is None else []


def doubts(score: SlideScore) -> list[str]:
    """Why the count may have failed. They give none of its figures."""
    basis, said = score.basis, []
    if score.audit_saw_no_tumour:
        said.append(NO_TUMOUR_SEEN)
    if basis.is_scale_doubtful:
        said.append(WRONG_SCALE)
    if basis.refusal:
        said.insert(0, refusal_text.WHY[basis.refusal])
    elif basis.kind is ScoreKind.STAINED and basis.stains is None and score.whole.area_px:
        said.append("It is not a colour picture of DAB, so nuclei are counted and not graded.")
    if basis.overruled:
        said.append(refusal_text.OVERRULED[basis.overruled])
    elif basis.stains and basis.stains.is_foreign:
        said.append("Its colours are not those of haematoxylin and DAB, so its grades mean little.")
    if score.damaged:
        said.append(f"{ceil(100 * score.damaged)}% of the fields are damaged in the file.")
    if score.unfamiliar > 0.5:
        said.append(UNFAMILIAR)
    return said


def method(score: SlideScore) -> str:
    basis = score.basis
    said = [f"Found by model version {basis.version_id}." if basis.version_id else "Not counted."]
    if basis.has_patterns:
        said.append(her2_text.method(score))
    elif basis.stains is not None:
        weak, moderate, strong = basis.thresholds
        by = (
            "the model’s grade"
            if score.is_graded_by_model
            else f"a mean DAB optical density of {weak:g}"
        )
        said.append(f"Positive by {by}; 2+ from {moderate:g} and 3+ from {strong:g}.")
    if basis.tumour_from:
        said.append(
            "Counted in the tumour that was proposed by the tissue model, which learned from "
            f"{basis.tumour_from:,} slide{'s' * (basis.tumour_from > 1)}."
        )
    if score.labelled:
        said.append(
            f"{score.labelled:.0%} of the fields are counted from their labels, and not by the "
            "model."
        )
    if score.corrections:
        said.append(f"Nuclei corrected by a person: {score.corrections:,}.")
    if basis.lessons_from:
        said.append(f"Grades follow what {basis.lessons_from:,} corrections in the study taught.")
    return " ".join(said)


def stains(score: SlideScore) -> str:
    if (found := score.basis.stains) is None:
        return ""
    blue, brown = (" ".join(f"{v:.3f}" for v in c) for c in (found.haematoxylin, found.dab))
    whose = (
        "The same for the whole marker"
        if score.basis.are_stains_locked
        else "Estimated from this slide"
    )
    white = " ".join(f"{value:.0f}" for value in found.white)
    return f"{whose}: haematoxylin {blue}, DAB {brown}. White is {white}."


def own_percentage(result: Result) -> str:
    if result.signature.is_under_one:
        return "Under 1%"
    return "–" if result.index is None else f"{result.index:g}%"


def own_scores(result: Result) -> list[str]:
    """Those that follow from an override."""
    return [f"Allred score: {_with_parts(parts)}"] if (parts := result.own_allred) else []


def outcome(result: Result) -> str:
    signature = result.signature
    if signature.decision is Decision.NOT_ASSESSABLE:
        return "Not assessable"
    if signature.her2 is not None:
        return her2_text.named(signature.her2)
    if signature.decision is Decision.OVERRIDDEN:
        return f"{own_percentage(result)}, overridden"
    return f"{headline(result.pool_score)[0]}, {_accepted_as(result.pool_score)}"


def _accepted_as(score: SlideScore) -> str:
    if score.audit is None:
        return "accepted" if score.has_resampled_intervals else "not checked"
    return "from a table" if score.audit.is_from_table else "audited"


def signed(result: Result) -> str:
    when = result.created_at.astimezone().strftime("%d %b %Y, %H:%M %Z")
    said = f"{outcome(result)}. Signed by “{result.signature.rater}” on {when}."
    said += f" Reason: “{result.signature.reason}”" * bool(result.signature.reason)
    return said + f" Amended because: “{result.amended}”" * bool(result.amends_id)


def referral(entry: WorklistEntry) -> str:
    return "" if entry.question is None else f"Referred. “{entry.question}”"


def status(slide: Slide, result: Result | None) -> str:
    if result is not None:
        return result.signature.decision.value
    return "not signed" if slide.question is None else "referred"


def title(slide: Slide) -> str:
    """Of its pool."""
    return " · ".join(filter(None, (slide.patient or slide.name, slide.assignment.label())))
