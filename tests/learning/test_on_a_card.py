"""Every job keeps its tensors where a graphics card needs them."""

from functools import partial

import pytest
import torch

from dubito.learning.tasks.registry import task_for
from dubito.models import device_trial
from dubito.models.segmentation.architecture import Architecture
from tests.support import card_jobs
from tests.support.stand_in_card import stand_in_card


@pytest.fixture(autouse=True)
def trusted(monkeypatch):
    monkeypatch.setattr(device_trial, "require_right_answers", lambda card: None)


@pytest.mark.parametrize(
    "job",
    [
        partial(card_jobs.masks, steps=1),
        partial(card_jobs.nuclei, steps=0, side=256),
        partial(card_jobs.whole_images, steps=1, task="classify", fine_tune=True),
        partial(card_jobs.whole_images, steps=1, task="multilabel", fine_tune=False),
    ],
    ids=["masks", "nuclei", "classify", "multilabel"],
)
def test_a_job_on_a_card_agrees_with_the_processor(job, tmp_path):
    with stand_in_card() as card:
        differences = job(tmp_path)
    assert "conv2d" in card.calls and max(differences.values()) < 0.01, differences


def test_a_card_that_runs_out_of_memory_goes_on_with_smaller_batches(tmp_path):
    def small(name, result):
        if name == "conv2d" and len(result) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return result

    with stand_in_card(small, free_bytes=10**8):
        assert card_jobs.rounds_short_of_memory(tmp_path, steps=1) == 1


def test_a_large_card_trains_the_network_that_a_laptop_does(study):
    with stand_in_card(capability=(9, 0), free_bytes=10**11):
        trainer = task_for(study).trainer(None, seed=0)
    assert trainer._start.config.architecture == Architecture("compact", 3, 2, networks=1)
