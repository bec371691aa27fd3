"""ImageJ's ROIs, alone or zipped as its ROI Manager saves them."""

import zipfile
from functools import reduce
from pathlib import Path

import numpy as np
import shapely
from roifile import ROI_TYPE, ImagejRoi
from shapely import Geometry

from dubito.errors import UnreadableFileError
from dubito.exchange.annotations.shapes import Shape, Sheet, box, ellipse, points, polygon

MAX_UNPACKED_BYTES = 500_000_000


def read_roi(content: bytes) -> list[Sheet]:
    return [Sheet([_shape(content)])]


def read_roi_set(path: Path) -> list[Sheet]:
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith(".roi")
            and not Path(member.filename).name.startswith(".")
        ]
        if not members:
            raise UnreadableFileError(
                "It is a ZIP archive with no ImageJ ROI in it. Unpack it first."
            )
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise UnreadableFileError(f"It unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB.")
        return [Sheet([_shape(archive.read(member)) for member in members])]


def _shape(content: bytes) -> Shape:
    roi = ImagejRoi.frombytes(content)
    layer = f"(group {roi.group})" if roi.group else Shape.layer
    if roi.z_position or roi.t_position:
        plane = max(0, roi.z_position - 1), max(0, roi.t_position - 1)
        return Shape(_geometry(roi), None, layer, plane=plane)
    return Shape(_geometry(roi), None, layer, max(0, roi.position - 1))


def _geometry(roi: ImagejRoi) -> Geometry:
    if roi.composite:
        rings = [polygon(points(ring)) for ring in roi.coordinates(multi=True)]
        return reduce(shapely.symmetric_difference, rings, shapely.Polygon())
    corners = np.array([(roi.left, roi.top), (roi.right, roi.bottom)], float)
    if roi.subpixelrect:
        corners = points([(roi.xd, roi.yd), (roi.xd + roi.widthd, roi.yd + roi.heightd)])
    match roi.roitype:
        case ROI_TYPE.RECT:
            return box(corners)
        case ROI_TYPE.OVAL:
            return ellipse(corners)
        case ROI_TYPE.POLYGON | ROI_TYPE.FREEHAND | ROI_TYPE.TRACED:
            return polygon(points(np.asarray(roi.coordinates())))
    return shapely.Polygon()  # A point, a line or an angle.
