"""The time and memory of a round on cached features, at 1,500 items and at 100,000.

python -m tests.benchmarks.image_rounds [--cache DIR] [--today-only]

The large study is made of the chest-xray study's own rows and features, repeated under other ids.
Its Review queue is also listed in every view, with every filter.
"""

import argparse
import sys
from itertools import product
from time import perf_counter

import numpy as np
from sqlalchemy import insert, select

from dubito.learning.tasks.registry import warm_up
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.study.caches.features import FeatureCache
from dubito.study.db import schema
from dubito.study.db.database import in_chunks
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split, Status, View
from tests.benchmarks import image_sets
from tests.benchmarks.harness import Measure, in_own_process, peak_memory_gb, report
from tests.benchmarks.released_figures import released_figures
from tests.benchmarks.whole_images import BASELINES, regression

MANY = 100_000
TURNS = 3
LARGE_ROUND = "A round on 100,000 items, s"
UNLABELLED = {"status": Status.OPEN, "revision_id": None}


def rounds(folder, turns):
    """Seconds for each round, from the labels to every item's new score, and the peak of memory."""
    warm_up()
    times = []
    with Study(folder) as study:
        for _ in range(turns):
            began = perf_counter()
            image_sets.learn(study)
            times.append(perf_counter() - began)
            newest = study.versions.active()
            assert study.scores.fresh_count(newest.id) == study.items.counts().items
    return times, peak_memory_gb()


def filtering(study):
    """Seconds for each list."""
    statuses, splits = (Status.OPEN, Status.LABELLED, None), (None, Split.TRAIN)
    times = []
    for status, split, (name, dhc), view in product(
        statuses, splits, [("", None), ("1", 0.9)], View
    ):
        began = perf_counter()
        study.queues.review(Filter(status, split, name, dhc, view, "another"))
        times.append(perf_counter() - began)
    return times


def repeat_items(study, count):
    """Every copy is labelled as its original is, and has its features, in a cache of its own."""
    sight, originals = FeatureConfig.of(study.options.get()), study.items.counts().items
    items = study.items.several(sorted(study.queues.review(Filter(None))))
    vectors = study.features.get(keys := [sight.key(item) for item in items])
    findings = {label.item_id: label.findings for label in study.labels.in_force()}
    (study.folder / "cache").unlink()
    (cache := FeatureCache(study.folder / "cache")).put(vectors)
    with study.database.reading() as connection:
        image_rows, item_rows = (
            connection.execute(select(table).order_by("id")).mappings().all()
            for table in (schema.images, schema.items)
        )
    rng = np.random.default_rng(0)
    for ids in in_chunks(range(originals + 1, count + 1), 2000):
        with study.database.writing() as connection:
            for table, rows, changed in (
                (
                    schema.images,
                    image_rows,
                    lambda k: {"path": f"copy{k}", "fingerprint": f"copy{k}"},
                ),
                (
                    schema.items,
                    item_rows,
                    lambda k: {"image_id": k, "shuffle": rng.random()} | UNLABELLED,
                ),
            ):
                copies = [{**rows[k % originals], "id": k, **changed(k)} for k in ids]
                connection.execute(insert(table), copies)
        cache.put({sight.key(i): vectors[keys[i.id % originals]] for i in study.items.several(ids)})
        how = "copy", Origin.IMPORTED, SelectionReason.IMPORT
        study.labels.import_many(
            {k: LabelSubmission(findings[k % originals + 1], *how) for k in ids}
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    image_sets.add_options(parser)
    parser.add_argument("--today-only", action="store_true")
    options, beside_release = parser.parse_args(), []
    with (
        image_sets.cache_folder(options) as cache,
        image_sets.labelled_study("chest-xray", 0, False, cache, 1 / 8) as study,
    ):
        image_sets.learn(study)
        began = perf_counter()
        regression(study, *BASELINES["all maps"])
        baseline = perf_counter() - began
        study.close()
        few, few_memory = in_own_process(rounds, study.folder, TURNS)
        with Study(study.folder) as again:
            repeat_items(again, MANY)
        many, many_memory = in_own_process(rounds, study.folder, 1)
        with Study(study.folder, writable=False) as again:
            lists = filtering(again)
        if not options.today_only:
            released = released_figures("image_rounds", "--cache", cache.resolve())[LARGE_ROUND]
            beside_release = [
                Measure("The same in the release, s", [released]),
                Measure("  times as fast", [released / many[0]]),
            ]
    return report(
        [
            Measure("A round on 1,515 items, s", few, at_most=5),
            Measure("The same, over one logistic regression", np.divide(few, baseline)),
            Measure("Its peak of memory, GB", [few_memory]),
            Measure(LARGE_ROUND, many, at_most=20),
            *beside_release,
            Measure("100,000 items over 1,515", [many[0] / np.mean(few)]),
            Measure("More memory at 100,000 items, GB", [many_memory - few_memory], at_most=1),
            Measure("Listing 100,000 items, median, s", [np.median(lists)]),
            Measure("Listing 100,000 items, slowest, s", [max(lists)], at_most=0.3),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
