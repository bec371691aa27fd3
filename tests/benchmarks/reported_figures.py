"""Whether reported figures stay unbiased after review and accepting, and their intervals hold.

python -m tests.benchmarks.reported_figures [--dev] [--seeds ...] [--parts ...] [--cache DIR]
"""

import sqlite3
from collections import defaultdict
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from dubito.editing.raster import blank, resized
from dubito.evaluation import guarantees
from dubito.evaluation.guarantee_offer import GuaranteeTerms, offer
from dubito.learning.task import each_prediction
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.segment.task import SegmentTask
from dubito.metrics.intervals import mean_estimate
from dubito.metrics.mask_counts import compare_masks
from dubito.metrics.mask_sample import MaskSample
from dubito.service import evaluation
from dubito.service.checks import ask_for_checks
from dubito.service.create import create_study
from dubito.service.labelling import editor
from dubito.service.session import Session
from dubito.study.presets import preset_named
from dubito.study.ranking.queues import Filter
from dubito.study.settings import Settings
from dubito.study.vocabulary import Split, View
from tests.benchmarks import data, image_sets, readers

RUNS = {"accuracy": 150, "dice": 30}
"""For each reader and stage, by the figure."""
RESAMPLINGS = 2000
REVIEWED = 0.3
SIZES = (10, 30), (30, 30), (100, 100)
"""Groups in the audit split, and checks of them."""
_AROUND = 64
"""Pixels about a crop that hold all of any nucleus which its edge cuts."""


class QuietSession(Session):
    def labels_changed(self, item_ids=None):
        """The Label queue is not refilled, since nobody here works it."""


@dataclass
class Pool:
    """A frozen model's audit items, by id."""

    session: Session
    predictions: dict
    truths: dict
    groups: dict

    def answer(self, reader, item_ids, rng):
        for k in item_ids:
            reader.answer(self.session, k, self.predictions[k], self.truths[k], rng)


def pool_of(study, truths):
    task, version = task_for(study), study.versions.active()
    found = each_prediction(study, task, task.restore(version), truths)
    predictions = {item.id: prediction for item, prediction in filter(None, found)}
    study.scores.store(version.id, {k: found.score for k, found in predictions.items()})
    with closing(sqlite3.connect(study.folder / "study.db")) as connection:
        groups = dict(connection.execute("SELECT id, group_id FROM items"))
    study.queues.ask([], withdraw=study.queues.label(Filter()))
    return Pool(QuietSession(study), predictions, truths, groups)


@contextmanager
def restored(study):
    """Whatever is done to the study inside is undone."""
    with (
        closing(sqlite3.connect(study.folder / "study.db")) as stored,
        closing(sqlite3.connect(":memory:")) as copy,
    ):
        stored.backup(copy)
        yield stored
        copy.backup(stored)


def reported(pool, reader, rng):
    """What `dubito evaluate` gives once the checks are answered, in another random order."""
    session = pool.session
    with restored(session.study) as stored:
        with stored:
            shuffled = [(rng.random(), item_id) for item_id in pool.truths]
            stored.executemany("UPDATE items SET shuffle = ? WHERE id = ?", shuffled)
        while ask_for_checks(session, beyond_enough=False):
            pool.answer(reader, session.study.queues.review(Filter(view=View.RANDOM_CHECKS)), rng)
        return evaluation.evaluate(session)


def played(pool, everyone, terms, spot_checks, figure, truth, rng):
    """Each reader works the Review queue, and then accepts what a guarantee covers."""
    study, found, held, runs = pool.session.study, {}, [], RUNS[figure]

    def measure(reader, stage):
        results = [vars(reported(pool, reader, rng)) for _ in range(runs)]
        values, intervals = (
            [one[key] for one in results] for key in (figure, f"{figure}_interval")
        )
        held.extend(low <= truth <= high for low, high in intervals)
        found[f"bias {stage}: {reader.name}"] = np.mean(values) - truth
        found[f"  its standard error, {stage}: {reader.name}"] = np.std(values, ddof=1) / runs**0.5

    for reader in everyone:
        with restored(study), patch.object(editor, "SETTLE_SECONDS", 0):
            queue = study.queues.review(Filter(split=Split.AUDIT))
            pool.answer(reader, queue[: int(REVIEWED * len(queue))], rng)
            measure(reader, "after review")
            guarantees.begin(study, offer(study), terms, spot_checks)
            pool.answer(reader, study.queues.review(Filter(view=View.CHECKS)), rng)
            guarantees.conclude(study)
            found[f"share accepted: {reader.name}"] = guarantees.accept(study) / len(queue)
            measure(reader, "after accepting")
    return {"the truth": truth, **found, f"intervals that hold, of {len(held)} runs": np.mean(held)}


def resampled(pool, estimators, rng):
    """Many more audit splits than can be played, each of groups that are drawn afresh.

    An estimator is the truth, and a function of item ids and their groups.
    """
    members = defaultdict(list)
    for item_id in pool.truths:
        members[pool.groups[item_id]].append(item_id)
    every, found = list(members.values()), {}
    for group_count, checks in SIZES:
        results = defaultdict(list)
        for _ in range(RESAMPLINGS):
            drawn = rng.integers(len(every), size=group_count)
            split = rng.permutation([(k, g) for g, own in enumerate(drawn) for k in every[own]])
            for name, (_, estimator) in estimators.items():
                results[name].append(estimator(*split[:checks].T, checks))
        for name, (truth, _) in estimators.items():
            title = f"{name}, {group_count} groups"
            intervals = [one.interval for one in results[name] if one.interval]
            found[f"bias of {title}"] = np.mean([one.value for one in results[name]]) - truth
            found[f"holds for {title}"] = np.mean([a <= truth <= b for a, b in intervals])
            found[f"  its width, {title}"] = np.mean(np.diff(intervals))
    return found


def radiographs(seed, options, cache):
    with image_sets.labelled_study("chest-xray", seed, options.dev, cache, 1 / 8, 0.5) as study:
        image_sets.learn(study)
        truths = {k.item_id: k.class_ids[0] for k in study.labels.in_force(Split.AUDIT)}
        study.labels.withdraw_all(list(truths), "nobody")
        pool, rng = pool_of(study, truths), np.random.default_rng(seed)
        right = {k: float(pool.predictions[k].present == (truths[k],)) for k in truths}
        truth = np.mean(list(right.values()))

        def accuracy(item_ids, groups, _):
            return mean_estimate(np.array([right[k] for k in item_ids]), groups)

        return played(
            pool,
            (readers.CAREFUL, readers.WAVES_THROUGH),
            GuaranteeTerms(0.2, missed=None),
            80,
            "accuracy",
            truth,
            rng,
        ) | resampled(pool, {"accuracy": (truth, accuracy)}, rng)


@contextmanager
def nuclei_pool(seed, dev):
    """The starter on images that it never learned from. Its predictions are made only once."""
    paths = data.images_in("nuclei/train")[::5] if dev else data.images_in("nuclei/test")
    patients = {}
    for name, column in (("cpm15", "slide"), ("ihc-epcam", "core")):
        rows = data.table_in(data.DATA / name / "groups.csv")
        patients |= {(data.DATA / name / "images" / r["file"]).resolve(): r[column] for r in rows}
    settings, preset = Settings(seed=seed), preset_named("nuclei")
    with (
        TemporaryDirectory() as scratch,
        create_study(Path(scratch), ["Nucleus"], settings, preset) as study,
    ):
        study.catalogue.add([*paths, *patients], patients, Split.AUDIT)
        items = study.items.several(study.queues.review(Filter(None)))
        pool = pool_of(study, {k.id: data.objects_of(k.path)[k.level0.slices] for k in items})

        def remembered(task, model, items, in_full=False):
            yield from ()
            return [pool.predictions[items[0].id]]

        with patch.object(SegmentTask, "predict_first", remembered):
            yield pool


def counts_of(pool, item_id):
    """For the whole item, and for each of its crops."""
    study, prediction = pool.session.study, pool.predictions[item_id]
    item, objects = study.items.get(item_id), resized(pool.truths[item_id], prediction.mask.shape)
    whole = compare_masks(prediction.mask, prediction.objects, np.int16(objects > 0), objects)
    crops = []
    for crop in study.items.crops(item_id):
        box = crop.within(item.level0).reduced(item.image.downsample)
        near = box.grown(_AROUND).clipped(item.working.within(item.working)).slices
        raster = blank(objects.shape)
        raster[box.slices] = objects[box.slices] > 0
        found = prediction.mask[near], prediction.objects[near]
        crops.append(compare_masks(*found, raster[near], objects[near]))
    return whole, crops or [whole]


def true_figures(counts):
    """Dice and object F1 from whole fields, whose objects no crop cuts.

    A field weighs as one of its crops does.
    """
    totals, small = np.zeros((2, 3)), []
    for whole, crops in counts:
        if crops[0].is_crop:
            objects = whole.objects.matched[0], whole.objects.predicted, whole.objects.true
            totals += np.array([whole.pixels.get(1, (0, 0, 0)), objects]) / len(crops)
        else:
            small.append((whole.dice, whole.object_f1))
    of_crops = 2 * totals[:, 0] / totals[:, 1:].sum(1)
    return (np.sum(small, axis=0) + (len(counts) - len(small)) * of_crops) / len(counts)


def nuclei(seed, options, cache):
    with nuclei_pool(seed, options.dev) as pool:
        return measured_masks(pool, np.random.default_rng(seed))


def measured_masks(pool, rng):
    counts = {item_id: counts_of(pool, item_id) for item_id in pool.truths}
    dice, f1 = true_figures(list(counts.values()))

    def estimator(figure):
        def estimate(item_ids, groups, checks):
            crops = [rng.permutation(counts[k][1]) for k in item_ids]
            turns = [(n, k) for k, theirs in enumerate(crops) for n in range(min(len(theirs), 3))]
            turns = sorted(turns)[:checks]
            places = [k for _, k in turns]
            return figure(MaskSample([crops[k][n] for n, k in turns], places, groups[places]))

        return estimate

    estimators = {
        "Dice": (dice, estimator(MaskSample.dice)),
        "object F1": (f1, estimator(MaskSample.object_f1)),
    }
    return played(
        pool,
        (readers.CAREFUL, readers.LEAVES_OUTLINES, readers.WAVES_THROUGH),
        GuaranteeTerms(0.4, missed=None),
        30,
        "dice",
        dice,
        rng,
    ) | resampled(pool, estimators, rng)


if __name__ == "__main__":
    names = [f"{name}, {n} groups" for name in ("accuracy", "Dice", "object F1") for n, _ in SIZES]
    least = {f"holds for {name}": 0.93 for name in names}
    image_sets.run_parts(__doc__, [radiographs, nuclei], least, seeds=[0])
