"""Training rests once the labels have no more to teach, and wakes when they change."""

import numpy as np
import pytest

from dubito.learning.tasks.segment import step_budget
from dubito.learning.tasks.segment.step_budget import StepBudget, useful_steps
from tests.support.synthetic import label
from tests.support.training import learn


@pytest.fixture
def few_steps(monkeypatch):
    """A label of 64 × 64 pixels then has use for 2 + 4 steps."""
    monkeypatch.setattr(step_budget, "_BASE_STEPS", 2)
    monkeypatch.setattr(step_budget, "_STEPS_PER_ROOT_PIXEL", 0)


def steps_taken(study, asked):
    learn(study, asked)
    return study.versions.active().figures.train_seconds


def test_separate_runs_share_the_steps_and_then_change_nothing(study, few_steps):
    label(study, 1)
    assert [steps_taken(study, 4) for _ in range(2)] == [4, 2]
    learn(study, 4)
    assert len(study.versions.all()) == 2
    label(study, 10)
    assert steps_taken(study, 50) == 0, "An audit label teaches nothing."
    label(study, 2)
    assert steps_taken(study, 50) == 6
    study.versions.roll_back(1, study.labels.newest_id())
    assert steps_taken(study, 50) == 2 + 6


def test_the_command_says_why_it_stopped_early(study, few_steps, dubito):
    label(study, 1)
    study.close()
    assert "all it can from these labels" in dubito("learn", study.folder, "--seconds", 600).out
    assert "Version 1 has learned all it can" in dubito("learn", study.folder).out


def test_a_change_with_no_new_label_earns_some_steps():
    budget = StepBudget(is_given=True, digest="two labels", credited={1, 2})
    budget.update({1: 1e5, 2: 1e5}, 2, "two labels")
    assert budget.due == 0
    budget.update({1: 1e5}, 1, "one was taken back")
    assert 0 < budget.due < budget.total


def test_labels_that_come_in_parts_earn_no_more_than_all_at_once():
    budget = StepBudget(is_given=False)
    for part in np.arange(200).reshape(4, -1):
        budget.update(dict.fromkeys(part, 1e5), 200, "the same")
    assert budget.due == useful_steps(200 * 1e5, is_given=False)
