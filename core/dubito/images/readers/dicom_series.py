"""The files of one DICOM slide, and where each of their frames belongs (PS3.3, C.7.6.17.3)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil
from pathlib import Path

import pydicom
from pydicom import Dataset

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.file_types import first_bytes, is_dicom
from dubito.images.info import LABEL_PICTURE
from dubito.images.readers import dicom_tags
from dubito.images.readers.dicom import read_header

_KEEP_TOGETHER = "Keep all the files of one slide in one folder."


def is_slide(header: Dataset) -> bool:
    return "TotalPixelMatrixColumns" in header and header.get("Modality") != "SEG"


@dataclass(frozen=True)
class SlideTile:
    place: Rect
    optical_path: str
    depth: tuple[float, int]
    """Its height above the slide, and its number among the focal planes of its file."""
    part: "SlideFile"
    index: int


@dataclass(frozen=True, eq=False)
class SlideFile:
    """One file."""

    path: Path
    header: Dataset

    @property
    def count(self) -> int:
        return int(self.header.get("NumberOfFrames") or 1)

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns of tiles."""
        header = self.header
        return (
            ceil(header.TotalPixelMatrixRows / header.Rows),
            ceil(header.TotalPixelMatrixColumns / header.Columns),
        )

    @cached_property
    def optical_paths(self) -> dict[str, str]:
        """The description of each, by its identifier."""
        said = {
            str(path.get("OpticalPathIdentifier", k)): str(path.get("OpticalPathDescription") or "")
            for k, path in enumerate(self.header.get("OpticalPathSequence") or (), 1)
        }
        count = self.header.get("NumberOfOpticalPaths") or 1
        return said if len(said) >= count else {str(k + 1): "" for k in range(count)}

    @property
    def focal_planes(self) -> int:
        return self.header.get("TotalPixelMatrixFocalPlanes") or 1

    @cached_property
    def states_places(self) -> bool:
        """Otherwise its frames fill rows, then focal planes, then optical paths, with no gap."""
        return self.header.get("DimensionOrganizationType") != "TILED_FULL" and (
            "RowPositionInTotalImagePixelMatrix"
            in dicom_tags.group(self.header, 0, "PlanePositionSlideSequence")
        )

    def tiles(self) -> Iterator[SlideTile]:
        header, paths = self.header, list(self.optical_paths)
        (down, across), width, height = self.grid, header.Columns, header.Rows
        origin = (header.get("TotalPixelMatrixOriginSequence") or [Dataset()])[0]
        first = header.get("ConcatenationFrameOffsetNumber") or 0
        z = _height(origin) or _height(dicom_tags.group(header, 0, "PlanePositionSlideSequence"))
        planes = max(self.focal_planes, (first + self.count) // (down * across * len(paths)))
        for index in range(self.count):
            if self.states_places:
                said = dicom_tags.group(header, index, "PlanePositionSlideSequence")
                x = said.ColumnPositionInTotalImagePixelMatrix - 1
                y = said.RowPositionInTotalImagePixelMatrix - 1
                lit = dicom_tags.group(header, index, "OpticalPathIdentificationSequence")
                path, depth = str(lit.get("OpticalPathIdentifier", paths[0])), (_height(said), 0)
            else:
                layer, number = divmod(first + index, down * across)
                x, y = number % across * width, number // across * height
                path, depth = paths[layer // planes], (z, layer % planes)
            yield SlideTile(Rect(x, y, width, height), path, depth, self, index)


@dataclass(frozen=True)
class SlideLevel:
    """The files that show the slide at one size."""

    parts: list[SlideFile]

    @property
    def header(self) -> Dataset:
        return self.parts[0].header

    @property
    def size(self) -> tuple[int, int]:
        return self.header.TotalPixelMatrixColumns, self.header.TotalPixelMatrixRows

    @property
    def optical_paths(self) -> dict[str, str]:
        return {k: words for part in self.parts for k, words in part.optical_paths.items()}

    @property
    def is_one_picture(self) -> bool:
        """Whether it is one file, with one plane of 8-bit colour."""
        first, (down, across) = self.parts[0], self.parts[0].grid
        return (
            len(self.parts) == len(self.optical_paths) == first.focal_planes == 1
            and first.count <= down * across
            and (self.header.SamplesPerPixel, self.header.BitsAllocated) == (3, 8)
        )

    def missing(self) -> str | None:
        """What it lacks, in words."""
        wholes = defaultdict(list)
        for part in self.parts:
            wholes[part.header.get("ConcatenationUID") or part.path].append(part)
        return next(filter(None, map(_missing, wholes.values())), None)


def levels_of(path: Path, header: Dataset) -> list[SlideLevel]:
    """The largest first, which is whole. A smaller one that is not can be done without."""
    by_size = defaultdict(list)
    for part in _parts(path, header):
        by_size[part.header.TotalPixelMatrixColumns, part.header.TotalPixelMatrixRows].append(part)
    if not by_size:
        raise UnreadableFileError(LABEL_PICTURE)
    finest, *coarser = (SlideLevel(by_size[size]) for size in sorted(by_size, reverse=True))
    if missing := finest.missing():
        raise UnreadableFileError(f"{missing} {_KEEP_TOGETHER}")
    channels = max(len(level.optical_paths) for level in (finest, *coarser))
    if len(finest.optical_paths) < channels:
        raise UnreadableFileError(
            f"Only {len(finest.optical_paths)} of the slide’s {channels} channels are there at "
            f"full size. {_KEEP_TOGETHER}"
        )
    return [finest, *(level for level in coarser if not level.missing())]


def _missing(parts: list[SlideFile]) -> str | None:
    """Of one file, or of the files that one was split into."""
    first, header = parts[0], parts[0].header
    numbers = [part.header.get("InConcatenationNumber") or 1 for part in parts]
    total = max(header.get("InConcatenationTotalNumber") or 1, *numbers)
    if len(parts) < total:
        return f"The slide was saved in {total} parts, and only {len(parts)} can be found."
    down, across = first.grid
    expected = down * across * first.focal_planes * len(first.optical_paths)
    found = sum(part.count for part in parts)
    if not first.states_places and found < expected:
        return f"Only {found:,} of the slide’s {expected:,} tiles can be found."
    return None


def _parts(path: Path, header: Dataset) -> list[SlideFile]:
    """The files beside it that show the tissue of the same series, whatever they are called."""
    series = header.get("SeriesInstanceUID")
    found: dict[object, SlideFile] = {}
    for file in sorted(path.parent.iterdir()) if series else [path]:
        if file != path and _series_of(file) != series:
            continue
        try:
            other = header if file == path else read_header(file)
        except Exception as error:  # Parsers raise every kind of error on damaged input.
            raise UnreadableFileError(
                "Another file of this slide is damaged or incomplete. Copy the slide again."
            ) from error
        if is_slide(other) and not dicom_tags.is_side_picture(other):
            found.setdefault(other.get("SOPInstanceUID") or file, SlideFile(file, other))
    return list(found.values())


def _series_of(path: Path) -> str | None:
    try:
        return _slide_series(path, path.stat().st_mtime_ns)
    except Exception:  # It is listed with its own cause when its turn comes.
        return None


@lru_cache(maxsize=50_000)
def _slide_series(path: Path, modified_ns: int) -> str | None:
    """Kept, since every file in a folder of slides asks about all the others."""
    if not is_dicom(first_bytes(path)):
        return None
    tags = ["SeriesInstanceUID", "TotalPixelMatrixColumns"]
    header = pydicom.dcmread(path, stop_before_pixels=True, force=True, specific_tags=tags)
    return header.get("SeriesInstanceUID") if is_slide(header) else None


def _height(position: Dataset) -> float:
    return float(position.get("ZOffsetInSlideCoordinateSystem") or 0)
