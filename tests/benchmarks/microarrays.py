"""How many cores of generated arrays are found under their right names.

    python -m tests.benchmarks.microarrays [FIRST_SEED [ARRAYS]]

Seeds below 1000 were used to develop the method, and the documented figures are from 1000 on.
"""

import sys

import cv2
import numpy as np

from dubito.quantify.microarray.finding import find_cores
from tests.benchmarks.harness import DATA, Measure, report
from tests.support.microarrays import generate_array, random_spec, rightly_placed


def real_tissues():
    """The cores of `ihc-her2`, each cut out of its glass."""
    tissues = []
    for path in sorted((DATA / "ihc-her2" / "images").iterdir()):
        pixels = cv2.resize(
            cv2.imread(str(path))[..., ::-1], (256, 256), None, 0, 0, cv2.INTER_AREA
        )
        glass = np.median(pixels[[0, -1]].reshape(-1, 3), 0)
        tissues.append((pixels[24:-24, 24:-24] / glass).clip(0, 1).astype(np.float32))
    return tissues


def measures(name, seeds, hard, tissues):
    counts = []
    for seed in seeds:
        array = generate_array(random_spec(np.random.default_rng(seed), hard), seed, tissues)
        cores = find_cores(array.pixels, 1)
        present = {core.place for core in cores if core.place and not core.is_missing}
        right = rightly_placed(array, cores)
        counts.append((len(right), len(array.centres), len(present - array.centres.keys())))
    right, there, invented = np.transpose(counts)
    print(
        f"{name}: {right.sum():,} of {there.sum():,} cores, all of them in "
        f"{(right == there).sum()} of {len(seeds)} arrays, {(right / there).min():.1%} in the "
        f"worst; {invented.sum()} empty places taken for cores"
    )
    return Measure(f"{name}: rightly named", [right.sum() / there.sum()], at_least=0.99)


def main(first=1000, arrays=50):
    seeds = range(first, first + arrays)
    return report(
        [
            measures(f"{faults}, {kind} tissue", seeds, faults == "All faults", tissues)
            for faults in ("Missing, shifted, torn", "All faults")
            for kind, tissues in (("drawn", ()), ("real", real_tissues()))
        ]
    )


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
