"""Labels that the model disputes, and reports, on whole studies."""

import re

import numpy as np
import pytest

from dubito.editing.findings import with_present
from dubito.errors import DubitoError
from dubito.evaluation.audit_results import of_masks
from dubito.evaluation.forecasts import CheckedForecasts
from dubito.evaluation.label_errors import find_suspects, rank_labels
from dubito.evaluation.mask_metrics import evaluate
from dubito.learning.task import CrossCheck
from dubito.learning.tasks.segment.task import SegmentTask
from dubito.reports.assessment import assess
from dubito.reports.documents import write_report
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split, View
from tests.support.marked import label_truly, truth
from tests.support.synthetic import blobs, label, save, truth_of, write_blobs
from tests.support.training import learn


def listed(study, view):
    return study.queues.review(Filter(view=view))


def answer(study, item_id, present):
    findings = with_present(present, [1, 2, 3], study.settings.exclusive)
    study.labels.submit(
        item_id, LabelSubmission(findings, "test", Origin.DRAWN, SelectionReason.SPOT_CHECK)
    )


@pytest.fixture
def sure(well_taught):
    with Study(well_taught("classify")) as study:
        yield study


def test_flipped_labels_are_suspected_until_answered_again(sure):
    for item_id in (4, 17):
        answer(sure, item_id, truth(item_id + 1, True))
    assert find_suspects(sure) == 2 and set(listed(sure, View.SUSPECTS)) == {4, 17}
    assert tuple(sure.items.get(4).suspected) == truth(4, True)
    label_truly(sure, [4])
    assert listed(sure, View.SUSPECTS) == [17]


def test_a_shifted_mask_is_the_first_suspect(empty_study, tmp_path, monkeypatch, small_crops):
    monkeypatch.setattr(SegmentTask, "cross_check", CrossCheck(2, 80, 0.25))
    empty_study.catalogue.add(write_blobs(tmp_path, 20), split=Split.TRAIN)
    with pytest.raises(DubitoError, match="at least 20 of them"):
        rank_labels(empty_study)
    for k in range(1, 21):
        label(empty_study, k, np.roll(truth_of(empty_study.items.get(k)), 20 * (k == 7), 0))
    assert find_suspects(empty_study) == 1 and listed(empty_study, View.SUSPECTS) == [7]


def test_noisy_tune_masks_make_a_model_less_sure(trained):
    rng, before = np.random.default_rng(0), evaluate(trained)
    for item in trained.items.several([7, 8, 9]):
        label(trained, item.id, truth_of(item) ^ (rng.random((64, 64)) < 0.15))
    learn(trained, steps=1)
    after = evaluate(trained)
    assert before.temperature == 1 and after.temperature > 1.5
    assert after.ece > before.ece + 0.05 and after.dice == pytest.approx(before.dice, abs=0.01)
    assert after.objects[0]["f1"] > 0.8


def test_the_report_on_masks_says_that_there_was_no_mistake(trained, tmp_path):
    assert "too few checks" in assess(trained).headline and "3 of the 10" in assess(trained).basis
    paths = write_blobs(tmp_path / "more", 8, first=20)
    empty = save(tmp_path / "more/images/empty.png", 0 * blobs(0)[0])
    save(tmp_path / "more/masks/empty.png", 0 * blobs(0)[0])
    trained.catalogue.add([*paths, empty], split=Split.AUDIT)
    for item_id in range(13, 22):
        label(trained, item_id)
    checked = CheckedForecasts.of(of_masks(trained))
    assert len(checked.item_ids) == 12 and checked.measured.mean() == pytest.approx(
        checked.overall.value
    )
    assert evaluate(trained).expected_quality["forecast"] == pytest.approx(checked.forecast.mean())
    write_report(trained, assess(trained), "", tmp_path / "r.html")
    words = re.sub(r'src="[^"]*"', "", (tmp_path / "r.html").read_text("utf-8"))
    assert "on 12 items" in words and "made no mistake" in words
    assert "Does its forecast come true?" in words and not re.search(r"\bnan", words)
