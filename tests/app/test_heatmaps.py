import numpy as np
from PySide6.QtGui import QColor
from skimage.color import deltaE_ciede2000, rgb2lab, rgb_from_hdx, rgb_from_hed

from dubito.study.settings import class_colour
from dubito_app.viewer.colouring import OverlayStyles, heat_pixels
from dubito_app.viewer.heatmaps import RAMP


def gap(colours, others):
    return deltaE_ciede2000(rgb2lab(colours)[:, None], rgb2lab(others)[None]).min()


def test_the_colours_are_far_from_the_stains_and_from_the_first_classes():
    ramp = np.array([rgba[:3] for _, rgba in RAMP]) / 255
    vectors = np.vstack([rgb_from_hed, rgb_from_hdx[:2]])
    stains = 10 ** -(np.linspace(0, 2, 21)[:, None, None] * vectors).reshape(-1, 3)
    assert gap(ramp, stains) > 20
    assert gap(ramp, np.array([QColor(class_colour(k)).getRgbF()[:3] for k in range(2)])) > 15


def test_a_map_is_hatched_only_where_it_shows_and_its_parts_join_up():
    doubt = np.tile(np.float16([0] * 12 + [0.69] * 24), (20, 1))
    whole = heat_pixels(doubt.view(np.uint16), OverlayStyles(), 0, 0)
    assert not whole[:, :12].any() and (whole[:, 12:] & 0xFFFFFF == 0).any()
    assert np.median(whole[:, 12:] >> 24) < 0.3 * (whole >> 24).max()
    part = heat_pixels(doubt[5:, 13:].view(np.uint16), OverlayStyles(), 13, 5)
    assert np.array_equal(part, whole[5:, 13:])
