"""What to do next with the slide in hand."""

from dubito.quantify.protocol import ScoreKind
from dubito.quantify.scored_slide import ScoredSlide
from dubito.reports import case_text
from dubito.service.cases.current_slide import Slide
from dubito.service.cases.signing import Result
from dubito.service.cases.worklist import WorklistEntry
from dubito.service.images import scale_text
from dubito.study.records import StoredImage
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.guidance import on_doubtful_scale


def on_doubt(left: int) -> Advice:
    return Advice(
        "The ringed nucleus: press {negative} for negative, {positive} for positive, {ignored} if "
        f"it does not count, or {{doubt}} to leave it. Still doubtful after it: {left:,}."
    )


def on_pool(slide: Slide, entry: WorklistEntry | None) -> Advice | None:
    """What comes before any work on the slide itself."""
    if slide.left_out is not None and not slide.is_signed:
        return Advice(f"This slide is left out of the score: “{slide.left_out}”.", "leave_out")
    if entry is None:
        return None
    if entry.has_other_slides and not entry.is_amending:
        return Advice(f"{case_text.OTHER_SLIDES} Amend it to sign again.", "amend", urgent=True)
    if entry.question is not None and slide.question is None:
        return Advice(case_text.referral(entry), urgent=True)
    return None


def on_wrong_scale(slide: Slide) -> Advice | None:
    """It comes before all the work that would rest on the count."""
    is_pressing = slide.image.scale.is_doubtful and slide.question is None
    return on_doubtful_scale(slide.image) if is_pressing else None


def on_signed(slide: Slide, result: Result, entries: list[WorklistEntry]) -> Advice:
    if result.score.basis.fingerprint != slide.image.file.fingerprint:
        return Advice(f"{case_text.CHANGED} The outlines do not belong to it.", urgent=True)
    if not any(entry.is_open for entry in entries):
        return Advice("Every case is signed.", "export")
    return Advice(case_text.signed(result), "results")


def on_open(
    slide: Slide,
    scored: ScoredSlide,
    active_id: int | None,
    cut_offs: tuple[float, ...],
    to_audit: Advice | None,
    can_set_up: bool,
) -> Advice:
    """A laptop cannot set scales, markers or cut-offs, and so is not asked to."""
    score = scored.score
    if slide.question is not None:
        return Advice(f"Referred. “{slide.question}”", urgent=True)
    if slide.amending is not None:
        return Advice(f"Being amended: “{slide.amending}”. Sign again when it is right.", "unamend")
    is_worked_on = score.corrections or any(region.is_drawn for region in scored.regions)
    if can_set_up and not is_worked_on and (advice := _on_scale(slide.image)):
        return advice
    if slide.version_id not in (None, active_id):
        return Advice(
            f"Counted by model version {slide.version_id}, and version {active_id} is in use now. "
            "Counting again keeps your corrections and regions.",
            "recount",
        )
    if not scored.regions and slide.image.grid is not None and not score.corrections:
        striped = " Striped fields are still to be counted." if score.whole.uncounted else ""
        if score.basis.kind is ScoreKind.AREAS:
            return Advice(f"Outline the tumour to score only that.{striped}", "include")
        return Advice(f"Paint a little tumour, to count only tumour.{striped}", "paint_tumour")
    if score.basis.kind is ScoreKind.AREAS:
        return Advice("Check the areas, and sign. To change them, label the fields.", "labelling")
    if score.basis.has_patterns:
        return Advice(
            "Click a cell to change its pattern, and Alt-click one that is no tumour. {sign} lets "
            "you choose the score and sign."
        )
    if score.awaits_positive:
        return Advice("Under 1% are positive. Confirm that one of them is a tumour cell.", "doubt")
    if can_set_up and score.whole.index and not cut_offs and not score.corrections:
        if not slide.marker:
            return Advice(
                "Give the patients and markers. Each marker has a protocol.", "read_names"
            )
        return Advice("Give this marker a clinical cut-off to compare with.", "protocols")
    return to_audit or Advice(
        "Click a nucleus to flip it, or an empty place to add one. Alt-click one that does not "
        "count. {doubt} goes to the next doubtful one, and {sign} signs."
    )


def _on_scale(image: StoredImage) -> Advice | None:
    if (advice := on_doubtful_scale(image)) or image.mpp_x:
        return advice
    if image.scale.is_estimated:
        return Advice(
            f"This image states no scale. {scale_text.estimate(image.scale)} Give it one to have "
            "areas in mm².",
            "scale",
        )
    return Advice(
        "This image states no scale. Give it one, so that nuclei are sought at the right size "
        "and areas come in mm².",
        "scale",
    )
