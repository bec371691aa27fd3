"""What is said of the audit sample: what it lacks, and what to do about that."""

import numpy as np

from dubito.metrics.intervals import MIN_GROUPS
from dubito.study.labels.checks import MORE_CHECKS, CheckSample
from dubito.study.splits.splits import SHARES
from dubito.study.study import Study
from dubito.study.vocabulary import SET_NAMES, Split
from dubito.text import counted

_HOW = "Choose Trust > Answer random checks."


def sample_notes(sample: CheckSample) -> list[str]:
    notes = []
    if crops := sum(label.is_crop for label in sample.labels):
        items = len({label.item_id for label in sample.labels if label.is_crop})
        notes.append(f"Checks drawn blind in small frames: {crops:,}, in {counted(items, 'item')}.")
    if sample.unusable:
        notes.append(
            f"Checks found unusable or answered “not sure”: {sample.unusable:,} of "
            f"{sample.unusable + len(sample.labels):,}. The figures say nothing of such images."
        )
    if sample.held_back:
        notes.append(
            f"Answers that do not count until an earlier check is answered: {sample.held_back:,}. "
            + _HOW
        )
    return notes + left_out_note(sample, Split.AUDIT)


def left_out_note(sample: CheckSample, split: Split) -> list[str]:
    if not sample.left_out:
        return []
    use = "measure" if split is Split.AUDIT else "calibrate"
    return [
        f"Imported labels of {SET_NAMES[split]} items that do not {use} the model: "
        f"{sample.left_out:,}. They seem to have been picked by its confidence, as the Review "
        "queue and a guarantee’s items are, or are too few to rule that out, and could bias the "
        "result. Each counts once the random checks come to it."
    ]


def why_no_interval(groups: np.ndarray) -> str | None:
    if (count := len(set(groups))) >= MIN_GROUPS:
        return None
    return (
        f"There is no interval, because the checks come from only {count} "
        f"{'patient or image' if count == 1 else 'patients or images'}. From fewer than "
        f"{MIN_GROUPS}, an interval misses the truth too often."
    )


def next_step(study: Study, sample: CheckSample) -> str | None:
    """How to come by firmer figures. None if the sample is large enough."""
    groups = len({label.group_id for label in sample.labels})
    if groups >= MIN_GROUPS and not sample.lacking:
        return None
    steps = []
    if count := min(study.checks.to_come(Split.AUDIT), sample.lacking or MORE_CHECKS):
        steps.append(f"Answer {count} more random {'check' if count == 1 else 'checks'}. {_HOW}")
    if (held := study.checks.group_count(Split.AUDIT)) < MIN_GROUPS:
        more = round((MIN_GROUPS - held) / SHARES[Split.AUDIT])
        steps.append(
            f"For an interval, add images of about {more} more patients: one in five goes to the "
            "test set."
        )
    return " ".join(steps) or None
