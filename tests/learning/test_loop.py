from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np
import pytest
import torch

from dubito.learning import events
from dubito.learning import loop as loop_module
from dubito.learning.events import Activity
from dubito.learning.loop import LearningLoop
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.promotion import judge, judge_on_assisted
from dubito.learning.schedule import RoundSchedule
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.prediction import predict_item
from dubito.models.segmentation.training import NetworkTrainer
from dubito.steps import finish
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.vocabulary import Origin, Outcome, SelectionReason
from tests.support.synthetic import dice, label, truth_of
from tests.support.training import learn

BRISK = RoundSchedule(first_round=0.2, longest_round=0.2, least_settle=0.1, most_settle=0.1)


class Running:
    """A loop on its own thread, whose events a test can wait for."""

    def __init__(self, study, schedule=BRISK):
        self._events = SimpleQueue()
        self.seen = []
        self.loop = LearningLoop(study, self._events.put, schedule)
        self._study = study

    def __enter__(self):
        self._thread = ThreadPoolExecutor(1)
        self._done = self._thread.submit(self.loop.run, lambda: task_for(self._study))
        return self

    def __exit__(self, *_):
        self.loop.stop()
        self._done.result(timeout=30)
        self._thread.shutdown()

    def until(self, wanted):
        while True:
            self.seen.append(event := self._events.get(timeout=90))
            if isinstance(wanted, Activity):
                if isinstance(event, events.Working) and event.activity is wanted:
                    return event
            elif isinstance(event, wanted):
                return event


@pytest.mark.parametrize(
    ("gains", "outcome"),
    [
        ([-0.5, -0.5], Outcome.UNCHECKED),
        ([0, 0, 0], Outcome.PROMOTED),
        ([-0.1, -0.1, 0.11], Outcome.PROMOTED),  # mean -0.03, standard error 0.07
        ([-0.1, -0.1, 0.02], Outcome.REJECTED),  # mean -0.06, standard error 0.04
    ],
)
def test_promotion(gains, outcome):
    assert judge([0.6 + gain for gain in gains], [0.6] * len(gains))[0] is outcome


def test_a_stored_version_segments_new_images_and_repeats_its_scores(trained):
    model = task_for(trained).restore(trained.versions.active())
    item = trained.items.get(8)
    prediction = finish(predict_item(trained, model, item))
    assert dice(prediction.mask, truth_of(item)) > 0.9
    assert prediction.score.dhc == pytest.approx(item.dhc, abs=1e-4)


def test_a_label_starts_a_round_that_learns_from_train_alone(study):
    with Running(study) as running:
        assert "no label" in running.until(Activity.WAITING).detail
        label(study, 10)
        label(study, 2)
        running.loop.predict_items([5])
        running.loop.labels_changed()
        version = running.until(events.VersionMade).version
        assert running.until(events.Predicted).item_id == 5
        running.until(Activity.RESTING)
    assert version.outcome is Outcome.UNCHECKED
    assert (version.figures.labels, version.figures.audit_count) == (2, 1)
    assert study.versions.learned_from(version.id) == {study.items.get(2).revision_id}
    assert study.scores.fresh_count(version.id) == 12
    assert next(e for e in running.seen if isinstance(e, events.ItemsScored)).item_ids == (5,)
    assert np.array_equal(study.labels.raster(2), truth_of(study.items.get(2)))


def test_one_class_alone_is_not_trained_on(study):
    label(study, 1, np.where(truth_of(study.items.get(1)), 1, -2).astype(np.int16))
    assert "background" in learn(study)[-1].detail
    assert study.versions.all() == []


def test_a_worse_model_is_rejected_but_trained_on(trained, small_crops):
    good = trained.versions.standing().active_id
    for item_id in (7, 8, 9):
        label(trained, item_id)
    for item_id in range(1, 7):
        label(trained, item_id, 1 - truth_of(trained.items.get(item_id)))
    learn(trained, steps=80)
    newest = trained.versions.all()[-1]
    assert newest.outcome is Outcome.REJECTED
    assert newest.figures.tune_gain < 0
    standing = trained.versions.standing()
    assert (standing.active_id, standing.training_id) == (good, newest.id)


def test_pausing_stops_rounds_but_not_the_item_in_view(trained):
    count = len(trained.versions.all())
    with Running(trained) as running:
        running.loop.set_paused(True)
        running.until(Activity.PAUSED)
        label(trained, 4)
        running.loop.labels_changed()
        running.loop.predict_items([5])
        running.until(events.Predicted)
        assert len(trained.versions.all()) == count
        running.loop.set_paused(False)
        assert running.until(events.VersionMade).version.id == count + 1


def test_rolling_back_abandons_the_round_and_restores_the_predictions(trained):
    old_id, old_dhc = trained.versions.standing().active_id, trained.items.get(5).dhc
    learn(trained)
    label(trained, 4)
    with Running(trained, RoundSchedule(first_round=600, longest_round=600)) as running:
        running.until(Activity.TRAINING)
        running.loop.roll_back(old_id)
        running.until(Activity.RESTING)
    assert trained.versions.all()[-1].id == old_id + 1
    assert trained.versions.standing().training_id == old_id
    assert (trained.items.get(5).scored_by, trained.items.get(5).dhc) == (
        old_id,
        pytest.approx(old_dhc, abs=1e-4),
    )


def test_training_that_was_due_goes_on_when_the_study_is_opened_again(study):
    label(study, 1)
    slow = RoundSchedule(first_round=0.1, longest_round=0.1, least_settle=600)
    with Running(study, slow) as running:
        running.until(events.ItemsScored)
    made = len(study.versions.all())
    with Running(study, slow) as running:
        assert running.until(events.VersionMade).version.id == made + 1


def test_running_out_of_memory_is_reported_and_the_next_round_is_smaller(study, monkeypatch):
    real_step = NetworkTrainer.step

    def step_on_a_small_machine(self, examples):
        if self._workload.batch(self._network.architecture) > 2:
            torch.empty(2**60, dtype=torch.uint8)
        real_step(self, examples)

    monkeypatch.setattr(NetworkTrainer, "step", step_on_a_small_machine)
    monkeypatch.setattr(loop_module, "RETRY_SECONDS", (0.01, 0.01))
    label(study, 1)
    with Running(study) as running:
        failure = running.until(events.Failed)
        assert "ran out of memory" in failure.message and failure.will_retry
        assert running.until(events.VersionMade).version.id == 1


def test_a_damaged_model_file_is_reported_and_replaced_by_the_next_round(trained):
    active_id = trained.versions.standing().active_id
    max((trained.folder / "models").iterdir()).write_bytes(b"nonsense")
    with Running(trained) as running:
        running.loop.predict_items([5])
        assert "damaged" in running.until(events.Failed).message
        label(trained, 4)
        running.loop.labels_changed()
        assert running.until(events.Predicted).version_id == active_id + 1


def test_a_vanished_image_is_left_out(study):
    label(study, 1)
    label(study, 2)
    study.items.get(2).path.unlink()
    seen = learn(study)
    assert {e.problem.path.name for e in seen if isinstance(e, events.Unreadable)} == {
        "blob001.png"
    }
    assert study.scores.fresh_count(1) == 11
    assert len(study.queues.review(Filter())) == 10


def test_accepted_predictions_do_not_keep_their_version_in_use(trained, small_crops):
    version, _, model = model_in_use(trained)
    for item in trained.items.several([7, 8, 9]):
        mask = finish(predict_item(trained, model, item)).mask
        trained.labels.submit(
            item.id, LabelSubmission(mask, "a", Origin.ACCEPTED, SelectionReason.RANDOM, version.id)
        )
    learn(trained, steps=60)
    assert trained.versions.active().id == version.id + 1
    assert judge_on_assisted([0.3, 0.35, 0.3], [1, 1, 1])[0] is Outcome.REJECTED
