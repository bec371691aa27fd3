"""The nuclei that one pass of the starter finds in a small patch of an image.

OpenCV runs that pass, because loading torch would take longer than adding most folders. An image
then also gets the same scale whatever the device.
"""

from dataclasses import replace
from functools import cache
from importlib.resources import files
from threading import Lock

import cv2
import numpy as np

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.learning.model_io.model_files import starter_model
from dubito.learning.tasks.segment.config import SegmenterConfig, level_of
from dubito.models.segmentation.preprocessing import normalise
from dubito.quantify import objects
from dubito.quantify.runs import PixelRuns
from dubito.quantify.sizes import PatchNuclei

STARTER_PASS = "starter-pass.onnx"
_ONE_AT_A_TIME = Lock()


def nuclei_in(image: ScaledImage, patch: Rect) -> PatchNuclei:
    """The patch is segmented as an image by itself, since its surroundings would cost far more."""
    config, bounds = _config(), patch.within(patch)
    level = level_of(image, config.preparation)
    pixels = normalise(image.read(patch), level, config.architecture.channels)
    foreground, boundary = first_pass(pixels)
    with_doubtful = replace(config.preparation.parting, discounts_doubt=False)
    mask = (foreground > 0.5).astype(np.int16)
    ids = objects.found(mask, foreground, boundary, bounds, bounds, with_doubtful)[1]
    runs, distinct = PixelRuns.of_ids(ids)
    chances = np.stack([foreground, 1 - foreground])
    entropy = -(chances * np.log2(chances.clip(np.finfo(np.float32).tiny))).sum(0)
    areas, doubts = runs.areas()[1:], runs.sums(entropy)[1:]
    is_cut = np.isin(distinct[1:], np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]]))
    return PatchNuclei(2 * np.sqrt(areas / np.pi) * image.downsample, 1 - doubts / areas, ~is_cut)


def first_pass(pixels: np.ndarray) -> np.ndarray:
    """Normalised (rows, columns, 3) to two planes: the chance of a nucleus, and the boundary."""
    (rows, columns, _), stride = pixels.shape, _config().architecture.trunk.stride
    planes = np.moveaxis(pixels, 2, 0)
    planes = np.pad(planes, [(0, 0), (0, -rows % stride), (0, -columns % stride)], mode="edge")
    with _ONE_AT_A_TIME:
        _network().setInput(np.ascontiguousarray(planes[None]))
        return np.array(_network().forward()[0, :, :rows, :columns])


@cache
def _config() -> SegmenterConfig:
    config = starter_model().config
    assert isinstance(config, SegmenterConfig)
    return config


@cache
def _network() -> cv2.dnn.Net:
    stored = (files("dubito_resources") / STARTER_PASS).read_bytes()
    return cv2.dnn.readNetFromONNX(np.frombuffer(stored, np.uint8))
