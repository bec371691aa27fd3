"""DICOM slides that OpenSlide refuses or reads in part: split, in channels or in focal planes."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.info import Channel, ImageInfo, ImageKind
from dubito.images.readers import dicom_tags
from dubito.images.readers.dicom import FRAME_BYTES, FrameCache, Frames
from dubito.images.readers.dicom_series import SlideLevel, SlideTile, is_slide, levels_of
from dubito.images.readers.tiled import TiledImage
from dubito.images.resampling import computable
from dubito.images.source import Level

__all__ = ["DicomSlide", "finest_level", "is_slide"]


class _Mosaic:
    """The tiles of one level, by optical path, focal plane and square of the level."""

    def __init__(self, level: SlideLevel, cache: FrameCache) -> None:
        self.size, self._side = level.size, level.header.Columns
        self.frames = {part: Frames(part.path, part.header, cache) for part in level.parts}
        stacks: dict[tuple[str, Rect], list[SlideTile]] = defaultdict(list)
        for part in level.parts:
            for tile in part.tiles():
                stacks[tile.optical_path, tile.place].append(tile)
        self.is_ambiguous = any(len({t.depth for t in s}) < len(s) for s in stacks.values())
        self.planes = max(map(len, stacks.values()))
        self.optical_paths = sorted({path for path, _ in stacks}, key=lambda k: (len(k), k))
        depths = sorted({tile.depth for stack in stacks.values() for tile in stack})
        self._tiles: dict[tuple[str, int, Rect], list[SlideTile]] = defaultdict(list)
        for stack in stacks.values():
            for rank, tile in enumerate(sorted(stack, key=lambda tile: tile.depth)):
                # Where the focus follows the tissue, each tile has heights of its own.
                plane = depths.index(tile.depth) if len(depths) == self.planes else rank
                for square in self._squares(tile.place):
                    self._tiles[tile.optical_path, plane, square].append(tile)

    def paste(self, pixels: np.ndarray, optical_path: str, plane: int, rect: Rect) -> None:
        for square in self._squares(rect):
            for tile in self._tiles.get((optical_path, plane, square), ()):
                if (part := tile.place.clipped(square).clipped(rect)).area:
                    stored = self.frames[tile.part][tile.index]
                    pixels[part.within(rect).slices] = stored[part.within(tile.place).slices]

    def _squares(self, rect: Rect) -> list[Rect]:
        return list(rect.aligned(self._side).split(self._side))


class DicomSlide(TiledImage):
    """Grey optical paths are channels. Focal planes are frames, and so are paths in colour."""

    def __init__(self, path: Path, levels: Sequence[SlideLevel]) -> None:
        self._path = path
        cache: FrameCache = ByteCache(FRAME_BYTES)
        base, *coarser = (_Mosaic(level, cache) for level in levels)
        _refuse_if_unsound(base, levels[0])
        self._mosaics = [base] + [
            mosaic
            for mosaic in coarser
            if (mosaic.optical_paths, mosaic.planes) == (base.optical_paths, base.planes)
        ]
        # Reading the last frame of each file shows that it is whole.
        pixel, *_ = (computable(f[f.count - 1][0, 0]) for f in base.frames.values())
        header, paths, coloured = levels[0].header, base.optical_paths, len(pixel) == 3
        views = [[path] for path in paths] if coloured else [paths]
        self._frames = [(view, plane) for view in views for plane in range(base.planes)]
        names = [levels[0].optical_paths.get(k) or f"Channel {k}" for k in views[0]]
        mpp_x, mpp_y = dicom_tags.pixel_size(header)
        info = ImageInfo(
            ImageKind.SLIDE,
            *base.size,
            channels=len(pixel) * len(names),
            frames=len(self._frames),
            levels=len(self._mosaics),
            mpp_x=mpp_x,
            mpp_y=mpp_y,
            photograph=pixel.dtype == np.uint8 and len(names) == 1,
            stains=tuple(map(Channel, names)) if len(names) > 1 else (),
            series=header.get("SeriesInstanceUID", ""),
            examination=header.get("StudyInstanceUID", ""),
            patient_id=header.get("PatientID", ""),
            burned_in=shows_text(levels),
        )
        sizes = [Level(*mosaic.size, info.width / mosaic.size[0]) for mosaic in self._mosaics]
        blank = np.full(info.channels, (2**header.BitsStored - 1) * coloured, pixel.dtype)
        super().__init__(info, sizes, header.Columns, blank)

    def reopen(self) -> None:
        self._path.stat()

    def decode(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        paths, plane = self._frames[frame]
        pixels = np.tile(self._blank, (*rect.shape, 1))
        for path, channels in zip(paths, np.split(pixels, len(paths), axis=2), strict=True):
            self._mosaics[level].paste(channels, path, plane, rect)
        return pixels


def shows_text(levels: Sequence[SlideLevel]) -> bool:
    return any(dicom_tags.may_show_text(part.header) for level in levels for part in level.parts)


def finest_level(path: Path, header: Dataset) -> Dataset:
    return levels_of(path, header)[0].header


def _refuse_if_unsound(mosaic: _Mosaic, level: SlideLevel) -> None:
    kinds = {(part.header.SamplesPerPixel, part.header.BitsAllocated) for part in level.parts}
    if mosaic.is_ambiguous or len(kinds) > 1:
        raise UnreadableFileError(
            "Its series holds several pictures of one size, and does not say how they belong "
            "together. Export the slide as OME-TIFF."
        )
    for what, found, stated in (
        ("channels", len(mosaic.optical_paths), len(level.optical_paths)),
        ("focal planes", mosaic.planes, max(part.focal_planes for part in level.parts)),
    ):
        if found < stated:
            raise UnreadableFileError(
                f"Only {found} of the slide’s {stated} {what} can be found. Copy the slide again."
            )
