"""Lines, scale bars, lettering and pen are not counted, and black nuclei are."""

import csv
import json

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

from dubito.geometry import Rect
from dubito.outlines import with_area
from dubito.quantify.artefacts import find_ink, without_artefacts
from dubito.quantify.nuclei import PASSES, measure
from tests.support.ki67 import section

GLASS = 243
BLACK, BLUE, GREEN, RED = (15, 15, 18), (30, 50, 160), (20, 130, 70), (200, 30, 40)


def pen(width):
    x = np.arange(30, 290)
    curve = np.stack([x, 160 + 15 * np.sin(x / 35)], axis=1).astype(np.int32)
    return lambda mask: cv2.polylines(mask, [curve], False, 255, width, cv2.LINE_AA)


def words(size, width):
    return lambda mask: cv2.putText(mask, "H24 50 um", (8, 160), 0, size, 255, width, cv2.LINE_AA)


MARKS = {
    "two edges": (lambda mask: cv2.rectangle(mask, (0, 0), (400, 400), 255, 3), BLACK),
    "scale bar": (lambda mask: cv2.rectangle(mask, (200, 280), (260, 287), 255, -1), BLACK),
    "small words": (words(0.6, 2), BLACK),
    "large words": (words(1.6, 5), BLACK),
    "red words": (words(0.8, 2), (255, 0, 0)),
    "black pen": (pen(14), BLACK),
    "blue pen": (pen(70), BLUE),
    "green pen": (pen(24), GREEN),
    "red pen": (pen(24), RED),
}


def marked(name):
    """A generated section with the mark on it, and the mark's opacity."""
    draw, colour = MARKS[name]
    opacity = draw(np.zeros((320, 320), np.uint8))[..., None] / 255
    pixels = section("near").pixels[:320, :320] * (1 - opacity) + opacity * colour
    return pixels.astype(np.uint8), opacity[..., 0]


@pytest.mark.parametrize("name", MARKS)
def test_ink_is_found_and_little_else(name):
    pixels, opacity = marked(name)
    ink = find_ink(pixels, GLASS, may_have_eosin=False)
    near = cv2.dilate(opacity, np.ones((31, 31))) > 0
    assert ink[opacity > 0.9].mean() > 0.7 and not ink[~near].any()


@pytest.mark.parametrize("spacing", [40, 19, 14], ids=["apart", "touching", "heaped"])
@pytest.mark.parametrize("core", [(4, 3, 3), (70, 25, 22)], ids=["black", "russet"])
def test_the_darkest_nuclei_are_no_ink(spacing, core):
    pixels = np.full((256, 256, 3), GLASS, np.uint8)
    for radius, colour in ((10, (120, 75, 45)), (8, core)):
        for x, y in np.mgrid[40:220:spacing, 40:220:spacing].reshape(2, -1).T.tolist():
            cv2.circle(pixels, (x, y), radius, colour, -1)
    assert not find_ink(cv2.GaussianBlur(pixels, (0, 0), 0.8), GLASS, may_have_eosin=False).any()


def test_lines_and_bars_go_in_any_picture_and_spindle_nuclei_stay():
    ids = np.zeros((120, 120), np.int32)
    cv2.line(ids, (5, 5), (110, 40), 1, 2)
    ids[60:68, 10:50] = 2
    cv2.ellipse(ids, (60, 95), (24, 3), 0, 0, 360, 3, -1)
    assert np.array_equal(without_artefacts(ids, np.zeros(ids.shape, bool)), ids * (ids == 3))


@pytest.mark.parametrize(
    "ring", [[(0, 1), (800, 1), (400, 1)], [(3, 3)] * 3, [(0, 0), (9, 9), (9, 0), (0, 9)]]
)
def test_every_outline_can_be_given_an_area(ring):
    polygon = with_area(shapely.Polygon(ring))
    assert polygon.is_valid and polygon.area >= 1 and polygon.covers(shapely.MultiPoint(ring))


def test_a_looser_outline_hardly_changes_a_nucleus_s_density():
    away = np.hypot(*np.indices((40, 40)) - 20)
    pixels = np.where(away < 8, 25.5, 255)[..., None].repeat(3, axis=2)
    loose = (away < 8.5).astype(np.int32)
    beliefs = np.full((PASSES, 3, loose.sum()), 0.3)
    assert (away < 8).sum() / loose.sum() < 0.9
    assert measure(loose, pixels, Rect(0, 0, 40, 40), 1, beliefs)["density"].min() > 0.97


def test_the_commands_export_no_mark_and_keep_a_person_s_thresholds(dubito, tmp_path):
    names, study = ("two edges", "large words", "black pen", "blue pen"), tmp_path / "study"
    for name in names:
        Image.fromarray(marked(name)[0]).save(tmp_path / f"{name}.png")
    dubito("new", study, "--preset", "ihc-nuclei")
    dubito("add", study, *tmp_path.glob("*.png"))
    dubito("export", study, "--format", "nuclei", "--out", tmp_path / "out")
    for name in names:
        (path,) = (tmp_path / "out").rglob(f"{name}*.geojson")
        features = json.loads(path.read_text())["features"]
        outlines = [shapely.geometry.shape(feature["geometry"]) for feature in features]
        x, y = shapely.get_coordinates(shapely.centroid(outlines)).astype(int).T
        assert len(outlines) > 50 and shapely.area(outlines).min() > 1
        assert (marked(name)[1][y, x] < 0.9).all(), name

    def first_thresholds(first):
        dubito("cases", study, "--thresholds", first, 0.4, 0.6)
        dubito("export", study, "--format", "scores", "--out", tmp_path / first)
        with (tmp_path / first / "scores.csv").open(encoding="utf-8-sig") as file:
            return {float(row["weak_from"]) for row in csv.DictReader(file)}

    assert first_thresholds("0.2") == {0.2} and max(first_thresholds("auto")) < 0.2
    assert "“low”" in dubito("cases", study, "--thresholds", "low", 0.4, 0.6, status=1).err
