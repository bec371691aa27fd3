"""Two model versions side by side, on held-out items that neither has learned from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.task import Quality, by_item, each_prediction, overall
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.steps import Progress
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import Item, Version
from dubito.study.study import Study
from dubito.study.vocabulary import Split

_MAX_MASKS_SHOWN = 8
_MAX_MEASURED = 300
_SWAPS, _CHANCE = 4000, 0.05


@dataclass(frozen=True)
class VersionPair:
    item: Item
    predictions: tuple[Any, ...]
    quality: tuple[float, ...] | None
    """Here and below, the earlier version's comes first."""


@dataclass(frozen=True)
class Comparison:
    versions: tuple[Version, ...]
    taught: tuple[int, ...]
    """How many labels each has learned from."""
    pairs: list[VersionPair]
    """All the whole images that were measured. Else the largest change first, good or bad."""
    measured: int
    means: tuple[float, ...] | None
    is_beyond_chance: bool
    commonest: int = 0
    """How many of the measured labels say what most do. It is what no model at all would get."""


def compare(
    study: Study, earlier_id: int | None, others: Sequence[Item], progress: Progress
) -> Comparison:
    """With the version in use. Where no held-out item has a label, `others` are shown."""
    active = study.versions.active()
    kept = [v for v in study.versions.all() if study.versions.is_kept(v.id) and v != active]
    if active is None or not kept:
        raise DubitoError("There is only one model so far. Answer a few items, and let it learn.")
    versions = next((v for v in kept if v.id == earlier_id), kept[0]), active
    task = task_for(study, spare_cores=1)
    models = [task.restore(version) for version in versions]

    def both(item_ids: Sequence[int]) -> Iterator[tuple[Item, tuple[Any, ...]]]:
        each = (filter(None, each_prediction(study, task, model, item_ids)) for model in models)
        for done, ((item, before), (_, after)) in enumerate(zip(*each, strict=False)):
            if not progress(done, len(item_ids)):
                raise DubitoError("Stopped before the versions were compared.")
            if not any(isinstance(one, UnreadableFileError) for one in (before, after)):
                yield item, (before, after)

    sample = study.checks.sample(Split.AUDIT).labels
    labels = by_item(sample[: min(_MAX_MEASURED, task.most_checked)])
    pairs, qualities, measured = list[VersionPair](), list[list[Quality]](), list[CurrentLabel]()
    for item, found in both(list(labels)):
        shown = None
        for label in labels[item.id]:
            rated = (task.quality(m, p, label) for m, p in zip(models, found, strict=True))
            if len(known := [quality for quality in rated if quality]) == len(models):
                qualities.append(known)
                measured.append(label)
                shown = shown or tuple(quality.shown for quality in known)
        if shown and not _awaits_blind_answer(item):
            pairs.append(VersionPair(item, found, shown))
        if study.settings.spec.has_outlines:
            pairs = sorted(pairs, key=_change, reverse=True)[:_MAX_MASKS_SHOWN]
    if not pairs:
        unmeasured = both([item.id for item in others if not _awaits_blind_answer(item)])
        pairs = sorted((VersionPair(*each, None) for each in unmeasured), key=_change, reverse=True)
    if not pairs:
        raise DubitoError("There is no item to compare them on.")
    return Comparison(
        versions,
        tuple(len(study.versions.learned_from(version.id)) for version in versions),
        pairs,
        len(measured),
        tuple(overall(each, measured).value for each in zip(*qualities, strict=True)) or None,
        bool(measured) and _is_beyond_chance(qualities, measured),
        max(Counter(tuple(label.class_ids) for label in measured).values(), default=0),
    )


def _awaits_blind_answer(item: Item) -> bool:
    return item.is_spot_check or item.check is not None or item.second_rater is not None


def _is_beyond_chance(qualities: list[list[Quality]], labels: list[CurrentLabel]) -> bool:
    """By a two-sided test that swaps the versions at random, for whole patients at a time."""
    _, patients = np.unique([label.group_id for label in labels], return_inverse=True)
    changes = np.bincount(patients, [after.shown - before.shown for before, after in qualities])
    swaps = np.random.default_rng(0).choice((-1, 1), (_SWAPS, len(changes)))
    return bool(np.mean(abs(swaps @ changes) >= abs(changes.sum()) - 1e-9) < _CHANCE)


def _change(pair: VersionPair) -> float:
    """Of a measured mask, by its area too: a sliver changes much, and shows little."""
    before, after = pair.predictions
    if not isinstance(after, MaskPrediction):
        return float(abs(after.classes.probability - before.classes.probability).sum())
    if pair.quality is None:
        return float((before.mask != after.mask).mean())
    return float((after.mask > 0).mean()) * abs(pair.quality[1] - pair.quality[0])
