"""Opening an item for a rater, changing its draft and submitting it, with no window."""

import numpy as np
import pytest

from dubito.editing.findings import PRESENT
from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.service import queues
from dubito.service.labelling import editor as editing
from dubito.service.labelling.editor import UncomparedError
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.labelling.navigation import item_for_rater
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.session import Session
from dubito.study.records import LabelSubmission
from dubito.study.settings import TaskKind
from dubito.study.vocabulary import Origin, SelectionReason, Status, View
from tests.support.marked import marked_study


@pytest.fixture
def session(study, monkeypatch):
    monkeypatch.setattr(editing, "SETTLE_SECONDS", 0)
    return Session(study)


def opened(session, rater, as_second_opinion=False, kind=MaskEditor):
    editor = kind(session)
    editor.open(item_for_rater(session, 1, rater, as_second_opinion))
    return editor


def outline(editor, x):
    square = Rect(x, 10, 10, 10), np.ones((10, 10), bool)
    editor.draft.paint(*square, 1)
    editor.draft.mark_outlined(*square)
    editor.end_gesture()
    return editor


def test_a_drawn_label_is_stored_with_its_provenance_and_refills_the_queue(session):
    assert outline(opened(session, "A"), 10).submit("A")
    (label,) = session.study.labels.history(1)
    assert (label.rater, label.origin, label.complete) == ("A", Origin.DRAWN, True)
    assert label.version_id is None and not label.prediction_shown
    assert not opened(session, "A").submit("A")
    waiting = queues.label_queue(session, queues.Filter())
    assert waiting and 1 not in waiting


@pytest.mark.parametrize("is_blind", [False, True])
def test_an_imported_prediction_stays_the_model_s_unless_it_was_hidden(session, is_blind):
    mask = np.eye(64, dtype=np.int16)
    predicted = LabelSubmission(mask, "a model", Origin.PREDICTED, SelectionReason.IMPORT)
    session.study.labels.import_many({1: predicted})
    editor = MaskEditor(session)
    editor.hides_predictions = is_blind
    editor.open(item_for_rater(session, 1, "A"))
    outline(editor, 10).submit("A")
    label = session.study.labels.history(1)[-1]
    assert label.origin is (Origin.DRAWN if is_blind else Origin.ACCEPTED)
    assert label.prediction_shown is not is_blind


def test_a_disagreement_is_settled_only_after_a_look_at_both_sides(session):
    outline(opened(session, "A"), 10).submit("A")
    (listed,) = queues.listed_items(session, queues.Filter(view=View.SECOND, rater="B"))
    assert listed.rater is None and listed.revision_id is None
    second = outline(opened(session, "B", as_second_opinion=True), 40)
    assert second.history() is None
    with pytest.raises(DubitoError, match="has begun a second opinion"):
        opened(session, "C").submit("C")
    second.submit("B")
    editor = opened(session, "C")
    with pytest.raises(UncomparedError):
        editor.submit("C")
    history = editor.history()
    ours, theirs = history.pair_to_compare()
    assert (ours.rater, theirs.rater) == ("A", "B")
    history.restore(theirs, "C")
    settled = item_for_rater(session, 1, "B", as_second_opinion=True)
    assert not (settled.is_disputed or settled.is_second_opinion)


def test_an_unusable_item_loses_its_label_only_together_with_the_note(session):
    outline(opened(session, "A"), 10).submit("A")
    with pytest.raises(DubitoError):
        opened(session, "A").put_aside(Status.UNUSABLE, "A", "x" * 1_000_000)
    assert session.study.items.get(1).status is Status.LABELLED
    opened(session, "A").put_aside(Status.UNUSABLE, "A", "Folded")
    item = session.study.items.get(1)
    assert (item.status, item.revision_id, item.comment) == (Status.UNUSABLE, None, "Folded")


def test_a_second_opinion_on_a_whole_image_is_mended_out_of_sight_of_the_first(tmp_path):
    with marked_study(tmp_path, TaskKind.CLASSIFY, count=6) as study:
        session = Session(study)
        opened(session, "A", kind=WholeImageEditor).choose(1, "A")
        opened(session, "B", True, WholeImageEditor).choose(2, "B")
        again = opened(session, "B", True, WholeImageEditor)
        assert again.own == {2: PRESENT} and again.is_blind and not again.can_withdraw
        again.choose(1, "B")
        item = study.items.get(1)
        assert (item.rater, item.agreement) == ("A", 1)
