"""What a laptop needs to know of an image, which it never has a copy of."""

from dataclasses import dataclass, replace

import numpy as np

from dubito.errors import DubitoError
from dubito.geometry import Rect
from dubito.images.info import MAX_SIDE, ImageInfo
from dubito.images.source import ImageSource, Level
from dubito.images.statistics import Statistics
from dubito.images.windows import Window
from dubito.service.session import Session
from dubito.service.use_case import use_case

MAX_VALUES = 16_000_000
"""In one request, over all channels."""
_FINEST = 0.01
_OUTSIDE = "That is no part of the image."


@dataclass(frozen=True, kw_only=True)
class ImageDescription:
    info: ImageInfo
    """With nothing that names a patient or a visit."""
    levels: list[Level]
    first_window: Window | None
    colour_profile: bytes | None
    is_lossy: bool
    is_scale_typed: bool
    padding: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class SentPixels:
    values: np.ndarray
    damage: list[Rect]


@use_case()
def describe_image(session: Session, image_id: int) -> ImageDescription:
    source = _source(session, image_id)
    return ImageDescription(
        info=replace(source.info, series="", stack="", examination="", patient_id=""),
        levels=list(source.levels),
        first_window=source.window(0),
        colour_profile=source.colour_profile,
        is_lossy=source.is_lossy,
        is_scale_typed=source.is_scale_typed,
        padding=source.padding,
    )


@use_case()
def frame_window(session: Session, image_id: int, frame: int) -> Window | None:
    return _source(session, image_id, frame).window(frame)


@use_case()
def frame_statistics(session: Session, image_id: int, frame: int) -> Statistics:
    return _source(session, image_id, frame).statistics(frame)


@use_case()
def read_pixels(
    session: Session, image_id: int, frame: int, region: Rect, downsample: float
) -> SentPixels:
    """As `ImageSource.read`, and with no loss."""
    source = _source(session, image_id, frame)
    if not _FINEST <= downsample <= MAX_SIDE:
        raise DubitoError(_OUTSIDE)
    _require_within(region, source.info.bounds.reduced(downsample).grown(1), source)
    values = source.read(frame, region, downsample)
    return SentPixels(values, source.damage(frame, region.enlarged(downsample), downsample))


@use_case()
def read_level(session: Session, image_id: int, frame: int, level: int, rect: Rect) -> np.ndarray:
    source = _source(session, image_id, frame)
    if not 0 <= level < len(source.levels):
        raise DubitoError(_OUTSIDE)
    _require_within(rect, source.levels[level].bounds, source)
    return source.read_level(frame, level, rect)


def _source(session: Session, image_id: int, frame: int = 0) -> ImageSource:
    image = session.study.catalogue.image(image_id)
    if not 0 <= frame < image.frames:
        raise DubitoError(_OUTSIDE)
    return session.images.get(image.file)


def _require_within(region: Rect, bounds: Rect, source: ImageSource) -> None:
    if min(region.shape) < 1 or region.clipped(bounds) != region:
        raise DubitoError(_OUTSIDE)
    if region.area * source.info.channels > MAX_VALUES:
        raise DubitoError(f"At most {MAX_VALUES:,} values of an image are sent at a time.")
