"""Asking for the most doubtful crop of each chosen field, against asking for all of it.

python -m tests.benchmarks.crop_queries [--dev] [--seeds ...] [--cache DIR]
"""

import numpy as np
from scipy import ndimage

from dubito.editing.raster import UNPAINTED, resized
from dubito.learning.simulation.annotator import SimulatedAnnotator
from dubito.learning.simulation.replay import play
from dubito.study.settings import Settings
from tests.benchmarks import image_sets
from tests.benchmarks.label_queue import POOLS

SIDE = 112
"""In working pixels, as a check's crop is."""


class CropAnnotator(SimulatedAnnotator):
    def drawn(self, item, raster, shown):
        """The square with most entropy or, with no model yet, the middle."""
        if item.is_blind:
            return raster
        shape = np.array(item.working.shape)
        centre = shape // 2
        if shown is not None:
            entropy = shown.maps["entropy"].astype(np.float32)
            sums = ndimage.uniform_filter(entropy, SIDE, mode="constant")
            centre = np.array(np.unravel_index(sums.argmax(), sums.shape))
        top, left = np.minimum(centre - SIDE // 2, shape - SIDE).clip(0)
        inside = np.zeros(shape, np.int16)
        inside[top : top + SIDE, left : left + SIDE] = 1
        return np.where(resized(inside, raster.shape), raster, UNPAINTED).astype(raster.dtype)


def crops(seed, options, cache):
    """`label_queue` gives the same figures for whole fields."""
    pool = POOLS["mixed-nuclei"]
    with pool.study(seed, options.dev, cache) as folder:
        run = play(folder, Settings.strategy, seed, pool.schedule, new_annotator=CropAnnotator)
    found = {}
    for labels, dice, cost in zip(run.labels, run.quality(pool.figure), run.gestures, strict=True):
        found |= {f"Dice by kind at {labels} labels": dice, f"Gestures for {labels} labels": cost}
    return found


if __name__ == "__main__":
    image_sets.run_parts(__doc__, (crops,))
