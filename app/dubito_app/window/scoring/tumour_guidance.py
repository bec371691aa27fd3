"""What to do next about the tumour of the slide in hand."""

from dataclasses import replace

from dubito.quantify.scored_slide import ScoredSlide
from dubito.quantify.tumour.strokes import TissueStrokes
from dubito.service.cases.tumour import TeachingState
from dubito_app.window.widgets.advice import Advice

_BRUSHES = "{paint_tumour} paints tumour, and {paint_other} other tissue."


def on_painting(scored: ScoredSlide, strokes: TissueStrokes, teaching: TeachingState) -> Advice:
    if any(region.includes and region.is_drawn for region in scored.regions):
        return Advice(f"Here the brush mends your outline. {_BRUSHES}")
    if teaching.is_audited:
        return Advice(f"Painting other tissue now calls for a new check of the frames. {_BRUSHES}")
    if scored.score.basis.tumour_from:
        return Advice(f"Paint where the proposed tumour is wrong. {_BRUSHES}", "correct")
    if not teaching.has_tumour:
        if strokes.tumour.is_empty:
            return Advice("Paint a few strokes over tumour cells, with {paint_tumour}.")
        return _on_too_few(scored)
    if not teaching.has_other:
        if strokes.other.is_empty:
            return Advice("Now paint some stroma and lymphocytes.", "paint_other")
        return _on_too_few(scored)
    return Advice(f"One stroke here has tumour proposed. {_BRUSHES}")


def before(
    advice: Advice, scored: ScoredSlide, strokes: TissueStrokes, teaching: TeachingState
) -> Advice:
    """The usual advice, unless the slide's tumour needs a word first."""
    score = scored.score
    if advice.urgent or teaching.is_audited or score.corrections or strokes != TissueStrokes():
        return advice
    if score.basis.tumour_from and not (score.whole.area_px or score.whole.uncounted):
        return Advice("No tumour was found here. If there is some, paint it.", "paint_tumour")
    if advice.action == "scale":
        return advice
    if score.basis.tumour_from:
        said = "The tumour is proposed: correct it with {paint_tumour} and {paint_other}."
        return replace(advice, text=f"{said} {advice.text}")
    is_unmarked = not any(region.includes for region in scored.regions)
    if is_unmarked and teaching.has_tumour and teaching.has_other and teaching.choice is None:
        return Advice("Tumour can be proposed here, from the slides that are outlined.", "propose")
    return advice


def _on_too_few(scored: ScoredSlide) -> Advice:
    if scored.score.whole.uncounted:
        return Advice(f"The nuclei under your strokes are counted first. {_BRUSHES}")
    return Advice(f"The model learns from nuclei, so paint over more of them. {_BRUSHES}")
