import numpy as np
import pytest

from dubito.learning.events import Activity, Working
from dubito.learning.inference import ItemPredictor
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.rounds import Rounds
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.prediction import predict_item
from dubito.metrics.mask_counts import compare_masks
from dubito.steps import finish
from dubito.study.records import ItemScore, LabelSubmission
from dubito.study.vocabulary import Origin, SelectionReason
from tests.support.synthetic import truth_of
from tests.support.training import learn

HELD_OUT = range(7, 13)


def with_held_out_labels(study, origin, choice, steps):
    """A stricter hand has left out half of each object's pixels. Gives the forecast's mean gap."""
    labels = {}
    for item in study.items.several(HELD_OUT):
        labels[item.id] = raster = (truth_of(item) > 0).astype(np.int16)
        raster[:, ::2] = 0
        study.labels.submit(item.id, LabelSubmission(raster, "test", origin, choice))
    learn(study, steps)
    model, gaps = model_in_use(study)[-1], []
    for item in study.items.several(HELD_OUT):
        found = finish(predict_item(study, model, item))
        counts = compare_masks(found.mask, found.objects, labels[item.id], None)
        measured = counts.dice if found.objects is None else counts.object_f1
        assert item.expected_quality == pytest.approx(found.score.expected_quality, abs=1e-4)
        gaps.append(found.score.expected_quality - measured)
    return model, np.mean(gaps)


@pytest.mark.parametrize("steps", [0, 3])
def test_independent_labels_correct_the_forecast_with_or_without_a_round(trained, steps):
    _, gap = with_held_out_labels(trained, Origin.IMPORTED, SelectionReason.IMPORT, steps)
    assert abs(gap) < 0.06


def test_labels_from_the_review_queue_do_not(trained):
    before = model_in_use(trained)[-1].config.forecast_shift
    model, gap = with_held_out_labels(trained, Origin.ACCEPTED, SelectionReason.REVIEW, 0)
    assert model.config.forecast_shift == before and gap > 0.15


def test_scores_of_the_first_release_are_made_again_and_then_ranked(trained):
    trained.scores.store(trained.versions.active().id, {4: ItemScore(0.9999, 0, [1, 0])})
    learn(trained, steps=0)
    items = sorted(trained.items.several(range(1, 13)), key=lambda item: item.dhc)
    assert all(0 < item.expected_quality < 1 for item in items)
    assert [trained.scores.rank(k.id, k.dhc) for k in items] == [(n, 12) for n in range(1, 13)]


def test_correcting_the_forecast_is_not_called_checking_a_version(trained):
    for item in trained.items.several(HELD_OUT):
        raster = (truth_of(item) > 0).astype(np.int16)
        trained.labels.submit(
            item.id, LabelSubmission(raster, "A", Origin.IMPORTED, SelectionReason.IMPORT)
        )
    events, task = [], task_for(trained)
    rounds = Rounds(trained, task, ItemPredictor(trained, task, events.append), events.append)
    assert finish(rounds.recalibrate())
    assert {k.activity for k in events if isinstance(k, Working)} == {Activity.RECALIBRATING}
