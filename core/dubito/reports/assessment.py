"""The questions that a clinician would ask of the model, each with its figures."""

from dataclasses import dataclass

import numpy as np

from dubito.errors import DubitoError
from dubito.evaluation.audit_results import AuditResults, ImageAudit, MaskAudit, gather
from dubito.evaluation.guarantees import MIN_DICE
from dubito.reports import classes, referral, reliability
from dubito.reports.classes import MAX_CLASSES
from dubito.reports.figures import Figure, Question, of_count
from dubito.steps import Progress, unwatched
from dubito.study.records import Version
from dubito.study.settings import TaskKind
from dubito.study.study import Study

MIN_ITEMS = 10
CALIBRATION = "Do its probabilities come true?"


@dataclass(frozen=True)
class Assessment:
    version: Version
    summary: str
    notes: list[str]
    questions: list[Question]


def assess(study: Study, progress: Progress = unwatched) -> Assessment:
    """Of the version in use, on the audit split alone."""
    audit = gather(study, progress)
    if (count := len(audit.dhc)) < MIN_ITEMS:
        raise DubitoError(
            f"It takes {MIN_ITEMS} audit labels to say anything, and there are {count}. Answer "
            "more of the Label queue, where one query in ten is such a check, or import labels."
        )
    item_ids, names = np.array(audit.item_ids), [c.name for c in study.classes]
    whole = referral.confidence_map(item_ids, audit.dhc, audit.right, "Whole items")
    questions = {
        "How much needs a person?": [referral.review_curve(audit)],
        "Where are its mistakes?": [whole],
        "Does it know when it is wrong?": [referral.right_against_wrong(audit)],
        CALIBRATION: [
            reliability.reliability(audit),
            reliability.uncertainty_reliability(audit),
        ],
    }
    meaning = ""
    if study.settings.task == TaskKind.MULTILABEL and isinstance(audit, ImageAudit):
        singly = (audit.said == audit.table)[audit.table >= 0].mean()
        meaning = f"That takes all of an item’s findings. Singly, {singly:.0%} of them are right."
    if isinstance(audit, MaskAudit):
        meaning = f"A mask is right if its Dice with the label is {MIN_DICE} or more."
        by_id = {c.id: c.name for c in study.classes}
        confusion = classes.confusion_matrix(
            ["Background", *names], audit.confusion, "sampled pixels"
        )
        questions["What does it confuse?"] = [confusion]
        questions["How does each class fare?"] = [
            classes.masks_by_class(audit, by_id),
            classes.objects_found(audit),
        ]
    elif isinstance(audit, ImageAudit):
        for title, figures in _of_images(audit, names).items():
            questions.setdefault(title, []).extend(figures)
    summary = (
        f"Model version {audit.version.id} is right on {of_count(audit.right)} of the audit "
        f"items, which it never learned from. {meaning} DHC is its confidence, from 0 to 1."
    )
    return Assessment(
        audit.version, summary, _notes(audit), [Question(*q) for q in questions.items()]
    )


def _notes(audit: AuditResults) -> list[str]:
    shared = len(audit.groups) - len(set(audit.groups))
    note = "Some audit items share a patient or image, so exact intervals are too narrow."
    return [*audit.notes, note] if shared else audit.notes


def _of_images(audit: ImageAudit, names: list[str]) -> dict[str, list[Figure]]:
    counts = audit.decider.confusions(audit.probabilities, audit.table)
    found = {CALIBRATION: [reliability.all_measures(audit)]}
    fares = [classes.by_class(audit, names)]
    curves, maps = _grade_curves(audit, names), []
    class_dhc = np.array([p.classes.dhc for p in audit.predictions])
    for k, name in enumerate(names[:MAX_CLASSES]):
        known = audit.table[:, k] >= 0
        present, dhc = audit.table[known, k] == 1, class_dhc[known, k]
        curves.append(
            referral.roc_under_referral(
                name, present, audit.probabilities[known, k], dhc, audit.groups[known]
            )
        )
        right, item_ids = present == audit.said[known, k], np.array(audit.item_ids)[known]
        maps.append(referral.confidence_map(item_ids, dhc, right, name))
    if audit.decider.config.exclusive:
        found["What does it confuse?"] = [classes.confusion_matrix(names, counts[0], "items")]
        sets = reliability.conformal_sets(audit, names)
        last = {"What can it rule out?": [sets]} if sets else {}
    else:
        found["Where are its mistakes?"] = maps
        found["What does it confuse?"] = [
            classes.confusion_matrix(["Absent", "Present"], theirs, "items", name)
            for name, theirs in zip(names[:MAX_CLASSES], counts, strict=False)
        ]
        fares += filter(None, [classes.by_staining(audit), classes.findings_together(audit)])
        last = {"Which findings go together?": [classes.correlations(audit, names)]}
    return {
        **found,
        "How does each class fare?": fares,
        "Would it do for screening?": curves,
        **last,
    }


def _grade_curves(audit: ImageAudit, names: list[str]) -> list[Figure]:
    if not (readings := [p.or_worse for p in audit.predictions if p.or_worse]):
        return []
    grades = audit.table.argmax(1)
    probability, dhc = (
        np.array([r.probability for r in readings]),
        np.array([r.dhc for r in readings]),
    )
    return [
        referral.roc_under_referral(
            f"{name} or worse", grades >= k, probability[:, k], dhc[:, k], audit.groups
        )
        for k, name in enumerate(names[1:-1][:MAX_CLASSES], 1)
    ]
