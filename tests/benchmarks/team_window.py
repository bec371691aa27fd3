"""From Enter to the next item, and brush to paint, on a laptop and alone. A part of `team_day`.

The model trains on the answers meanwhile, on the server or in the window's own process.
"""

import shutil

import numpy as np

from dubito.editing.findings import PRESENT
from dubito.learning.tasks.whole_image.backbones import DEFAULT_BACKBONE, find_backbone
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.records import LabelSubmission
from dubito.study.settings import Settings, TaskKind
from dubito.study.vocabulary import Origin, SelectionReason
from tests.benchmarks import data, image_sets
from tests.benchmarks.harness import Measure, in_own_process
from tests.benchmarks.team_laptop import answer_items
from tests.benchmarks.team_server import serving_from_afar

IMAGES, LABELLED = 120, 50


def make_outlines(folder):
    with create_study(folder, [], Settings(), preset_named("nuclei")) as study:
        study.catalogue.add(data.images_in("nuclei/train")[:IMAGES])


def make_whole_images(folder):
    """Some are labelled already, so that there is a model."""
    names, classes = _xrays()
    backbone = find_backbone(DEFAULT_BACKBONE, may_download=True)
    with create_study(folder, classes, Settings(TaskKind.CLASSIFY), backbone=backbone) as study:
        study.catalogue.add([data.DATA / "chest-xray" / "images" / name for name in names])
        for item in study.items.several(range(1, LABELLED + 1)):
            marks = {1 + classes.index(names[item.path.name]): PRESENT}
            answer = LabelSubmission(marks, "data set", Origin.IMPORTED, SelectionReason.IMPORT)
            study.labels.submit(item.id, answer)
        image_sets.learn(study)


def _xrays():
    """Each one's class by its file's name, and the classes in order."""
    rows = np.random.default_rng(0).permutation(image_sets.rows_of("chest-xray"))[:IMAGES]
    names = {row["file"]: row["label"] for row in rows}
    return names, sorted(set(names.values()))


def play(scratch, is_quick):
    names, classes = _xrays()
    keys = {name: ord("1") + classes.index(label) for name, label in names.items()}
    count = 8 if is_quick else 25
    (joined, brush), (alone, own_brush) = _both_ways(scratch, make_outlines, count, None)
    (whole, _), (whole_alone, _) = _both_ways(scratch, make_whole_images, count, keys)
    return [
        *_enter_measures("outlines", joined, alone),
        *_enter_measures("whole images", whole, whole_alone),
        Measure("Brush to paint, median (ms)", [np.median(brush)]),
        Measure("  over working alone", [np.median(brush) / np.median(own_brush)], at_most=1.1),
        Measure("  99th percentile (ms)", [np.percentile(brush, 99)], at_most=16),
        Measure("  the same alone", [np.percentile(own_brush, 99)]),
    ]


def _both_ways(scratch, make, count, keys):
    if not (template := scratch / make.__name__).exists():
        in_own_process(make, template)
    shutil.rmtree(day := scratch / "window", ignore_errors=True)
    shared, own = (shutil.copytree(template, day / name) for name in ("shared", "own"))
    with serving_from_afar(shared) as invitation:
        joined = in_own_process(answer_items, day / "laptop", invitation, count, keys)
    return joined, in_own_process(answer_items, day / "alone", own, count, keys)


def _enter_measures(kind, joined, alone):
    return [
        Measure(f"Enter to next item, {kind}, 95th pct. (ms)", [np.percentile(joined, 95)], 0, 150),
        Measure("  the same alone", [np.percentile(alone, 95)]),
        Measure("  mean (ms)", list(joined)),
        Measure("  the same alone", list(alone)),
    ]
