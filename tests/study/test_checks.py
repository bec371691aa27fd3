"""Blind checks: their crops, and a sample that nothing done in review can sway."""

import numpy as np
import pytest

from dubito.editing.findings import PRESENT
from dubito.editing.raster import UNPAINTED
from dubito.errors import DubitoError
from dubito.evaluation.audit_text import next_step
from dubito.geometry import Rect
from dubito.learning.query_selection.queries import choose_queries
from dubito.service.checks import ask_for_checks, check_progress
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.labelling.navigation import item_for_rater
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.session import Session
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings, TaskKind
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status, View
from tests.support.checks import draw_check, write_fields
from tests.support.marked import marked_study
from tests.support.synthetic import label, truth_of


def session_of(folder, count=4, shape=(230, 300), **settings):
    study = Study.create(folder / "study", ["blob"], Settings(**settings))
    study.catalogue.add(write_fields(folder, count, shape), split=Split.AUDIT)
    return Session(study)


@pytest.fixture
def session(tmp_path):
    with session_of(tmp_path) as session:
        yield session


def waiting(session):
    return session.study.queues.review(Filter(view=View.RANDOM_CHECKS))


def sample(session):
    return session.study.checks.sample(Split.AUDIT)


def test_the_crops_of_an_item_tile_it_in_an_order_of_its_own(session):
    orders = [session.study.items.crops(item_id) for item_id in (1, 2, 3, 4)]
    covered = np.zeros((230, 300), int)
    for crop in orders[0]:
        covered[crop.slices] += 1
    assert (covered == 1).all() and max(max(crop.shape) for crop in orders[0]) <= 112
    assert len({tuple(order) for order in orders}) == 4


@pytest.mark.parametrize("how", [{"shape": (150, 150)}, {"preparation": {"whole_side": 128}}])
def test_small_images_and_anatomy_are_checked_whole(tmp_path, how):
    with session_of(tmp_path, 1, **how) as session:
        assert ask_for_checks(session) == 1 and session.study.items.get(1).crop is None
        draw_check(session, 1)
        (answer,) = sample(session).labels
        assert answer.complete and session.study.items.get(1).revision_id == answer.revision_id
        assert ask_for_checks(session) == 0


def test_a_crop_s_answer_covers_only_the_crop_and_leaves_its_item_to_review(session):
    ask_for_checks(session)
    asked = session.study.items.get(waiting(session)[0])
    assert asked.hides_model
    draw_check(session, asked.id)
    (answer,) = sample(session).labels
    expected = np.full((230, 300), UNPAINTED)
    expected[asked.crop.slices] = truth_of(asked)[asked.crop.slices]
    assert np.array_equal(session.study.labels.raster(answer.revision_id), expected)
    item = session.study.items.get(asked.id)
    assert (item.status, item.current_id, item.hides_model) == (Status.OPEN, None, False)
    assert item.choice is SelectionReason.REVIEW and not session.study.labels.current()


def test_the_sample_is_the_first_items_whatever_has_become_of_them(session):
    study, order = session.study, session.study.queues.sample(Split.AUDIT, 4)
    truths = {item_id: truth_of(study.items.get(item_id)) for item_id in order}
    reviewed = LabelSubmission(truths[order[0]], "A", Origin.ACCEPTED, SelectionReason.REVIEW)
    accepted = LabelSubmission(truths[order[1]], "Model", Origin.MODEL, SelectionReason.GUARANTEE)
    study.labels.import_many({order[0]: reviewed, order[1]: accepted})
    study.notes.add(order[2], Status.SKIPPED, "A")
    before = study.labels.in_force()
    choose_queries(study)
    assert study.queues.label(Filter()) == order and not sample(session).labels
    editor = MaskEditor(session)
    editor.open(study.items.get(order[0]))
    assert (editor.draft.strokes == UNPAINTED).all() and editor.history() is None
    for item_id in order:
        draw_check(session, item_id)
    assert [answer.item_id for answer in sample(session).labels] == order
    assert study.labels.in_force() == before


def test_a_skipped_check_holds_back_later_answers_and_an_unusable_one_is_counted(session):
    ask_for_checks(session)
    first, second, *_ = waiting(session)
    corrected = LabelSubmission(np.ones((2, 2), int), "A", Origin.ACCEPTED, SelectionReason.RANDOM)
    session.study.labels.submit(first, corrected)
    editor = MaskEditor(session)
    editor.open(session.study.items.get(first))
    editor.put_aside(Status.SKIPPED, "A")
    draw_check(session, second)
    session.study.queues.ask([], withdraw=waiting(session))
    assert waiting(session) == [first]
    assert (sample(session).labels, sample(session).held_back) == ([], 1)
    editor.put_aside(Status.UNUSABLE, "A", "folded")
    assert (len(sample(session).labels), sample(session).unusable) == (1, 1)
    assert session.study.items.get(first).origin is Origin.ACCEPTED


def test_a_small_split_is_checked_on_further_crops_until_there_are_enough(session):
    drawn = []
    assert next_step(session.study, sample(session)).startswith("Answer 30 more random checks")
    while ask_for_checks(session, beyond_enough=False):
        item = session.study.items.get(waiting(session)[0])
        drawn.append((item.id, item.crop))
        draw_check(session, item.id)
    assert len(set(drawn)) == len(sample(session).labels) == 30
    assert sorted(np.bincount([item_id for item_id, _ in drawn])[1:]) == [7, 7, 8, 8]
    assert next_step(session.study, sample(session)).startswith("For an interval, add images")


def test_an_imported_mask_counts_whole_and_its_correction_in_sight_of_a_model_does_not(session):
    label(session.study, 1)
    (imported,) = sample(session).labels
    swayed = LabelSubmission(
        np.ones((2, 2), int), "A", Origin.DRAWN, SelectionReason.REVIEW, None, True, amends=True
    )
    session.study.labels.submit(1, swayed)
    assert sample(session).labels == [imported] and ask_for_checks(session) == 3
    session.study.labels.withdraw(1, "A")
    assert not sample(session).labels


def test_an_empty_check_must_be_confirmed_and_can_be_amended(session):
    ask_for_checks(session)
    editor, item = MaskEditor(session), session.study.items.get(waiting(session)[0])
    editor.open(item)
    for _ in range(2):
        with pytest.raises(DubitoError, match="Nothing is outlined"):
            editor.submit("A")
        editor.mark_as_background()
    editor.submit_empty("A")
    assert [answer.class_ids for answer in sample(session).labels] == [[0]]
    editor.open(item_for_rater(session, item.id, "A", check=item.check))
    editor.draft.paint(Rect(item.crop.x, item.crop.y, 5, 5), np.ones((5, 5), bool), 1)
    editor.submit("A")
    assert [answer.class_ids for answer in sample(session).labels] == [[0, 1]]


def test_work_begun_on_a_label_is_finished_before_its_item_is_checked(session):
    corrected = LabelSubmission(
        np.ones((230, 300), int), "A", Origin.ACCEPTED, SelectionReason.REVIEW
    )
    session.study.labels.submit(1, corrected)
    editor = MaskEditor(session)
    editor.open(session.study.items.get(1))
    editor.mark_as_background(everything=True)
    ask_for_checks(session)
    editor.open(session.study.items.get(1))
    assert editor.touched and editor.item.check is None
    editor.submit("A")
    assert session.study.items.get(1).crop and not sample(session).labels


def test_progress_counts_every_crop(session):
    ask_for_checks(session)
    _, total = check_progress(session)
    for answered in range(1, total + 1):
        draw_check(session, waiting(session)[0])
        ask_for_checks(session, beyond_enough=False)
        assert check_progress(session) == (answered, total - answered)
    assert total > 4 and not waiting(session)


def test_a_change_left_on_one_crop_does_not_mark_the_next_as_begun(session):
    ask_for_checks(session)
    first = session.study.items.get(1)
    for item_id in waiting(session):
        draw_check(session, item_id)
    editor = MaskEditor(session)
    editor.open(item_for_rater(session, 1, "A", check=first.check))
    editor.undo()
    ask_for_checks(session)
    later = session.study.items.get(1)
    assert editor.touched and later.check.number == 1 and not later.has_draft


def test_a_check_of_findings_hides_the_label_and_takes_no_bare_enter(tmp_path):
    with marked_study(tmp_path, TaskKind.MULTILABEL) as study:
        session, item_id = Session(study), study.queues.sample(Split.AUDIT, 1)[0]
        waved = LabelSubmission({1: PRESENT}, "A", Origin.ACCEPTED, SelectionReason.REVIEW)
        study.labels.submit(item_id, waved)
        ask_for_checks(session)
        editor = WholeImageEditor(session)
        editor.open(study.items.get(item_id))
        assert editor.is_blind and editor.own is None
        with pytest.raises(DubitoError, match="No finding is marked"):
            editor.accept("A")
        editor.choose_none("A")
        assert [(k.item_id, k.class_ids) for k in sample(session).labels] == [(item_id, [])]


def paint(editor, box):
    editor.draft.paint(box, np.ones(box.shape, bool), 1)
    editor.end_gesture()
    return editor.draft.strokes.copy()


def test_a_check_and_its_item_keep_their_own_drafts(session):
    study, editor = session.study, MaskEditor(session)
    editor.open(study.items.get(1))
    corrections = paint(editor, Rect(0, 0, 300, 9))
    ask_for_checks(session)
    editor.open(item := study.items.get(1))
    assert item.crop and not editor.touched
    paint(editor, item.crop)
    editor.submit("reader")

    editor.open(study.items.get(1))
    assert editor.item.check is None and np.array_equal(editor.draft.strokes, corrections)
    more = paint(editor, Rect(0, 20, 300, 9))
    editor.open(item_for_rater(session, 1, "reader", check=item.check))
    assert (editor.draft.strokes == 1).sum() == item.crop.area
    editor.submit_empty("reader")
    assert study.checks.answers([1])[1].class_ids == [0]

    editor.open(study.items.get(1))
    assert np.array_equal(editor.draft.strokes, more)
    editor.undo()
    assert np.array_equal(editor.draft.strokes, corrections)


def test_an_unusable_crop_closes_only_its_check(session):
    study, editor = session.study, MaskEditor(session)
    ask_for_checks(session)
    editor.open(study.items.get(first := waiting(session)[0]))
    editor.put_aside(Status.UNUSABLE, "reader", "A fold")
    item = study.items.get(first)
    assert (item.status, item.check, item.comment) == (Status.OPEN, None, "")
    assert sample(session).unusable == 1 and first not in waiting(session)
    assert "A fold" in study.notes.of(first)[0].text
