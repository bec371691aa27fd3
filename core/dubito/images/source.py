"""What every kind of image file offers: pixels by region, at any reduction."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.foreground import FOREGROUND
from dubito.geometry import Rect
from dubito.images.info import MAX_COARSEST_PIXELS, ImageInfo, ImageKind
from dubito.images.resampling import NOT_A_NUMBER, averaged, computable, interpolated
from dubito.images.statistics import Statistics, measure, no_data_values
from dubito.images.windows import Window

_SAMPLE_SIDE = 512
_PIECE_SIDE = 1024
_NEARLY = 1.01
"""A level reduced 4.0002 times serves for 4."""


@dataclass(frozen=True)
class Level:
    width: int
    height: int
    downsample: float

    @property
    def bounds(self) -> Rect:
        return Rect(0, 0, self.width, self.height)


class ImageSource(ABC):
    """An open image. Threads may share it."""

    nbytes = 16_000_000
    """Roughly the memory that keeping it open takes."""
    colour_profile: bytes | None = None
    is_scale_typed = False
    """Whether a person gave its scale, in place of the file's."""
    is_lossy = False
    """Whether its compression may have changed its values."""
    padding: tuple[tuple[float, float], ...] = ()
    """Ranges of values that only fill places where nothing was measured."""

    def __init__(self, info: ImageInfo, levels: Sequence[Level] = ()) -> None:
        self.info = info
        self.levels = levels or [Level(info.width, info.height, 1)]
        if self.levels[-1].bounds.area > MAX_COARSEST_PIXELS:
            raise UnreadableFileError(
                f"It is too large ({info.width:,} × {info.height:,} pixels) to use without "
                "reduced levels. Save it as a pyramidal TIFF."
            )
        self._statistics: dict[int, Statistics] = {}
        self.model_statistics: dict[int, Statistics] = {}
        """Kept for `ScaledImage`, by frame."""

    @abstractmethod
    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        """Values (rows, columns, channels) of a rectangle that lies within a level."""

    def window(self, frame: int) -> Window | None:
        """How the file itself asks for grey values to be shown."""
        return None

    def damage(self, frame: int, level0: Rect, downsample: float) -> list[Rect]:
        """The level-0 parts of a region that were found undecodable when it was read."""
        return []

    def read(self, frame: int, region: Rect, downsample: float = 1) -> np.ndarray:
        """A region of the image reduced by `downsample`, given in the reduced image's pixels.

        A pixel's value does not depend on the region that it is read with.
        """
        number = self.level_for(downsample)
        level = self.levels[number]
        box = max(1, floor(downsample / level.downsample * _NEARLY))
        step = downsample / level.downsample / box
        boxes = Rect(0, 0, ceil(level.width / box), ceil(level.height / box))
        if abs(step - 1) * max(boxes.shape) < 0.5:
            step = 1
            if region.clipped(boxes) == region:
                return self._averaged(frame, number, box, region)
        left, top = (
            min(floor(region.x * step), boxes.right),
            min(floor(region.y * step), boxes.bottom),
        )
        around = Rect.between(left, top, ceil(region.right * step), ceil(region.bottom * step))
        around = around.grown(1).clipped(boxes)
        first = (region.x + 0.5) * step - 0.5 - around.x, (region.y + 0.5) * step - 0.5 - around.y
        return interpolated(self._averaged(frame, number, box, around), first, step, region.shape)

    def level_for(self, downsample: float) -> int:
        fine = [
            k for k, level in enumerate(self.levels) if level.downsample <= downsample * _NEARLY
        ]
        return max(fine, default=0)

    def overview(self, frame: int, side: int) -> tuple[np.ndarray, float]:
        """The whole frame at no more than about `side` pixels each way, and its downsample."""
        level = self.levels[self.level_for(max(self.info.bounds.shape) / side)]
        downsample = level.downsample * ceil(max(level.bounds.shape) / side)
        return self.read(frame, self.info.bounds.reduced(downsample), downsample), downsample

    def statistics(self, frame: int) -> Statistics:
        if frame not in self._statistics:
            self._statistics[frame] = self._measure(frame)
        return self._statistics[frame]

    def _measure(self, frame: int) -> Statistics:
        is_signed = self.read_level(frame, len(self.levels) - 1, Rect(0, 0, 1, 1)).dtype.kind != "u"
        may_hide_gaps = is_signed and self.info.kind is not ImageKind.DICOM
        sample = self._less_padding(frame, may_hide_gaps) if self.padding or may_hide_gaps else None
        if sample is None:
            return measure(self.overview(frame, _SAMPLE_SIDE)[0])
        found = measure(sample)
        if self.info.kind is ImageKind.DICOM:
            # Models of scans learn with the padding in sight, as part of the background.
            whole = measure(self.overview(frame, _SAMPLE_SIDE)[0])
            return replace(found, median=whole.median, spread=whole.spread)
        return found

    def _less_padding(self, frame: int, may_hide_gaps: bool) -> np.ndarray | None:
        """Single pixels, since a mean would mix padding in. None if none or all are padding."""
        number = self.level_for(max(self.info.bounds.shape) / _SAMPLE_SIDE)
        bounds = self.levels[number].bounds
        step = ceil(max(bounds.shape) / _SAMPLE_SIDE)
        pieces = (self.read_level(frame, number, piece) for piece in bounds.split(_PIECE_SIDE))
        sample = np.concatenate([p[::step, ::step].reshape(-1, p.shape[2]) for p in pieces])
        kept = sample
        for low, high in self.padding:
            kept = kept[~((kept >= low) & (kept <= high)).any(axis=1)]
        if may_hide_gaps:
            kept = kept[~np.isin(kept, no_data_values(kept)).any(axis=1)]
        return kept if 0 < len(kept) < len(sample) else None

    def _averaged(self, frame: int, number: int, box: int, boxes: Rect) -> np.ndarray:
        """Read piece by piece, so that memory follows the result and not the area."""
        bounds = self.levels[number].bounds

        def read_piece(piece: Rect) -> np.ndarray:
            FOREGROUND.give_way()
            return averaged(
                self.read_level(frame, number, piece.enlarged(box).clipped(bounds)), box
            )

        if max(boxes.shape) * box <= _PIECE_SIDE:
            return read_piece(boxes)
        result = None
        for piece in boxes.split(max(1, _PIECE_SIDE // box)):
            pixels = read_piece(piece)
            if result is None:
                result = np.empty((*boxes.shape, pixels.shape[2]), pixels.dtype)
            result[piece.within(boxes).slices] = pixels
        return np.asarray(result)


class DecodedImage(ImageSource):
    """An image held whole in memory, as (frames, rows, columns, channels)."""

    def __init__(self, info: ImageInfo, pixels: np.ndarray) -> None:
        super().__init__(info)
        self._pixels = computable(pixels)
        self.nbytes = self._pixels.nbytes
        if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
            self.padding = NOT_A_NUMBER

    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        return self._pixels[frame][rect.slices]
