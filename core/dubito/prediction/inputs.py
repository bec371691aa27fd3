"""The images that a predictor takes: files, arrays, and images that are open already."""

from copy import copy
from dataclasses import replace
from numbers import Real
from os import PathLike

import numpy as np

from dubito.errors import DubitoError, UnreadableFileError
from dubito.images import files
from dubito.images.brightfield import in_colour_if_brightfield
from dubito.images.info import Channel, ImageInfo, ImageKind
from dubito.images.readers.photo import over_white
from dubito.images.source import DecodedImage, ImageSource
from dubito.prediction.arguments import as_path, require_type
from dubito.study.catalogue.tiler import MPP_RANGE

ImageLike = str | PathLike[str] | np.ndarray | ImageSource
_OPAQUE = 1, 255, 65535
"""Alpha keeps its scale when an array is cast to another type."""


def open_image(image: ImageLike, *, mpp: float | None = None) -> ImageSource:
    """Open an image as Dubito sees it, without reading all of a large one.

    Parameters
    ----------
    image : str, path-like or (M, N[, C]) ndarray
        A slide, DICOM, TIFF, PNG or JPEG file, or one frame's pixels: grey, RGB, RGBA or any
        number of stains, with the channels last. An array may have any real or boolean dtype.
    mpp : float, optional
        Micrometres per pixel. It takes the place of the scale that a file states.

    Returns
    -------
    source : ImageSource
        Its ``info`` has ``width``, ``height``, ``channels``, ``frames`` and ``mpp``.
        ``source.read(frame, source.info.bounds)`` gives a frame as an (M, N, C) array.
        Brightfield colour comes as uint8 RGB, and anything else as it was measured.

    Raises
    ------
    UnreadableFileError
        If the file is missing, damaged or of a kind that cannot be read.
    DubitoError
        If the array is no image, or `mpp` is out of range.
    """
    if mpp is not None:
        require_type(mpp, Real, "mpp must be one number")
        if not MPP_RANGE[0] <= mpp <= MPP_RANGE[1]:
            raise DubitoError(f"A pixel size lies between {MPP_RANGE[0]} and {MPP_RANGE[1]:,} µm.")
    if isinstance(image, ImageSource):
        source = image
    elif isinstance(image, np.ndarray):
        source = _from_array(image)
    elif isinstance(image, str | PathLike):
        try:
            source = files.open_image(path := as_path(image))
        except UnreadableFileError as error:
            raise UnreadableFileError(f"Cannot read “{path}”. {error}") from error
    else:
        raise TypeError(f"An image is a path or a NumPy array, not {type(image).__name__}.")
    if mpp is not None:
        source = copy(source)
        source.info = replace(source.info, mpp_x=float(mpp), mpp_y=float(mpp))
        source.is_scale_typed = True
    return source


def frame_of(source: ImageSource, frame: int | None) -> int:
    """The frame that a caller has named, which an image with only one does not need."""
    frames = source.info.frames
    if frame is None and frames > 1:
        raise DubitoError(
            f"The image has {frames} frames. Name one, with frame=0 to frame={frames - 1}."
        )
    if frame is not None and frame not in range(frames):
        raise DubitoError(f"There is no frame {frame}. They run from 0 to {frames - 1}.")
    return int(frame or 0)


def _from_array(array: np.ndarray) -> ImageSource:
    """Just as a file of these pixels would be read."""
    _require_image(array)
    pixels = np.atleast_3d(np.ascontiguousarray(array))
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    pixels = _less_alpha(pixels)
    height, width, channels = pixels.shape
    is_photograph = pixels.dtype == np.uint8 and channels in (1, 3)
    try:
        info = ImageInfo(ImageKind.TIFF, width, height, channels, photograph=is_photograph)
        source = in_colour_if_brightfield(DecodedImage(info, pixels[None]))
    except UnreadableFileError as error:
        raise DubitoError(f"The array of shape {array.shape} is no image. {error}") from error
    if source.info.channels not in (1, 3):
        stains = tuple(Channel(f"Channel {k + 1}") for k in range(channels))
        source.info = replace(source.info, stains=stains)
    return source


def _require_image(array: np.ndarray) -> None:
    if array.dtype.kind not in "biuf":
        raise DubitoError(f"Pixels must be real numbers, and this array holds {array.dtype}.")
    is_channels_first = array.ndim == 3 and array.shape[2] >= max(5, min(array.shape[:2]))
    if array.ndim not in (2, 3) or not array.size or is_channels_first:
        raise DubitoError(
            "An image has the shape (rows, columns) or (rows, columns, channels), and this array "
            f"has {array.shape}. Put the channels last, and give one frame at a time."
        )
    if not np.isfinite(array).any():
        raise DubitoError("The array holds no finite number.")


def _less_alpha(pixels: np.ndarray) -> np.ndarray:
    """An array does not say. But alpha is mostly opaque where it is not 0, and a stain is not."""
    if pixels.shape[2] not in (2, 4):
        return pixels
    last, top = pixels[..., -1], float(pixels[..., -1].max())
    type_top = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    if top not in (*_OPAQUE, type_top):
        return pixels
    if last.min() == top:
        return pixels[..., :-1]
    is_full_scale = top == type_top or pixels.max() == top
    if not is_full_scale or 2 * np.count_nonzero(last == top) <= np.count_nonzero(last):
        return pixels
    blended = over_white(pixels / np.float32(top)) * top
    return (blended.round() if top > 1 else blended).astype(pixels.dtype)
