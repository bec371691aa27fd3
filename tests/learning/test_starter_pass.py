from dataclasses import replace

import numpy as np
import pytest

from dubito.geometry import Rect
from dubito.learning.tasks.segment.patch_nuclei import first_pass
from dubito.learning.tasks.segment.starter import starter_on_processor
from dubito.models.segmentation.preprocessing import STAIN_LEVEL, normalise
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.steps import finish
from tests.support.ki67 import section


@pytest.mark.parametrize("patch", [Rect(0, 0, 128, 128), Rect(0, 0, 101, 41)])
def test_the_shipped_pass_is_the_starters_first(patch):
    """If it is not, run `installer/export_starter_pass.py`."""
    model = starter_on_processor()
    pixels = normalise(section("block").pixels[patch.slices], STAIN_LEVEL, 3)
    segmenter = replace(model.segmenter(), passes=1, patches=None)
    seen = finish(segmenter.survey(NetworkInput(lambda part: pixels[part.slices], patch), patch))
    assert seen.mask.any() and model.config.preparation.shrink_for(patch.shape) == 1
    np.testing.assert_allclose(first_pass(pixels), [seen.foreground, seen.boundary], atol=1e-4)
