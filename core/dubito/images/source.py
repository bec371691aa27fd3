"""What every kind of image file offers: pixels by region, at any reduction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cv2
import numpy as np

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.statistics import Statistics, measure

MAX_DECODED_PIXELS = 150_000_000
MAX_DECODED_BYTES = 2_000_000_000
MAX_CHANNELS = 64
_SAMPLE_SIDE = 512


@dataclass(frozen=True)
class ImageInfo:
    width: int
    height: int
    channels: int
    frames: int = 1
    photograph: bool = False
    """Whether values are 8-bit grey or RGB, meant to be shown as they are."""

    @property
    def bounds(self) -> Rect:
        return Rect(0, 0, self.width, self.height)


class ImageSource(ABC):
    """An open image. Threads may share it."""

    def __init__(self, info: ImageInfo) -> None:
        self.info = info
        self._statistics: dict[int, Statistics] = {}

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """Roughly the memory that keeping it open takes."""

    @abstractmethod
    def read(self, frame: int, level0: Rect, shape: tuple[int, int] | None = None) -> np.ndarray:
        """Stored values (rows, columns, channels) of a region, resampled to `shape` if given."""

    def statistics(self, frame: int) -> Statistics:
        if frame not in self._statistics:
            self._statistics[frame] = measure(self._sample(frame))
        return self._statistics[frame]

    def _sample(self, frame: int) -> np.ndarray:
        return self.read(frame, self.info.bounds, fit_within(self.info.bounds, _SAMPLE_SIDE))


class DecodedImage(ImageSource):
    """An image held whole in memory, as (frames, rows, columns, channels)."""

    def __init__(self, pixels: np.ndarray) -> None:
        frames, height, width, channels = pixels.shape
        photograph = pixels.dtype == np.uint8 and channels in (1, 3)
        super().__init__(ImageInfo(width, height, channels, frames, photograph))
        self._pixels = (
            np.nan_to_num(pixels, posinf=0, neginf=0) if pixels.dtype.kind == "f" else pixels
        )

    @property
    def nbytes(self) -> int:
        return self._pixels.nbytes

    def read(self, frame: int, level0: Rect, shape: tuple[int, int] | None = None) -> np.ndarray:
        return resample(self._pixels[frame][level0.slices], shape or level0.shape)


def fit_within(rect: Rect, side: int) -> tuple[int, int]:
    """The shape of `rect` reduced, if need be, to at most `side` pixels each way."""
    scale = min(1, side / max(rect.shape))
    return max(1, round(rect.height * scale)), max(1, round(rect.width * scale))


def resample(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize (rows, columns, channels), averaging when it shrinks."""
    if pixels.shape[:2] == shape:
        return pixels
    if pixels.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
        pixels = pixels.astype(np.float32)
    method = cv2.INTER_AREA if shape[0] < pixels.shape[0] else cv2.INTER_LINEAR
    # OpenCV averages at most four channels at once.
    parts = [
        cv2.resize(pixels[..., first : first + 4], shape[::-1], interpolation=method)
        for first in range(0, pixels.shape[2], 4)
    ]
    return np.dstack(parts)


def refuse_if_too_large(width: int, height: int, channels: int, total_bytes: int) -> None:
    """Check a header's claims before anything is decoded."""
    if width * height > MAX_DECODED_PIXELS or total_bytes > MAX_DECODED_BYTES:
        raise UnreadableFileError(
            f"It is too large to open whole ({width:,} × {height:,} pixels, "
            f"{total_bytes / 1e9:.1f} GB). The limit is {MAX_DECODED_PIXELS // 10**6} megapixels "
            f"and {MAX_DECODED_BYTES // 10**9} GB. Save it in parts."
        )
    if channels > MAX_CHANNELS:
        raise UnreadableFileError(f"It has {channels} channels. The limit is {MAX_CHANNELS}.")
