"""Attempts at a guarantee on the studies of `marked`, with a simulated reader."""

from dubito.editing.findings import with_present
from dubito.evaluation import guarantees
from dubito.evaluation.guarantee_offer import GuaranteeTerms, offer
from dubito.study.records import LabelSubmission
from dubito.study.vocabulary import Origin, SelectionReason
from tests.support.marked import label_truly, truth


def begun(study, checks=40, **terms):
    """Returns the spot checks."""
    guarantees.begin(study, offer(study), GuaranteeTerms(**{"error": 0.2, **terms}), checks, seed=0)
    return study.guarantee_attempts.latest().plan.check_ids


def checked(study, checks=40, **terms):
    label_truly(study, begun(study, checks, **terms))
    return guarantees.conclude(study)


def answer(study, item_id, present):
    findings = with_present(present, [1, 2, 3], study.settings.exclusive)
    study.labels.submit(
        item_id, LabelSubmission(findings, "test", Origin.DRAWN, SelectionReason.SPOT_CHECK)
    )


def contradict(study, item_ids):
    """A wrong class, or the opposite for the first finding."""
    for k in item_ids:
        answer(study, k, truth(k + 1, True) if study.settings.exclusive else truth(k ^ 1, False))


def with_one_finding_left(study):
    """The checks find the model wrong on the first finding, and right on the others."""
    contradict(study, begun(study))
    return guarantees.conclude(study)


def covered_ids(study):
    """Of the first cut-off that passed, whether or not they have been accepted."""
    covered = guarantees.standings(study)[-1].covered[0]
    return [item.item_id for item in (*covered.waiting, *covered.accepted)]
