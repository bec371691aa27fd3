import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import separate_stains

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.quantify import receptors, scores
from dubito.quantify.nuclei import PASSES, measure, outlines, perimeters
from dubito.quantify.protocol import typed_numbers
from dubito.quantify.stain_estimation import estimate
from dubito.quantify.stains import Stain, Stains, StainView, density
from tests.support.ki67 import section


@pytest.mark.parametrize(
    ("grades", "index", "h_score", "allred"),
    [
        ((100, 0, 0, 0), 0, 0, (0, 0)),
        ((995, 0, 0, 5), 0.5, 1.5, None),
        ((99, 1, 0, 0), 1, 1, (2, 1)),
        ((90, 10, 0, 0), 10, 10, (2, 1)),
        ((2, 0, 1, 0), 100 / 3, 200 / 3, (3, 2)),
        ((1, 1, 1, 0), 200 / 3, 100, (4, 2)),
        ((10, 20, 30, 40), 90, 200, (5, 2)),
        ((0, 0, 0, 9), 100, 300, (5, 3)),
    ],
)
def test_scores_by_hand(grades, index, h_score, allred):
    found = scores.of_nuclei(np.array(grades), 0.5, True)
    percent = found["index"].value
    assert (percent, receptors.h_score(percent, grades[1:])) == pytest.approx((index, h_score))
    assert receptors.allred(percent, grades[1:], []) == allred
    assert found["density"].value == 2 * sum(grades)
    assert not any(estimate.interval for estimate in found.values())


@given(*[st.floats(0, 1, allow_subnormal=False)] * 2, st.integers(200, 255))
def test_stains_are_parted_as_they_were_mixed(blue, brown, white):
    stains = Stains(white=(white,) * 3)
    pixel = white * 10 ** -(blue * np.array(stains.haematoxylin) + brown * np.array(stains.dab))
    assert stains.amounts(density(pixel)) == pytest.approx([blue, brown], abs=1e-4)


def test_densities_are_six_times_those_of_scikit_image():
    pixels, stains = section("near").pixels[:64, :64], Stains()
    vectors = [stains.haematoxylin, stains.dab, np.cross(stains.haematoxylin, stains.dab)]
    theirs = separate_stains(pixels, np.linalg.inv(vectors))[..., :2]
    assert np.allclose(stains.amounts(density(pixels)).clip(0), 6 * theirs, atol=1e-4)


def test_vectors_are_estimated_but_none_is_invented():
    blue, brown = np.array([(0.74, 0.6, 0.304), (0.35, 0.6, 0.72)])
    amounts = np.random.default_rng(0).uniform(0.2, 0.8, (3000, 1))
    glass, negative, positive = (230 * 10 ** -(amounts * v) for v in (np.zeros(3), blue, brown))
    found = estimate(np.concatenate([glass, negative, positive]))
    assert np.allclose([found.haematoxylin, found.dab], [blue, brown], atol=0.01)
    assert found.white == (230,) * 3 and not found.is_foreign
    assert estimate(np.concatenate([glass, negative])).dab == Stains().dab
    assert estimate(np.concatenate([glass, 230 * 10 ** -(amounts * (0.07, 0.99, 0.11))])).is_foreign


def test_a_view_of_one_stain_shows_none_of_the_other():
    made = section("near")
    view = StainView(Stains(white=(243,) * 3), Stain.DAB)(made.pixels)
    assert np.median(view[made.classes == 1]) > 245 and np.median(view[made.classes == 2]) < 170


def test_an_ellipse_is_measured():
    y, x = np.indices((80, 80)) + 0.5
    numbers = (((x - 40) / 20) ** 2 + ((y - 30) / 10) ** 2 < 1).astype(np.int32)
    beliefs = np.full((PASSES, 3, numbers.sum()), 0.3)
    rows = measure(numbers, np.full((80, 80, 3), 25.5), Rect(100, 0, 80, 80), 2, beliefs)
    found = [rows[name][0] for name in ("x", "y", "area", "elongation")] + [perimeters(rows)[0]]
    assert found == pytest.approx([280, 60, np.pi * 800, 2, 2 * 96.88], rel=0.025)
    assert np.allclose(rows["density"], 1) and np.allclose(
        np.ptp(outlines(rows)[0], axis=0), (80, 40), atol=3
    )


@pytest.mark.parametrize(
    ("text", "numbers"),
    [("20", (20,)), ("5%, 30%", (5, 30)), ("2,5; 20", (2.5, 20)), ("2.5,20", (2.5, 20)), ("", ())],
)
def test_numbers_as_people_type_them(text, numbers):
    assert typed_numbers(text) == numbers


def test_words_are_no_numbers():
    with pytest.raises(DubitoError, match="not a list of numbers"):
        typed_numbers("high")
    with pytest.raises(DubitoError, match="one number or two"):
        typed_numbers("15,30")
