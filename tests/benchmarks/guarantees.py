"""How much review a guarantee spares, and how often it is broken.

python -m tests.benchmarks.guarantees [--dev] [--seeds ...] [--parts ...] [--cache DIR]

No set has 9,000 images, so each pool is resampled from the shipped model's held-out predictions.
"""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np

from dubito.decisions.guarantee import last_to_pass
from dubito.decisions.guarantee_design import GuaranteeLimits, design, proposed_design
from dubito.evaluation import guarantees
from dubito.evaluation.audit_results import of_images
from dubito.evaluation.frozen_answers import frozen_answers
from dubito.evaluation.guarantee_offer import (
    RISK,
    GuaranteeTerms,
    image_subjects,
    mask_subject,
    offer,
)
from dubito.evaluation.guarantee_standing import check_results
from dubito.service.labelling import editor
from dubito.steps import unwatched
from dubito.study.ranking.queues import Filter
from dubito.study.vocabulary import Split, View
from tests.benchmarks import image_sets
from tests.benchmarks.readers import CAREFUL, LEAVES_OUTLINES, WAVES_THROUGH
from tests.benchmarks.reported_figures import counts_of, nuclei_pool, pool_of, restored

POOL, CHECKS, HELD_OUT_LABELS = 9000, 300, 100
MASK_POOL = 2000
POOLS, DRAWS = 4, 50
TUNE_SHARE = 1 / 8
USUAL = GuaranteeTerms()
STRICT = GuaranteeTerms(0.5, None, 0.88)
"""Under these, the checks hold many mistakes that a careless reader could hide."""
LEAST = {
    "X-rays at 10%: spared": 0.55,
    "X-rays at 5%: spared": 0.3,
    "findings at 10%: spared": 0.3,
}
MOST = {name.replace("spared", "broken"): RISK for name in LEAST}


@dataclass(frozen=True)
class Pool:
    """For each test: its `DoubtedAnswers`, and which of them are truly wrong or miss a class."""

    answers: list
    wrong: list
    missed: list
    size: int
    """With the unfamiliar items, which are never spared."""


def outcomes(pool, plan, rng, waved=0.0):
    """Of each draw: the share spared, and whether any stated count is false.

    `waved` is the share of checks in which a reader who saw the prediction took it on trust.
    """
    for _ in range(DRAWS if plan.can_pass else 0):
        drawn, spared, broken = rng.choice(plan.drawn_from, plan.checks, replace=False), 0, False
        looked = rng.random(plan.checks) >= waved
        for test, answers, wrong, missed in zip(
            plan.tests, pool.answers, pool.wrong, pool.missed, strict=True
        ):
            missed = missed[:, : len(test.most_missed)]
            seen = wrong[drawn] & looked, missed[drawn] & looked[:, None]
            if passed := last_to_pass(test, answers.places[drawn], *seen)[0]:
                left = np.setdiff1d(answers.order[: passed.items], drawn)
                spared += len(left)
                broken |= wrong[left].sum() > passed.most_wrong
                broken |= (missed[left].sum(0) > passed.most_missed).any()
        yield spared / pool.size / len(plan.tests), broken
    yield from [(0, False)] * (0 if plan.can_pass else DRAWS)


def measured(name, pools, error, rng, checks=CHECKS, waved=0.0, missed=USUAL.missed):
    """With no number of checks, Dubito proposes one."""
    limits, found, foretold, counts = GuaranteeLimits(error, missed, RISK), [], [], []
    for pool in pools:
        plan = (
            design(pool.answers, limits, checks)
            if checks
            else proposed_design(pool.answers, limits)
        )
        found += outcomes(pool, plan, rng, waved)
        foretold.append(plan.expected / pool.size / len(plan.tests))
        counts.append(plan.checks)
    spared, broken = np.transpose(found)
    figures = {
        "spared": spared.mean(),
        "foretold": np.mean(foretold),
        "passed": (spared > 0).mean(),
        "broken": broken.mean(),
    }
    figures |= {} if checks else {"checks": np.mean(counts)}
    return {f"{name}: {measure}": value for measure, value in figures.items()}


def pools_of(audit, rng, size=POOL):
    """The forecast is compared with held-out items that are not resampled into the pool."""
    config, truth = audit.decider.config, audit.table == 1
    familiar = np.array([not p.score.unfamiliar for p in audit.predictions])
    pools = []
    for _ in range(POOLS):
        labelled, others = np.split(
            rng.permutation(len(truth)), [min(HELD_OUT_LABELS, len(truth) // 6)]
        )
        items = rng.choice(others, size)
        items = items[familiar[items]]
        rows = np.append(items, labelled)
        subjects = image_subjects(
            audit.probabilities[rows],
            audit.said[rows],
            audit.table[labelled],
            config.class_ids,
            config.exclusive,
        )
        columns = [np.isin(config.class_ids, subject.class_ids) for subject in subjects]
        wrong = [(audit.said != truth)[items][:, k].any(1) for k in columns]
        missed = [(truth & ~audit.said)[items][:, k] for k in columns]
        pools.append(Pool([subject.answers for subject in subjects], wrong, missed, size))
    return pools


def held_out(name, seed, options, cache):
    with image_sets.labelled_study(name, seed, options.dev, cache, TUNE_SHARE) as study:
        image_sets.learn(study)
        return of_images(study)


def x_rays(seed, options, cache):
    audit, rng = held_out("chest-xray", seed, options, cache), np.random.default_rng(seed)
    pools = pools_of(audit, rng)
    return {
        **measured("X-rays at 10%", pools, 0.1, rng),
        **measured("X-rays at 5%", pools, 0.05, rng),
        **measured("a fifth waved through, if not blind", pools, 0.1, rng, waved=0.2),
        **measured("defaults, on 9,000", pools, USUAL.error, rng, None),
        **measured("defaults, on 600", pools_of(audit, rng, 600), USUAL.error, rng, None),
    }


def findings(seed, options, cache):
    audit, rng = held_out("fundus-multilabel", seed, options, cache), np.random.default_rng(seed)
    return measured("findings at 10%", pools_of(audit, rng), 0.1, rng)


def rare_disease(seed, options, cache):
    """A generated pool with disease in 1% of its items, and a model that never finds it."""
    rng = np.random.default_rng(seed)
    chances, diseased = rng.beta(2, 198, (POOL, 1)), rng.random((POOL, 1)) < 0.01
    (subject,) = image_subjects(chances, chances > 0.5, np.empty((0, 1)), [1], False)
    pools = [Pool([subject.answers], [diseased[:, 0]], [diseased], POOL)]
    return {
        **measured("finds nothing", pools, 0.05, rng),
        **measured("finds nothing, with no limit on misses", pools, 0.05, rng, missed=None),
    }


def masks(seed, options, cache):
    """The starter's nuclei. Each item of a pool is a field with one of its crops."""
    rng, rows = np.random.default_rng(seed), []
    with nuclei_pool(seed, options.dev) as fields:
        for item_id, prediction in fields.predictions.items():
            whole, crops = counts_of(fields, item_id)
            score = prediction.score
            for crop in crops:
                _, found, true = crop.pixels.get(1, (0, 0, 0))
                row = score.expected_quality, crop.dice, true > 0 == found, whole.dice
                rows.append((*row, bool(score.shown_ids), score.unfamiliar, 1 / len(crops)))
        figures = through_the_editor("masks", fields, rng, 60, _mask_is_wrong(fields))
    quality, dice, is_missed, whole, shown, unfamiliar, weight = np.array(rows, float).T
    pools = []
    for _ in range(POOLS):
        items, labelled = np.split(
            rng.choice(len(rows), MASK_POOL + 30, p=weight / weight.sum()), [MASK_POOL]
        )
        items = items[unfamiliar[items] == 0]
        held = np.column_stack([quality, dice])[labelled]
        subject = mask_subject(quality[items], shown[items, None] > 0, held, [1], USUAL.least_dice)
        pools.append(
            Pool(
                [subject.answers],
                [dice[items] < USUAL.least_dice],
                [is_missed[items, None] > 0],
                MASK_POOL,
            )
        )
    return figures | {
        "crops that are wrong": np.average(dice < USUAL.least_dice, weights=weight),
        "whole masks that are wrong": np.average(whole < USUAL.least_dice, weights=weight),
        **measured("defaults, on 2,000 masks", pools, USUAL.error, rng, None),
    }


def _mask_is_wrong(fields):
    return lambda item_id: counts_of(fields, item_id)[1][0].dice < STRICT.least_dice


def readers(seed, options, cache):
    """The X-rays' spot checks, answered as in the window."""
    with image_sets.labelled_study("chest-xray", seed, options.dev, cache, TUNE_SHARE) as study:
        image_sets.learn(study)
        truths = {k.item_id: k.class_ids[0] for k in study.labels.in_force(Split.AUDIT)}
        study.labels.withdraw_all(list(truths), "nobody")
        pool = pool_of(study, truths)

        def is_wrong(item_id):
            return pool.predictions[item_id].present != (truths[item_id],)

        return through_the_editor("X-rays", pool, np.random.default_rng(seed), 150, is_wrong)


def through_the_editor(name, pool, rng, checks, is_wrong):
    """The other rates hold for a reader if the test sees every mistake among its checks."""
    study, figures, seed = pool.session.study, {}, rng.integers(2**32)
    for reader in (CAREFUL, LEAVES_OUTLINES, WAVES_THROUGH):
        with restored(study), patch.object(editor, "SETTLE_SECONDS", 0):
            guarantees.begin(study, offer(study), STRICT, checks, seed)
            pool.answer(reader, study.queues.review(Filter(view=View.CHECKS)), rng)
            attempt = study.guarantee_attempts.latest()
            frozen = [k for k in study.guarantee_attempts.items_of(attempt.id) if k.is_check]
            judged = frozen_answers(study, attempt).judge(frozen, unwatched)
            seen, _ = check_results(attempt.plan.tests[0], attempt.plan.check_ids, frozen, judged)
            wrong = np.array([is_wrong(item_id) for item_id in attempt.plan.check_ids])
            figures[f"{name}: mistakes among the checks"] = wrong.sum()
            figures[f"{name}: unseen, {reader.name}"] = (wrong & ~seen).sum()
    return figures


if __name__ == "__main__":
    image_sets.run_parts(
        __doc__, [x_rays, findings, rare_disease, readers, masks], LEAST, MOST, range(10)
    )
