"""An item's history in words."""

from collections.abc import Sequence
from datetime import datetime

from dubito.editing.findings import Findings, Presence
from dubito.study.labels.notes import Note
from dubito.study.records import Revision, StudyClass
from dubito.study.vocabulary import Origin, SelectionReason, Status

_ORIGINS = {
    Origin.DRAWN: "Labelled it",
    Origin.IMPORTED: "Imported a label",
    Origin.ACCEPTED: "Accepted or corrected a prediction",
    Origin.BULK: "Confirmed it in the gallery",
    Origin.MODEL: "Answered under a guarantee",
    Origin.PREDICTED: "Predicted it, in an imported file",
}
_NOTES = {
    Status.OPEN: "Put it back",
    Status.SKIPPED: "Skipped it",
    Status.UNUSABLE: "Found it unusable",
    Status.REFERRED: "Asked a pathologist",
}


def when(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def deed(event: Revision | Note, numbers: dict[int, int]) -> str:
    """`numbers` are those that the item's labels go by on screen, by revision id."""
    if isinstance(event, Note):
        return _NOTES[event.status] + f": {' '.join(event.text.split())}" * bool(event.text)
    if event.is_withdrawal:
        return "Withdrew the label"
    parts = [
        f"Restored label {numbers[event.restores_id]}"
        if event.restores_id in numbers
        else _ORIGINS[event.origin],
        "as a second opinion" * (event.choice is SelectionReason.SECOND_OPINION),
        "to settle a disagreement" * (event.choice is SelectionReason.SETTLED),
        "in part" * (not event.complete),
        f"in {event.seconds:.0f} s" * (event.seconds >= 1),
    ]
    return f"Label {numbers[event.id]}: {', '.join(filter(None, parts))}"


def in_words(findings: Findings, classes: Sequence[StudyClass]) -> str:
    def named(presence: Presence) -> list[str]:
        said = ((c, f) for c in classes if (f := findings.get(c.id)) and f.presence is presence)
        return [
            " ".join(filter(None, [c.name, f.intensity, *sorted(f.locations)])) for c, f in said
        ]

    present, unsure = named(Presence.PRESENT), named(Presence.UNSURE)
    if len(unsure) == len(classes):
        return "Not sure"
    return (", ".join(present) or "No finding") + f". Unsure of {', '.join(unsure)}" * bool(unsure)
