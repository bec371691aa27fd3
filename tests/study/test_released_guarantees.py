"""Attempts at a guarantee, as release 0.1.0 stored them."""

import json
import sqlite3
from contextlib import closing

import pytest

from dubito.evaluation import guarantees
from dubito.evaluation.guarantee_text import statement
from dubito.study.ranking.guarantee_attempts import AttemptState
from dubito.study.study import Study
from dubito.study.vocabulary import Split, Status
from tests.study.test_released import stored_in
from tests.support.guarantees import contradict
from tests.support.marked import label_truly, truth
from tests.support.synthetic import label, write_blobs

ORDER = range(71, 171)
CHECKS = ORDER[::2]
PLAN = {
    "version_id": 1,
    "items": 100,
    "error": 0.2,
    "risk": 0.05,
    "spent": 0.05,
    "least_dice": None,
    "sizes": [60, 80, 100],
    "dhcs": [0.9, 0.8, 0.7],
    "checks": [[item_id, item_id - 71] for item_id in CHECKS],
}
PASSED = {"items": 80, "checks": 40, "errors": 0, "most_wrong": 4}
STOPPED = {"items": 60, "checks": 30, "errors": 3, "most_wrong": 8}


def stored(study, plan, state, passed, stopped, present):
    """Closes it. `present` has the frozen answers by item id, surest first."""
    checks, covered = [k for k, _ in plan["checks"]], passed["items"] if passed else 0
    cells = json.dumps(plan), state, json.dumps(passed), json.dumps(stopped)
    rows = [
        (
            k,
            place,
            json.dumps(present[k]),
            k in checks,
            k in checks and state == "checking",
            k not in checks and place < covered,
        )
        for place, k in enumerate(present)
    ]
    folder = stored_in("2", study)
    with closing(sqlite3.connect(folder / "study.db")) as connection, connection:
        connection.execute(
            "INSERT INTO trials VALUES (1, 1, ?, ?, ?, ?, 999, 2, '2026-01-01')", cells
        )
        connection.executemany("INSERT INTO frozen VALUES (?, ?, ?, ?, ?, ?)", rows)
    return Study(folder)


@pytest.fixture
def released(well_taught):
    def with_attempt(state, passed=None, stopped=None):
        study = Study(well_taught("classify"))
        study.queues.ask([], withdraw=ORDER)
        label_truly(study, CHECKS[1:] if state == "checking" else CHECKS)
        return stored(study, PLAN, state, passed, stopped, {k: truth(k, True) for k in ORDER})

    return with_attempt


def test_a_guarantee_reads_as_it_did_and_can_be_accepted_and_disproved(released):
    with released("passed", PASSED) as study:
        said = " ".join(statement(study).lines)
        assert "Of the other 40, at most 20% are wrong, with 95% confidence" in said
        assert "wrong on at most 4 items. The cut-off is at a DHC of 0.800" in said
        assert "no limit on missed positives" in said
        assert guarantees.accept(study) == 40
        contradict(study, ORDER[1:11:2])
        assert statement(study).state is AttemptState.DISPROVED


def test_a_failure_keeps_its_figures(released):
    with released("failed", stopped=STOPPED) as study:
        assert (
            "3 of 30 spot checks found the model wrong. Up to 26.7%" in statement(study).details[0]
        )


def test_spot_checks_that_were_under_way_go_on(released):
    with released("checking") as study:
        assert statement(study).headline == "49 of 50 spot checks are answered."
        label_truly(study, CHECKS[:1])
        assert guarantees.conclude(study).passed[0].items == 100


def test_masks_keep_their_count_of_errors_with_a_skipped_check_among_them(trained, tmp_path):
    trained.catalogue.add(write_blobs(tmp_path / "more", 20, first=20), split=Split.TRAIN)
    trained.queues.ask([], withdraw=(order := range(13, 33)))
    for item_id in order[:9]:
        label(trained, item_id)
    trained.notes.add(order[9], Status.SKIPPED, "test")
    plan = PLAN | {"error": 0.6, "least_dice": 0.8, "sizes": [20], "dhcs": [0.9]}
    plan["checks"] = [[item_id, item_id - 13] for item_id in order[:10]]
    passed = {"items": 20, "checks": 10, "errors": 2, "most_wrong": 6}
    with stored(trained, plan, "passed", passed, None, dict.fromkeys(order)) as study:
        said = " ".join(statement(study).lines)
    assert "at most 60% are wrong" in said and "2 of 10 spot checks found" in said
    assert "flatters it: 2 of the 10 checks were accepted as they stood" in said
