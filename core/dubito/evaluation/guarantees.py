"""From an error that is acceptable, through spot checks, to answers that need no review."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dubito.decisions.guarantee import last_to_pass
from dubito.editing.findings import by_model, by_people
from dubito.errors import DubitoError
from dubito.evaluation.frozen_answers import frozen_answers
from dubito.evaluation.guarantee_offer import GuaranteeCandidates, GuaranteeTerms
from dubito.evaluation.guarantee_outlook import obstacle
from dubito.evaluation.guarantee_standing import GuaranteeStanding, check_results, standing_of
from dubito.steps import Progress, unwatched
from dubito.study.labels.labels import CurrentLabel
from dubito.study.ranking.guarantee_attempts import (
    AttemptItem,
    AttemptState,
    GuaranteeAttempt,
    PlannedTest,
    SamplingPlan,
)
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason

_TAKEN_BACK = "The model’s answers for some findings were taken back. Answer those that are blank."


def begin(
    study: Study,
    offered: GuaranteeCandidates,
    terms: GuaranteeTerms,
    checks: int | None = None,
    seed: int | None = None,
) -> None:
    """Freeze the version's answers, and draw the spot checks where nobody can foresee them.

    A `seed` makes them foreseeable, and is only for simulations.
    """
    if study.guarantee_attempts.is_checking:
        raise DubitoError("Spot checks are under way. Finish them, or give them up.")
    design, subjects = offered.design(terms, checks), offered.subjects(terms)
    if not design.can_pass:
        raise DubitoError(obstacle(offered, terms, design))
    drawn = np.random.default_rng(seed).choice(design.drawn_from, design.checks, replace=False)
    tests = [
        PlannedTest(
            finding_id=subject.finding_id,
            cut_offs=test,
            levels=[float(subject.levels[subject.answers.order[n - 1]]) for n in test.sizes],
            places=subject.answers.places[drawn].tolist(),
            check_levels=subject.levels[drawn].tolist(),
            found=list(zip(subject.class_ids, map(int, subject.answers.found), strict=True))
            if test.most_missed
            else [],
        )
        for subject, test in zip(subjects, design.tests, strict=True)
    ]
    plan = SamplingPlan(
        version_id=offered.version.id,
        items=len(offered.item_ids),
        error=terms.error,
        risk=offered.risk,
        spent=offered.spent,
        least_dice=terms.least_dice if study.settings.spec.guarantee_needs_dice else None,
        measure=offered.measure,
        is_blind=True,
        check_ids=[offered.item_ids[k] for k in drawn],
        tests=tests,
    )
    is_check = set(drawn.tolist())
    frozen = [
        AttemptItem(
            item_id=offered.item_ids[k],
            places=[int(subject.answers.places[k]) for subject in subjects],
            present=offered.present(k),
            is_check=k in is_check,
        )
        for k in design.drawn_from.tolist()
    ]
    study.guarantee_attempts.begin(plan, frozen)


def give_up(study: Study) -> bool:
    """Returns whether the attempt has spent its risk, as it does once anything was seen."""
    attempt = _latest(study, AttemptState.CHECKING)
    if attempt.plan.is_blind and not study.guarantee_attempts.has_any_answer():
        study.guarantee_attempts.discard_latest()
        return False
    study.guarantee_attempts.end(replace(attempt, state=AttemptState.ABANDONED))
    return True


def conclude(study: Study, progress: Progress = unwatched) -> GuaranteeAttempt:
    attempt = _latest(study, AttemptState.CHECKING)
    if waiting := study.guarantee_attempts.open_checks():
        raise DubitoError(f"Spot checks that are still to be answered: {waiting:,}.")
    checks = [item for item in study.guarantee_attempts.items_of(attempt.id) if item.is_check]
    judged = frozen_answers(study, attempt).judge(checks, progress)
    results = [
        last_to_pass(
            test.cut_offs,
            np.array(test.places),
            *check_results(test, attempt.plan.check_ids, checks, judged),
        )
        for test in attempt.plan.tests
    ]
    passed, stopped = [found for found, _ in results], [found for _, found in results]
    state = AttemptState.PASSED if any(passed) else AttemptState.FAILED
    attempt = replace(attempt, state=state, passed=passed, stopped=stopped)
    study.guarantee_attempts.end(attempt)
    return attempt


def conclude_if_due(study: Study, progress: Progress = unwatched) -> None:
    if (
        study.writable
        and study.guarantee_attempts.is_checking
        and not study.guarantee_attempts.open_checks()
    ):
        conclude(study, progress)


def accept(study: Study, progress: Progress = unwatched) -> int:
    """Store the frozen version's answers above the cut-offs. Returns how many."""
    attempt = _latest(study, AttemptState.PASSED, AttemptState.ACCEPTED, AttemptState.DISPROVED)
    standing = standing_of(study, attempt, progress)
    if standing.is_disproved:
        raise DubitoError("The guarantee has ended, because later answers disproved it.")
    if not standing.holds:
        raise DubitoError("Too few of its answers are left for the guarantee to hold.")
    items, finding_ids = {}, defaultdict(list)
    for covered in standing.covered:
        for item in covered.waiting:
            items[item.item_id] = item
            finding_ids[item.item_id].append(covered.test.finding_id)
    # First, so that no answer of the model's is ever stored without its guarantee.
    study.guarantee_attempts.set_state(attempt.id, AttemptState.ACCEPTED)
    waiting = [(item, finding_ids[item_id]) for item_id, item in items.items()]
    return frozen_answers(study, attempt).accept(waiting, progress)


def standings(study: Study, progress: Progress = unwatched) -> list[GuaranteeStanding]:
    """Of the latest attempt if it passed, and of earlier ones whose answers were accepted."""
    attempts = study.guarantee_attempts.all()
    return [
        standing_of(study, attempt, progress)
        for attempt in attempts
        if attempt.state in (AttemptState.ACCEPTED, AttemptState.DISPROVED)
        or (attempt.state is AttemptState.PASSED and attempt is attempts[-1])
    ]


def model_answers(study: Study) -> dict[int, CurrentLabel]:
    """By item id, the labels that are the model's, wholly or in some findings."""
    return {
        label.item_id: label
        for label in study.labels.current()
        if label.origin == Origin.MODEL or by_model(label.findings)
    }


def answer_count(labels: Iterable[CurrentLabel]) -> int:
    """Of the model's answers in those labels. Each finding is an answer."""
    return sum(len(by_model(label.findings)) or len(label.findings) or 1 for label in labels)


def take_back(study: Study, rater: str) -> int:
    """Open the model's answers to review again. Returns how many.

    If a guarantee that has ended still has answers standing, only those are taken.
    """
    labels, known = model_answers(study), standings(study)
    if ended := [each for each in known if each.accepted and not each.holds]:
        known = ended
        theirs = {k.item_id for each in ended for part in each.covered for k in part.accepted}
        labels = {k: label for k, label in labels.items() if k in theirs}
    shared = {k: label for k, label in labels.items() if _is_shared(label)}
    study.labels.withdraw_all([k for k in labels if k not in shared], rater)
    _keep_own_findings(study, shared, rater)
    for each in known:
        if each.attempt.state is AttemptState.ACCEPTED:
            study.guarantee_attempts.set_state(each.attempt.id, AttemptState.PASSED)
    return answer_count(labels.values())


def _is_shared(label: CurrentLabel) -> bool:
    return label.origin not in UNREVIEWED and bool(by_people(label.findings))


def _keep_own_findings(study: Study, labels: dict[int, CurrentLabel], rater: str) -> None:
    """What people said stays in force, and the items return to the head of the Review queue."""
    revisions = study.labels.revisions([label.revision_id for label in labels.values()])
    kept = {}
    for item_id, label in labels.items():
        revision = revisions[label.revision_id]
        kept[item_id] = LabelSubmission(
            by_people(label.findings),
            revision.rater,
            revision.origin,
            SelectionReason.REVIEW,
            version_id=revision.version_id,
            prediction_shown=revision.prediction_shown,
            amends=True,
        )
    study.labels.import_many(kept)
    study.notes.refer_all(list(kept), rater, _TAKEN_BACK)


def _latest(study: Study, *states: AttemptState) -> GuaranteeAttempt:
    if (attempt := study.guarantee_attempts.latest()) is None or attempt.state not in states:
        missing = (
            "are no spot checks under way" if AttemptState.CHECKING in states else "is no guarantee"
        )
        raise DubitoError(f"There {missing}.")
    return attempt
