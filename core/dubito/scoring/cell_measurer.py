"""Measuring every channel of a fluorescence image in its cells, at the file's own size."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil, floor

import numpy as np
import shapely
from shapely import Geometry, affinity

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.fluorescence import fluorescence_channels
from dubito.images.identity import OpenImages
from dubito.images.source import ImageSource
from dubito.outlines import fill
from dubito.quantify.cells import CellMeasurements, CellSums, ring_pixels
from dubito.quantify.nuclei import outlines, stable_ids
from dubito.quantify.scored_slide import ScoredSlide
from dubito.study.records import StoredImage

_PIECE_SIDE = 768


@dataclass(frozen=True)
class CellMeasurer:
    source: ImageSource
    channels: Sequence[str]
    mpp: float | None
    after_each_piece: Callable[[], None] = lambda: None

    @classmethod
    def of(cls, source: ImageSource, mpp: float | None) -> "CellMeasurer | None":
        """None unless it is fluorescence with several channels."""
        channels = fluorescence_channels(source)
        return cls(source, channels, mpp) if channels else None

    @classmethod
    def of_stored(cls, images: OpenImages, image: StoredImage) -> "CellMeasurer | None":
        """None also if the file cannot be read, since its labels do not need it."""
        mpp = (image.mpp_x * image.mpp_y) ** 0.5 if image.mpp_x and image.mpp_y else None
        with suppress(UnreadableFileError):
            return cls.of(images.get(image.file), mpp)
        return None

    def in_raster(self, frame: int, numbers: np.ndarray) -> CellMeasurements:
        """`numbers` has the image's size, and runs from 1 with no gap."""
        pieces = self.source.info.bounds.split(_PIECE_SIDE)
        return self._measure(frame, int(numbers.max()), pieces, lambda rect: numbers[rect.slices])

    def in_outlines(
        self, frame: int, nuclei: Sequence[Geometry], neighbours: Sequence[Geometry] = ()
    ) -> CellMeasurements:
        """Outlines are in level-0 pixels. The `neighbours` only hold back the others' rings."""
        every = [*nuclei, *neighbours]
        tree = shapely.STRtree(every)

        def numbers_in(rect: Rect) -> np.ndarray:
            numbers = np.zeros(rect.shape, np.int32)
            for index in sorted(tree.query(shapely.box(rect.x, rect.y, rect.right, rect.bottom))):
                box = _box_of([every[index]]).clipped(rect)
                inside = fill(affinity.translate(every[index], -box.x, -box.y), box.shape)
                part = numbers[box.within(rect).slices]
                part[inside & (part == 0)] = index + 1
            return numbers

        reach = _box_of(nuclei).grown(ceil(ring_pixels(self.mpp))).clipped(self.source.info.bounds)
        return self._measure(frame, len(nuclei), reach.split(_PIECE_SIDE), numbers_in)

    def in_counted(self, frame: int, rows: np.ndarray, slide: ScoredSlide) -> CellMeasurements:
        """Of some of a slide's nuclei, which lie near one another."""
        own = _polygons(rows)
        reach = _box_of(own).grown(2 * ceil(ring_pixels(self.mpp)))
        near = slide.nuclei(reach)
        others = _polygons(near[~np.isin(stable_ids(near), stable_ids(rows))])
        return self.in_outlines(frame, own, others)

    def _measure(
        self,
        frame: int,
        count: int,
        pieces: Iterable[Rect],
        numbers_in: Callable[[Rect], np.ndarray],
    ) -> CellMeasurements:
        sums = CellSums(count, self.channels, self.mpp)
        for piece in pieces if count else ():
            around = piece.grown(sums.margin).clipped(self.source.info.bounds)
            if (numbers := numbers_in(around)).any():
                pixels = self.source.read(frame, piece)
                for damaged in self.source.damage(frame, piece, 1):
                    pixels = pixels.astype(np.float32)
                    pixels[damaged.clipped(piece).within(piece).slices] = np.nan
                sums.add(numbers, around, pixels, piece)
            self.after_each_piece()
        return sums.result()


def _polygons(rows: np.ndarray) -> list[Geometry]:
    return list(shapely.polygons(outlines(rows))) if len(rows) else []


def _box_of(geometries: Sequence[Geometry]) -> Rect:
    left, top, right, bottom = shapely.total_bounds(geometries) if geometries else (0, 0, 0, 0)
    return Rect.between(floor(left), floor(top), ceil(right), ceil(bottom))
