from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dubito.errors import DubitoError
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.corrected_nuclei import corrected_nuclei
from dubito.quantify.nuclei import Verdict, centroids
from dubito.quantify.protocol import ScoringProtocol
from dubito.quantify.rois import Region
from dubito.quantify.slide_scorer import SlideScorer
from dubito.reports.case_text import caveats
from dubito.scoring import detection
from dubito.scoring.counting_order import counting_order
from dubito.scoring.field_detector import count_slides
from dubito.scoring.manual_nucleus import nucleus_at
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.worklist import ReviewPriority, worklist
from dubito.service.create import create_study
from dubito.steps import finish
from dubito.study.cases.signed_results import Decision, Signature
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from dubito.study.study import Study
from tests.support.clinical import write_slide
from tests.support.ki67 import census_of, correct, ki67_study, lymphocytes, section, truth, whole
from tests.support.synthetic import label
from tests.support.training import learn

ACCEPTED = Signature(Decision.ACCEPTED, "signer")


def label_all(study, classes):
    for item in study.items.of_image(1):
        label(study, item.id, classes[item.level0.slices])


def test_the_first_result_needs_no_label(counted):
    assert [whole(counted, k) for k in (1, 2)] == [truth("low"), truth("near")]


@pytest.mark.parametrize(("field_side", "tile"), [(200, 640), (333, 128), (2048, 300)])
def test_the_count_does_not_depend_on_tiles_or_fields(
    counted, tmp_path, monkeypatch, field_side, tile
):
    monkeypatch.setattr(detection, "TILE", tile)
    with ki67_study(tmp_path, ["near"], field_side=field_side) as study:
        count_slides(study)
        ours, theirs = (
            np.sort(c.scored_slide.nuclei(), order=["y", "x"])
            for c in (census_of(study, 1), census_of(counted, 2))
        )
    assert len(ours) == truth("near")[0]
    assert np.allclose(centroids(ours), centroids(theirs), atol=0.1)
    assert np.array_equal(ours["grade"] > 0, theirs["grade"] > 0)


@pytest.mark.parametrize("finer", [1, 2])
def test_regions_and_sizes_are_right_at_two_scales(tmp_path, finer):
    pixels = section("low").pixels.repeat(finer, 0).repeat(finer, 1)
    ring = shapely.box(100, 100, 700, 600).difference(shapely.box(200, 200, 300, 300))
    shapes = ring, shapely.box(600, 0, 900, 900), shapely.box(100, 100, 150, 600)
    regions = [
        Region(k, f"r{k}", k != 2, shapely.transform(shape, lambda xy: xy * finer))
        for k, shape in enumerate(shapes, 1)
    ]
    with create_study(tmp_path / "s", [], Settings(), preset_named("ihc-nuclei")) as study:
        study.catalogue.add([write_slide(tmp_path / "a.svs", pixels, 0.5 / finer)])
        study.slides.set_regions(1, regions)
        count_slides(study)
        scored_slide = census_of(study, 1).scored_slide
    score, scored = scored_slide.score, ring.difference(shapes[1])
    assert score.mm2(score.whole.area_px) == pytest.approx(240_000 * 0.25e-6)
    assert score.mm2(score.regions[1].area_px) == pytest.approx(25_000 * 0.25e-6)
    inside = truth("low", lambda x, y: shapely.contains_xy(scored, x, y))[0]
    assert score.whole.nuclei == pytest.approx(inside, abs=2)
    assert score.whole.estimates["density"].value == pytest.approx(score.whole.nuclei / 0.06)
    drawn = np.bincount(section("low").objects.ravel())[1:].mean()
    found = scored_slide.nuclei()["area"].mean() / finer**2
    assert 0 < np.sqrt(found / np.pi) - np.sqrt(drawn / np.pi) < 1, "Outlines take in the rim."


@pytest.mark.parametrize("mpp", [2, 1])
def test_areas_of_tissue_classes_are_right_at_two_scales(tmp_path, mpp):
    classes = np.ones((600, 600), np.int16)
    classes[:, 200:] = 2
    classes = classes.repeat(2 // mpp, 0).repeat(2 // mpp, 1)
    pixels = np.array([(0, 0, 0), (120, 60, 150), (230, 150, 190)], np.uint8)[classes]
    with create_study(
        tmp_path / "s", [], Settings(field_side=256), preset_named("tissue")
    ) as study:
        study.catalogue.add([write_slide(tmp_path / "a.svs", pixels, mpp)])
        with pytest.raises(DubitoError, match="no model yet"):
            count_slides(study)
        label_all(study, classes)
        learn(study)
        study.slides.set_regions(
            1, [Region(1, "half", True, shapely.box(0, 0, 600 / mpp, 600 / mpp))]
        )
        count_slides(study)
        scored_slide = census_of(study, 1).scored_slide
        study.results.sign(1, scored_slide, ACCEPTED, ())
        signed = SlideLoader(study).scored_slide(study.slides.get(1))
    assert [scored_slide.score.mm2(a) for a in scored_slide.score.whole.amounts] == pytest.approx(
        [0, 0.24, 0.12]
    )
    assert scored_slide.score.whole.estimates["1"].value == pytest.approx(200 / 3)
    assert [f.areas and f.areas.raster().sum() for f in signed.fields] == [
        f.areas and f.areas.raster().sum() for f in scored_slide.fields
    ]


def test_labels_count_in_place_of_the_model_and_once_across_borders(tmp_path):
    swapped = np.array([0, 2, 1], np.int16)[section("low").classes]
    total, positive = truth("low")
    with ki67_study(tmp_path, ["low"], field_side=256) as study:
        count_slides(study)
        middle = study.items.of_image(1)[4]
        label(study, middle.id, swapped[middle.level0.slices])
        count_slides(study)
        assert whole(study, 1)[0] == total and whole(study, 1)[1] > positive + 50
        label_all(study, swapped)
        count_slides(study)
        assert whole(study, 1) == (total, total - positive)


def test_counting_stops_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("dubito.scoring.counting_order.BLOCK_SIDE", 1)
    monkeypatch.setattr("dubito.cluster.workers.MAX_SHARD_UNITS", 1)
    monkeypatch.setattr("dubito.cluster.threads.MAX_THREADS", 1)
    with ki67_study(tmp_path, ["low"], field_side=256) as study:
        count_slides(study, lambda done, total: done < 3)
        score = census_of(study, 1).scored_slide.score
    assert "of the area is not counted" in caveats(score)[0] and "Too few" in caveats(score)[1]
    with Study(study.folder) as study:
        assert len(counting_order(study)) == 6
        count_slides(study)
        assert whole(study, 1) == truth("low")


def test_corrections_survive_a_count_by_another_version(counted):
    total, positive = truth("low")
    made = section("low")
    negatives = made.cells[made.cells[:, 2] == 1, :2]
    correct(counted, 1, negatives[:2], Verdict.POSITIVE)
    correct(counted, 1, negatives[1:3], Verdict.IGNORED)
    scorer, item = census_of(counted, 1), counted.items.first_of(1, 0)
    added = nucleus_at(counted.image_of(item), 762, 4, scorer.scored_slide.nuclei())
    counted.corrections.add(1, [scorer.correction(added, Verdict.POSITIVE)], "test")
    assert whole(counted, 1) == (total - 1, positive + 2)

    config = SegmenterConfig.from_stored(counted.versions.active().config)
    target = finish(corrected_nuclei(counted, replace(config, class_ids=[0, 1, 2]))).target
    assert set(np.unique(target)) == {-2, 0, 2} and (target >= 0).mean() < 0.05

    first = counted.items.of_image(2)[0]
    label(counted, first.id, section("near").classes[first.level0.slices])
    learn(counted)
    count_slides(counted)
    assert counted.slides.get(1).version_id == 2
    assert whole(counted, 1) == (total - 1, positive + 2)


def test_a_few_lymphocytes_teach_that_the_others_do_not_count(counted):
    total, positive = truth("inflamed")
    others = lymphocytes("inflamed")
    correct(counted, 3, others[:4], Verdict.IGNORED)
    assert whole(counted, 3) == (total - 4, positive)
    correct(counted, 3, others[4:10], Verdict.IGNORED)
    left, still_positive = whole(counted, 3)
    assert 0 <= left - (total - len(others)) < 0.15 * len(others) and still_positive == positive
    assert whole(counted, 1) == truth("low")
    counted.protocols.set("", ScoringProtocol(learns=False))
    assert whole(counted, 3) == (total - 10, positive)


@pytest.mark.parametrize("chosen", [np.s_[::15], np.s_[100:150]])
def test_corrections_with_nothing_in_common_teach_next_to_nothing(counted, chosen):
    correct(counted, 1, section("low").cells[chosen, :2], Verdict.IGNORED)
    assert len(census_of(counted, 2).scored_slide.doubtful()) < 40
    assert whole(counted, 2) == pytest.approx(truth("near"), abs=3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from(list(Verdict)[1:])), max_size=8))
def test_a_census_kept_up_is_one_made_afresh(counted, said):
    counted.slides.place_hotspot(2, centre := (500.0, 400.0))
    scorer = census_of(counted, 2)
    rows = scorer.scored_slide.nuclei()[::90]
    for number, verdict in said:
        made = scorer.correction(rows[number : number + 1], verdict)
        scorer = SlideScorer(scorer.inputs, (*scorer.corrections, made), centre, scorer)
    assert (
        scorer.scored_slide.score
        == SlideScorer(scorer.inputs, scorer.corrections, centre).scored_slide.score
    )


def test_the_hotspot_is_the_hottest_circle_and_can_be_moved(counted, monkeypatch):
    monkeypatch.setattr("dubito.quantify.protocol.MIN_HOTSPOT_NUCLEI", 60)
    counted.protocols.set("", ScoringProtocol(hotspot_nuclei=60))
    scored_slide = census_of(counted, 2).scored_slide
    xy, positive = centroids(scored_slide.nuclei()), scored_slide.nuclei()["grade"] > 0
    nearest = np.linalg.norm(xy[:, None] - xy, axis=2).argsort(1)[:, :60]
    assert (scored_slide.score.hotspot.nuclei, scored_slide.score.hotspot.positive) == (
        60,
        positive[nearest].sum(1).max(),
    )
    counted.slides.place_hotspot(2, (100, 700))
    moved = census_of(counted, 2).scored_slide.score.hotspot
    assert moved.positive == positive[np.hypot(*(xy - (100, 700)).T).argsort()[:60]].sum()


def test_thresholds_and_locked_stains_need_no_new_count(counted):
    counted.slides.set_thresholds(2, (1.5, 1.6, 1.7))
    assert whole(counted, 2)[1] == 0 and whole(counted, 1) == truth("low")
    swapped = {"haematoxylin": [0.27, 0.57, 0.78], "dab": [0.65, 0.7, 0.29]}
    counted.protocols.set("", ScoringProtocol(locked_stains=swapped))
    assert whole(counted, 1)[1] > 0.9 * truth("low")[0]


def test_the_least_confident_counts_come_first_and_signed_ones_last(counted):
    counted.protocols.set("", ScoringProtocol(cut_offs=(15,)))
    first, second, third = (entry.score.dhc for entry in worklist(counted))
    assert first < second < third
    before = census_of(counted, 1).scored_slide
    counted.results.sign(1, before, Signature(Decision.OVERRIDDEN, "signer", "edge", 7), (20,))
    listed = worklist(counted)
    assert [e.priority for e in listed] == [
        ReviewPriority.UNCHECKED,
        ReviewPriority.UNCHECKED,
        ReviewPriority.SIGNED,
    ]
    assert listed[1].score.index.interval is None


def test_nothing_changes_a_signed_result(counted):
    counted.slides.set_regions(1, [Region(1, "Tumour", True, shapely.box(0, 0, 500, 700))])
    scored_slide = census_of(counted, 1).scored_slide
    counted.results.sign(1, scored_slide, ACCEPTED, (20,))
    with pytest.raises(DubitoError, match="is signed"):
        correct(counted, 1, section("low").cells[0, :2], Verdict.IGNORED)
    with pytest.raises(DubitoError, match="is signed"):
        counted.results.sign(1, scored_slide, ACCEPTED, ())
    counted.protocols.set("", ScoringProtocol(thresholds=(0.01, 0.02, 0.03)))
    label_all(counted, section("low").classes.clip(0, 1) * 2)
    learn(counted)
    counted.tiler.set_scale([counted.slides.get(1).image], 0.25)
    assert counted.links.remove([counted.slides.get(1).image])
    frozen = SlideLoader(counted).scored_slide(counted.slides.get(1))
    assert (frozen.score, frozen.regions) == (scored_slide.score, scored_slide.regions)
    assert frozen.nuclei().tobytes() == scored_slide.nuclei().tobytes()

    with pytest.raises(DubitoError, match="needs a reason"):
        counted.slides.amend(1, " ", ())
    counted.slides.amend(1, "wrong region", scored_slide.score.basis.thresholds)
    assert counted.slides.get(1).thresholds == scored_slide.score.basis.thresholds
    counted.results.sign(
        1, scored_slide, Signature(Decision.NOT_ASSESSABLE, "other", "crushed"), ()
    )
    first, second = counted.results.of(1)
    assert (second.amends_id, second.amended, second.index) == (first.id, "wrong region", None)
    assert first.score == scored_slide.score and counted.slides.get(1).is_signed


def test_an_amendment_that_is_given_up_leaves_nothing_behind(counted):
    correct(counted, 1, section("low").cells[0, :2], Verdict.IGNORED)
    scored_slide = census_of(counted, 1).scored_slide
    counted.results.sign(1, scored_slide, ACCEPTED, ())
    counted.slides.amend(1, "try", scored_slide.score.basis.thresholds)
    correct(counted, 1, section("low").cells[1:9, :2], Verdict.POSITIVE)
    counted.slides.set_regions(1, [Region(1, "Region", True, shapely.box(0, 0, 300, 300))])
    counted.slides.place_hotspot(1, (5, 5))
    counted.slides.give_up_amending(1, scored_slide.regions)
    assert (
        counted.slides.get(1).is_signed
        and census_of(counted, 1).scored_slide.score == scored_slide.score
    )


def test_the_area_is_the_tissue_with_its_pale_stroma_and_without_glass(counted, tmp_path):
    assert census_of(counted, 2).scored_slide.score.whole.area_px == pytest.approx(
        768 * 1024, rel=0.04
    )
    pixels = np.full((1500, 1500, 3), 243, np.uint8)
    pixels[100:868, 200:968] = section("low").pixels
    with ki67_study(tmp_path / "glass", []) as study:
        study.catalogue.add([write_slide(tmp_path / "glass.svs", pixels)])
        count_slides(study)
        areas = [census_of(study, 1).scored_slide.score.whole.area_px]
        for includes, box in ((False, (200, 100, 584, 868)), (True, (0, 0, 1400, 1400))):
            study.slides.set_regions(1, [Region(1, "r", includes, shapely.box(*box))])
            count_slides(study)
            areas.append(census_of(study, 1).scored_slide.score.whole.area_px)
    assert areas == pytest.approx([768**2, 768**2 / 2, 768**2], rel=0.04)
