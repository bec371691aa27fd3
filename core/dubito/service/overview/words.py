"""The overview's words for states, origins and splits, and for what a change has done."""

from dubito.scoring.graded_prediction import classes_by_stain
from dubito.service.overview.answers import AnswerKind, Tag
from dubito.service.overview.editing import EditReport
from dubito.service.overview.edits import Edit, Requeue
from dubito.service.overview.sparing import Spared
from dubito.service.session import Session
from dubito.study.vocabulary import SET_NAMES, ItemState, Origin
from dubito.text import counted

STATES = {
    ItemState.TO_DO: "To do",
    ItemState.LABELLED: "Labelled",
    ItemState.BEGUN: "In progress",
    ItemState.BLIND: "To answer blind",
    ItemState.QUESTION: "Question",
    ItemState.DISPUTED: "Raters disagree",
    ItemState.SENT_BACK: "Sent back",
    ItemState.SKIPPED: "Skipped",
    ItemState.UNUSABLE: "Unusable",
}
ORIGINS = {
    Origin.DRAWN: "By hand",
    Origin.IMPORTED: "Imported",
    Origin.ACCEPTED: "From a prediction",
    Origin.RELABELLED: "In the overview",
    Origin.BULK: "Confirmed in bulk",
    Origin.MODEL: "Left to the model",
}
SPLITS = {split: name.capitalize() for split, name in SET_NAMES.items()}
_SPARED = {
    Spared.BLIND: "kept for a blind answer",
    Spared.DRAFT: "with unfinished work",
    Spared.GUARANTEE: "that a guarantee rests on",
    Spared.TEAM: "with a colleague",
    Spared.CHANGED: "that somebody has changed since",
    Spared.DISPUTED: "on which raters disagree",
    Spared.UNUSABLE: "marked unusable",
    Spared.MEASURES: "on which the model is measured",
    Spared.NO_NEED: "that needed no change",
}
_DONE = {
    None: "Undid the change to {}.",
    Requeue.SECOND_LOOK: "Put {} at the top of the Review queue.",
    Requeue.TO_DO: "Put {} back, to be labelled afresh.",
}


def nothing_found(session: Session) -> str:
    return "Empty" if session.settings.spec.has_outlines else "No finding"


def tag_names(session: Session) -> dict[Tag, str]:
    """What a label or a prediction can say in this study."""
    names: dict[Tag, str] = {c.id: c.name for c in session.classes}
    if not session.settings.exclusive:
        names[AnswerKind.NOTHING] = nothing_found(session)
    if not session.settings.spec.has_outlines:
        names[AnswerKind.UNSURE] = "Not sure"
    if classes_by_stain(session.study):
        names[AnswerKind.UNGRADED] = "Not graded"
    return names | {AnswerKind.MISSING: "None yet", AnswerKind.HIDDEN: "Hidden"}


def reported(report: EditReport, edit: Edit | None) -> str:
    """With no `edit`, it is the report of an undo."""
    done = _DONE[edit] if edit is None or isinstance(edit, Requeue) else "Relabelled {}."
    count = len(report.changed_ids)
    sentences = [done.format(counted(count, "item")) if count else "Nothing was changed."]
    if spared := [f"{report.spared[k]:,} {why}" for k, why in _SPARED.items() if report.spared[k]]:
        sentences.append(f"Left alone: {', '.join(spared)}.")
    if report.confirmed:
        sentences.append(
            f"The model will not learn from {counted(report.confirmed, 'label')}, which would "
            "only teach it its own answers."
        )
    if report.still_measuring:
        sentences.append(
            f"For {counted(report.still_measuring, 'item')}, the model is still measured on the "
            "earlier, blind label."
        )
    if report.not_reached:
        sentences.append(f"It stopped with {counted(report.not_reached, 'item')} to go.")
    return " ".join(filter(None, [*sentences, report.failure]))
