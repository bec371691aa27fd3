"""PNG, JPEG and their like, upright and at full bit depth."""

from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from dubito.images.info import ImageInfo, ImageKind, refuse_if_too_large
from dubito.images.source import DecodedImage

# Dubito states its own limit, with its own message.
Image.MAX_IMAGE_PIXELS = None

_FORMATS = ("PNG", "JPEG", "BMP", "GIF")
_PNG_DEPTH_OFFSET = 24


def open_photo(path: Path) -> DecodedImage:
    with open_picture(path) as picture:
        if picture.format == "PNG" and _png_depth(path) == 16:
            # Pillow would cut 16-bit colour to 8 bits.
            pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            # A colour that is named as transparent is still a value.
            pixels = pixels[..., :-1] if "transparency" in picture.info else pixels
        elif picture.mode == "RGBA":
            pixels = np.asarray(picture.convert("RGBA"))
        else:
            picture.info.pop("transparency", None)
            mode = {"1": "L", "L": "L", "LA": "LA"}.get(picture.mode, "RGB")
            pixels = np.atleast_3d(np.asarray(picture.convert(mode)))
        if pixels.shape[2] in (2, 4):
            pixels = over_white(pixels)
        pixels = upright(pixels, picture)
        height, width, channels = pixels.shape
        # A photograph's resolution tag is for printing, so it counts as uncalibrated.
        info = ImageInfo(
            ImageKind.PHOTO, width, height, channels, photograph=pixels.dtype == np.uint8
        )
        source = DecodedImage(info, pixels[None])
        source.colour_profile = picture.info.get("icc_profile") if channels == 3 else None
        source.is_lossy = picture.format in ("JPEG", "MPO")
        return source


def open_picture(path: Path | BinaryIO) -> Image.Image:
    picture = Image.open(path, formats=_FORMATS)
    refuse_if_too_large(*picture.size, picture.width * picture.height * 3)
    return picture


def upright(pixels: np.ndarray, picture: Image.Image) -> np.ndarray:
    """Turn `pixels` as the picture's EXIF orientation asks."""
    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def over_white(pixels: np.ndarray) -> np.ndarray:
    """Drop the last channel, which is alpha, so that what is transparent becomes white."""
    white = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1.0
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == white:
        return colour
    blended = white - (white - colour.astype(np.float32)) * (alpha / np.float32(white))
    return (blended.round() if pixels.dtype.kind in "iu" else blended).astype(pixels.dtype)


def _png_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(_PNG_DEPTH_OFFSET + 1)[-1]
