"""The values of a label raster, and its stored form."""

import io

import imagecodecs
import numpy as np

BACKGROUND = 0
NOT_SURE = -1
"""Marked by a person as doubtful."""
UNPAINTED = -2
"""Not looked at. Like every negative value, it is not labelled and does not train."""


def blank(shape: tuple[int, int]) -> np.ndarray:
    return np.full(shape, UNPAINTED, np.int16)


def resized(raster: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The same area in pixels of another size. Each takes the value under its centre."""
    if raster.shape == shape:
        return raster
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(raster.shape, shape, strict=True)
    )
    return raster.take(rows, axis=0).take(columns, axis=1)


def pack(array: np.ndarray) -> bytes:
    """A NumPy `.npy` file, compressed with Zstandard."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return bytes(imagecodecs.zstd_encode(buffer.getvalue(), level=3))


def unpack(packed: bytes) -> np.ndarray:
    return np.load(io.BytesIO(imagecodecs.zstd_decode(packed)), allow_pickle=False)


def classes_in(raster: np.ndarray) -> list[int]:
    """The class ids that label at least one pixel, background included."""
    counts = np.bincount((raster - UNPAINTED).ravel())
    return np.flatnonzero(counts[-UNPAINTED:]).tolist()
