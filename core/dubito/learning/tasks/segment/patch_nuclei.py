"""The nuclei that the starter finds in one small patch of an image."""

from dataclasses import replace
from functools import cache
from math import log

import numpy as np

from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.learning.model_io.model_files import starter_model
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.model import SegmentModel
from dubito.models.device import CPU
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.models.workload import DeviceBudget
from dubito.quantify.sizes import PatchNuclei
from dubito.steps import finish


def nuclei_in(image: ScaledImage, patch: Rect) -> PatchNuclei:
    """The patch is segmented as an image by itself, since its surroundings would cost far more."""
    model, bounds = starter_on_processor(), patch.within(patch)
    pixels = model.picture(image).read(patch)
    picture = NetworkInput(lambda rect: pixels[rect.slices], bounds)
    with_doubtful = replace(model.config.preparation.parting, discounts_doubt=False)
    segmenter = replace(model.segmenter(), passes=1, half=None, parting=with_doubtful, patches=None)
    result = finish(segmenter.segment(picture, bounds, bounds))
    ids = result.objects
    assert ids is not None
    present, owners, areas = np.unique(ids[ids > 0], return_inverse=True, return_counts=True)
    doubt = np.bincount(owners, result.maps["entropy"][ids > 0]) / areas / log(2)
    is_cut = np.isin(present, np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]]))
    return PatchNuclei(2 * np.sqrt(areas / np.pi) * image.downsample, 1 - doubt, ~is_cut)


@cache
def starter_on_processor() -> SegmentModel:
    """On the processor, so that an image gets the same scale whatever the device."""
    file = starter_model().with_nuclear_channel(None)
    config = file.config
    assert isinstance(config, SegmenterConfig)
    return SegmentModel.loaded(config, file.weights, "The starter’s file", DeviceBudget(CPU))
