"""ImageJ's ROIs, alone or zipped as its ROI Manager saves them."""

import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import shapely
from roifile import ImagejRoi

from dubito.errors import UnreadableFileError, explained_failures
from dubito.exchange.annotations.imagej_outlines import outline_of
from dubito.exchange.annotations.shapes import ImageAnnotations, Shape

MAX_UNPACKED_BYTES = 500_000_000
DAMAGED = "(damaged)"
"""The layer of a set's ROI that cannot be read. It has no area, and its title is its file name."""


def read_roi(content: bytes) -> list[ImageAnnotations]:
    return [ImageAnnotations([_shape(content)])]


def read_roi_set(path: Path) -> list[ImageAnnotations]:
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
        shapes = [_member(archive, member) for member in members]
    if all(shape.layer == DAMAGED for shape in shapes):
        raise UnreadableFileError("None of its ROIs can be read. Save them again in ImageJ.")
    # A caption or an arrow must not make its frame count as one that somebody has labelled.
    first = next((shape for shape in shapes if shape.geometry.area), shapes[0])
    moved = partial(replace, frame=first.frame, plane=first.plane)
    return [ImageAnnotations([shape if shape.geometry.area else moved(shape) for shape in shapes])]


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Shape:
    try:
        with explained_failures():
            return _shape(archive.read(member))
    except UnreadableFileError:
        return Shape(shapely.Polygon(), None, DAMAGED, title=member.filename)


def _shape(content: bytes) -> Shape:
    roi = ImagejRoi.frombytes(content)
    layer = f"(group {roi.group})" if roi.group else Shape.layer
    if roi.z_position or roi.t_position:
        plane = max(0, roi.z_position - 1), max(0, roi.t_position - 1)
        return Shape(outline_of(roi), None, layer, plane=plane)
    return Shape(outline_of(roi), None, layer, max(0, roi.position - 1))
