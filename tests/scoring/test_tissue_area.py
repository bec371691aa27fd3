"""The area that is assessed is tissue, with no glass and nothing under pen."""

import cv2
import numpy as np
import pytest
from PIL import Image

from dubito.scoring.field_detector import count_slides
from tests.support.ki67 import census_of, ki67_study, section


def test_a_picture_of_a_core_has_the_area_of_its_tissue_less_the_pen(tmp_path):
    tissue = cv2.circle(np.zeros((448, 448), np.uint8), (224, 224), 180, 1, -1) > 0
    pen = cv2.line(np.zeros((448, 448), np.uint8), (70, 200), (380, 250), 1, 40) > 0
    pixels = np.where(tissue[..., None], section("low").pixels[:448, :448], np.uint8(238))
    pixels[pen] = 30, 50, 160
    Image.fromarray(pixels).save(tmp_path / "core.png")
    with ki67_study(tmp_path, []) as study:
        study.catalogue.add([tmp_path / "core.png"])
        count_slides(study)
        area = census_of(study, 1).scored_slide.score.whole.area_px
    assert area == pytest.approx((tissue & ~pen).sum(), rel=0.03)


def test_real_cores_leave_out_their_glass(shared_data, tmp_path):
    """Each is a disc whose width was read off the picture."""
    widths = {"0123a214.jpg": 920, "aa1da043.jpg": 860}
    with ki67_study(tmp_path, []) as study:
        study.catalogue.add([shared_data / "ihc-her2" / "images" / name for name in widths])
        for slide in study.slides.all():
            (part,) = census_of(study, slide.id).inputs.rois.parts_of(slide.bounds)
            assert part.assessed == pytest.approx(np.pi / 4 * widths[slide.name] ** 2, rel=0.08)
