"""Measuring the model, the labels and the raters. Guarantees are in `guarantees`.

The statistics are slow to import, so each function imports its own when it is called.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from dubito.errors import DubitoError
from dubito.evaluation import label_errors
from dubito.evaluation.version_comparison import Comparison, compare
from dubito.service.model_text import describe_model
from dubito.service.session import Session
from dubito.service.use_case import Access, use_case
from dubito.steps import Progress, unwatched
from dubito.study.ranking.guarantee_attempts import AttemptState
from dubito.study.records import Item
from dubito.study.task_spec import LabelKind
from dubito.study.vocabulary import Split

if TYPE_CHECKING:
    from dubito.evaluation.check_comparison import ComparedCheck
    from dubito.evaluation.image_metrics import ImageEvaluation
    from dubito.evaluation.mask_metrics import MaskEvaluation
    from dubito.evaluation.rater_agreement import RaterPair
    from dubito.reports.assessment import Assessment
    from dubito.service.guarantees import GuaranteeResult

_NO_HELD_OUT_LABELS = "No test item of this study has a label yet."


def evaluate(
    session: Session, progress: Progress = unwatched
) -> "MaskEvaluation | ImageEvaluation":
    """The figures of the version in use, on the audit split."""
    from dubito.evaluation import image_metrics, mask_metrics

    if session.settings.spec.label_kind is LabelKind.MASK:
        return mask_metrics.evaluate(session.study, progress)
    return image_metrics.evaluate(session.study, progress)


@dataclass(frozen=True)
class ModelCard:
    version_id: int
    paragraphs: dict[str, str]
    """By their headings."""


class ModelReports:
    """What is said of the version in use. It is measured again only after a change."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._cached: tuple[object, Assessment] | None = None

    def assessment(self, progress: Progress = unwatched) -> "Assessment":
        from dubito.service import guarantees

        guarantee = guarantees.result(self._session, progress)  # It may conclude the attempt.
        return _with_guarantee(self._measured(progress), guarantee)

    def _measured(self, progress: Progress) -> "Assessment":
        from dubito.reports.assessment import assess

        study = self._session.study
        version_id = study.versions.standing().active_id or 0
        key = (
            (version_id, study.scores.fresh_count(version_id), study.options.get()),
            (study.labels.newest_id(), study.items.counts(), study.sites.by_image()),
            [attempt.state for attempt in study.guarantee_attempts.all()],
        )
        if self._cached is None or self._cached[0] != key:
            self._cached = key, assess(study, progress)
        return self._cached[1]

    def model_card(self, progress: Progress = unwatched) -> ModelCard:
        """If the model cannot be measured, the card says why."""
        from dubito.reports.model_card import model_card

        study = self._session.study
        try:
            measured = self._measured(progress)
            version = measured.version
            assessment: Assessment | str = measured
        except DubitoError as error:
            if (active := study.versions.active()) is None:
                raise
            has_labels = bool(study.checks.sample(Split.AUDIT).labels)
            version, assessment = active, str(error) if has_labels else _NO_HELD_OUT_LABELS
        short = describe_model(self._session, version).short
        description = short and f"{short}."
        return ModelCard(version.id, model_card(study, version, description, assessment))

    def write_report(self, path: Path, progress: Progress = unwatched) -> None:
        """The card and the figures as one file, whose name ends in .html or .pdf."""
        from dubito.reports.documents import require_report_name, write_report

        require_report_name(path)
        assessment = self.assessment(progress)
        description = describe_model(self._session, assessment.version)
        write_report(self._session.study, assessment, description.full, path)


def _with_guarantee(assessment: "Assessment", guarantee: "GuaranteeResult") -> "Assessment":
    from dubito.reports.figures import Question

    questions = assessment.questions[:]
    if figures := guarantee.figures:
        questions.append(Question("Where are the cut-offs?", figures, False, guarantee.version_id))
    return replace(assessment, questions=questions, guarantee=guarantee.summary)


def compare_checks(session: Session, item_id: int, version_id: int) -> "list[ComparedCheck]":
    """An item's checked outlines beside that version's, worst first."""
    from dubito.evaluation.check_comparison import compared_checks

    return compared_checks(session.study, item_id, version_id)


@use_case(access=Access.KEPT)
def has_accepted_answers(session: Session) -> bool:
    """Whether a guarantee has been relied on. It is quick to ask."""
    return session.study.guarantee_attempts.any_accepted()


def guarantee_warning(session: Session, progress: Progress = unwatched) -> str | None:
    """If a guarantee that people may rely on has ended, or is in doubt."""
    latest = session.study.guarantee_attempts.latest()
    had_passed = latest is not None and latest.state is AttemptState.PASSED
    if not (had_passed or has_accepted_answers(session)):
        return None
    from dubito.evaluation.guarantee_text import statement

    found = statement(session.study, progress)
    has_just_ended = had_passed and found.state is AttemptState.DISPROVED
    return found.warning or (found.headline if has_just_ended else None)


def find_label_errors(session: Session, progress: Progress = unwatched) -> int:
    """Put the labels that the model disputes in the Review queue. Returns how many."""
    return label_errors.find_suspects(session.study, progress)


def rater_agreement(session: Session, progress: Progress = unwatched) -> "list[RaterPair]":
    from dubito.evaluation.rater_agreement import rater_pairs

    return rater_pairs(session.study, progress)


def compare_versions(
    session: Session, earlier_id: int | None, others: Sequence[Item], progress: Progress = unwatched
) -> Comparison:
    """With the version in use. Where no test item has a label, `others` are shown."""
    return compare(session.study, earlier_id, others, progress)
