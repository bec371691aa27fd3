"""Labels of an image whose file asks for it to be turned, as some programs do and others not."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from PIL import ExifTags
from shapely import Geometry, affinity

from dubito.errors import explained_failures
from dubito.exchange.options import DrawnOn
from dubito.images.file_types import PHOTO_STARTS, TIFF_STARTS, first_bytes
from dubito.images.readers.photo import open_picture
from dubito.study.records import StoredImage

WHICH_WAY_UP = (
    "Its image’s file asks to be turned, which some programs do and others not. Say which picture "
    "it was drawn on, with --drawn-on stored or --drawn-on turned."
)
_UNDONE_BY = {6: 8, 8: 6}
"""Every other turn undoes itself."""


@dataclass(frozen=True)
class Turn:
    """One of the eight orientations of TIFF and EXIF."""

    code: int = 1

    @property
    def swaps_sides(self) -> bool:
        return self.code >= 5

    @property
    def _mirrors(self) -> tuple[bool, bool]:
        return self.code in (2, 3, 6, 7), self.code in (3, 4, 7, 8)

    def of_planes(self, planes: np.ndarray) -> np.ndarray:
        """The last two axes are rows and columns."""
        planes = planes.swapaxes(-1, -2) if self.swaps_sides else planes
        across, down = self._mirrors
        return planes[..., :: -1 if down else 1, :: -1 if across else 1]

    def of_outline(self, geometry: Geometry, width: int, height: int) -> Geometry:
        """`width` and `height` are the picture's after the turn."""
        across, down = self._mirrors
        x, y = -1 if across else 1, -1 if down else 1
        matrix = [0, x, y, 0] if self.swaps_sides else [x, 0, 0, y]
        return affinity.affine_transform(geometry, [*matrix, width * across, height * down])


@dataclass(frozen=True)
class Orientation:
    code: int = 1
    shown: DrawnOn = DrawnOn.STORED
    """Dubito turns photographs, and shows a TIFF as it is stored."""

    @classmethod
    def of(cls, image: StoredImage) -> "Orientation":
        with explained_failures():
            code, shown = _read_orientation(image.path)
        return cls(code, shown) if code in range(2, 9) else cls()

    def by_size(self, size: tuple[int, int] | None, image: StoredImage) -> DrawnOn | None:
        """What a label's width and height tell, if anything."""
        if self.code == 1:
            return self.shown
        ours = image.bounds.width, image.bounds.height
        if size is None or not Turn(self.code).swaps_sides or ours[0] == ours[1]:
            return None
        return next(way for way in DrawnOn if (way is self.shown) == (size != ours[::-1]))

    def turn_from(self, drawn_on: DrawnOn | None) -> Turn:
        """From the picture that a label was drawn on to the one that Dubito shows."""
        if drawn_on in (self.shown, None):
            return Turn()
        is_undone = drawn_on is DrawnOn.TURNED
        return Turn(_UNDONE_BY.get(self.code, self.code) if is_undone else self.code)


def _read_orientation(path: Path) -> tuple[int, DrawnOn]:
    start = first_bytes(path)
    if start.startswith(TIFF_STARTS) and start[128:] != b"DICM":
        with tifffile.TiffFile(path) as file:
            return int(file.pages.first.tags.valueof("Orientation", 1)), DrawnOn.STORED
    if start.startswith(PHOTO_STARTS):
        with open_picture(path) as picture:
            # A PNG's tag may follow its pixels, and asking for it would decode them all.
            has_tag = picture.format != "PNG" or "exif" in picture.info
            code = picture.getexif().get(ExifTags.Base.Orientation, 1) if has_tag else 1
            return code, DrawnOn.TURNED
    return 1, DrawnOn.STORED
