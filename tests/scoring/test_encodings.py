"""A picture scores alike in every encoding, within any margin, and in or out of the study."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from dubito.exchange.exports.predictions import predict_files
from dubito.exchange.imports.add_images import add_images
from dubito.quantify.nuclei import centroids
from dubito.scoring.field_detector import count_slides
from tests.support.clinical import write_slide
from tests.support.generated_slide import SlideSpec, generate
from tests.support.ki67 import census_of, ki67_study, section, whole
from tests.support.pixel_formats import ENCODINGS, encode
from tests.support.synthetic import label, save


def padded(rgb, fill, top=0, bottom=0, left=0, right=0):
    return np.pad(rgb, ((top, bottom), (left, right), (0, 0)), constant_values=fill)


def sheets_of(folder, paths):
    with ki67_study(folder, []) as study:
        assert not study.catalogue.add(paths).problems
        count_slides(study)
        return [census_of(study, k).scored_slide for k in range(1, len(paths) + 1)]


def scores_of(folder, pictures):
    paths = [encode(folder / f"{k}", rgb, "8", "interleaved") for k, rgb in enumerate(pictures)]
    return [scored_slide.score.whole for scored_slide in sheets_of(folder, paths)]


@pytest.mark.parametrize("seed", range(3))
def test_a_picture_scores_alike_in_every_encoding(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rgb = generate((160, 192), seed, SlideSpec(rng.uniform(0.2, 0.6))).pixels
    rgb = (rgb * rng.uniform(0.7, 0.9) * rng.uniform(1, 1.1, 3)).astype(np.uint8)
    chosen = [("8", "interleaved"), *rng.permutation(ENCODINGS)[:8]]
    paths = [encode(tmp_path / f"{k}", rgb, *how) for k, how in enumerate(chosen)]
    rois = [scored_slide.score.whole for scored_slide in sheets_of(tmp_path, paths)]
    assert 0 < rois[0].positive < rois[0].nuclei
    assert {(roi.nuclei, roi.positive) for roi in rois} == {(rois[0].nuclei, rois[0].positive)}


def test_a_margin_changes_no_count_and_no_area(tmp_path):
    rgb = (section("inflamed").pixels[:200, :256] * (0.85, 0.7, 0.62)).astype(np.uint8)
    plain, *others = scores_of(
        tmp_path,
        [
            rgb,
            padded(rgb, 255, top=3),
            padded(rgb, 255, 11, 40, 93, 5),
            padded(rgb, 240, left=60),
            padded(rgb, 0, right=400),
        ],
    )
    assert 0 < plain.positive < plain.nuclei
    for roi in others:
        assert (roi.nuclei, roi.positive) == (plain.nuclei, plain.positive)
        assert roi.area_px == pytest.approx(plain.area_px, rel=1e-3)


def test_a_white_background_is_no_margin(tmp_path):
    rgb = np.full((200, 200, 3), 255, np.uint8)
    for k, (y, x) in enumerate(np.ndindex(4, 4)):
        cv2.circle(
            rgb, (25 + 50 * x, 25 + 50 * y), 9, (90, 100, 170) if k % 4 else (120, 70, 40), -1
        )
    (roi,) = scores_of(tmp_path, [rgb])
    assert (roi.nuclei, roi.positive) == (16, 4)
    assert 150**2 < roi.area_px < 175**2  # The glass around the nuclei is no tissue.


def test_a_strip_beside_white_glass_changes_no_count_and_adds_no_area(tmp_path):
    rgb = (section("inflamed").pixels[:256, :256] * 1.12).clip(0, 255).astype(np.uint8)
    cv2.circle(rgb, (255, 100), 60, (255, 255, 255), -1)
    plain, other = scores_of(tmp_path, [rgb, padded(rgb, 255, left=21, right=90)])
    assert (other.nuclei, other.positive) == (plain.nuclei, plain.positive)
    for roi in (plain, other):  # So narrow a bay of glass may count as tissue.
        assert 256**2 - np.pi * 60**2 / 2 < roi.area_px <= 256**2


@pytest.mark.parametrize("fill", [0, 255])
def test_an_unscanned_corner_leaves_the_other_nuclei_as_they_are(tmp_path, fill):
    rgb = (section("inflamed").pixels[:384, :384] * (0.85, 0.7, 0.62)).astype(np.uint8)
    cut = rgb.copy()
    cut[:200, :200] = fill
    pictures = rgb, padded(cut, fill, 77, 0, 300)
    paths = [write_slide(tmp_path / f"{k}.svs", pixels) for k, pixels in enumerate(pictures)]
    found = []
    for scored_slide, corner in zip(sheets_of(tmp_path, paths), ((0, 0), (300, 77)), strict=True):
        rows = scored_slide.nuclei()
        away = (centroids(rows) - corner).max(axis=1)
        found.append(np.bincount(rows["grade"][away > 215] > 0).tolist())
    assert found[0] == found[1]
    assert away.min() > 199


def test_a_label_is_counted_in_its_place_beside_a_margin(tmp_path):
    rgb = padded(section("low").pixels[:200, :200], 255, top=37, left=90)
    classes = np.zeros(rgb.shape[:2], np.int16)
    classes[100:110, 150:160] = 1
    with ki67_study(tmp_path, []) as study:
        study.catalogue.add([encode(tmp_path / "a", rgb, "8", "interleaved")])
        label(study, 1, classes)
        count_slides(study)
        assert whole(study, 1)[0] == 1
        assert centroids(census_of(study, 1).scored_slide.nuclei()).tolist() == [[155, 105]]


def test_a_margin_changes_nothing_on_a_real_field(tmp_path, shared_data):
    rgb = np.asarray(Image.open(shared_data / "ihc-ki67/full/images/caseA_f28.jpg"))[:512, :512]
    rois = scores_of(tmp_path, [rgb, padded(rgb, 255, right=100), padded(rgb, 255, 31, 0, 250)])
    assert len({(roi.nuclei, roi.positive) for roi in rois}) == 1


@pytest.mark.parametrize("is_slide", [False, True])
def test_predicting_gives_the_same_before_and_after_adding(tmp_path, is_slide):
    rgb = cv2.resize(section("near").pixels[:200, :200], None, fx=4, fy=4)
    path = (
        write_slide(tmp_path / "a.svs", rgb, 0.125) if is_slide else save(tmp_path / "a.png", rgb)
    )
    with ki67_study(tmp_path, [], ["Nucleus"]) as study:
        predict_files(study, [path], tmp_path / "before")
        add_images(study, [path])
        assert study.catalogue.images()[0].downsample > 1
        predict_files(study, [path], tmp_path / "after")
    before, after = (tifffile.imread(tmp_path / k / "objects/a.tif") for k in ("before", "after"))
    assert np.array_equal(before, after)
