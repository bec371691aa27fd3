"""A segmentation model's head, refitted on the strokes of one item."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from dubito.editing.raster import BACKGROUND, UNPAINTED, classes_in, resized
from dubito.geometry import Rect
from dubito.images.channel_views import markers_in, nuclear_view
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.segment.markers import needs_markers
from dubito.learning.tasks.segment.model import SegmentModel, as_prediction
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.models.segmentation import filter_bank
from dubito.models.segmentation.preprocessing import Preprocessing, normalise
from dubito.models.segmentation.quick_fit import QuickFit, TrainedHead
from dubito.models.segmentation.tile_features import boundary_of, trunk_features
from dubito.quantify import objects
from dubito.quantify.parting import Parting
from dubito.steps import Steps
from dubito.study.records import ItemScore

_TILE = 512


@dataclass(frozen=True)
class SegmentQuickFit:
    fit: QuickFit
    class_ids: list[int]
    shape: tuple[int, int]
    has_model: bool
    boundary: np.ndarray | None
    """Of a model that parts objects."""
    parting: Parting

    def refit(self, strokes: np.ndarray) -> Steps[MaskPrediction | None]:
        strokes = resized(strokes, self.shape)
        painted = classes_in(strokes)
        # Classes alone, with nothing to set them against, would share out the whole image.
        can_start = BACKGROUND in painted and len(painted) > 1
        if not (painted if self.has_model else can_start):
            return None
        outputs = np.full(max(self.class_ids) + 1 - UNPAINTED, UNPAINTED, np.int16)
        outputs[self.class_ids] = range(len(self.class_ids))
        target = outputs[strokes]
        result = yield from self.fit.segment(target)
        if self.boundary is not None:
            whole, mask = Rect.of_shape(self.shape), np.where(target >= 0, target, result.mask)
            rasters = mask, result.foreground, self.boundary
            mask, ids = objects.found(*rasters, whole, whole, self.parting, painted=target > 0)
            result = replace(result, mask=mask, objects=ids)
        return as_prediction(result, self.class_ids, ItemScore(result.dhc, 0, result.class_shares))


def prepare_preview(
    model: SegmentModel | None,
    image: ScaledImage,
    region: Rect,
    class_ids: list[int],
    nuclear_channel: str | None = None,
) -> Steps[SegmentQuickFit]:
    """Each pixel's features: the first network's, if there is a model, and a pyramid of blurs."""
    markers = markers_in(image, nuclear_channel) if needs_markers(class_ids) else []
    plain = nuclear_view(image, nuclear_channel, markers, grey_planes=1)
    channels, level, features = plain.source.info.channels, plain.normalisation(), None
    preparation = model.config.preparation if model else Preprocessing()
    boundary = np.empty(region.shape, np.float32) if preparation.separate else None
    for tile in region.split(_TILE):
        window = tile.grown(filter_bank.REACH).clipped(image.bounds)
        pixels = normalise(plain.read(window), level, max(3, channels))[..., :channels]
        parts = [torch.from_numpy(filter_bank.blur_features(pixels)[tile.within(window).slices])]
        if model is not None:
            yield
            half = model.workload.device.half
            learned = trunk_features(model.network, model.picture(image), tile, half)
            parts.insert(0, learned[0].cpu())
            if boundary is not None:
                boundary[tile.within(region).slices] = boundary_of(model.network, learned)
        joined = torch.cat(parts, dim=2)
        if features is None:
            features = torch.empty((*region.shape, joined.shape[2]), dtype=torch.float16)
        features[tile.within(region).slices] = joined
        yield
    taught = None
    if model is not None:
        taught = TrainedHead(model.network.members[0].head, model.config.outputs_for(class_ids))
    fit = QuickFit(torch.as_tensor(features), channels, len(class_ids), taught)
    return SegmentQuickFit(
        fit, class_ids, region.shape, model is not None, boundary, preparation.parting
    )
