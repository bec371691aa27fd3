"""A model's answer never passes for a person's, and a second opinion replaces nothing."""

from dataclasses import replace

import numpy as np
import pytest

from dubito.editing.findings import PRESENT, UNSURE
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.settings import TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import UNREVIEWED, Origin, SelectionReason, Split, Status, View
from tests.support.guarantees import begun
from tests.support.marked import marked_study, truth


@pytest.fixture(params=["masks", "whole images"])
def labelling(request, tmp_path):
    """A study, and two answers that disagree."""
    if request.param == "masks":
        left = np.tile(np.arange(64) < 20, (64, 1)).astype(np.int16)
        yield request.getfixturevalue("study"), left, left[:, ::-1]
    else:
        with marked_study(tmp_path, TaskKind.CLASSIFY) as study:
            yield study, {1: PRESENT}, {2: PRESENT}


def imported(study, item_id, marks, rater="A", origin=Origin.IMPORTED, **more):
    return study.labels.import_many(
        {item_id: LabelSubmission(marks, rater, origin, SelectionReason.IMPORT, **more)}
    )


def first_of(study, split):
    return study.queues.sample(split, 1)[0]


def test_an_imported_prediction_leaves_its_item_waiting(labelling):
    study, one, other = labelling
    for marks in (one, other):
        assert imported(study, 1, marks, origin=Origin.PREDICTED) == {1}
    item, (current,) = study.items.get(1), study.labels.current()
    assert (item.status, item.revision_id) == (Status.OPEN, None)
    assert item.current_id == current.revision_id == study.labels.history(1)[-1].id
    assert current.origin == Origin.PREDICTED
    assert not study.items.counts().labelled and not study.labels.in_force()
    assert 1 in study.queues.review(Filter())
    assert 1 in study.queues.drawn_at_random(item.split, 100)
    study.labels.withdraw(1, "A")
    assert not study.labels.current() and study.items.get(1).proposal_id is None


@pytest.mark.parametrize("origin", UNREVIEWED)
def test_what_nobody_reviewed_displaces_no_label_and_measures_nothing(labelling, origin):
    study, one, other = labelling
    audit, check = study.queues.sample(Split.AUDIT, 2)
    imported(study, audit, one, origin=origin)
    assert not study.labels.in_force(Split.AUDIT) and not study.labels.newest_id()
    study.labels.submit(audit, LabelSubmission(one, "A", Origin.DRAWN, SelectionReason.REVIEW))
    label_id = study.items.get(audit).revision_id
    for amends in (False, True):
        assert not imported(study, audit, other, origin=origin, amends=amends)
    item = study.items.get(audit)
    assert item.current_id == label_id and not item.is_disputed
    assert not study.checks.sample(Split.AUDIT).labels

    study.queues.ask([(check, SelectionReason.RANDOM)])
    imported(study, check, one, origin=origin)
    assert study.queues.label(Filter()) == [check]


def test_a_corrected_prediction_from_a_file_trains_but_is_not_reported(labelling):
    study, one, _ = labelling
    for split in (Split.TRAIN, Split.AUDIT):
        imported(study, first_of(study, split), one, origin=Origin.ACCEPTED)
    assert len(study.labels.in_force(Split.TRAIN)) == 1
    assert not study.checks.sample(Split.AUDIT).labels


@pytest.mark.parametrize(
    "how",
    [{"origin": origin} for origin in (*UNREVIEWED, Origin.ACCEPTED)]
    + [{"prediction_shown": True}],
)
def test_a_spot_check_takes_nothing_that_owes_to_a_model(well_taught, how):
    with Study(well_taught("classify")) as study:
        checks = begun(study, 30)
        for item_id in checks:
            imported(study, item_id, dict.fromkeys(truth(item_id, True), PRESENT), **how)
        assert study.guarantee_attempts.open_checks() == 30
        imported(study, checks[0], {1: PRESENT})
        assert study.guarantee_attempts.open_checks() == 29


def test_another_rater_s_label_is_an_opinion_until_it_is_settled(labelling):
    study, one, other = labelling
    assert imported(study, 1, one) == {1}
    assert not imported(study, 1, other, "B")
    study.labels.submit(
        1, LabelSubmission(other, "C", Origin.DRAWN, SelectionReason.SECOND_OPINION)
    )
    item = study.items.get(1)
    assert item.rater == "A" and item.is_disputed
    assert imported(study, 1, one, "D", amends=True) == {1} and study.items.get(1).is_disputed
    study.labels.restore(item, study.labels.history(1)[1], "E")
    item = study.items.get(1)
    assert not item.is_disputed and np.array_equal(study.labels.marks(item.revision_id), other)


def test_a_rater_s_import_amends_their_own_label_but_not_a_correction_of_it(labelling):
    study, one, other = labelling
    imported(study, 1, one)
    imported(study, 1, other, "B")
    assert imported(study, 1, other) == {1} and not study.items.get(1).is_disputed
    study.labels.submit(
        1, LabelSubmission(one, "C", Origin.DRAWN, SelectionReason.REVIEW, amends=True)
    )
    assert not imported(study, 1, other)
    assert study.queues.review(Filter(view=View.DISPUTES)) == [1]


def test_a_full_opinion_on_an_unsure_label_is_put_to_a_person(tmp_path):
    with marked_study(tmp_path, TaskKind.CLASSIFY) as study:
        unsure = LabelSubmission(
            dict.fromkeys([1, 2, 3], UNSURE), "A", Origin.DRAWN, SelectionReason.REVIEW
        )
        study.labels.submit(1, unsure)
        study.labels.submit(1, replace(unsure, marks={1: PRESENT}, rater="B"))
        assert study.items.get(1).is_disputed
