"""Stored values as colours for the screen. The model never sees these."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

from dubito.geometry import Rect
from dubito.images.source import ImageSource
from dubito.images.windows import Window

_STAIN_COLOURS = (
    (0, 255, 0),
    (255, 0, 255),
    (0, 160, 255),
    (255, 200, 0),
    (255, 60, 60),
    (0, 255, 255),
)
_AS_STORED = Window(0, 255)
_DIM_BELOW = 160
_DAMAGE_COLOURS = np.array([(60, 60, 60), (220, 70, 70)], np.uint8)


@dataclass(frozen=True)
class StainDisplay:
    window: Window
    colour: tuple[int, int, int]
    visible: bool = True


@dataclass(frozen=True)
class Display:
    """What is left at its default follows the image."""

    window: Window | None = None
    stains: tuple[StainDisplay, ...] = ()
    colour_profile: bool = True
    recolour: Callable[[np.ndarray], np.ndarray] | None = None
    """Turns stored RGB into what is shown, in place of all the rest."""


def usual_window(source: ImageSource, frame: int) -> Window:
    """The file's own window. Else photographs stay as they are, and dim or deep images stretch."""
    if (window := source.window(frame)) is not None:
        return window
    if source.info.photograph and source.info.kind in ("slide", "dicom"):
        return _AS_STORED
    usual = source.statistics(frame).usual
    return _AS_STORED if source.info.photograph and usual.high > _DIM_BELOW else usual


def usual_stains(source: ImageSource, frame: int) -> tuple[StainDisplay, ...]:
    if not source.info.stains:
        return ()
    pairs = zip(source.info.stains, source.statistics(frame).by_channel, strict=True)
    return tuple(
        StainDisplay(
            window, stain.colour or _STAIN_COLOURS[k % len(_STAIN_COLOURS)], k < len(_STAIN_COLOURS)
        )
        for k, (stain, window) in enumerate(pairs)
    )


def render(
    source: ImageSource,
    frame: int,
    region: Rect,
    downsample: float = 1,
    display: Display | None = None,
) -> np.ndarray:
    """A region, as `ImageSource.read` takes it, in uint8 RGB. What is damaged is striped."""
    display = display or Display()
    pixels = source.read(frame, region, downsample)
    if display.recolour is not None and pixels.shape[2] == 3:
        rgb = display.recolour(pixels)
    elif source.info.stains:
        rgb = _blended(pixels, display.stains or usual_stains(source, frame))
    else:
        window = display.window or usual_window(source, frame)
        if window != _AS_STORED or pixels.dtype != np.uint8:
            pixels = (window.brightness(pixels) * 255 + 0.5).astype(np.uint8)
        pixels = ~pixels if source.info.inverted else pixels
        rgb = pixels.copy() if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
        profile = source.colour_profile if display.colour_profile else None
        if profile and (transform := _to_screen(profile)):
            rgb = np.array(transform.apply(Image.fromarray(rgb)))
    for level0 in source.damage(frame, region.enlarged(downsample), downsample):
        part = level0.reduced(downsample).clipped(region)
        y, x = np.ogrid[part.slices]
        rgb[part.within(region).slices] = _DAMAGE_COLOURS[((x + y) % 16 < 4).astype(int)]
    return rgb


def _blended(pixels: np.ndarray, stains: tuple[StainDisplay, ...]) -> np.ndarray:
    total = np.zeros((*pixels.shape[:2], 3), np.float32)
    for number, stain in enumerate(stains):
        if stain.visible:
            total += stain.window.brightness(pixels[..., number, None]) * np.array(
                stain.colour, np.float32
            )
    return (total.clip(0, 255) + 0.5).astype(np.uint8)


@lru_cache(maxsize=8)
def _to_screen(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged or not for RGB."""
    try:
        return ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            "RGB",
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # So that threads may share it.
        )
    except (OSError, ImageCms.PyCMSError):
        return None
