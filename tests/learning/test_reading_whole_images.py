"""Images are read in batches and once, and a person who waits gets a model before all are read."""

import numpy as np
import pytest

from dubito.errors import DubitoError, UnreadableFileError
from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.learning import events, provisional
from dubito.learning.inference import ItemPredictor
from dubito.learning.loop import LearningLoop
from dubito.learning.model_io.model_files import read_model
from dubito.learning.model_io.readiness import version_for_results
from dubito.learning.rounds import Rounds
from dubito.learning.schedule import RoundSchedule
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.learning.tasks.whole_image.factory import ClassifierFactory
from dubito.models.device import CPU
from dubito.models.workload import DeviceBudget
from dubito.prediction.runners import runner_for
from dubito.service.model_text import describe_model
from dubito.service.session import Session
from dubito.steps import finish
from dubito.study.settings import TaskKind
from dubito.study.vocabulary import Outcome, Split
from tests.support.marked import label_truly, marked, marked_study
from tests.support.synthetic import save
from tests.support.training import learn, save_model


def test_an_answer_does_not_depend_on_its_batch(tmp_path, small_backbone, monkeypatch):
    with marked_study(tmp_path, TaskKind.CLASSIFY, 9, small_backbone, held_out=1) as study:
        label_truly(study, range(1, 7))
        learn(study)
        runner = runner_for(read_model(save_model(study, tmp_path / "m")), CPU)
    pixels = [marked(k, [k % 3 + 1] * (k % 2))[: 96 - 40 * (k % 3 == 0)] for k in range(7)]
    pixels.insert(2, marked(9, [2], side=460))
    images = [ScaledImage(open_image(save(tmp_path / f"{k}.png", p))) for k, p in enumerate(pixels)]
    alone = np.array([runner.predict(image).classes.probability for image in images])
    monkeypatch.setattr(DeviceBudget, "pictures", 3)
    monkeypatch.setattr(DeviceBudget, "readers", 2)
    together = np.array([found.classes.probability for found in runner.predict_many(images)])
    assert together == pytest.approx(alone, abs=1e-3) and alone.std(0).min() > 0.01
    assert runner.predict_many([]) == []


def test_an_unreadable_image_keeps_its_place_in_a_batch_and_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.setattr(DeviceBudget, "readers", 2)
    with marked_study(tmp_path, TaskKind.CLASSIFY, 6, held_out=1) as study:
        items = study.items.several(range(1, 7))
        source = ClassifierFactory(study, CPU).source(FeatureConfig.of(study.options.get()))
        (fourth,) = finish(source.of_first([items[3]]))
        items[1].path.unlink()
        found = finish(source.of_first(items))
        assert [isinstance(k, UnreadableFileError) for k in found] == [k == 1 for k in range(6)]
        assert np.array_equal(found[3].vectors, fourth.vectors)
        assert task_for(study).unread(range(1, 7)) == [2]


def test_provisional_versions_lead_to_the_model_of_a_plain_round(tmp_path, monkeypatch):
    monkeypatch.setattr(provisional, "FIRST_LABELS", 4)
    with marked_study(tmp_path, TaskKind.CLASSIFY, 50) as study:
        label_truly(study, range(1, 51))
        task = task_for(study)
        predictor = ItemPredictor(study, task, lambda _: None)
        first = finish(Rounds(study, task, predictor, lambda _: None).run(1, most_masks=48))
        assert first.figures.provisional_labels == 4 and not first.figures.audit_count
        assert len(task.unread(range(1, 51))) == 46 and min(first.config["examples"]) > 0
        assert "provisional" in describe_model(Session(study), first).full
        with pytest.raises(DubitoError, match="provisional"):
            version_for_results(study)
        study.versions.set_pending_seconds(45)
        seen = []
        LearningLoop(study, seen.append, RoundSchedule()).run(lambda: task, until_idle=True)
        last = study.versions.active()
        assert not [event for event in seen if isinstance(event, events.Failed)]
        assert last.outcome is Outcome.UNCHECKED and not last.figures.provisional_labels
        assert last.figures.audit_count == 6 and study.scores.fresh_count(last.id) == 50
        assert len(study.versions.learned_from(last.id)) == len(study.labels.in_force(Split.TRAIN))
        learn(study)
        assert study.versions.weights(last.id + 1) == study.versions.weights(last.id)


def test_cached_items_are_scored_first_and_alike_on_any_number_of_threads(tmp_path, monkeypatch):
    with marked_study(tmp_path, TaskKind.CLASSIFY, 12, held_out=1) as study:
        label_truly(study, range(1, 7))
        learn(study)
        before = [item.dhc for item in study.items.several(range(1, 13))]
        study.catalogue.add([save(tmp_path / "late.png", marked(99, [1]))])
        study.scores.forget()
        monkeypatch.setattr(DeviceBudget, "readers", 2)
        monkeypatch.setattr("dubito.learning.tasks.whole_image.task._CACHED_AT_ONCE", 3)
        seen = []
        finish(ItemPredictor(study, task_for(study), seen.append).score())
        order = [k for e in seen if isinstance(e, events.ItemsScored) for k in e.item_ids]
        assert sorted(order[:12]) == [*range(1, 13)] and order[12:] == [13]
        after = [item.dhc for item in study.items.several(range(1, 13))]
        assert after == pytest.approx(before, abs=1e-4)
