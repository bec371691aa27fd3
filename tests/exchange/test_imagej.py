"""ImageJ's ROIs. The counts of pixels were measured in ImageJ 1.53t, on the same files."""

import zipfile

import numpy as np
import pytest
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from dubito.errors import UnreadableFileError
from dubito.exchange.annotations.imagej import DAMAGED, read_roi
from dubito.exchange.annotations.reading import read_annotations
from dubito.outlines import fill
from tests.support.transfers import bring_in


def polygon(vertices, **fields):
    roi = ImagejRoi.frompoints(vertices)
    roi.roitype = ROI_TYPE.POLYGON
    for name, value in fields.items():
        setattr(roi, name, value)
    return roi


def rectangle(**fields):
    return ImagejRoi(roitype=ROI_TYPE.RECT, left=10, top=20, right=50, bottom=45, **fields)


def composite(*path):
    return rectangle(shape_roi_size=len(path), multi_coordinates=np.array(path, np.float32))


CURVED = 0, 10, 10, 2, 120, 0, 90, 80, 3, 60, 130, 0, 70, 10, 10, 4
HOLE = 0, 40, 30, 1, 60, 30, 1, 60, 50, 1, 40, 50, 4
NODES = [(20, 30), (90, 15), (140, 70), (100, 75), (80, 140), (25, 100)]
MEASURED = {
    "spline": (polygon(NODES, options=ROI_OPTIONS.SPLINE_FIT), 10207),
    "spline of three": (polygon(NODES[::2], options=ROI_OPTIONS.SPLINE_FIT), 11459),
    "diagonal edge": (polygon([(10, 10), (40, 40), (10, 40)]), 465),
    "rounded": (rectangle(rounded_rect_arc_size=16), 952),
    "rounded beyond its height": (rectangle(rounded_rect_arc_size=34), 824),
    "curves with a hole": (composite(*CURVED, *HOLE), 5717),
}


@pytest.mark.parametrize("kind", MEASURED)
def test_a_roi_has_the_pixels_that_imagej_gives_it(kind):
    roi, pixels = MEASURED[kind]
    (sheet,) = read_roi(roi.tobytes())
    assert fill(sheet.shapes[0].geometry, (200, 200)).sum() == pytest.approx(pixels, rel=0.001)


def test_rois_that_imagej_wrote_have_its_pixels(shared_data):
    measured = {"spline": 22058, "ellipse": 22659, "rotated": 8320, "rounded_or_rect": 12316}
    for name, pixels in {**measured, "oval_xor_oval": 26404, "text": 0}.items():
        (shape,) = read_annotations(shared_data / f"faults/imagej-rois/{name}.roi").shapes
        assert fill(shape.geometry, (300, 300)).sum() == pixels


def zipped(path, *contents):
    with zipfile.ZipFile(path, "w") as archive:
        for k, content in enumerate(contents):
            archive.writestr(f"{k}.roi", content)
    return path


def test_captions_and_damaged_rois_neither_label_nor_lose_their_set(study, tmp_path):
    odd = [
        rectangle(subtype=ROI_SUBTYPE.TEXT, text="here", text_name="Serif", position=9),
        rectangle(subtype=ROI_SUBTYPE.IMAGE, image_size=1000, image_data=bytes(1000)),
        ImagejRoi(roitype=ROI_TYPE.LINE, subtype=ROI_SUBTYPE.ARROW, x2=30, y2=30),
        composite(0, 1, 1, 7, 2, 2),
    ]
    square = polygon([(0, 0), (10, 0), (10, 10), (0, 10)]).tobytes()
    path = zipped(tmp_path / "blob000.zip", *(roi.tobytes() for roi in odd), b"Iout", square)
    shapes = read_annotations(path).shapes
    assert [shape.title for shape in shapes if shape.layer == DAMAGED] == ["3.roi", "4.roi"]
    bring_in(study, [path])
    assert (study.labels.raster(1) == 1).sum() == 100


def test_a_set_with_nothing_readable_is_refused(tmp_path):
    with pytest.raises(UnreadableFileError, match="None of its ROIs"):
        read_annotations(zipped(tmp_path / "a.zip", b"Iout", b""))
