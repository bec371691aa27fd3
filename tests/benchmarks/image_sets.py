"""The sets of whole images, their fixed splits by patient, and studies made of them."""

import argparse
import csv
import sys
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.model_selection import GroupShuffleSplit

from dubito.exchange.imports.class_mapping import LEFT_OUT
from dubito.exchange.imports.label_tables import import_tables
from dubito.exchange.options import ImportChoices
from dubito.learning.loop import LearningLoop
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.whole_image.backbones import DEFAULT_BACKBONE, find_backbone
from dubito.service.create import create_study
from dubito.study.settings import Settings, TaskKind
from dubito.study.vocabulary import Split
from tests.benchmarks.harness import DATA, Measure, report

NAMES = "chest-xray", "fundus-multilabel", "fundus-dr", "brain-mri"
SEEDS = range(5)


def rows_of(name):
    with (DATA / name / "labels.csv").open() as table:
        return list(csv.DictReader(table))


def split(rows, seed, dev, held_out=0.3):
    """70/30 by patient. For development, the 70% is split again, and the 30% is left out."""
    for share in (held_out, 0.25)[: 1 + dev]:
        patients = [row.get("patient", row["file"]) for row in rows]
        splitter = GroupShuffleSplit(1, test_size=share, random_state=seed)
        rows, others = (
            [rows[k] for k in part] for part in next(splitter.split(rows, groups=patients))
        )
    return rows, others


@contextmanager
def labelled_study(name, seed, dev, cache, tune_share=0.0, held_out=0.3, rows=None, thin=list):
    """With the shipped defaults. Studies share the features in `cache`, which know no label.

    `thin` chooses among the rows that are not held out.
    """
    rows = rows or rows_of(name)
    if "label" in rows[0]:
        task, classes = TaskKind.CLASSIFY, sorted({row["label"] for row in rows})
    else:
        task, classes = TaskKind.MULTILABEL, list(rows[0])[2:]
    train, audit = split(rows, seed, dev, held_out)
    train = thin(train)
    patients = sorted({row.get("patient", row["file"]) for row in train})
    drawn = set(
        np.random.default_rng(seed).permutation(patients)[: int(tune_share * len(patients))]
    )
    tune = [row for row in train if row.get("patient", row["file"]) in drawn]
    train = [row for row in train if row.get("patient", row["file"]) not in drawn]
    files = find_backbone(DEFAULT_BACKBONE, may_download=True)
    with (
        TemporaryDirectory() as scratch,
        create_study(Path(scratch), classes, Settings(task, seed=seed), backbone=files) as study,
    ):
        (Path(scratch) / "cache").symlink_to(cache.resolve(), target_is_directory=True)
        for part, theirs in zip(Split, (train, tune, audit), strict=True):
            paths = {
                (DATA / name / "images" / r["file"]).resolve(): r.get("patient") for r in theirs
            }
            # A copy of a train image is refused as an audit image, and so left out.
            study.catalogue.add(list(paths), {k: v for k, v in paths.items() if v}, part)
        choices = ImportChoices(mapping={"*": LEFT_OUT}, skip_unknown_files=True)
        import_tables(study, [DATA / name / "labels.csv"], "data set", choices)
        yield study


def learn(study, seconds=60):
    """As `dubito learn` does."""
    loop = LearningLoop(study, _raise_failures, schedule=None)
    loop.train(seconds)
    loop.run(lambda: task_for(study), until_idle=True)


def _raise_failures(event):
    if hasattr(event, "will_retry"):
        raise SystemExit(event.message)


def add_options(parser, seeds=SEEDS):
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=seeds)
    parser.add_argument("--cache", type=Path, help="a folder that keeps features between runs")


@contextmanager
def cache_folder(options):
    with TemporaryDirectory() as scratch:
        folder = options.cache or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


def run_parts(description, parts, least=(), most=(), seeds=SEEDS):
    """Each part gives one seed's figures by name. Exits with 1 if a mean misses its target."""
    parts, least, most = {part.__name__: part for part in parts}, dict(least), dict(most)
    parser = argparse.ArgumentParser(description=description)
    add_options(parser, seeds)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options, missed = parser.parse_args(), 0
    with cache_folder(options) as cache:
        for part in options.parts:
            found = defaultdict(list)
            for seed in options.seeds:
                for name, value in parts[part](seed, options, cache).items():
                    found[name] += [] if value is None else [value]
            limits = ((k, v, least.get(k, -np.inf), most.get(k, np.inf)) for k, v in found.items())
            missed |= report([Measure(*measure) for measure in limits])
            sys.stdout.flush()
    sys.exit(missed)
