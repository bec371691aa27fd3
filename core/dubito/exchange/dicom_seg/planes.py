"""Where a DICOM frame lies in the patient or on the slide, and moving masks between such grids."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydicom import Dataset

from dubito.geometry import Rect
from dubito.images.file_types import first_bytes, is_dicom
from dubito.images.readers import dicom_tags
from dubito.images.readers.dicom import read_header
from dubito.images.readers.dicom_slide import finest_level, is_slide
from dubito.study.records import StoredImage

_TOLERANCE_PIXELS = 0.1
_TOLERANCE_SLICES = 0.1


@dataclass(frozen=True)
class Plane:
    """A pixel grid in space, in millimetres and in the order in which DICOM gives each value."""

    position: tuple[float, ...]
    """Of the first pixel's centre."""
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    thickness: float | None

    @cached_property
    def steps(self) -> np.ndarray:
        """3 x 2: the moves from one row to the next, and from one column to the next."""
        return np.column_stack([self.orientation[3:], self.orientation[:3]]) * self.spacing

    @cached_property
    def normal(self) -> np.ndarray:
        return np.cross(self.orientation[:3], self.orientation[3:])

    @property
    def tolerance(self) -> float:
        """How far off the plane a point may lie, and still be in it."""
        return _TOLERANCE_SLICES * (self.thickness or 1)

    def holds(self, other: "Plane") -> bool:
        """Whether the other's first pixel lies in this plane."""
        return abs(self.normal @ np.subtract(other.position, self.position)) <= self.tolerance


def source_header(image: StoredImage) -> Dataset | None:
    """The header of the file that holds an image's finest pixels, or None if it is not DICOM."""
    if not is_dicom(first_bytes(image.path)):
        return None
    header = read_header(image.path)
    return finest_level(image.path, header) if is_slide(header) else header


def is_tiled(header: Dataset) -> bool:
    return "TotalPixelMatrixColumns" in header


def shape_of(header: Dataset) -> tuple[int, int]:
    if is_tiled(header):
        return header.TotalPixelMatrixRows, header.TotalPixelMatrixColumns
    return header.Rows, header.Columns


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def plane_of(header: Dataset, frame: int = 0) -> Plane | None:
    """That of a frame, or of all of a slide. None if the header does not say where it lies."""
    measures = dicom_tags.group(header, frame, "PixelMeasuresSequence")
    if is_tiled(header):
        origin = (header.get("TotalPixelMatrixOriginSequence") or [Dataset()])[0]
        position = [*(origin.get(f"{axis}OffsetInSlideCoordinateSystem") for axis in "XY"), 0]
        orientation = header.get("ImageOrientationSlide")
    elif frame_count(header) > 1 and "PerFrameFunctionalGroupsSequence" not in header:
        return None
    else:
        position = dicom_tags.group(header, frame, "PlanePositionSequence").get(
            "ImagePositionPatient"
        )
        orientation = dicom_tags.group(header, frame, "PlaneOrientationSequence").get(
            "ImageOrientationPatient"
        )
    corner, axes = _numbers(position, 3), _numbers(orientation, 6)
    spacing = _numbers(measures.get("PixelSpacing"), 2)
    if not (corner and axes and spacing) or min(spacing) <= 0:
        return None
    thickness = _numbers([measures.get("SliceThickness")], 1)
    plane = Plane(corner, axes, spacing, abs(thickness[0]) if thickness else None)
    return plane if abs(np.linalg.norm(plane.normal) - 1) < 0.01 else None


def moved(mask: np.ndarray, plane: Plane, onto: Plane, shape: tuple[int, int]) -> np.ndarray | None:
    """A mask on the grid `onto`, of `shape`, or None unless each pixel falls on exactly one.

    The two grids may be mirrored, turned by right angles, or cropped.
    """
    rows, columns = mask.shape
    corners = np.array([[0, rows, 0], [0, 0, columns]])
    offsets = np.subtract(plane.position, onto.position)[:, None] + plane.steps @ corners
    to_pixels = np.linalg.pinv(onto.steps)
    landed = to_pixels @ offsets
    turn = np.rint(to_pixels @ plane.steps).astype(int)
    start = np.rint(landed[:, :1]).astype(int)
    if (
        not np.array_equal(turn @ turn.T, np.eye(2))
        or np.abs(landed - start - turn @ corners).max() > _TOLERANCE_PIXELS
        or np.abs(onto.normal @ offsets).max() > onto.tolerance
    ):
        return None
    down, across = turn.sum(axis=1)
    turned = (mask if turn[0, 0] else mask.T)[::down, ::across]
    top, left = np.minimum(start[:, 0], start[:, 0] + turn @ (rows - 1, columns - 1)).tolist()
    placed = np.zeros(shape, mask.dtype)
    paste(turned, top, left, placed)
    return placed


def paste(part: np.ndarray, top: int, left: int, whole: np.ndarray) -> None:
    """Write a mask's non-zero pixels into a larger one, less any that fall outside it."""
    place = Rect(left, top, part.shape[1], part.shape[0])
    shared = place.clipped(Rect.of_shape(whole.shape))
    if shared.area:
        inside = part[shared.within(place).slices]
        np.copyto(whole[shared.slices], inside, where=inside != 0)


def _numbers(values: object, count: int) -> tuple[float, ...] | None:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        return None
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        return None
    return tuple(numbers.tolist())
