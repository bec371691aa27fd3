"""What the Trust view and the report say, on made-up answers and on small studies."""

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from dubito.evaluation.audit_results import of_images
from dubito.evaluation.image_metrics import evaluate
from dubito.evaluation.readings import Reading
from dubito.learning.model_io.readiness import model_in_use
from dubito.reports.assessment import assess
from dubito.reports.figures import Plot, of_count, of_the
from dubito.reports.screening import ReferralCurve, auc_under_referral, is_of_retinopathy
from dubito.study.settings import TaskKind
from tests.support.marked import label_truly, marked_study
from tests.support.training import learn


def reading(name="a", is_or_worse=False, count=200):
    rng, each = np.random.default_rng(0), np.arange(count)
    p = rng.random(count)
    return Reading(
        name, is_or_worse, each, each, rng.random(count) < p, p > 0.5, p, p, abs(p - 0.5)
    )


def test_the_auc_of_the_items_kept_is_drawn_beside_random_referral():
    one = reading()
    informed, random = auc_under_referral(ReferralCurve.of(one)).body.series
    surest = one.dhc >= np.median(one.dhc)
    assert informed.x[-1] == 50
    assert informed.y[-1] == pytest.approx(
        roc_auc_score(one.present[surest], one.probability[surest])
    )
    assert random.y == pytest.approx([roc_auc_score(one.present, one.probability)] * 2)
    assert ReferralCurve.of(reading(count=12)) is None


@pytest.mark.parametrize(
    ("name", "scale", "is_shown"),
    [
        ("diabetic_retinopathy", None, True),
        ("Referable DR", None, True),
        ("Non-proliferative DR", None, True),
        ("No DR", None, False),
        ("hypertensive_retinopathy", None, False),
        ("HLA-DR", None, False),
        ("HLA DR", None, False),
        ("HLA_DR", None, False),
        ("ROP retinopathy", None, False),
        ("drusen", None, False),
        ("2_moderate", "0_none 1_mild 2_moderate 3_severe 4_proliferative", True),
        ("moderate", "none mild moderate severe", False),
    ],
)
def test_the_standards_for_retinopathy_are_for_nothing_else(name, scale, is_shown):
    assert is_of_retinopathy(reading(name, bool(scale)), (scale or name).split()) == is_shown


def test_a_count_in_a_sentence_reads_as_english():
    assert of_the(np.arange(9) > 0, np.arange(9), "mistake") == "8 of the 9 mistakes"
    assert of_the(np.arange(40) > 9, np.arange(40), "item").endswith("n = 40) of the items")


def test_a_share_of_few_patients_is_a_count_with_no_interval():
    hits = np.arange(40) % 4 > 0
    assert of_count(hits, np.arange(40) // 8) == "30 of 40"
    assert of_count(hits).startswith("75% (5") and of_count(hits).endswith("%, n = 40)")


@pytest.mark.parametrize("task", [TaskKind.CLASSIFY, TaskKind.MULTILABEL])
def test_a_study_of_forty_images_says_what_it_can_and_what_to_do(tmp_path, task):
    with marked_study(tmp_path, task, count=40, held_out=8) as study:
        label_truly(study, range(1, 13))
        learn(study)
        before = assess(study)
        assert "not been measured" in before.headline and before.wants_checks
        assert [q.title for q in before.questions] == ["What about the unlabelled items?"]
        label_truly(study, range(33, 41))
        study.sites.store({1: "Hull", **dict.fromkeys(range(33, 38), "York")})
        after, measured, audit = assess(study), evaluate(study), of_images(study)
        model = model_in_use(study)[-1]
        stored = study.features.get([model.config.sight.key(study.items.get(audit.item_ids[0]))])
    assert (
        f"{audit.right.sum()} of the 8 checked" in after.headline and "no interval" in after.basis
    )
    assert "more patients" in after.next_steps[0] and "Review queue" in after.next_steps[1]
    assert not any(question.is_technical for question in after.questions)
    for figure in (figure for question in after.questions for figure in question.figures):
        if isinstance(figure.body, Plot):
            heights = np.concatenate([series.y for series in figure.body.series])
            assert np.ptp(heights) > 0.1 * np.ptp(figure.body.y_range)
    counts = {name: site["n"] for name, site in measured.by_site.items()}
    assert counts == {"Hull": 0, "York": 5, "(no site)": 3}
    mean = sum(site["n"] * (site["accuracy"] or 0) for site in measured.by_site.values()) / 8
    assert mean == pytest.approx(measured.accuracy)
    # The first answer's two uncertainties, from the passes themselves.
    vectors = torch.tensor(*stored.values()).reshape(1, model.config.sight.views, -1)
    passes = model.passes.probabilities(vectors)[:, :, 0, 0].numpy()
    assert audit.answers.epistemic[0] == pytest.approx(passes.var(0).sum(), abs=1e-5)
    assert audit.answers.aleatoric[0] == pytest.approx(
        (passes * (1 - passes)).mean(0).sum(), abs=1e-5
    )
