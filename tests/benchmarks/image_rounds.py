"""The time and memory of a round on cached features, at 1,500 items and at 100,000.

python -m tests.benchmarks.image_rounds [--cache DIR]

The large study is made of the chest-xray study's own rows and features, repeated under other ids.
"""

import argparse
import sys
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
from dubito.study.vocabulary import Origin, SelectionReason
from tests.benchmarks import image_sets
from tests.benchmarks.harness import Measure, in_own_process, peak_memory_gb, report
from tests.benchmarks.whole_images import BASELINES, regression

MANY = 100_000
TURNS = 3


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
                (schema.items, item_rows, lambda k: {"image_id": k, "shuffle": rng.random()}),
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
    with (
        image_sets.cache_folder(parser.parse_args()) as cache,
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
    return report(
        [
            Measure("A round on 1,515 items, s", few, at_most=5),
            Measure("The same, over one logistic regression", np.divide(few, baseline)),
            Measure("Its peak of memory, GB", [few_memory]),
            Measure("A round on 100,000 items, s", many),
            Measure("The same, over 1,515 items", [many[0] / np.mean(few)]),
            Measure("More memory at 100,000 items, GB", [many_memory - few_memory], at_most=1),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
