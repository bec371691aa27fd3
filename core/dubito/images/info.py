"""What an image file says about itself."""

from dataclasses import dataclass, field
from enum import StrEnum
from math import isfinite, sqrt

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect

MAX_SIDE = 1_000_000
MAX_CHANNELS = 64
MAX_FRAMES = 20_000
MAX_DECODED_PIXELS = 150_000_000
MAX_DECODED_BYTES = 2_000_000_000
"""The last two limit what must be decoded in one piece: a PNG, a DICOM frame, a tile."""
MAX_COARSEST_PIXELS = 1_000_000_000
"""A tiled image needs a level this small, since finding its tissue reads all of one."""
LABEL_PICTURE = "It is a slide’s label or overview picture, and is left out."
CAPTIONED_MODALITIES = frozenset(
    {"US", "IVUS", "BDUS", "ES", "RF", "XA", "OP", "OPT", "OPV", "XC", "ECG", "OT", "SC", "DOC"}
)
"""Ultrasound, endoscopy, fluoroscopy, pictures of the eye, photographs, screens and documents."""


class ImageKind(StrEnum):
    PHOTO = "photo"
    TIFF = "tiff"
    SLIDE = "slide"
    DICOM = "dicom"


@dataclass(frozen=True)
class Channel:
    name: str
    colour: tuple[int, int, int] | None = None
    is_fluorescent: bool | None = None
    """None if the file does not say how it was lit."""


@dataclass(frozen=True)
class Planes:
    """How frames are numbered where they vary in time as well as depth."""

    time_points: int = 1
    time_first: bool = True
    """Whether all the depths of one time point come before the next time point."""

    def frame(self, z: int, t: int, frames: int) -> int:
        """-1 if there is no such plane."""
        depths = frames // self.time_points
        if 1 in (depths, self.time_points) and not (z and t):
            return z or t  # Tools disagree on what a lone axis is.
        if z >= depths or t >= self.time_points:
            return -1
        return t * depths + z if self.time_first else z * self.time_points + t

    def depth_and_time(self, frame: int, frames: int) -> tuple[int, int]:
        if self.time_first:
            t, z = divmod(frame, frames // self.time_points)
            return z, t
        return divmod(frame, self.time_points)


@dataclass(frozen=True)
class ImageInfo:
    kind: ImageKind
    width: int
    height: int
    channels: int
    frames: int = 1
    levels: int = 1
    mpp_x: float | None = None
    """Micrometres per pixel; None if uncalibrated."""
    mpp_y: float | None = None
    pixel_aspect: float = 1
    """A pixel's height over its width, where the file states that and no size."""
    photograph: bool = False
    """Whether values are 8-bit grey or RGB, meant to be shown as they are."""
    stains: tuple[Channel, ...] = ()
    """The channels, if they are separate stains and not red, green and blue."""
    origin: tuple[int, int] = (0, 0)
    """The corner of a slide's scanned area, which is where QuPath counts from."""
    modality: str = ""
    inverted: bool = False
    """Whether low values are white."""
    series: str = field(default="", repr=False)
    """Shared by the files that together are one image: a DICOM slide, or an OME-TIFF."""
    stack: str = field(default="", repr=False)
    """Shared by DICOM files that are slices of one scan, in the order of `slice_number`."""
    slice_number: int = 0
    examination: str = field(default="", repr=False)
    """Shared by the DICOM files of one visit, even where the patient's id has been blanked."""
    planes: Planes = field(default_factory=Planes)
    unread_series: int = 0
    """Other images in the same file."""
    patient_id: str = field(default="", repr=False)
    burned_in: bool = False
    """Whether the file gives a sign that text which names the patient may be in its pixels."""

    def __post_init__(self) -> None:
        for what, value, most in (
            ("pixels along one side", max(self.width, self.height), MAX_SIDE),
            ("channels", self.channels, MAX_CHANNELS),
            ("frames", self.frames, MAX_FRAMES),
        ):
            if value > most:
                raise UnreadableFileError(f"It has {value:,} {what}. The limit is {most:,}.")
        if min(self.width, self.height, self.channels, self.frames) < 1:
            raise UnreadableFileError("It holds no pixels.")

    @property
    def bounds(self) -> Rect:
        return Rect(0, 0, self.width, self.height)

    @property
    def mpp(self) -> float | None:
        """The side of a square of one pixel's area."""
        return sqrt(self.mpp_x * self.mpp_y) if self.mpp_x and self.mpp_y else None


def calibrated(mpp_x: float | None, mpp_y: float | None) -> tuple[float | None, float | None]:
    """Both sizes if both make sense, else neither."""
    usable = all(size is not None and isfinite(size) and size > 0 for size in (mpp_x, mpp_y))
    return (mpp_x, mpp_y) if usable else (None, None)


def refuse_if_too_large(width: int, height: int, total_bytes: int) -> None:
    """Check a header's claims about what is decoded in one piece, before decoding it."""
    if width * height > MAX_DECODED_PIXELS or total_bytes > MAX_DECODED_BYTES:
        raise UnreadableFileError(
            f"It is too large to open whole ({width:,} × {height:,} pixels, "
            f"{total_bytes / 1e9:.1f} GB). The limit is {MAX_DECODED_PIXELS // 10**6} megapixels "
            f"and {MAX_DECODED_BYTES // 10**9} GB. Save it as a tiled, pyramidal TIFF."
        )
