"""An item's history in words."""

from datetime import datetime

from dubito.service.labelling.history import Note
from dubito.study.records import Review, Revision
from dubito.study.vocabulary import Origin, SelectionReason, Status

_ORIGINS = {
    Origin.DRAWN: "Labelled it",
    Origin.IMPORTED: "Imported a label",
    Origin.ACCEPTED: "Accepted or corrected a prediction",
    Origin.RELABELLED: "Relabelled it in the overview",
    Origin.BULK: "Confirmed it with many others",
    Origin.MODEL: "Answered under a guarantee",
    Origin.PREDICTED: "Predicted it, in an imported file",
}
_OCCASIONS = {
    SelectionReason.SECOND_OPINION: "as a second opinion",
    SelectionReason.SETTLED: "to settle a disagreement",
}
_NOTES = {
    Status.OPEN: "Put it back",
    Status.SKIPPED: "Skipped it",
    Status.UNUSABLE: "Found it unusable",
    Status.REFERRED: "Asked a pathologist",
}


def when(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def doer(event: Revision | Note | Review) -> str:
    return event.reviewer if isinstance(event, Review) else event.rater


def deed(event: Revision | Note | Review, numbers: dict[int, int]) -> str:
    """`numbers` are those that the item's labels go by on screen, by revision id."""
    if isinstance(event, Review):
        note = " ".join(event.note.split())
        return "Approved the label" if event.is_approved else f"Sent the label back: {note}"
    if isinstance(event, Note):
        if event.status is Status.LABELLED:
            return "Undid a change to many items"
        comment = " ".join(event.text.split())
        if comment and event.status is Status.OPEN:
            return f"Replied: {comment}"
        return f"{_NOTES[event.status]}: {comment}" if comment else _NOTES[event.status]
    if event.is_withdrawal:
        return "Withdrew the label"
    parts = [
        f"Restored label {numbers[event.restores_id]}"
        if event.restores_id in numbers
        else _ORIGINS[event.origin],
        _OCCASIONS.get(event.choice),
        None if event.complete else "in part",
        f"in {event.seconds:.0f} s" if event.seconds >= 1 else None,
    ]
    return f"Label {numbers[event.id]}: {', '.join(filter(None, parts))}"
