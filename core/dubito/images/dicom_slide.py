"""DICOM slides that OpenSlide refuses, such as those of older converters."""

from math import ceil
from pathlib import Path

import numpy as np
from pydicom import Dataset

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images import dicom_tags
from dubito.images.dicom import Frames, read_header
from dubito.images.info import ImageInfo, ImageKind
from dubito.images.resampling import computable
from dubito.images.source import Level
from dubito.images.tiled import TiledImage

_MOST_SIBLINGS = 200


def is_slide(header: Dataset) -> bool:
    return "TotalPixelMatrixColumns" in header and header.get("Modality") != "SEG"


def _shows_tissue(header: Dataset) -> bool:
    return not {"LABEL", "OVERVIEW", "THUMBNAIL"} & set(header.get("ImageType") or ())


class _Mosaic:
    """One file, whose frames are the tiles of one level."""

    def __init__(self, path: Path, header: Dataset) -> None:
        self.header = header
        self.frames = Frames(path, header)
        self.width, self.height = header.TotalPixelMatrixColumns, header.TotalPixelMatrixRows
        across = ceil(self.width / header.Columns)
        self.places: dict[tuple[int, int], int] = {}
        for index in reversed(range(self.frames.count)):
            said = dicom_tags.group(header, index, "PlanePositionSlideSequence")
            if (
                "RowPositionInTotalImagePixelMatrix" in said
                and header.get("DimensionOrganizationType") != "TILED_FULL"
            ):
                row = (said.RowPositionInTotalImagePixelMatrix - 1) // header.Rows
                column = (said.ColumnPositionInTotalImagePixelMatrix - 1) // header.Columns
            else:
                row, column = divmod(index, across)
            self.places[row, column] = index


class DicomSlide(TiledImage):
    def __init__(self, path: Path, header: Dataset) -> None:
        self._path = path
        self._mosaics = [_Mosaic(*level) for level in _levels_of(path, header)]
        if not self._mosaics:
            raise UnreadableFileError("It is a slide’s label or overview picture, and is left out.")
        base = self._mosaics[0]
        pixel = computable(base.frames[base.frames.count - 1][0, 0])
        mpp_x, mpp_y = dicom_tags.pixel_size(base.header)
        info = ImageInfo(
            ImageKind.SLIDE,
            base.width,
            base.height,
            len(pixel),
            levels=len(self._mosaics),
            mpp_x=mpp_x,
            mpp_y=mpp_y,
            photograph=pixel.dtype == np.uint8,
            series=header.get("SeriesInstanceUID", ""),
            examination=header.get("StudyInstanceUID", ""),
            patient_id=header.get("PatientID", ""),
            burned_in=any(
                dicom_tags.is_burned_in(m.header.get("BurnedInAnnotation")) for m in self._mosaics
            ),
        )
        levels = [Level(m.width, m.height, base.width / m.width) for m in self._mosaics]
        super().__init__(
            info, levels, base.header.Columns, np.full_like(pixel, 255 * base.frames.coloured)
        )

    def reopen(self) -> None:
        self._path.stat()

    def decode(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        mosaic = self._mosaics[level]
        height, width = mosaic.header.Rows, mosaic.header.Columns
        pixels = np.tile(self._blank, (*rect.shape, 1))
        for row in range(rect.y // height, ceil(rect.bottom / height)):
            for column in range(rect.x // width, ceil(rect.right / width)):
                if (index := mosaic.places.get((row, column))) is not None:
                    tile = Rect(column * width, row * height, width, height)
                    part = tile.clipped(rect)
                    pixels[part.within(rect).slices] = mosaic.frames[index][
                        part.within(tile).slices
                    ]
        return pixels


def finest_level(path: Path, header: Dataset) -> Dataset:
    return _levels_of(path, header)[0][1]


def _levels_of(path: Path, header: Dataset) -> list[tuple[Path, Dataset]]:
    """The files beside it that belong to the same series: one for each size, the largest first."""
    found = {path: header}
    siblings = sorted(path.parent.iterdir())
    for sibling in siblings if len(siblings) <= _MOST_SIBLINGS else ():
        if sibling != path and sibling.suffix == path.suffix and header.get("SeriesInstanceUID"):
            try:
                found[sibling] = read_header(sibling)
            except Exception:  # It is listed with its own cause when its turn comes.
                continue
    levels = {
        other.TotalPixelMatrixColumns: (file, other)
        for file, other in sorted(found.items(), reverse=True)
        if other.get("SeriesInstanceUID") == header.get("SeriesInstanceUID")
        and is_slide(other)
        and _shows_tissue(other)
    }
    return [levels[width] for width in sorted(levels, reverse=True)]
