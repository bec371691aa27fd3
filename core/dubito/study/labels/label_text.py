"""A label in a few words."""

from collections.abc import Collection, Sequence

from dubito.editing.findings import Findings, Presence
from dubito.study.records import StudyClass


def in_words(findings: Findings, classes: Sequence[StudyClass]) -> str:
    def named(presence: Presence) -> list[str]:
        said = ((c, f) for c in classes if (f := findings.get(c.id)) and f.presence is presence)
        return [" ".join([c.name, *f.staining]) for c, f in said]

    present, unsure = named(Presence.PRESENT), named(Presence.UNSURE)
    if len(unsure) == len(classes):
        return "Not sure"
    words = ", ".join(present) or "No finding"
    return f"{words}. Unsure of {', '.join(unsure)}" if unsure else words


def findings_in_brief(findings: Findings, classes: Sequence[StudyClass], exclusive: bool) -> str:
    """A label that leaves findings unanswered does not pass for one that finds nothing else."""
    if exclusive or len(findings) == len(classes):
        return in_words(findings, classes)
    if any(finding.presence is not Presence.ABSENT for finding in findings.values()):
        return f"{in_words(findings, classes)} (in part)"
    return f"No {', '.join(c.name for c in classes if c.id in findings)} (in part)"


def mask_in_brief(
    class_ids: Collection[int], classes: Sequence[StudyClass], is_complete: bool = True
) -> str:
    names = ", ".join(c.name for c in classes if c.id in class_ids)
    return (names or "Empty") if is_complete else f"{names or 'Background'} (in part)"
