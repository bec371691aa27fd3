"""Whole slides, through OpenSlide. Their label and macro pictures are never read."""

from pathlib import Path

import numpy as np
import openslide
from PIL import Image, ImageColor

from dubito.geometry import Rect
from dubito.images.info import ImageInfo, ImageKind, calibrated
from dubito.images.readers.tiff_metadata import COARSEST_PLAIN_MPP
from dubito.images.readers.tiled import TiledImage
from dubito.images.source import Level

_DECODED_TILES = openslide.OpenSlideCache(48_000_000)


class OpenSlideImage(TiledImage):
    def __init__(self, path: Path) -> None:
        self._path = path
        self.reopen()
        slide, said = self._handle, self._handle.properties
        mpp = calibrated(*(float(said.get(f"openslide.mpp-{axis}", 0)) for axis in "xy"))
        if (mpp[0] or 0) > COARSEST_PLAIN_MPP:
            mpp = None, None
        info = ImageInfo(
            ImageKind.SLIDE,
            *slide.dimensions,
            channels=3,
            levels=slide.level_count,
            mpp_x=mpp[0],
            mpp_y=mpp[1],
            photograph=True,
            origin=(int(said.get("openslide.bounds-x", 0)), int(said.get("openslide.bounds-y", 0))),
            series=said.get("dicom.SeriesInstanceUID", ""),
            examination=said.get("dicom.StudyInstanceUID", ""),
            patient_id=said.get("dicom.PatientID", ""),
        )
        sizes = zip(slide.level_dimensions, slide.level_downsamples, strict=True)
        self._glass = ImageColor.getrgb("#" + said.get("openslide.background-color", "ffffff"))
        tile = min(int(said.get("openslide.level[0].tile-width", 256)), 1024)
        levels = [Level(*size, downsample) for size, downsample in sizes]
        super().__init__(info, levels, max(tile, 64), np.array(self._glass, np.uint8))
        self.colour_profile = slide.color_profile.tobytes() if slide.color_profile else None

    def reopen(self) -> None:
        """The spoilt handle closes by itself once no thread is reading from it."""
        handle = openslide.OpenSlide(self._path)
        handle.set_cache(_DECODED_TILES)
        self._handle = handle

    def decode(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        corner = rect.enlarged(self.levels[level].downsample)
        region = self._handle.read_region((corner.x, corner.y), level, (rect.width, rect.height))
        picture = Image.new("RGB", region.size, self._glass)
        picture.paste(region, mask=region)
        return np.asarray(picture)
