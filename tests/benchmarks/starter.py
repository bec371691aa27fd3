"""The starter on real tissue, with no labels and the shipped defaults, through the commands.

    python -m tests.benchmarks.starter [SET ...] [--dev] [--model FILE]

Each set is one `dubito predict` of a new study with the `nuclei` preset. Approaches are compared
with `--dev`, which keeps to each set's 1st, 3rd, 5th... group, and to training images of BBBC038.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree
from skimage.measure import regionprops

from dubito.exchange.annotations.reading import read_annotations
from dubito.metrics.masks import overlap, standard_error
from dubito.outlines import fill
from tests.benchmarks import data
from tests.benchmarks.harness import DATA, Measure, report, run_dubito
from tests.support.matching import object_f1

TARGETS = {
    "ki67-specimens": 0.82,
    "ihc-epcam": 0.70,
    "cpm15": 0.75,
    "nuclei/test": 0.89,
    "he-nuclei": -np.inf,
}
GROUPS = {"ki67-specimens": "case", "ihc-epcam": "core", "cpm15": "slide"}
POINT_REACH = 8
"""4 µm, in the pixels of ki67-specimens."""


def halves(name, dev):
    """The images of each half of a set, by the half's name."""
    if name not in GROUPS:
        is_bbbc = name == "nuclei/test"
        paths = data.images_in("nuclei/train")[::5] if dev and is_bbbc else data.images_in(name)
        return {"all": paths}
    rows, found = data.table_in(DATA / name / "groups.csv"), defaultdict(list)
    groups = sorted({row[GROUPS[name]] for row in rows})
    for row in rows:
        half = "held-out half" if groups.index(row[GROUPS[name]]) % 2 else "development half"
        found[half].append(DATA / name / "images" / row["file"])
    return {"all": found["development half"]} if dev else found


def predicted(paths, model):
    """Each image's objects, and the share of images that are called unfamiliar."""
    with tempfile.TemporaryDirectory() as scratch:
        study, out = Path(scratch, "study"), Path(scratch, "out")
        run_dubito("new", study, "--preset", "nuclei", *(("--from", model) if model else ()))
        run_dubito("predict", study, *paths, "--out", out)
        objects = {path: tifffile.imread(out / "objects" / f"{path.stem}.tif") for path in paths}
        flags = [int(row["unfamiliar"]) for row in data.table_in(out / "predictions.csv")]
    return objects, np.mean(flags)


def point_f1(path, objects):
    """Only tumour cells are marked, so only the nuclei inside `regions` count."""
    folder = path.parents[1]
    rows = [row for row in data.table_in(folder / "points.csv") if row["file"] == path.name]
    marked = KDTree([(float(row["y"]), float(row["x"])) for row in rows])
    centres = np.array([part.centroid for part in regionprops(objects.astype(np.int32))])
    regions = np.asarray(Image.open(folder / "regions" / f"{path.stem}.png"))
    found = KDTree(centres[regions[tuple(centres.round().astype(int).T)] > 0])
    near = marked.sparse_distance_matrix(found, POINT_REACH).tocsr()
    return 2 * (maximum_bipartite_matching(near) >= 0).sum() / (marked.n + found.n)


def reference(path):
    if path.parents[1].name != "he-nuclei":
        return data.objects_of(path)
    shape = data.pixels_of(path).shape[:2]
    objects = np.zeros(shape, np.int32)
    (marks,) = read_annotations(DATA / "he-nuclei/annotations" / f"{path.stem}.xml").per_image
    for number, drawn in enumerate(marks.shapes, 1):
        objects[fill(drawn.geometry, shape)] = number
    return objects


def measures_of(name, dev, model):
    parts = halves(name, dev)
    objects, unfamiliar = predicted([path for part in parts.values() for path in part], model)
    others = []
    if name == "ki67-specimens":
        f1 = {path: point_f1(path, found) for path, found in objects.items()}
    else:
        pairs = {path: (found, reference(path)) for path, found in objects.items()}
        f1 = {path: object_f1(*pair) for path, pair in pairs.items()}
        masks = ([(ids > 0).astype(np.int16) for ids in pair] for pair in pairs.values())
        others.append(Measure("  Dice", [overlap(*pair).mean_dice for pair in masks]))
    if len(parts) > 1:
        others += [Measure(f"  F1, {half}", [f1[p] for p in part]) for half, part in parts.items()]
    return [
        Measure(f"{name} ({len(f1)}): F1", [*f1.values()], TARGETS[name]),
        Measure("  its standard error", [standard_error(np.array([*f1.values()]))]),
        *others,
        Measure("  unfamiliar", [unfamiliar], at_most=0.1),
    ]


def radiographs(model):
    paths = data.images_in("chest-xray")[::30] + data.images_in("chest-anatomy")[::4]
    return [Measure(f"Radiographs ({len(paths)}): unfamiliar", [predicted(paths, model)[1]], 0.99)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help=", ".join([*TARGETS, "radiographs"]))
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--model", type=Path, metavar="FILE")
    options = parser.parse_args()
    return max(
        report(
            measures_of(name, options.dev, options.model)
            if name in TARGETS
            else radiographs(options.model)
        )
        for name in options.sets or [*TARGETS, "radiographs"]
    )


if __name__ == "__main__":
    sys.exit(main())
