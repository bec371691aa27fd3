import pytest
import shapely

from dubito.errors import DubitoError
from dubito.service.cases import signing
from dubito.service.cases.editing import SlideEditor
from dubito.service.cases.referrals import refer
from dubito.service.cases.signing import Decision, Signature
from dubito.service.cases.worklist import ReviewPriority, list_cases
from dubito.service.session import Session
from tests.support.ki67 import section, truth

ACCEPTED = Signature(Decision.ACCEPTED, "signer")


@pytest.fixture
def session(counted_folder):
    with Session.open(counted_folder) as opened:
        yield opened


def open_case(session, slide_id, rater):
    """Load a case on this thread. Open it again after it has been signed or amended."""
    editor = SlideEditor(session, rater)
    editor.current.select(slide_id)
    editor.current.reload()
    return editor


def counts(editor):
    whole = editor.current.scored.score.whole
    return whole.nuclei, whole.positive


def flip_a_negative(editor):
    cells = section("low").cells
    editor.flip(editor.current.scored.nucleus_at(*cells[cells[:, 2] == 1][100, :2]))


def sign(session, editor, signature=ACCEPTED):
    signing.sign(session, signing.result_to_sign(editor.current), signature)


def test_each_change_is_stored_scored_and_undone(session):
    editor = open_case(session, 1, "rater")
    total, positive = truth("low")
    flip_a_negative(editor)
    editor.add_nucleus(editor.outline_nucleus(762, 4))
    assert counts(editor) == counts(open_case(session, 1, "other")) == (total + 1, positive + 1)
    editor.ignore_within(shapely.box(0, 0, 60, 60))
    assert counts(editor)[0] < total
    while editor.can_undo:
        editor.undo()
    assert counts(editor) == counts(open_case(session, 1, "other")) == (total, positive)
    editor.redo()
    editor.redo()
    assert counts(editor) == (total + 1, positive + 1) and editor.can_redo


def test_regions_are_scored_at_once_and_a_refusal_leaves_no_step(session):
    editor = open_case(session, 2, "rater")
    with pytest.raises(DubitoError, match="Exclude so large an area"):
        editor.ignore_within(shapely.box(0, 0, 1024, 768))
    assert not editor.can_undo
    editor.add_region(shapely.box(100, 100, 700, 600), includes=True)
    editor.cut_hole(shapely.box(200, 200, 300, 300), includes=True)
    assert editor.current.scored.score.whole.area_px == pytest.approx(290_000)
    with pytest.raises(DubitoError, match="outside the regions"):
        editor.outline_nucleus(250, 250)
    editor.undo()
    assert editor.current.scored.score.whole.area_px == pytest.approx(300_000)


def test_a_signed_case_changes_only_by_an_amendment(session):
    with pytest.raises(DubitoError, match="not been signed"):
        signing.amend(session, 1, "too early")
    editor = open_case(session, 1, "rater")
    sign(session, editor)
    with pytest.raises(DubitoError, match=r"not saved.*is signed"):
        flip_a_negative(editor)

    signing.amend(session, 1, "a second look")
    flip_a_negative(open_case(session, 1, "rater"))
    signing.give_up_amending(session, 1)
    assert open_case(session, 1, "rater").current.is_signed

    signing.amend(session, 1, "by eye")
    editor = open_case(session, 1, "rater")
    assert counts(editor) == truth("low")
    assert "It replaces the signed result" in signing.result_to_sign(editor.current).caveats[-1]
    sign(session, editor, Signature(Decision.OVERRIDDEN, "signer", "edge", 7))
    first, second = open_case(session, 1, "rater").current.results
    assert (second.index, second.amends_id, second.amended) == (7, first.id, "by eye")


def test_a_referred_case_comes_first_with_its_question(session):
    refer(session, 3, "rater", " ")
    first = list_cases(session)[0]
    assert (first.slide.id, first.priority) == (3, ReviewPriority.REFERRED)
    assert first.slide.question == "rater: Please have a look."
