"""A few labels must not erase what a given model knew."""

from dataclasses import replace

import numpy as np
import torch

from dubito.editing.raster import UNPAINTED
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.prediction import predict_item
from dubito.models.segmentation.anchor import Anchor, trunk_tensors
from dubito.quantify.objects import boundary_target
from dubito.service.create import create_study
from dubito.steps import finish
from dubito.study.presets import preset_named
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings
from dubito.study.vocabulary import Origin, SelectionReason, Split
from tests.models.test_networks import network
from tests.support.synthetic import crowd, dice, label, save
from tests.support.training import learn


def crowded_study(folder, classes):
    study = create_study(folder / "study", classes, Settings(), preset_named("nuclei"))
    paths = [save(folder / f"{seed}.png", crowd(seed)[0]) for seed in range(2)]
    study.catalogue.add(paths, split=Split.TRAIN)
    return study


def test_dabs_in_nuclei_alone_leave_background_parting_and_batch_norm_as_they_were(
    tmp_path, small_crops
):
    with crowded_study(tmp_path, ["Odd", "Even"]) as study:
        starter, ids = task_for(study).restore(study.versions.first()), crowd(0)[1]
        dabs = np.where(boundary_target(ids) < 0.4, 1 + ids % 2, UNPAINTED)
        label(study, 1, dabs.astype(np.int16))
        learn(study, steps=60)
        model = model_in_use(study)[-1]
        assert dice(finish(predict_item(study, model, study.items.get(2))).mask, crowd(1)[1]) > 0.8
    assert model.config.preparation.parting == starter.config.preparation.parting
    for ours, theirs in zip(model.network.buffers(), starter.network.buffers(), strict=True):
        assert torch.equal(ours, theirs)


def test_the_pull_moves_the_trunk_towards_the_given_one_and_leaves_the_head_free():
    given, trained = network(), network()
    with torch.no_grad():
        for weight in trained.parameters():
            weight += 1
    Anchor(given, [0, 1], given.architecture).pull(trunk_tensors(trained), 0.25)
    for (name, ours), theirs in zip(trained.named_parameters(), given.parameters(), strict=True):
        torch.testing.assert_close(ours, theirs + (0.75 if "trunk" in name else 1))


def test_promotion_sees_nuclei_that_are_run_together(tmp_path):
    with crowded_study(tmp_path, ["Nucleus"]) as study:
        ids = crowd(0)[1].astype(np.uint32)
        mask = (ids > 0).astype(np.int16)
        answer = LabelSubmission(mask, "test", Origin.DRAWN, SelectionReason.IMPORT, objects=ids)
        study.labels.submit(1, answer)
        _, task, model = model_in_use(study)
        prediction = replace(finish(predict_item(study, model, study.items.get(1))), mask=mask)
        parted, joined = (
            task.quality(model, replace(prediction, objects=objects), study.labels.in_force()[0])
            for objects in (ids, None)
        )
    assert parted.shown == joined.shown == parted.judged == 1
    assert joined.judged < 0.8
