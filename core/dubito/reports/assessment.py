"""The questions that a clinician would ask of the model, each with its figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dubito.evaluation import readings
from dubito.evaluation.audit_results import MIN_DICE, AuditResults, ImageAudit, MaskAudit, gather
from dubito.evaluation.audit_text import left_out_note, next_step
from dubito.evaluation.guarantee_offer import GuaranteeTerms
from dubito.evaluation.sites import by_site
from dubito.learning.model_io.readiness import unseen_classes, version_for_results
from dubito.reports import classes, forecast, referral, reliability, screening, summary
from dubito.reports.classes import MAX_CLASSES
from dubito.reports.figures import Figure, Question
from dubito.reports.sites import compared_sites
from dubito.reports.uncertainties import uncertainties
from dubito.steps import Progress, unwatched
from dubito.study.records import Version
from dubito.study.study import Study
from dubito.study.vocabulary import Split

CALIBRATION = "Do its probabilities come true?"
_FORECAST = "Does its forecast come true?"
_UNLABELLED = "What about the unlabelled items?"
REVIEW = "How much needs a person?"
_MISTAKES = "Where are its mistakes?"
_CONFUSION = "What does it confuse?"
_CLASSES = "How does each class fare?"
_SITES = "Is it as good at every site?"
_SCREENING = "Would it do for screening?"
_RULED_OUT = "What can it rule out?"
_KNOWING = "Does it know when it is wrong?"
_REFERRAL = "Does referral beat chance?"
_PASSES = "Where does it change its mind?"
_DOUBTS = "What kind of doubt is it?"
_TOGETHER = "Which findings go together?"
_PLAIN = REVIEW, _MISTAKES, _CLASSES, _CONFUSION, _SITES, _FORECAST, _UNLABELLED, _SCREENING
_TECHNICAL = _KNOWING, CALIBRATION, _RULED_OUT, _REFERRAL, _PASSES, _DOUBTS, _TOGETHER
_OF_CHECKS = _MISTAKES, _FORECAST
_ONLY_SPOT_CHECKS = (
    "Spot checks test only the guarantee. Figures for the model as a whole take random checks."
)
_Figures = dict[str, Sequence[Figure | None]]
"""By question. None stands for a figure that the labels are too few to give."""


@dataclass(frozen=True)
class Assessment:
    version: Version
    headline: str
    basis: str
    """What the headline rests on."""
    next_steps: list[str]
    notes: list[str]
    questions: list[Question]
    """Those that can be answered so far."""
    wants_checks: bool
    """Whether random checks are left that would make the figures firmer."""
    is_measured: bool
    """On audit items."""
    guarantee: tuple[str, str] | None = None
    """One that holds or has ended: what it says, and what that rests on."""

    @property
    def leads(self) -> list[tuple[str, str]]:
        """The headlines of the first page, each with its basis."""
        measured = self.headline, self.basis
        if self.guarantee is None:
            return [measured]
        if self.is_measured:
            return [measured, self.guarantee]
        words, basis = self.guarantee
        return [(words, f"{basis} {_ONLY_SPOT_CHECKS}")]


def assess(study: Study, progress: Progress = unwatched) -> Assessment:
    """Of the version in use. What is measured comes from the audit split alone."""
    sample, version = study.checks.sample(Split.AUDIT), version_for_results(study)
    audit = gather(study, progress) if sample.labels else None
    version = audit.version if audit else version
    figures = _measured(study, audit) if audit else {}
    figures[_UNLABELLED] = [forecast.of_unlabelled(study, version)]
    questions = [
        Question(title, found, title in _TECHNICAL, version.id if title in _OF_CHECKS else None)
        for title in (*_PLAIN, *_TECHNICAL)
        if (found := [figure for figure in figures.get(title, ()) if figure])
    ]
    step = next_step(study, sample)
    notes = [*left_out_note(sample, Split.AUDIT), unseen_classes(version, study.classes)]
    return Assessment(
        version,
        *summary.headline(version, audit),
        next_steps=[words for words in (step, summary.advice(study, progress)) if words],
        notes=audit.notes if audit else [*filter(None, notes)],
        questions=questions,
        wants_checks=bool(step and study.checks.to_come(Split.AUDIT)),
        is_measured=audit is not None,
    )


def _measured(study: Study, audit: AuditResults) -> _Figures:
    item_ids, names = np.array(audit.item_ids), [c.name for c in study.classes]
    review = referral.review_curve(audit)
    numbers = np.array(audit.check_numbers) if isinstance(audit, MaskAudit) else None
    mistakes = referral.confidence_map(
        item_ids, audit.dhc, audit.right, "Whole items", audit.noun, numbers
    )
    figures: _Figures = {
        REVIEW: [review],
        _MISTAKES: [replace(mistakes, answer="") if review and mistakes else mistakes],
        _SITES: [compared_sites(audit, by_site(study, audit))],
        _KNOWING: [referral.right_against_wrong(audit)],
        CALIBRATION: [reliability.reliability(audit), reliability.uncertainty_reliability(audit)],
        _DOUBTS: uncertainties(audit),
    }
    if isinstance(audit, MaskAudit):
        for title in (REVIEW, _MISTAKES, _KNOWING):
            figures[title] = [figure and _with_meaning(figure) for figure in figures[title]]
        return figures | _of_masks(audit, {c.id: c.name for c in study.classes})
    for title, more in _of_images(audit, names).items() if isinstance(audit, ImageAudit) else ():
        figures[title] = [*figures.get(title, ()), *more]
    return figures


def _with_meaning(figure: Figure) -> Figure:
    meaning = f"Here a mask counts as a mistake if its Dice with the label is below {MIN_DICE}."
    answer = figure.answer and f"{figure.answer} {meaning}"
    stricter = (
        "That is strict, so as to show weak outlines too. A guarantee has a level of its own, "
        f"which is {GuaranteeTerms().least_dice} unless you choose another."
    )
    return replace(figure, words=f"{figure.words} {meaning} {stricter}", answer=answer)


def _of_masks(audit: MaskAudit, names: dict[int, str]) -> _Figures:
    confused = ["Background", *names.values()], audit.confusion, "sampled pixels"
    return {
        _FORECAST: [forecast.against_measured(audit)],
        _CONFUSION: [classes.confusion_matrix(*confused)],
        _CLASSES: [
            classes.masks_by_class(audit, names) if len(names) > 1 else None,
            classes.objects_found(audit),
        ],
    }


def _of_images(audit: ImageAudit, names: list[str]) -> _Figures:
    counts = audit.decider.confusions(audit.probabilities, audit.table)
    of_classes = readings.of_classes(audit, names)
    shown = of_classes[:MAX_CLASSES]
    of_grades = readings.of_grades(audit, names)[:MAX_CLASSES]
    curves = [*filter(None, map(screening.ReferralCurve.of, of_grades or shown))]
    if not of_grades:
        curves.sort(key=lambda curve: curve.areas[0])
    figures: _Figures = {
        _CLASSES: [classes.by_class(of_classes)],
        _SCREENING: [
            screening.roc_under_referral(one, screening.is_of_retinopathy(one.reading, names))
            for one in curves
        ],
        CALIBRATION: [reliability.all_measures(audit)],
        _REFERRAL: [*map(screening.auc_under_referral, curves)],
        _PASSES: [*map(screening.mean_against_spread, of_grades or shown)],
    }
    if audit.decider.config.exclusive:
        return figures | {
            _CONFUSION: [classes.confusion_matrix(names, counts[0], "items")],
            _RULED_OUT: [reliability.conformal_sets(audit, names)],
        }
    return figures | {
        _MISTAKES: [
            referral.confidence_map(one.item_ids, one.dhc, one.said == one.present, one.name)
            for one in shown
        ],
        _CONFUSION: [
            classes.confusion_matrix(["Absent", "Present"], theirs, "items", name)
            for name, theirs in zip(names[:MAX_CLASSES], counts, strict=False)
            if theirs.any()
        ],
        _CLASSES: [
            *figures[_CLASSES],
            classes.by_staining(audit),
            classes.findings_together(audit),
        ],
        _TOGETHER: [classes.correlations(audit, names)],
    }
