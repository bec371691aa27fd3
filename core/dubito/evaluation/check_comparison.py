"""A person's answers to an item's checks, each beside the model's outline of the same frame."""

from dataclasses import dataclass, replace

import numpy as np

from dubito.editing.raster import UNPAINTED, resized
from dubito.evaluation.frozen_answers import predicted_masks
from dubito.metrics.masks import overlap
from dubito.study.records import Check, Item
from dubito.study.study import Study


@dataclass(frozen=True)
class ComparedCheck:
    item: Item
    """With the crop that was checked."""
    rasters: tuple[np.ndarray, np.ndarray]
    """The answer and the model's mask. Both span the item, and are unpainted outside the crop."""
    objects: tuple[np.ndarray | None, np.ndarray | None]
    dice: float
    number: int
    another_waits: bool
    """Whether its item would open as a check that is still to be answered."""


def compared_checks(study: Study, item_id: int, version_id: int) -> list[ComparedCheck]:
    """Worst first. Empty where opening the item shows as much."""
    now = study.items.get(item_id)
    another_waits = now.check is not None and now.check.answer_id is None
    labels = [k for k in study.checks.answers_of(item_id) if k.is_crop or now.hides_model]
    found = []
    for item, prediction in predicted_masks(study, version_id, [item_id] if labels else []):
        crops = study.items.crops(item_id)
        for label in labels:
            answer, number = study.labels.raster(label.revision_id), label.check_number or 0
            # The rest of the prediction would give away the item's other checks.
            is_inside = answer != UNPAINTED
            mask = np.where(is_inside, resized(prediction.mask, answer.shape), np.int16(UNPAINTED))
            objects = prediction.objects
            if objects is not None:
                objects = resized(objects, answer.shape) * is_inside
            crop = crops[number % len(crops)] if crops and label.is_crop else None
            found.append(
                ComparedCheck(
                    replace(item, check=Check(number, crop)),
                    (answer, mask),
                    (study.labels.objects(label.revision_id), objects),
                    overlap(mask, answer).mean_dice,
                    number,
                    another_waits,
                )
            )
    return sorted(found, key=lambda check: check.dice)
