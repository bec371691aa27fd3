import sqlite3

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dubito.editing.brush import swept
from dubito.editing.draft import Proposal
from dubito.editing.raster import blank
from dubito.errors import DubitoError, StorageError, StudyInUseError
from dubito.study.db import schema
from dubito.study.ranking.queues import Filter
from dubito.study.records import ItemScore
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason, Split, Status
from tests.support.synthetic import label, truth_of
from tests.support.transfers import bring_in

points = st.tuples(st.integers(-5, 70), st.integers(-5, 70))
strokes = st.tuples(points, points, st.integers(1, 20), st.integers(-1, 1))


def test_the_migrations_build_the_schema(study):
    with study.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "delete"
        assert connection.exec_driver_sql("PRAGMA foreign_keys").scalar() == 1


def test_a_newer_study_is_refused(study):
    study.close()
    with sqlite3.connect(study.folder / "study.db") as connection:
        connection.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(DubitoError, match="newer Dubito"):
        Study(study.folder)


@pytest.mark.parametrize("names", [[], [" "], ["a", "A"], ["background"], ["x" * 101]])
def test_bad_classes_leave_no_study(tmp_path, names):
    with pytest.raises(DubitoError, match="class"):
        Study.create(tmp_path / "s", names)
    assert not (tmp_path / "s").exists()


def test_a_second_writer_is_refused_and_a_reader_cannot_write(study):
    with pytest.raises(StudyInUseError):
        Study(study.folder)
    with Study(study.folder, writable=False) as reader:
        label(study, 1)
        assert reader.items.counts().labelled == 1
        with pytest.raises(StudyInUseError):
            label(reader, 2)


def test_an_amendment_is_a_new_revision_and_replaces_the_old_in_training(study):
    label(study, 1, np.zeros((64, 64), np.int16))
    label(study, 1, np.ones((64, 64), np.int16))
    first, second = study.labels.history(1)
    assert [study.labels.raster(r.id).max() for r in (first, second)] == [0, 1]
    assert [found.revision_id for found in study.labels.in_force(Split.TRAIN)] == [second.id]


def test_only_complete_imported_or_random_labels_support_a_figure(study):
    study.queues.ask([(10, SelectionReason.RANDOM), (12, SelectionReason.RANDOM)])
    label(study, 10, choice=SelectionReason.RANDOM)
    label(study, 10, choice=SelectionReason.REVIEW)
    label(study, 11, choice=SelectionReason.REVIEW)
    label(study, 12, np.where(np.eye(64), 0, -2), SelectionReason.RANDOM)
    assert [found.item_id for found in study.checks.sample(Split.AUDIT).labels] == [10]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(strokes | st.sampled_from(["undo", "redo", "reopen"]), max_size=20))
def test_gestures_undo_and_reopening_follow_a_simple_model(study, steps):
    label(study, 1, np.zeros((64, 64), np.int16))
    opened = study.drafts.open(study.items.get(1))
    states, at = [opened.draft.strokes.copy()], 0
    for step in steps:
        if step == "reopen":
            opened = study.drafts.open(study.items.get(1))
        elif step == "undo":
            opened.draft.undo()
            at = max(0, at - 1)
        elif step == "redo":
            opened.draft.redo()
            at = min(len(states) - 1, at + 1)
        else:
            box, where = swept(*step[:3], opened.draft.bounds)
            opened.draft.paint(box, where, step[3])
            opened.draft.end_gesture()
            state = states[at].copy()
            state[box.slices][where] = step[3]
            if not np.array_equal(state, states[at]):
                states, at = [*states[: at + 1], state], at + 1
        study.drafts.save(opened)
        assert np.array_equal(study.drafts.open(study.items.get(1)).draft.strokes, states[at])


def test_a_draft_keeps_the_prediction_that_it_was_painted_on(trained):
    opened = trained.drafts.open(trained.items.get(4))
    opened.draft.proposal = Proposal(1, np.eye(64, dtype=np.int16))
    opened.draft.paint(*swept((5, 9), (30, 9), 3, opened.draft.bounds), 1)
    opened.draft.end_gesture()
    trained.drafts.save(opened)
    assert np.array_equal(
        trained.drafts.open(opened.item).draft.corrected(), opened.draft.corrected()
    )


def test_strokes_are_carried_over_onto_a_label_that_is_imported_under_them(study, tmp_path):
    opened = study.drafts.open(study.items.get(1))
    opened.draft.paint(*swept((0, 0), (63, 0), 1, opened.draft.bounds), 1)
    opened.draft.end_gesture()
    study.drafts.save(opened)
    bring_in(study, [tmp_path / "masks"])
    strokes = study.drafts.open(study.items.get(1)).draft.strokes
    assert strokes[0].all() and np.array_equal(strokes[1:], truth_of(opened.item)[1:])


def test_a_full_disk_leaves_the_study_whole_and_the_edit_can_be_saved_later(study):
    def limit_pages(count):
        with study.database.reading() as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {count}")

    opened = study.drafts.open(study.items.get(1))
    rng = np.random.default_rng(0)
    for value in range(30):
        opened.draft.paint(opened.draft.bounds, rng.random((64, 64)) < 0.5, value % 2)
        opened.draft.end_gesture()
    limit_pages(1)
    with pytest.raises(StorageError, match=r"disk .* is full"):
        study.drafts.save(opened)
    assert np.array_equal(study.drafts.open(opened.item).draft.strokes, blank((64, 64)))
    limit_pages(10**6)
    study.drafts.save(opened)
    assert np.array_equal(study.drafts.open(opened.item).draft.strokes, opened.draft.strokes)


def test_the_review_queue_is_least_confident_first_and_filters(trained):
    dhcs = {4: 0.9, 5: 0.2, 6: 0.5, 7: 0.1, 8: 0.95, 9: 0.3}
    trained.scores.store(1, {key: ItemScore(dhc, 1 - dhc, []) for key, dhc in dhcs.items()})
    trained.notes.add(9, Status.SKIPPED, "test")
    trained.queues.ask([], withdraw=list(dhcs))
    review = trained.queues.review
    assert review(Filter()) == [7, 5, 6, 4, 8]
    assert review(Filter(split=Split.TUNE)) == [7, 8]
    assert review(Filter(dhc_below=0.5)) == [7, 5]
    assert review(Filter(name="BLOB004")) == [5]
    assert review(Filter(name="%")) == []
    assert review(Filter(Status.SKIPPED)) == [9]
