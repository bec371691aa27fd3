"""ImageScope's pen strokes, and what names their class."""

from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
import shapely

from dubito.exchange.annotations.reading import read_annotations
from dubito.exchange.annotations.slide_xml import read_imagescope
from tests.support.transfers import bring_in

SQUARE = np.array([(0, 0), (100, 0), (100, 100), (0, 100)])


def arc(centre, radii, start=0, stop=360):
    angles = np.radians(np.linspace(start, stop, 60))
    return np.column_stack([np.cos(angles), np.sin(angles)]) * radii + centre


def region(vertices, text="", negative=0, inner=""):
    listed = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in vertices)
    return f'<Region Type="0" Text="{text}" NegativeROA="{negative}">{inner}{listed}</Region>'


def document(regions, name=""):
    return f'<Annotations><Annotation Name="{name}">{"".join(regions)}</Annotation></Annotations>'


def shapes(regions, name=""):
    (sheet,) = read_imagescope(fromstring(document(regions, name)))
    return sheet.shapes


def areas(strokes):
    return sorted(shape.geometry.area for shape in shapes(map(region, strokes)))


@pytest.mark.parametrize("seed", range(12))
def test_strokes_are_joined_in_any_order_and_direction(seed):
    random = np.random.default_rng(seed)
    regions = []
    for centre, radius, negative in [(0, 400, 0), (0, 150, 1), (1000, 200, 0)]:
        count = random.integers(2, 8)
        cuts = 360 * (np.arange(count + 1) + np.resize(random.uniform(0, 0.5, count), count + 1))
        for start, stop in zip(cuts[:-1] / count, cuts[1:] / count, strict=True):
            stroke = arc(centre, radius, start, stop + random.uniform(-4, 2))
            regions.append(region(stroke[:: random.choice([1, -1])], negative=negative))
    found = sorted(shape.geometry.area for shape in shapes(random.permutation(regions)))
    assert found == pytest.approx([np.pi * 200**2, np.pi * (400**2 - 150**2)], rel=0.01)


@pytest.mark.parametrize(
    ("strokes", "area"),
    [
        ([SQUARE[[0, 1]], SQUARE[[2, 1]], SQUARE[[2, 3]], SQUARE[[0, 3]]], 100**2),
        ([SQUARE[[0, 1, 2]], SQUARE[[0, 3, 2]]], 100**2),
        ([SQUARE[[0, 1]], SQUARE[[1, 2]], SQUARE[[2, 3]]], 100**2),
        ([arc(0, 10, 0, 180), arc(0, 10, 180, 360)], np.pi * 100),
        ([arc(0, (900, 40), -90, 90), arc(0, (900, 40), 90, 270)], np.pi * 900 * 40),
        ([arc(0, 200, 0, 354), arc(0, 200, 354, 360)], np.pi * 200**2),
    ],
    ids=["sides", "corners", "three sides", "small", "thin", "finishing touch"],
)
def test_one_outline_in_strokes_is_one_object(strokes, area):
    assert areas(strokes) == [pytest.approx(area, rel=0.01)]


@pytest.mark.parametrize(
    "outlines",
    [
        [arc(0, 10), arc((20, 0), 10, 180, 540)],
        [arc(0, 10, 0, 345), arc((20, 0), 10, 180, -165)],
        [arc(0, 10, 0, 300), arc((22, 0), 10, 180, 480)],
        [SQUARE / 5, SQUARE / 5 + (0, 20), SQUARE / 5 + (20, 0)],
        [SQUARE, np.add(SQUARE, (0, 100))],
        [arc(0, 900, 0, 350), arc((1810, 0), 900, 180, 530)],
        [arc(0, 200, 0, 170), arc(0, 200, 180, 350)],
    ],
    ids=["closed", "nearly", "roughly", "small corners", "large corners", "large", "too far"],
)
def test_neighbouring_outlines_stay_apart(outlines):
    assert areas(outlines) == pytest.approx(sorted(shapely.Polygon(o).area for o in outlines))


def test_real_nuclei_stay_apart(shared_data):
    paths = sorted((shared_data / "he-nuclei" / "annotations").iterdir())
    assert [len(read_annotations(path).shapes) for path in paths] == [325, 249]


def test_a_text_on_one_stroke_names_the_outline_and_two_classes_never_join():
    upper, lower = arc(0, 200, 0, 180), arc(0, 200, 180, 360)
    assert [s.name for s in shapes([region(upper), region(lower, "Tumor")])] == ["Tumor"]
    assert len(shapes([region(upper, "Fat"), region(lower, "Tumor")])) == 2
    assert len(shapes([region(upper, "1"), region(lower, "2")])) == 1


@pytest.mark.parametrize(
    ("layer", "texts", "classes"),
    [
        ("", ["Tumor", "Necrosis", ""], ["Tumor", "Necrosis", None]),
        ("", ["3+4", "Grade 2", "2+"], ["3+4", "Grade 2", "2+"]),
        ("", ["1", "#2", "Region 3", "0,4 mm²"], [None] * 4),
        ("Layer 1", ["Tumor", "7"], ["Tumor", "Layer 1"]),
        ("Tumor", ["1", "2"], ["Tumor"] * 2),
        ("Tumor", ["check the margin", "blurred"], ["Tumor"] * 2),
        ("Tumor", ["check", "check", "", "blurred"], ["Tumor"] * 4),
        ("First reading", ["Tumor", "Fat", "Tumor"], ["Tumor", "Fat", "Tumor"]),
    ],
)
def test_a_text_is_a_class_only_where_it_means_one(layer, texts, classes):
    regions = [region(SQUARE + 200 * k, text) for k, text in enumerate(texts)]
    assert [shape.class_name for shape in shapes(regions, layer)] == classes


def test_a_description_stands_in_for_a_text():
    described = '<Attributes><Attribute Name="1" Id="0" Value="Benign"/></Attributes>'
    assert [shape.name for shape in shapes([region(SQUARE, "4", inner=described)])] == ["Benign"]


def test_an_import_fills_the_joined_outline(study, tmp_path):
    corners = np.array([(5, 5), (55, 5), (55, 45), (5, 45)])
    path = tmp_path / "blob000.xml"
    path.write_text(document(region(corners[[k - 1, k]], "blob") for k in range(4)))
    bring_in(study, [path])
    assert (study.labels.raster(1) == 1).sum() == 50 * 40
