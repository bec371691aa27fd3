"""How many cores of generated arrays are found under their right names, and how many real
fields are taken for arrays.

    python -m tests.benchmarks.microarrays [FIRST_SEED [ARRAYS]]

Seeds below 1000 were used to develop the method, and the documented figures are from 1000 on.
"""

import sys

import cv2
import numpy as np

from dubito.quantify.microarray.finding import find_cores
from dubito.quantify.microarray.recognition import is_array
from tests.benchmarks.harness import DATA, Measure, report
from tests.support.microarrays import generate_array, pasted_array, random_spec, rightly_placed

IHC = "ki67-specimens", "ki67-shidc", "her2-fields", "ihc-epcam", "ihc-her2"
OTHERS = "ihc-ki67", "cpm15", "glands-glas", "tumour-ocdc", "nuinsseg", "tnbc", "nuclei/test"


def pictures(name, most=None):
    paths = sorted((DATA / name / "images").iterdir())
    if most:  # Those at even places were used in development.
        paths = paths[1::2][:: -(len(paths) // -(2 * most))]
    return [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths]


def real_tissues():
    """The cores of `ihc-her2`, each cut out of its glass."""
    tissues = []
    for picture in pictures("ihc-her2"):
        pixels = cv2.resize(picture, (256, 256), None, 0, 0, cv2.INTER_AREA)
        glass = np.median(pixels[[0, -1]].reshape(-1, 3), 0)
        tissues.append((pixels[24:-24, 24:-24] / glass).clip(0, 1).astype(np.float32))
    return tissues


def drawn_arrays(seeds, hard, tissues):
    return (generate_array(random_spec(np.random.default_rng(k), hard), k, tissues) for k in seeds)


def pasted_arrays(seeds):
    """Of flat colours and of each set in turn. Every fifth has 2 rows of 3."""
    sets = [(), *map(pictures, IHC[:4]), pictures("nuinsseg", 15)]
    return (pasted_array(k, sets[k % len(sets)], None if k % 5 else (2, 3)) for k in seeds)


def measures(name, arrays):
    counts, recognised = [], 0
    for array in arrays:
        cores = find_cores(array.pixels, 1)
        recognised += is_array(cores, array.pixels, 1, None)
        present = {core.place for core in cores if core.place and not core.is_missing}
        right = rightly_placed(array, cores)
        counts.append((len(right), len(array.centres), len(present - array.centres.keys())))
    right, there, invented = np.transpose(counts)
    print(
        f"{name}: {right.sum():,} of {there.sum():,} cores, all of them in "
        f"{(right == there).sum()} of {len(counts)} arrays, {(right / there).min():.1%} in the "
        f"worst; {invented.sum()} empty places taken for cores; {recognised} known for arrays"
    )
    return Measure(f"{name}: rightly named", [right.sum() / there.sum()], at_least=0.99)


def false_arrays():
    """With no scale, since a scale can only rule more of them out."""
    taken = []
    for name in (*IHC, *OTHERS):
        for pixels in pictures(name, None if name in IHC else 20):
            overview = ~pixels if pixels.mean() < 80 else pixels
            taken.append(is_array(find_cores(overview, 1), overview, 1, None))
            if taken[-1]:
                print(f"An image of {name} was taken for an array")
    print(f"{sum(taken)} of {len(taken)} real images were taken for arrays")


def main(first=1000, arrays=50):
    seeds = range(first, first + arrays)
    found = [
        measures(f"{faults}, {kind} tissue", drawn_arrays(seeds, faults == "All faults", tissues))
        for faults in ("Missing, shifted, torn", "All faults")
        for kind, tissues in (("drawn", ()), ("real", real_tissues()))
    ]
    found.append(measures("Pasted on grey glass", pasted_arrays(range(first, first + 2 * arrays))))
    false_arrays()
    return report(found)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
