"""Two model versions side by side, on held-out items that neither has learned from."""

from dataclasses import dataclass
from typing import Any

from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.task import overall
from dubito.learning.tasks.registry import task_for
from dubito.steps import Progress, finish
from dubito.study.records import Item, Version
from dubito.study.study import Study
from dubito.study.vocabulary import Split

_MAX_SHOWN = 8


@dataclass(frozen=True)
class VersionPair:
    item: Item
    predictions: tuple[Any, ...]
    quality: tuple[float, ...] | None
    """Here and below, the earlier version's comes first."""


@dataclass(frozen=True)
class Comparison:
    versions: tuple[Version, ...]
    pairs: list[VersionPair]
    """The largest change first, for better or worse."""
    measured: int
    means: tuple[float, ...] | None


def compare(
    study: Study, earlier_id: int | None, item: Item | None, progress: Progress
) -> Comparison:
    """With the version in use. Where no held-out item has a label, `item` is shown."""
    active = study.versions.active()
    kept = [v for v in study.versions.all() if study.versions.is_kept(v.id) and v != active]
    if active is None or not kept:
        raise DubitoError("There is only one model so far. Answer a few items, and let it learn.")
    versions = next((v for v in kept if v.id == earlier_id), kept[0]), active
    task = task_for(study, spare_cores=1)
    models = [task.restore(version) for version in versions]

    def predictions(item: Item) -> tuple[Any, ...] | None:
        found = tuple(
            finish(task.predict_first(model, [item], in_full=True))[0] for model in models
        )
        return None if any(isinstance(one, UnreadableFileError) for one in found) else found

    labels = study.checks.sample(Split.AUDIT).labels[: min(100, task.most_checked)]
    pairs, qualities = list[VersionPair](), []
    measured = []
    for done, label in enumerate(labels):
        if not progress(done, len(labels)):
            raise DubitoError("Stopped before the versions were compared.")
        held_out = study.items.get(label.item_id)
        if found := predictions(held_out):
            rated = [task.quality(m, p, label) for m, p in zip(models, found, strict=True)]
            if all(rated):
                qualities.append([quality for quality in rated if quality])
                measured.append(label)
                if all(pair.item.id != held_out.id for pair in pairs):
                    pairs.append(
                        VersionPair(held_out, found, tuple(q.shown for q in qualities[-1]))
                    )
                pairs = sorted(pairs, key=_change, reverse=True)[:_MAX_SHOWN]
    if not pairs and item is not None and (found := predictions(item)):
        pairs = [VersionPair(item, found, None)]
    if not pairs:
        raise DubitoError("There is no item to compare them on.")
    means = tuple(overall(each, measured).value for each in zip(*qualities, strict=True)) or None
    return Comparison(versions, pairs, len(qualities), means)


def _change(pair: VersionPair) -> float:
    """Of a mask, by its area too: a sliver changes much, and shows little."""
    mask = getattr(pair.predictions[1], "mask", None)
    size = 1 if mask is None else float((mask > 0).mean())
    return size * abs(pair.quality[1] - pair.quality[0]) if pair.quality else 0
