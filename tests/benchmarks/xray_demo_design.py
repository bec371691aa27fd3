"""How many first labels and test images let the X-ray demo both rank well and visibly learn.

    python -m tests.benchmarks.xray_demo_design [--backbone resnet-18] [--first 2 4] [--classes 2]

It uses 150 radiographs of each kind, all of children who are not in the demo. Each draw splits
them afresh, and the answers go to the train items with the lowest DHC. A gain is beyond chance by
an exact sign test, on all the test images and on as few as a study usually holds out.
"""

import argparse
import csv
import hashlib
import tempfile
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest

from dubito.demo.sources import files_of
from dubito.learning.tasks.registry import task_for
from dubito.learning.tasks.whole_image.backbones import find_backbone
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.learning.tasks.whole_image.stored_features import stored_features
from dubito.metrics.findings import most_confident
from dubito.models.classification.hbnet import MEMBERS, HBNet, HeadPasses
from dubito.models.classification.head_training import RATE, fit_heads, usual_temperature
from dubito.models.classification.objectives import Objective
from dubito.service.create import create_study
from dubito.steps import finish
from dubito.study.options import Options
from dubito.study.presets import preset_named
from dubito.study.settings import Settings, TaskKind
from dubito.uncertainty.dhc import class_dhc
from dubito.uncertainty.passes import PassSummary
from tests.benchmarks.harness import DATA

KINDS = "normal", "bacterial", "viral"
ANSWERS, LATER_ANSWERS, REVIEWED = 3, 30, (0.28, 0.5)
TRAIN, AUDIT, USUAL_AUDIT = 180, 225, 90


def other_children(backbone):
    """The features and kinds of one radiograph of each."""
    in_demo, folder = {file.sha256 for file in files_of(["chest"])}, DATA / "chest-xray"
    with (folder / "labels.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if row["label"] in KINDS]
    for row in rows:
        row["path"] = folder / "images" / row["file"]
    shown = {
        row["patient"]
        for row in rows
        if hashlib.sha256(row["path"].read_bytes()).hexdigest() in in_demo
    }
    rows = [*{row["patient"]: row for row in rows if row["patient"] not in shown}.values()]
    rows = [row for kind in KINDS for row in [k for k in rows if k["label"] == kind][:150]]
    files = find_backbone(backbone)
    settings, preset = Settings(TaskKind.CLASSIFY), preset_named("radiograph")
    with (
        tempfile.TemporaryDirectory() as scratch,
        create_study(Path(scratch), KINDS, settings, preset, backbone=files) as study,
    ):
        study.catalogue.add([row["path"] for row in rows])
        item_ids = list(range(1, len(rows) + 1))
        finish(task_for(study).embed(item_ids))
        stored = stored_features(study, FeatureConfig.of(study.options.get()), item_ids)
    vectors = torch.from_numpy(np.stack([stored[k] for k in item_ids]))
    return vectors, np.array([KINDS.index(row["label"]) for row in rows])


def trained(vectors, truth, taught, train, seed):
    """For every image, whether the model is right, and its DHC."""
    classes, target = truth.max() + 1, torch.from_numpy(truth[taught])[:, None]
    network = HBNet(vectors.shape[1:], classes, True, MEMBERS, seed)
    network.scaler.fit(vectors[[*taught, *train[:64]]])
    shares = torch.bincount(target[:, 0])[None] / len(taught)
    objective = Objective(Options().training, 1 - torch.eye(classes)[None], shares, False)
    finish(fit_heads(network, vectors[taught], target, objective, seed, RATE))
    passes = HeadPasses(network.frozen(), 10, seed, usual_temperature(len(taught), True))
    summary = PassSummary(passes.probabilities(vectors))
    return summary.mean[:, 0].argmax(0).numpy() == truth, class_dhc(summary)[0].numpy()


def gains_beyond_chance(before, after):
    mended, spoiled = (after & ~before).sum(), (before & ~after).sum()
    return mended > spoiled and binomtest(mended, mended + spoiled).pvalue < 0.05


def caught(right, dhc):
    missed = [(~right)[most_confident(dhc, 1 - share)].sum() for share in REVIEWED]
    return 1 - np.divide(missed, max(1, (~right).sum()))


def one_draw(vectors, truth, first, seed):
    order = np.random.default_rng(seed).permutation(len(truth))
    train, audit = order[:TRAIN], order[TRAIN : TRAIN + AUDIT]
    taught = [k for kind in np.unique(truth) for k in train[truth[train] == kind][:first]]
    models = [trained(vectors, truth, taught, train, seed)]
    for count in (ANSWERS, LATER_ANSWERS - ANSWERS):
        taught += [k for k in train[np.argsort(models[-1][1][train])] if k not in taught][:count]
        models.append(trained(vectors, truth, taught, train, seed))
    (before, first_dhc), (after, _), (last, last_dhc) = ((r[audit], d[audit]) for r, d in models)
    return (
        before.mean(),
        after.mean() - before.mean(),
        after.sum() > before.sum(),
        *(gains_beyond_chance(before[:count], after[:count]) for count in (USUAL_AUDIT, AUDIT)),
        last.mean(),
        *caught(before, first_dhc),
        *caught(last, last_dhc),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--backbone", default="none")
    parser.add_argument("--first", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--classes", type=int, nargs="+", default=[2])
    options = parser.parse_args()
    vectors, kinds = other_children(options.backbone)
    print(
        "classes, first labels of each: accuracy, gain, share of draws that gain, beyond chance on "
        "few and on all, last accuracy, errors caught at first (2) and at last (2)"
    )
    for truth in (kinds.clip(0, classes - 1) for classes in options.classes):
        for first in options.first:
            found = [one_draw(vectors, truth, first, seed) for seed in range(options.draws)]
            print(truth.max() + 1, first, np.mean(found, 0).round(3), flush=True)


if __name__ == "__main__":
    main()
