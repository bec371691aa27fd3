"""A box or strip that is drawn on a picture changes only what it covers."""

import cv2
import numpy as np
import pytest
from PIL import Image

from dubito.geometry import Rect
from dubito.images.boxes import find_boxes
from dubito.images.files import open_image
from dubito.images.margins import find_margins
from dubito.images.trimmed import trim_of
from dubito.quantify.nuclei import centroids
from tests.images.test_brightfield import pixels_of
from tests.scoring.test_encodings import padded, sheets_of
from tests.support.ki67 import section
from tests.support.pixel_formats import interleaved
from tests.support.synthetic import save

WHITE, BLACK, GREY, NAVY, YELLOW = (255,) * 3, (0,) * 3, (128,) * 3, (0, 0, 90), (255, 255, 0)
INSET, STRIP = Rect(130, 156, 116, 38), Rect(0, 200, 256, 40)


@pytest.fixture(scope="module")
def rgb():
    return (section("inflamed").pixels[:200, :256] * 0.87).astype(np.uint8)


def with_scale_bar(picture, box, paper, ink, gain=1):
    drawn = np.full((*box.shape, 3), paper, np.uint8)
    drawn[7:12, 8:108] = ink
    cv2.putText(drawn, "50 um", (30, 29), 0, 0.5, ink, 1, cv2.LINE_AA)
    picture = picture.copy()
    picture[box.slices] = drawn.astype(picture.dtype) * gain
    return picture


@pytest.mark.parametrize(
    ("gain", "paper", "ink"), [(1, WHITE, BLACK), (0.6, WHITE, BLACK), (0.4, NAVY, YELLOW)]
)
def test_an_inset_box_changes_no_other_nucleus(tmp_path, rgb, gain, paper, ink):
    plain = (rgb * gain).astype(np.uint8)
    paths = [
        save(tmp_path / "plain.png", plain),
        save(tmp_path / "boxed.png", with_scale_bar(plain, INSET, paper, ink)),
    ]
    found = []
    for scored_slide in sheets_of(tmp_path, paths):
        rows = scored_slide.nuclei()
        beyond = (centroids(rows) - (INSET.x, INSET.y)).min(axis=1)
        found.append(np.bincount(rows["grade"][beyond < -10] > 0).tolist())
    assert found[1] == pytest.approx(found[0], abs=1)
    assert not ((beyond > 0) & (centroids(rows) < (INSET.right, INSET.bottom)).all(axis=1)).any()


@pytest.mark.parametrize(("paper", "ink"), [(GREY, WHITE), (NAVY, YELLOW), (YELLOW, BLACK)])
def test_a_strip_of_any_colour_is_cut_off(tmp_path, rgb, paper, ink):
    picture = with_scale_bar(padded(rgb, 0, bottom=STRIP.height), STRIP, paper, ink)
    assert trim_of(open_image(save(tmp_path / "a.png", picture)), 0).place == Rect(0, 0, 256, 200)


@pytest.mark.parametrize(("paper", "ink"), [(WHITE, BLACK), (BLACK, WHITE)])
def test_a_box_is_found_after_jpeg(tmp_path, rgb, paper, ink):
    Image.fromarray(with_scale_bar(rgb, INSET, paper, ink)).save(tmp_path / "a.jpg", quality=85)
    boxes = find_boxes(pixels_of(tmp_path / "a.jpg"))
    assert boxes[INSET.slices].all()
    assert boxes.sum() <= INSET.grown(4).area


@pytest.mark.parametrize(("paper", "ink"), [(WHITE, BLACK), (BLACK, WHITE), (NAVY, YELLOW)])
@pytest.mark.parametrize("box", [INSET, STRIP])
def test_a_16_bit_box_leaves_a_12_bit_picture_as_it_is(tmp_path, rgb, paper, ink, box):
    rgb = np.vstack([rgb, rgb[: STRIP.height]])
    deep = rgb.astype(np.uint16) * 16 + np.random.default_rng(0).integers(0, 16, rgb.shape, "u2")
    interleaved(tmp_path / "a", with_scale_bar(deep, box, paper, ink, gain=257))
    assert np.array_equal(pixels_of(tmp_path / "a")[: box.y], rgb[: box.y])


@pytest.mark.parametrize(("glass", "fill"), [(225, 255), (225, 0), (255, 0)])
def test_a_scanned_island_of_even_glass_is_no_box(rgb, glass, fill):
    island = padded(rgb[:80, :80], glass, *[40] * 4)
    assert not find_margins([padded(island, fill, *[150] * 4)])[0][190:270, 190:270].any()


@pytest.mark.parametrize("folder", ["ihc-ki67", "ihc-her2", "her2-fields", "glands-glas"])
def test_real_fields_hold_no_boxes(shared_data, folder):
    for path in sorted((shared_data / folder / "images").iterdir())[:5]:
        assert not find_boxes(pixels_of(path)).any()
