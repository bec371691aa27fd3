"""What the Trust view and the report say first: how good the model is, and what to do next."""

from dubito.errors import DubitoError
from dubito.evaluation.audit_results import AuditResults, ImageAudit, MaskAudit
from dubito.evaluation.guarantee_offer import GuaranteeTerms, offer
from dubito.evaluation.guarantee_outlook import is_promising
from dubito.metrics.intervals import LEAST_FOR_A_FIGURE, mean_estimate
from dubito.reports.figures import as_percent, as_score
from dubito.steps import Progress
from dubito.study.ranking.guarantee_attempts import AttemptState
from dubito.study.records import Version
from dubito.study.study import Study

_TOO_FEW_TO_GUARANTEE = 150
"""Spot checks would take most of so few items."""
_MENU = "choose Trust > Leave the rest to the model."
_BY_STATE = {
    AttemptState.CHECKING: f"Finish the spot checks. To go on with them, {_MENU}",
    AttemptState.PASSED: f"The spot checks are done. To read their result and accept, {_MENU}",
    AttemptState.ACCEPTED: "Go through the items that the guarantee has left in the Review queue.",
    AttemptState.DISPROVED: "The guarantee has ended. Take back any answers that you accepted "
    "under it, and go through the Review queue.",
}


def headline(version: Version, audit: AuditResults | None) -> tuple[str, str]:
    """The answer, and what it rests on."""
    if audit is None:
        return "The model has not been measured yet.", (
            f"Version {version.id} can be measured only on items that it never learned from, by "
            "labels that were imported or given without seeing its answer. None counts so far."
        )
    if isinstance(audit, MaskAudit) and (count := len(audit.dhc)) < LEAST_FOR_A_FIGURE:
        return "There are too few checks to say how well the model outlines.", (
            f"Version {version.id} has had {count} of the {LEAST_FOR_A_FIGURE} that a first figure "
            "takes, on items that it never learned from."
        )
    words, basis = _measured(version, audit)
    return words + " That is only a first impression." * bool(audit.no_interval), basis


def _measured(version: Version, audit: AuditResults) -> tuple[str, str]:
    count, groups = len(audit.dhc), audit.groups
    noun = audit.noun if count > 1 else audit.noun.removesuffix("s")
    basis = f"Version {version.id} was measured on {count:,} {noun} that it never learned from. "
    basis += audit.no_interval or "Ranges in brackets are 95% intervals."
    if isinstance(audit, MaskAudit):
        words = (
            f"The model’s outlines match people’s with a Dice of {as_score(audit.sample.dice())}."
        )
        return words, (
            "Dice runs from 0 for no overlap to 1 for the same outline. For finding each object "
            f"once, the score (object F1) is {as_score(audit.sample.object_f1())}. {basis}"
        )
    whole = f"{audit.right.sum():,} of the {count:,} checked items"
    if (share := mean_estimate(audit.right, groups)).interval:
        whole = f"{as_percent(share)} of the checked items"
    if not isinstance(audit, ImageAudit) or audit.decider.config.exclusive:
        return f"The model is right on {whole}.", basis
    singly = mean_estimate(audit.shares_right, groups)
    return f"The model gets every finding right on {whole}.", (
        f"Taken singly, {as_percent(singly)} of its answers are right, counting those that say a "
        f"finding is absent. {basis}"
    )


def advice(study: Study, progress: Progress) -> str | None:
    """On the items that have no label."""
    counts = study.items.counts()
    if (waiting := counts.items - counts.labelled - counts.skipped) <= 0:
        return None
    if (attempt := study.guarantee_attempts.latest()) and attempt.state in _BY_STATE:
        return _BY_STATE[attempt.state]
    if waiting < _TOO_FEW_TO_GUARANTEE:
        return (
            "Go through the unlabelled items in the Review queue, which puts the least sure first. "
            f"With only {waiting} left, that is quicker than the spot checks for a guarantee."
        )
    review = "Go through the least sure items in the Review queue."
    if not _may_pass(study, progress):
        return review
    return f"{review} To accept the surest ones unseen, {_MENU}"


def _may_pass(study: Study, progress: Progress) -> bool:
    """Whether spot checks on the usual terms are likely to spare anything."""
    try:
        return is_promising(offer(study, progress).design(GuaranteeTerms()))
    except DubitoError:
        return False
