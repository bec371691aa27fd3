"""Neither the range that a picture fills nor what is drawn around it changes what it shows."""

import cv2
import numpy as np
import pytest
import tifffile

from dubito.geometry import Rect
from dubito.images.display import usual_window
from dubito.images.files import open_image
from dubito.images.readers.packed import write_packed
from dubito.images.trimmed import trim_of
from tests.images.test_brightfield import pixels_of
from tests.scoring.test_encodings import padded, scores_of
from tests.support.clinical import stained
from tests.support.ki67 import section
from tests.support.pixel_formats import interleaved, ome
from tests.support.synthetic import save


@pytest.fixture(scope="module")
def rgb():
    return (section("inflamed").pixels[:200, :256] * 0.87).astype(np.uint8)


@pytest.mark.parametrize(
    ("gain", "dtype"),
    [(7, "u2"), (19, "u2"), (90.3, "u2"), (190, "u2"), (0.39, "f4"), (2e-3, "f4")],
)
def test_eight_bits_come_back_from_any_range(tmp_path, rgb, gain, dtype):
    interleaved(tmp_path / "a", (rgb * float(gain) + (dtype == "u2") / 2).astype(dtype))
    assert np.array_equal(pixels_of(tmp_path / "a"), rgb)


@pytest.mark.parametrize("gain", [23, 110])
def test_deep_colour_that_fills_little_of_its_range_goes_by_its_own_white(tmp_path, rgb, gain):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, rgb.shape)
    interleaved(tmp_path / "a", ((rgb + noise).clip(0) * gain).astype(np.uint16))
    assert abs(pixels_of(tmp_path / "a").astype(int) - rgb).max() <= 5


def test_a_dim_picture_scores_as_a_bright_one(tmp_path, rgb):
    plain, *others = scores_of(tmp_path, [(rgb * k).astype(np.uint8) for k in (1, 0.6, 0.35)])
    for roi in others:
        assert (roi.nuclei, roi.positive) == pytest.approx((plain.nuclei, plain.positive), abs=2)


@pytest.mark.parametrize(
    "said",
    [
        {"IlluminationType": ["Epifluorescence"] * 3},
        {"ContrastMethod": ["Fluorescence"] * 3},
        {"EmissionWavelength": [460, 525, 610], "Name": ["Blue", "Green", "Red"]},
        {"Name": ["Nuclei", "SMA", "Collagen"]},
        {"Name": ["CD3", "CD8", "CD20"]},
    ],
)
def test_what_is_said_to_be_fluorescence_is_never_colour(tmp_path, rgb, said):
    options = {"ome": True, "photometric": "minisblack"}
    planes = np.moveaxis(rgb, 2, 0)
    tifffile.imwrite(tmp_path / "a", planes, metadata={"axes": "CYX", "Channel": said}, **options)
    write_packed(open_image(tmp_path / "a"), tmp_path / "packed", lambda: None)
    assert not any(open_image(tmp_path / name).info.photograph for name in ("a", "packed"))


def test_a_dark_glow_is_fluorescence_and_even_eosin_is_colour(tmp_path):
    random = np.random.default_rng(0)
    shared, own = random.uniform(-1, 1, (96, 96, 1)), random.uniform(-1, 1, (96, 96, 3))
    ome(tmp_path / "glow", (15 + 10 * shared + 4 * own).astype(np.uint8))
    ome(tmp_path / "eosin", ((150, 90, 130) + 16 * shared + 22 * own).astype(np.uint8))
    ome(tmp_path / "numbered", stained((64, 64))[0], ["Kanal 1", "Kanal 2", "Kanal 3"])
    found = [open_image(tmp_path / name).info.photograph for name in ("glow", "eosin", "numbered")]
    assert found == [False, True, True]


@pytest.mark.parametrize(
    ("paper", "ink"), [(255, (0, 0, 0)), (255, (255, 0, 0)), (0, (255, 255, 255)), (242, (0, 0, 0))]
)
@pytest.mark.parametrize("frame", [0, 1, 5])
def test_a_strip_with_a_scale_bar_is_a_margin_and_so_is_a_frame(tmp_path, rgb, paper, ink, frame):
    picture = padded(rgb, paper, bottom=48)
    cv2.putText(picture, "20 um", (30, 222), 0, 0.6, ink, 2, cv2.LINE_AA)
    picture[230:236, 20:180] = ink
    path = save(tmp_path / "a.png", padded(picture, 120, *[frame] * 4))
    assert trim_of(open_image(path), 0).place == Rect(frame, frame, 256, 200)


@pytest.mark.parametrize(
    ("fill", "dtype"), [(-9999, "f4"), (-3.4e38, "f4"), (1e20, "f4"), (-32768, "i2"), (-1, "f4")]
)
def test_a_value_for_no_data_is_left_out_of_the_window(tmp_path, fill, dtype):
    values = np.random.default_rng(0).normal(400, 10, (96, 96)).astype(dtype)
    values[:, :40] = fill
    stated = [(42113, "s", 0, "-1", True)] if fill == -1 else []
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=stated)
    window = usual_window(open_image(tmp_path / "a.tif"), 0)
    assert 350 < window.low < window.high < 450
