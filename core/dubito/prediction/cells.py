"""Measuring the channels of a fluorescence image in given cells, with no study."""

import numpy as np

from dubito.errors import DubitoError
from dubito.images.fluorescence import RGB, fluorescence_channels
from dubito.prediction.arguments import require_type
from dubito.prediction.inputs import ImageLike, frame_of, open_image
from dubito.quantify.sizes import is_plausible, typical_diameter
from dubito.scoring.cell_measurer import CellMeasurer


def measure_cells(
    image: ImageLike, objects: np.ndarray, *, mpp: float | None = None, frame: int | None = None
) -> dict[str, np.ndarray]:
    """Measure every channel in each nucleus and in a ring around it, in the image's own values.

    The ring is 5 µm wide, or 10 pixels in an image with no scale. It stops halfway to a neighbour.
    A scale in the file at which the objects could not be nuclei is not used, unless it is `mpp`.

    Parameters
    ----------
    image, mpp, frame
        As for `Predictor.predict`.
    objects : (M, N) ndarray of int
        Each pixel's nucleus, with 0 for none, such as the ``objects`` of a result.

    Returns
    -------
    columns : dict of str to ndarray
        The columns of ``cells.csv``, with a value for each object in order of its number:
        ``object``, ``x``, ``y``, areas, and for each channel three such as ``Nucleus: DAPI mean``,
        ``Cytoplasm: DAPI mean`` and ``Cell: DAPI mean``. ``pandas.DataFrame`` takes it as it is.

    Raises
    ------
    DubitoError
        If `objects` does not have the image's size, or is not of whole numbers from 0.
    """
    source = open_image(image, mpp=mpp)
    require_type(objects, np.ndarray, "objects must be a NumPy array")
    shape = source.info.bounds.shape
    if objects.shape != shape or objects.dtype.kind not in "iu" or objects.min() < 0:
        raise DubitoError(
            f"Give the objects as whole numbers from 0, in an array of the image’s shape {shape}."
        )
    ids = np.union1d(np.zeros(1, objects.dtype), objects)
    names = fluorescence_channels(source) or (RGB if source.info.channels > 1 else ["Channel 1"])
    numbers, scale = np.searchsorted(ids, objects), source.info.mpp
    diameters = 2 * np.sqrt(np.bincount(numbers.ravel())[1:] / np.pi)
    if scale and len(diameters) and not source.is_scale_typed:
        scale = scale if is_plausible(scale, typical_diameter(diameters)) else None
    measured = CellMeasurer(source, names, scale).in_raster(frame_of(source, frame), numbers)
    return {"object": ids[1:], **measured.columns()}
