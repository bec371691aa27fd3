"""What one slide teaches the others outlasts its count, and the list follows it."""

import pytest
import shapely
from sqlalchemy import event

from dubito.quantify.nuclei import Verdict
from dubito.scoring.counting_order import counting_order, waiting_fields
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.worklist import refreshed, stored_entries
from dubito.service import images
from dubito.service.cases import assigning, signing, tumour
from dubito.service.cases.memory import loader_of
from dubito.service.cases.worklist import GradualWorklist, entry_of, list_cases
from dubito.service.session import Session
from dubito.study.classes import with_added
from tests.scoring.test_tumour import ACCEPTED, ISLANDS, agreement, opened, painted
from tests.support.tumour import NEST, count_as, study_with_nests


@pytest.fixture
def session(tmp_path):
    with Session(study_with_nests(tmp_path)) as made:
        for slide_id, shape in enumerate((NEST, ISLANDS, ISLANDS), 1):
            count_as(made.study, slide_id, shape)
        yield made


def set_scale(session):
    images.set_scale(session, images.all_images(session), 0.44)


def add_class(session):
    classes = session.study.class_list
    classes.change(with_added(classes.rows, "Stroma"))


@pytest.mark.parametrize("forget", [set_scale, add_class])
def test_a_signed_slide_goes_on_teaching_without_its_count(session, forget):
    study, editor = session.study, painted(session)
    nuclei = editor.current.scored.nuclei()
    editor.correct(nuclei[nuclei["is_inside"] & (nuclei["grade"] > 0)][:12], Verdict.NEGATIVE)
    editor.current.reload()
    signing.sign(session, signing.result_to_sign(editor.current), ACCEPTED)
    signed, lessons = study.results.of(1), SlideLoader(study).lessons.of("")
    forget(session)
    assert not study.detections.stamps()
    count_as(study, 2, ISLANDS)
    assert agreement(opened(session, 2), ISLANDS) > 0.9
    assert lessons.corrections == 12 and study.results.of(1) == signed
    assert SlideLoader(study).lessons.of("").fingerprint == lessons.fingerprint


def test_a_painted_slide_is_counted_again_first_even_if_it_is_left_out(session):
    study = session.study
    opened(session, 3).paint(shapely.Point(560, 200).buffer(60), True)
    assigning.leave_out(session, [3], "folded")
    add_class(session)
    own = waiting_fields(study, study.slides.get(3))
    assert own and set(counting_order(study)[: len(own)]) == set(own)


def listed_as_shown(session, slide_id):
    return entry_of(list_cases(session), slide_id).score == (
        opened(session, slide_id).current.scored.score
    )


def test_a_stroke_that_is_undone_while_the_list_is_mended_leaves_no_score_behind(session):
    study, editor = session.study, painted(session)
    before = entry_of(stored_entries(study, loader_of(session)), 2)
    editor.paint(NEST.buffer(-30), False)
    refreshed(study, loader_of(session), before)
    editor.undo()
    assert listed_as_shown(session, 2)


def test_a_score_from_while_a_file_was_away_is_not_kept(session):
    path = session.study.slides.get(2).image.path
    away = path.rename(path.with_name("away"))
    assert entry_of(list_cases(session), 2).score.basis.stains is None
    away.rename(path)
    assert listed_as_shown(session, 2)


def test_the_slide_in_hand_is_listed_with_no_score_once_nothing_of_it_is_scored(session):
    list_cases(session)
    editor = opened(session, 2)
    editor.paint(shapely.box(0, 0, 768, 768), False)
    gradual = GradualWorklist(session, editor.current)
    assert entry_of(gradual.ranked(gradual.stored()), 2).score.whole.nuclei == 0


def test_the_teachers_are_not_sought_again_for_each_slide(session):
    painted(session)
    asked = []
    with session.study.database.reading() as connection:
        event.listen(connection.engine, "before_cursor_execute", lambda *a: asked.append(a[2]))
    for work, most in ((tumour.propose_tumour, 5), (list_cases, 3)):
        asked.clear()
        work(session)
        assert 0 < sum("cases.strokes IS NOT NULL" in query for query in asked) <= most
