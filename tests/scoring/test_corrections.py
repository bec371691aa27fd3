from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from scipy.spatial import KDTree

from dubito.errors import DubitoError
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.corrected_nuclei import corrected_nuclei
from dubito.prediction.inputs import open_image
from dubito.quantify.corrections import teaching
from dubito.quantify.nuclei import Verdict, centroids
from dubito.quantify.stains import Stains
from dubito.scoring.field_detector import count_slides
from dubito.scoring.manual_nucleus import nucleus_at, outlined
from dubito.service.cases.editing import SlideEditor
from dubito.service.session import Session
from dubito.steps import finish
from tests.support.ki67 import census_of, correct, lymphocytes, section, truth, whole
from tests.support.synthetic import label


@pytest.fixture
def editor(counted_folder):
    with Session.open(counted_folder) as session:
        editor = SlideEditor(session, "test")
        editor.current.select(2)
        editor.current.reload()
        yield editor


def redraw(editor, points, splits):
    editor.redraw(editor.outline_redrawn(shapely.LineString(points), splits))


def counts(editor):
    score = editor.current.scored.score.whole
    return score.nuclei, score.positive


def nearest_unlike_pair(rows):
    """A positive and a negative nucleus."""
    positive, negative = rows[rows["grade"] > 0], rows[rows["grade"] == 0]
    gaps, nearest = KDTree(centroids(negative)).query(centroids(positive))
    return centroids(positive)[gaps.argmin()], centroids(negative)[nearest[gaps.argmin()]]


def test_a_merge_and_a_split_are_one_step_each_and_survive_a_recount(editor):
    study, (total, positive) = editor.current.session.study, truth("near")
    brown, blue = nearest_unlike_pair(editor.current.scored.nuclei())
    redraw(editor, [brown, blue], splits=False)
    assert counts(editor)[0] == total - 1
    merged = editor.current.scored.nucleus_at(*brown)
    assert merged["x"] == editor.current.scored.nucleus_at(*blue)["x"]
    editor.flip(merged)

    across = (blue - brown)[::-1] * (1, -1)
    redraw(editor, [(brown + blue) / 2 - across / 8, (brown + blue) / 2 + across / 8], splits=True)
    grades = [editor.current.scored.nucleus_at(*xy)["grade"][0] for xy in (brown, blue)]
    assert grades[0] > 0 == grades[1] and counts(editor) == (total, positive)
    assert not teaching(study.corrections.of(2)), "The flip was of a nucleus that is no more."
    editor.undo()
    assert counts(editor)[0] == total - 1
    editor.redo()
    editor.flip(editor.current.scored.nucleus_at(*blue))
    assert counts(editor) == (total, positive + 1)

    study.detections.begin_afresh(2, 1)
    count_slides(study)
    assert whole(study, 2) == (total, positive + 1)


def test_a_nucleus_is_split_across_the_border_of_two_fields(editor):
    scored, total = editor.current.scored, truth("near")[0]
    border, rows = min(f.level0.right for f in scored.fields), scored.nuclei()
    x, y = centroids(rows)[abs(rows["x"] - border).argmin()]
    redraw(editor, [(x, y - 3), (x, y + 3)], splits=True)
    left, right = (editor.current.scored.nucleus_at(x + side, y) for side in (-3, 3))
    assert left["x"] < border < right["x"] and counts(editor)[0] == total + 1
    for part in (left, right):
        editor.correct(part, Verdict.IGNORED)
    assert counts(editor)[0] == total - 1 == len(editor.current.scored.nuclei()) - 2


def test_a_stroke_that_can_do_nothing_says_why(editor):
    first = centroids(editor.current.scored.nuclei())[0]
    with pytest.raises(DubitoError, match="right across"):
        redraw(editor, [(-90, -90), (-80, -80)], splits=True)
    with pytest.raises(DubitoError, match="into the other"):
        redraw(editor, [first, first + 1], splits=False)
    assert not editor.can_undo


@pytest.mark.parametrize("aside", [0, 6, 10])
def test_a_click_on_or_just_beside_a_pale_positive_measures_only_that(aside):
    stains, amounts = Stains(), np.zeros((96, 96, 2), np.float32)
    amounts[:, :34, 0] = 0.25
    cv2.circle(amounts, (48, 48), 8, (0.05, 0.26), -1)
    cv2.circle(amounts, (75, 20), 9, (0.7, 0), -1)
    pixels = 255 * 10 ** -(amounts @ np.array([stains.haematoxylin, stains.dab]))
    image = ScaledImage(open_image(pixels.astype(np.uint8)), 0, 1)
    (known,) = outlined(image, [shapely.Point(75.5, 20.5).buffer(9)])
    added = nucleus_at(image, 48.5 + aside, 48.5, known)
    assert stains.amounts(added["density"])[0, 1] == pytest.approx(0.26, abs=0.01)
    assert centroids(added)[0] == pytest.approx((48.5, 48.5), abs=1)


def taught_by_another_slide(study):
    """Slide 2's faintest positives are called negative, which slide 3 then shows."""
    study.protocols.set("", replace(study.protocols.of(""), thresholds=(0.2, 0.4, 0.6)))
    before, rows = whole(study, 3), census_of(study, 2).scored_slide.nuclei()
    rows = rows[rows["grade"] > 0]
    correct(study, 2, centroids(rows[np.argsort(rows["stains"][:, 1])[:20]]), Verdict.NEGATIVE)
    assert whole(study, 3)[1] < before[1]
    return before, whole(study, 3)


def test_setting_one_slides_scale_leaves_what_it_taught_the_others(counted):
    taught_by_another_slide(counted)
    correct(counted, 3, lymphocytes("inflamed")[:10], Verdict.IGNORED)
    taught = census_of(counted, 1).inputs.grading
    counted.tiler.set_scale([counted.slides.get(k).image for k in (2, 3)], 0.25)
    assert counted.slides.get(2).stains is None and counted.slides.get(2).image.downsample == 2
    after = census_of(counted, 1).inputs.grading
    assert np.array_equal(after.on_positive.weights, taught.on_positive.weights)
    assert np.array_equal(after.on_counting.weights, taught.on_counting.weights)


def test_corrections_teach_only_their_own_marker(counted):
    untaught, taught = taught_by_another_slide(counted)
    for marker in ("Ki-67", "ER"):
        counted.protocols.set(marker, counted.protocols.of(""))
    counted.slides.assign(2, "a", "Ki-67")
    counted.slides.assign(3, "a", "ER")
    assert whole(counted, 3) == untaught
    counted.slides.assign(3, "b", "Ki-67")
    assert whole(counted, 3) == taught


def test_corrections_do_not_train_a_network_that_grades_another_marker(counted):
    config = SegmenterConfig.from_stored(counted.versions.active().config)
    config = replace(config, class_ids=[0, 1, 2])
    correct(counted, 1, section("low").cells[:1, :2], Verdict.POSITIVE)
    first = counted.items.of_image(2)[0]
    label(counted, first.id, section("near").classes[first.level0.slices])
    assert finish(corrected_nuclei(counted, config)) is not None
    counted.slides.assign(2, "a", "ER")
    assert finish(corrected_nuclei(counted, config)) is None
