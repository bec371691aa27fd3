"""The starter's F1 at the scale that it estimates, against that at the true scale.

    python -m tests.benchmarks.scales [--held-out]

The middle of each image is tried as it is, and as copies with pixels of known sizes and no stated
scale. The sets' 1st, 3rd, 5th… groups are for development, and `--held-out` takes the others.
Fluorescence has no true scale, so its own pixels count as 0.5 µm. Then the copies are given true
and false scales, and a folder from one camera is added with and without measuring.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from time import process_time

import cv2
import numpy as np
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree
from skimage.measure import label, regionprops

from dubito.editing.raster import resized
from dubito.exchange.imports.add_images import add_images
from dubito.images.scaled import ScaledImage
from dubito.learning.model_io.model_files import find_model
from dubito.models.device import CPU
from dubito.prediction.inputs import open_image
from dubito.prediction.runners import runner_for, scale_for
from dubito.quantify.objects import renumbered
from dubito.quantify.sizes import is_plausible
from dubito.service.create import create_study
from dubito.study.presets import preset_named
from dubito.study.settings import Settings
from tests.benchmarks import data
from tests.benchmarks.harness import DATA
from tests.support.matching import object_f1

WORKING_MPP = 0.5
COPIES_MPP = 1, 0.7, 0.35, 0.25, 0.125
SIDE_UM = 160
MAX_IMAGES = 8
POINT_REACH_UM = 4
SETS = {
    "ihc-epcam": ("core", 0.5),
    "ki67-specimens": ("case", 0.5),
    "cpm15": ("slide", None),
    "ki67-shidc": ("patient", 0.2),
    "nuinsseg": ("slide", 0.25),
}


def images(half):
    """Each one's set, path and µm per pixel."""
    for name, (column, mpp) in SETS.items():
        rows = data.table_in(DATA / name / "groups.csv")
        groups = sorted({row[column] for row in rows})[half::2]
        rows = [row for row in rows if row[column] in groups]
        for row in rows[:: max(1, len(rows) // MAX_IMAGES)][:MAX_IMAGES]:
            yield name, DATA / name / "images" / row["file"], mpp or 10 / int(row["objective"])
    for path in data.images_in("ihc-ki67/full"):
        if path.stem.startswith("caseB") == bool(half):
            yield "ihc-ki67", path, 0.5 / 3
    for path in data.images_in("nuclei/train")[half::36]:
        yield "nuclei/train", path, 0.5


def scorer(name, path, window, mpp):
    """From the objects found in the window, at any size, to their F1. None if too few are known."""
    if not (table := DATA / name / "points.csv").exists():
        truth = data.objects_of(path)[window]
        truth = label(truth) if name == "ihc-ki67" else truth
        return lambda ids: object_f1(resized(ids, truth.shape), truth)
    corner, side = np.array([s.start for s in window]), window[0].stop - window[0].start
    points = [
        (float(r["y"]), float(r["x"])) for r in data.table_in(table) if r["file"] == path.name
    ]
    points = np.reshape(points, (-1, 2)) - corner
    marked = KDTree(mpp * points[((points >= 0) & (points < side)).all(axis=1)])

    def point_f1(ids):
        """Only tumour cells are marked, so what is found far from any does not count."""
        centres = np.reshape([part.centroid for part in regionprops(ids)], (-1, 2))
        centres = (centres + 0.5) * side * mpp / len(ids)
        found = KDTree(centres[marked.query(centres)[0] < 2 * POINT_REACH_UM])
        near = marked.sparse_distance_matrix(found, POINT_REACH_UM).tocsr()
        return 2 * (maximum_bipartite_matching(near) >= 0).sum() / (marked.n + found.n)

    return point_f1 if marked.n >= 20 else None


def compare(half):
    model = find_model(Path("starter"))
    runner = runner_for(model, CPU)
    results, believed = defaultdict(lambda: defaultdict(list)), defaultdict(list)

    def f1_at(source, downsample, score):
        ((_, found),) = runner.predict(ScaledImage(source, 0, downsample), None)
        return score(renumbered(found.objects).astype(np.int32))

    for name, path, mpp in images(half):
        pixels = data.pixels_of(path)
        side = min(round(SIDE_UM / mpp), *pixels.shape[:2])
        window = tuple(slice((n - side) // 2, (n + side) // 2) for n in pixels.shape[:2])
        if (score := scorer(name, path, window, mpp)) is None:
            continue
        for copy_mpp in None, *COPIES_MPP:
            true_mpp = copy_mpp or mpp
            how = cv2.INTER_AREA if true_mpp > mpp else cv2.INTER_CUBIC
            shape = (round(side * mpp / true_mpp),) * 2
            source = open_image(cv2.resize(pixels[window], shape, interpolation=how))
            scale = scale_for(model, source)
            wanted = scale.downsample, WORKING_MPP / true_mpp, *([] if copy_mpp else [1])
            f1 = {downsample: f1_at(source, downsample, score) for downsample in set(wanted)}
            results[name][copy_mpp].append([f1[downsample] for downsample in wanted])
            if scale.nuclear_diameter and name != "nuclei/train":
                for error in 1, 0.5, 0.25, 10:
                    believed[error].append(is_plausible(error * true_mpp, scale.nuclear_diameter))
    print(f"{'Estimated, true (, unscaled)':<30}{'As it is':<20}", end="")
    print("".join(f"{f'{mpp} µm':<14}" for mpp in COPIES_MPP))
    for name, by_copy in results.items():
        means = (" ".join(f"{f1:.3f}" for f1 in np.mean(each, axis=0)) for each in by_copy.values())
        print(f"{f'{name} ({len(by_copy[None])})':<30}{'   '.join(means)}")
    for error, answers in believed.items():
        print(f"A stated scale {error} times the true one fits {sum(answers)} of {len(answers)}.")


def time_adding():
    paths = data.images_in("nuinsseg")
    for preset in "tissue", "nuclei":
        with (
            tempfile.TemporaryDirectory() as scratch,
            create_study(Path(scratch), [], Settings(), preset_named(preset)) as study,
        ):
            began = process_time()
            add_images(study, paths)
            each = 1000 * (process_time() - began) / len(paths)
            scales = Counter(image.downsample for image in study.catalogue.images())
        print(f"Adding with “{preset}”: {each:.0f} ms of processor time a file; {dict(scales)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true")
    half = int(parser.parse_args().held_out)
    compare(half)
    time_adding()


if __name__ == "__main__":
    sys.exit(main())
