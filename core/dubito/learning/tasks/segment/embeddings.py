"""Describing fields and images by their appearance, and which of those are familiar."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from dubito.decisions.ood import MAX_OOD_POINTS, OodDetector
from dubito.errors import UnreadableFileError
from dubito.images.appearance import appearance
from dubito.images.channel_views import nuclear_view
from dubito.steps import Steps
from dubito.study.labels.labels import CurrentLabel
from dubito.study.study import Study


def embed(study: Study, item_ids: Sequence[int]) -> Steps[dict[int, np.ndarray]]:
    found, channel = {}, study.nuclear_channel
    for item in study.items.several(item_ids):
        with suppress(UnreadableFileError):
            found[item.id] = appearance(nuclear_view(study.image_of(item), channel), item.working)
        yield
    if found and study.writable:
        study.embeddings.store(found)
    return found


def fit_ood_detector(
    study: Study, labels: Sequence[CurrentLabel], given: OodDetector | None
) -> Steps[OodDetector | None]:
    """What a model from outside knew stays familiar."""
    groups = {label.item_id: label.group_id for label in labels[:MAX_OOD_POINTS]}
    embeddings = study.embeddings.of(list(groups))
    embeddings |= yield from embed(
        study, [item_id for item_id in groups if item_id not in embeddings]
    )
    if not embeddings:
        return given
    points, owners = np.array([*embeddings.values()]), np.array([groups[k] for k in embeddings])
    return given.extended(points, owners) if given else OodDetector.of(points, owners)
