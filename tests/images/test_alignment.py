import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dubito.geometry import Rect
from dubito.images.alignment import Alignment, TissueSection, match_sections
from dubito.images.tissue import Tissue

points = st.tuples(*[st.floats(0, 1e5, allow_subnormal=False)] * 2)
ratios = st.floats(0.2, 5)


def fragments(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(300, 300)), (0, 0), 14)
    return np.pad(noise > 0, 100).astype(np.uint8)


def section(mask, pixel=(1, 1), bounds=None):
    return TissueSection(
        Tissue(mask > 0, 8), bounds or Rect.of_shape(mask.shape).enlarged(8), pixel
    )


@given(points, points, points, st.floats(-360, 360, allow_subnormal=False), ratios, ratios, ratios)
def test_there_and_back_is_the_same_place(here, there, point, degrees, ratio, aspect, other):
    alignment = Alignment(here=here, there=there, degrees=degrees, pixel_ratio=ratio)
    back = alignment.reversed().carry(alignment.carry(point, (aspect, other)), (other, aspect))
    assert back == pytest.approx(point, abs=1e-4)


def test_a_turned_section_is_found_at_another_scale_and_beside_other_tissue():
    mask, matrix = fragments(0), cv2.getRotationMatrix2D((250, 250), 131, 1)
    matrix = (matrix + np.array([[0, 0, 530], [0, 0, -20]])) * [[1], [2]]
    moved = cv2.warpAffine(mask, matrix, (1000, 1000))
    moved[:500, :500] |= fragments(1)
    core = section(moved, (1, 0.5), Rect(4000, 0, 4000, 8000))
    found, is_matched = match_sections(section(mask), core)
    assert is_matched and found.degrees == pytest.approx(131, abs=1.5)
    for point in ((120, 120), (380, 200)):
        carried = found.carry(8 * np.array(point), (1, 0.5))
        assert carried == pytest.approx(8 * matrix @ (*point, 1), abs=80)


def test_strangers_discs_and_empty_slides_are_only_centred():
    disc = cv2.circle(np.zeros((500, 500), np.uint8), (150, 300), 100, 1, -1)
    for pair in ((fragments(0), fragments(2)), (0 * disc, disc), (disc | 1,) * 2, (disc, disc.T)):
        found, is_matched = match_sections(*map(section, pair))
        assert not is_matched and found.degrees == 0
    assert found.carry((1200, 2400)) == pytest.approx((2400, 1200), abs=8)
