"""The starter model, ready to predict with no study."""

from functools import cache

from dubito.learning.model_io.model_files import starter_model
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.model import SegmentModel
from dubito.models.device import CPU
from dubito.models.workload import DeviceBudget


@cache
def starter_on_processor() -> SegmentModel:
    file = starter_model().with_nuclear_channel(None)
    config = file.config
    assert isinstance(config, SegmenterConfig)
    return SegmentModel.loaded(config, file.weights, "The starter’s file", DeviceBudget(CPU))
