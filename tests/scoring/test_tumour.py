"""Tumour that is proposed from strokes and outlines. The counts are made up."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import shapely
from PIL import Image

from dubito.errors import DubitoError
from dubito.exchange.tables import write_table
from dubito.geometry import Rect
from dubito.outlines import fill
from dubito.quantify.nuclei import Verdict, centroids
from dubito.quantify.rois import Region, ScoredRegions
from dubito.quantify.tissue_area import TissueArea
from dubito.reports import case_text, overlays
from dubito.reports.result_text import standing_count
from dubito.service.cases import signing, tumour
from dubito.service.cases.auditing import open_audit
from dubito.service.cases.editing import SlideEditor
from dubito.service.cases.reference_audits import audit_from_table
from dubito.service.cases.signing import Decision, Signature
from dubito.service.cases.worklist import entry_of, list_cases
from dubito.service.session import Session
from tests.benchmarks.data import table_in
from tests.support.tumour import IN_STROMA, IN_TUMOUR, NEST, count_as, study_with_nests

ISLANDS = shapely.Point(560, 200).buffer(130).union(shapely.Point(200, 580).buffer(120))
ACCEPTED = Signature(Decision.ACCEPTED, "signer")


@pytest.fixture(scope="module")
def _nests(tmp_path_factory):
    """The first slide's tumour is all brown, and the second's has no brown at all."""
    with study_with_nests(tmp_path_factory.mktemp("nests")) as study:
        for slide_id, shape, positive in ((1, NEST, 1), (2, ISLANDS, 0), (3, ISLANDS, 0.3)):
            count_as(study, slide_id, shape, positive)
        return study.folder


@pytest.fixture
def folder(_nests, tmp_path):
    return shutil.copytree(_nests.parent, tmp_path / "nests") / "study"


@pytest.fixture
def session(folder):
    with Session.open(folder) as opened:
        yield opened


def opened(session, slide_id):
    editor = SlideEditor(session, "rater")
    editor.current.select(slide_id)
    editor.current.reload()
    return editor


def painted(session):
    editor = opened(session, 1)
    editor.paint(IN_TUMOUR, True)
    editor.paint(IN_STROMA, False)
    return editor


def regions(session, slide_id):
    return opened(session, slide_id).current.scored.regions


def agreement(editor, shape):
    nuclei = editor.current.scored.nuclei()
    return np.mean(nuclei["is_inside"] == shapely.intersects_xy(shape, centroids(nuclei)))


def test_two_strokes_find_the_tumour_of_every_slide_whatever_its_stain(session):
    assert agreement(painted(session), NEST) > 0.93
    negative = opened(session, 2)
    assert agreement(negative, ISLANDS) > 0.93
    (region,) = negative.current.scored.regions
    assert region.is_proposed and len(region.geometry.geoms) == 2
    assert "proposed" in case_text.method(negative.current.scored.score)
    indices = {entry.slide.id: entry.score.whole.index.value for entry in list_cases(session)}
    assert indices == pytest.approx({1: 100, 2: 0, 3: 30}, abs=12)


def test_a_proposal_tints_the_tissue_only_from_far_off(session):
    scored = painted(session).current.scored

    def tinted(downsample):
        middle = NEST.buffer(-100).bounds
        place = Rect.between(*(int(value / downsample) for value in middle))
        return overlays.draw(scored, place, downsample, overlays.Marking(nuclei=False))[..., 3]

    assert tinted(8).all() and not np.median(tinted(4)) and not np.median(tinted(1))


def test_nuclear_and_membrane_stains_are_taught_apart(dubito, folder, _nests):
    dubito("patients", folder, _nests.with_name("3.svs"), "--marker", "HER2")
    with Session.open(folder) as session:
        count_as(session.study, 3, ISLANDS)
        painted(session)
        report, (nuclear,) = tumour.propose_tumour(session), regions(session, 2)
        assert (report.proposed, report.untaught) == (["1.svs", "2.svs"], 1)
        membrane = opened(session, 3)
        assert not membrane.current.scored.regions
        assert not tumour.teaching_state(membrane.current).has_tumour
        membrane.paint(shapely.Point(560, 200).buffer(60), True)
        membrane.paint(IN_TUMOUR, False)
        assert agreement(membrane, ISLANDS) > 0.9
        assert regions(session, 2) == (nuclear,)


def test_a_stroke_wins_where_it_lies_and_is_undone(session):
    painted(session)
    editor, hole, island = opened(session, 3), shapely.box(540, 180, 580, 220), NEST.buffer(-140)
    before = editor.current.scored.regions
    editor.paint(hole, False)
    assert agreement(editor, ISLANDS.difference(hole)) > 0.9
    editor.paint(island, True)
    (region,) = editor.current.scored.regions
    assert region.geometry.intersection(hole).area == pytest.approx(0, abs=1e-6)
    assert region.geometry.intersection(island).area == pytest.approx(island.area)
    editor.undo()
    editor.undo()
    assert editor.current.scored.regions == before


def test_other_tissue_is_left_out_before_there_is_a_model(session):
    editor = opened(session, 1)
    editor.paint(IN_STROMA, False)
    assert agreement(editor, shapely.box(0, 0, 768, 768).difference(IN_STROMA)) == 1
    assert not editor.current.scored.score.basis.tumour_from and not regions(session, 2)


def test_a_proposal_never_teaches_even_once_it_is_signed(session):
    editor = painted(session)
    signing.sign(session, signing.result_to_sign(opened(session, 2).current), ACCEPTED)
    signed = regions(session, 2)
    editor.clear_strokes()
    with pytest.raises(DubitoError, match="nothing to learn"):
        tumour.propose_tumour(session)
    assert not regions(session, 3) and regions(session, 2) == signed and signed[0].is_proposed
    with pytest.raises(DubitoError, match="signed"):
        session.study.tumour.set_strokes(2, editor.strokes.with_stroke(NEST, True))


def test_an_outline_is_never_replaced_and_the_brush_mends_it(session):
    painted(session)
    editor = opened(session, 2)
    editor.add_region(box := shapely.box(0, 0, 300, 300), True)
    editor.paint(shapely.box(200, 0, 300, 300), False)
    editor.paint(shapely.box(0, 300, 100, 400), True)
    (region,) = editor.current.scored.regions
    assert region.is_drawn and region.geometry.area == box.area - 30_000 + 10_000


def test_a_removed_proposal_stays_away(session):
    painted(session)
    editor = opened(session, 2)
    editor.remove_region(editor.current.scored.regions[0].id)
    assert tumour.propose_tumour(session).left_alone == 1 and not regions(session, 2)
    editor.undo()
    assert regions(session, 2)[0].is_proposed


def test_an_amendment_keeps_its_proposal_and_can_be_given_up(session):
    teacher = painted(session)
    signing.sign(session, signing.result_to_sign(opened(session, 3).current), ACCEPTED)
    signed = regions(session, 3)
    teacher.paint(NEST.buffer(-30), False)
    signing.amend(session, 3, "a second look")
    assert regions(session, 3) == signed
    opened(session, 3).paint(IN_STROMA, True)
    assert regions(session, 3) != signed
    signing.give_up_amending(session, 3)
    signing.amend(session, 3, "a third look")
    assert regions(session, 3) == signed and not opened(session, 3).strokes.is_painted


def answer_from(audit, shape, frames):
    """All the tumour is negative."""
    for number in range(frames):
        said = {True: Verdict.NEGATIVE, False: Verdict.IGNORED}
        cells = audit.cells(number)
        marked = [c._replace(verdict=said[shape.intersects(shapely.Point(c[:2]))]) for c in cells]
        audit.answer(number, marked, "rater")


def test_only_what_a_person_rules_out_bounds_an_audit_or_outdates_it(session):
    teacher, hole = painted(session), shapely.box(0, 0, 300, 300)
    opened(session, 3).paint(hole, False)
    audit, (proposed,) = open_audit(session, 3), regions(session, 3)
    assert not any(frame.scored.intersection(hole).area for frame in audit.frames)
    kinds = set()
    for frame in audit.frames:
        is_outside = [not proposed.geometry.intersects(shapely.Point(c[:2])) for c in frame.cells]
        is_crossed = [cell.verdict is Verdict.IGNORED for cell in frame.cells]
        assert is_crossed == [each and not all(is_outside) for each in is_outside]
        kinds.add(frozenset(is_outside))
    assert {frozenset([True]), frozenset([True, False])} <= kinds

    answer_from(audit, ISLANDS, 10)
    progress = partial(session.study.audits.progress, [session.study.slides.get(3)])
    index = progress().index
    teacher.paint(NEST.buffer(-30), False)
    (editor := opened(session, 3)).paint(shapely.box(600, 600, 700, 700), True)
    assert regions(session, 3) != (proposed,)
    assert progress().index == index and open_audit(session, 3).frames == audit.frames
    editor.paint(IN_STROMA, False)
    assert progress().is_outdated
    editor.undo()
    assert progress().index == index


def test_marks_outside_a_proposal_count_and_stroma_there_teaches_nothing(session, tmp_path):
    painted(session)
    rows = [("2.svs", 560, 200, "negative"), ("2.svs", 700, 700, "positive")]
    write_table(tmp_path / "points.csv", ["file", "x", "y", "label"], rows)
    (found,) = audit_from_table(session, tmp_path / "points.csv", frames=500).audits
    assert found.reference_percent == found.index.estimate.value == 50

    answer_from(open_audit(session, 2), proposed := regions(session, 2)[0].geometry, 40)
    signing.sign(session, signing.result_to_sign(opened(session, 2).current), ACCEPTED)
    assert proposed.area and not session.study.corrections.of(2)


@pytest.mark.parametrize("missed", [NEST, shapely.Polygon()])
def test_a_slide_with_no_proposed_tumour_has_an_index_only_if_its_frames_show_some(session, missed):
    painted(session)
    session.study.detections.begin_afresh(3, session.study.versions.active().id)
    count_as(session.study, 3, shapely.Polygon())
    assert not regions(session, 3)[0].geometry.area
    answer_from(open_audit(session, 3), missed, 20)
    entry = entry_of(list_cases(session), 3)
    assert entry.audit.answered == 20
    assert (standing_count(entry) is None) == (entry.score.index is None) == missed.is_empty
    assert not case_text.receptor_scores(entry.score) and not entry.score.awaits_positive


def test_a_partly_counted_slide_is_never_taken_for_counted_and_fields_leave_no_seams(tmp_path):
    with Session(study_with_nests(tmp_path, 1, field_side=96)) as session:
        count_as(session.study, 1, NEST, fields=50)
        editor = painted(session)
        assert editor.current.scored.score.whole.uncounted > 0.2
        assert sum(field.is_waiting for field in editor.current.scored.fields) == 64 - 50
        count_as(session.study, 1, NEST)
        editor.current.reload()
        assert not editor.current.scored.score.whole.uncounted and agreement(editor, NEST) > 0.93
        assert editor.current.scored.regions[0].geometry.geom_type == "Polygon"
        session.study.tumour.set_strokes(1, editor.strokes.with_stroke(ISLANDS, True))
        preview = tumour.preview_of_strokes(editor.current, Rect(0, 0, 400, 400))
        editor.current.reload()
        assert preview.regions[0].geometry.equals(editor.current.scored.regions[0].geometry)


def test_the_command_learns_from_a_mask_and_takes_its_proposals_back(dubito, folder, tmp_path):
    def scores():
        dubito("export", folder, "--format", "scores", "--file-names", "--out", tmp_path / "out")
        rows = sorted(table_in(tmp_path / "out" / "scores.csv"), key=lambda row: row["file"])
        return [(row["tumour_proposed"], int(row["nuclei"])) for row in rows]

    assert "nothing to learn" in dubito("regions", folder, "--propose", status=1).err
    Image.fromarray(mask := fill(NEST, (768, 768)).astype(np.uint8)).save(tmp_path / "1.png")
    dubito("regions", folder, tmp_path / "1.png")
    outlined = scores()
    assert [proposed for proposed, _ in outlined] == ["0"] * 3
    assert outlined[0][1] == pytest.approx(mask.sum() / 24**2, rel=0.05)
    assert "Proposed tumour in 2 slides" in dubito("regions", folder, "--propose").out
    expected = "1", pytest.approx(ISLANDS.area / 24**2, rel=0.25)
    assert scores() == [outlined[0], expected, expected]
    dubito("regions", folder, "--withdraw")
    assert scores() == outlined


def test_thousands_of_islands_are_one_region_and_all_tumour_teaches_nothing(
    dubito, folder, tmp_path
):
    def write(name, shapes, /, **properties):
        features = [
            {"type": "Feature", "geometry": shape.__geo_interface__, "properties": properties}
            for shape in shapes
        ]
        (tmp_path / name).write_text(
            json.dumps({"type": "FeatureCollection", "features": features})
        )
        return tmp_path / name

    dubito("regions", folder, write("3.geojson", [NEST], name="Proposed tumour"), status=1)
    whole = write("1.geojson", [shapely.box(0, 0, 768, 768)])
    assert "0 of other" in dubito("regions", folder, whole, "--propose", status=1).err
    squares = [shapely.box(16 * x, 16 * y, 16 * x + 8, 16 * y + 8) for x, y in np.ndindex(46, 46)]
    assert "1 region" in dubito("regions", folder, write("2.geojson", squares)).out
    with Session.open(folder) as session:
        assert session.study.slides.regions(2)[0].geometry.area == 46**2 * 64


def test_the_fields_of_an_intricate_region_add_up_to_its_tissue():
    rng, bounds = np.random.default_rng(0), Rect(0, 0, 4096, 4096)
    islands = shapely.union_all(shapely.buffer(shapely.points(rng.uniform(0, 4096, (60, 2))), 200))
    mask, pen = np.arange(64) < np.full((64, 1), 40), shapely.box(0, 1000, 4096, 1100)
    region = Region(1, "Tumour", True, islands)
    scored = ScoredRegions([region], bounds, TissueArea(bounds, mask, [pen]))
    area = sum(parts[0].assessed for f in bounds.split(300) if (parts := scored.parts_of(f)))
    expected = islands.intersection(shapely.box(0, 0, 2560, 4096)).difference(pen).area
    assert area == pytest.approx(expected, rel=0.003)
