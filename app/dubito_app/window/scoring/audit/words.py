"""What is said of an audit: at each look, and in the banner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dubito.quantify.audit.sampling import LOOKS
from dubito.quantify.scored_slide import SlideScore
from dubito.quantify.scores import AuditedIndex
from dubito.reports import case_text
from dubito.service.cases.auditing import AuditProgress
from dubito_app.messages import counted
from dubito_app.window.widgets.advice import Advice


@dataclass(frozen=True, kw_only=True)
class Ending:
    title: str
    verdict: str
    detail: str = ""
    caution: str = ""
    wants_more: bool = False
    """Then it gives no number, which would sway the frames that follow."""
    is_suspect: bool = False
    """Then it offers the frames again."""


def ending(
    progress: AuditProgress, index: AuditedIndex, count: SlideScore, cut_offs: Sequence[float]
) -> Ending:
    said, score = _verdict(progress, index, cut_offs), replace(count, audit=index)
    cautions = case_text.roi_caveats(score, score.whole) if index.result else []
    if differs := case_text.contradiction(score, with_figures=not said.wants_more):
        cautions.insert(0, f"{differs} Go through them again, unless you are sure of them.")
    return replace(said, caution=" ".join(cautions), is_suspect=bool(differs))


def _verdict(progress: AuditProgress, index: AuditedIndex, cut_offs: Sequence[float]) -> Ending:
    has_more = progress.next_look is not None
    crossed = [cut_off for cut_off in cut_offs if index.estimate.crosses(cut_off)]
    if not index.tumour_cells:
        advice = "Outline the tumour, and check again. If there is none, sign it as not assessable."
        return Ending(title="No tumour seen", verdict=advice, wants_more=has_more)
    if crossed and has_more:
        verdict = f"The score could still lie on either side of {_listed(crossed)}."
        return Ending(title="Not clear yet", verdict=verdict, wants_more=True)
    number, detail = case_text.audited_headline(index)
    verdict = _sides(index.estimate.value, cut_offs) if cut_offs else "This marker has no cut-off."
    if crossed:
        verdict = f"The score lies too near {_listed(crossed)} for frames to settle it."
    return Ending(title=number, verdict=verdict, detail=detail)


def _sides(score: float, cut_offs: Sequence[float]) -> str:
    sides = {
        "above": [cut_off for cut_off in cut_offs if cut_off <= score],
        "below": [cut_off for cut_off in cut_offs if cut_off > score],
    }
    said = (f"{side} {_listed(theirs)}" for side, theirs in sides.items() if theirs)
    return f"Clearly {', and '.join(said)}."


def more_frames(progress: AuditProgress) -> str:
    return f"Check {(progress.next_look or 0) - progress.answered} more"


def action_title(progress: AuditProgress) -> str:
    if progress.answered and progress.next_look:
        return f"{more_frames(progress)}…"
    return "See the frames…" if progress.is_by_person else "Check frames…"


def advice(progress: AuditProgress, count: SlideScore, cut_offs: Sequence[float]) -> Advice:
    index = progress.index if progress.is_by_person else None
    if progress.is_outdated:
        return Advice(
            "The regions or slides have changed since the check, so it gives no interval now. "
            "Check again: frames that are unchanged keep your answers.",
            "audit",
        )
    if index is None and progress.answered and progress.next_look:
        left = counted(progress.next_look - progress.answered, "frame")
        return Advice(f"The check is under way, with {left} to go.", "audit")
    if index is None:
        return Advice(
            f"Check {LOOKS[0]} small random frames, to give the score its interval. It takes "
            "about a minute.",
            "audit",
        )
    said = ending(progress, index, count, cut_offs)
    if said.is_suspect:
        return Advice(said.caution, "audit", urgent=True)
    if said.wants_more:
        return Advice(f"{said.title}. {said.verdict}", "audit")
    checked = f"Checked in {counted(index.frames, 'frame')}."
    return Advice(" ".join(filter(None, (checked, said.verdict, said.caution, "{sign} signs."))))


def _listed(cut_offs: Sequence[float]) -> str:
    numbers = " and ".join(f"{cut_off:g}%" for cut_off in cut_offs)
    return f"the cut-off{'s' * (len(cut_offs) > 1)} of {numbers}"
