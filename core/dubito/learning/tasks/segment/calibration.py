"""The temperature of a segmentation model, from pixels of the tune split."""

from contextlib import suppress

import numpy as np
import torch

from dubito.decisions.temperature import fitted_temperature
from dubito.editing.raster import UNPAINTED, resized
from dubito.errors import UnreadableFileError
from dubito.learning.promotion import MIN_TUNE_LABELS
from dubito.learning.tasks.segment.model import SegmentModel
from dubito.models.segmentation.head import pass_generator
from dubito.models.segmentation.tile_features import trunk_features
from dubito.steps import Steps
from dubito.study.labels.labels import CurrentLabel
from dubito.study.study import Study
from dubito.study.vocabulary import Split

_MAX_LABELS = 12
_TILE = 256
_PIXELS = 1000


def temperature_of(study: Study, model: SegmentModel) -> Steps[float]:
    """A mask that began as a prediction agrees with it too well, and would make the model surer."""
    labels = study.checks.sample(Split.TUNE).labels
    if len(labels) < MIN_TUNE_LABELS:
        return 1.0
    samples = []
    for label in labels[:_MAX_LABELS]:
        with suppress(UnreadableFileError):
            samples.append(_sample(study, model, label))
        yield
    if len(samples) < MIN_TUNE_LABELS:
        return 1.0
    logits, truths = zip(*samples, strict=True)
    return fitted_temperature(np.concatenate(logits, 1), np.concatenate(truths))


@torch.inference_mode()
def _sample(
    study: Study, model: SegmentModel, label: CurrentLabel
) -> tuple[np.ndarray, np.ndarray]:
    """Logits (passes, pixels, classes) and true outputs, from the tile about a random pixel."""
    item, config = study.items.get(label.item_id), model.config
    place, rng = item.working, np.random.default_rng(label.item_id)
    tiles = list(place.split(_TILE))
    raster = resized(study.labels.raster(label.revision_id), place.shape)
    areas = np.array([(raster[tile.within(place).slices] != UNPAINTED).sum() for tile in tiles])
    tile = tiles[rng.choice(len(tiles), p=areas / areas.sum())]
    truth = raster[tile.within(place).slices].ravel()
    drawn = rng.permutation(np.flatnonzero(truth >= 0))[:_PIXELS]
    picture = model.picture(study.image_of(item))
    features = trunk_features(model.network, picture, tile, model.workload.device.half)
    logits = [
        member.head(theirs.flatten(0, 1)[drawn], pass_generator(config.seed, k, number))
        for k, (member, theirs) in enumerate(zip(model.network.members, features, strict=True))
        for number in range(config.passes)
    ]
    return torch.stack(logits).cpu().numpy(), np.searchsorted(config.class_ids, truth[drawn])
