"""Images of 512 × 512 with their true classes, and strokes that a person might paint on them."""

import numpy as np
from scipy import ndimage

from tests.benchmarks import data

SIDE = 512
IMAGES = 5
STROKES = 12
BRUSH = 5
_LONGEST_HALF = 60


def fields(name, dev):
    """Pairs of pixels and classes."""
    if name == "nuclei":
        paths = (p for p in data.nuclei(dev).held_out if min(data.objects_of(p).shape) >= SIDE)
        wholes = [(data.pixels_of(path), data.classes_of(path)) for path in paths][:IMAGES]
    else:
        tiles, top = data.images_in(name), 0 if dev else 2
        wholes = []
        for first in tiles[:: len(tiles) // IMAGES]:
            grid = [
                [first.with_name(first.name.replace("r0c0", f"r{top + r}c{c}")) for c in (0, 1)]
                for r in (0, 1)
            ]
            wholes.append(
                [
                    np.vstack([np.hstack([read(path) for path in row]) for row in grid])
                    for read in (data.pixels_of, data.classes_of)
                ]
            )
    return [(pixels[:SIDE, :SIDE], classes[:SIDE, :SIDE]) for pixels, classes in wholes]


def strokes_on(classes, rng):
    """Straight strokes, as (class, start, end), each within its class, and the classes in turn."""
    present = np.unique(classes).tolist()
    room = {k: ndimage.distance_transform_edt(np.pad(classes == k, 1))[1:-1, 1:-1] for k in present}
    strokes = []
    for number in range(STROKES):
        k = present[::-1][number % len(present)]
        centre = rng.choice(np.argwhere(room[k] >= min(BRUSH, room[k].max())))
        angle = rng.uniform(0, np.pi)
        ends = []
        for direction in np.array([[1], [-1]]) * (np.sin(angle), np.cos(angle)):
            line = (centre + np.arange(_LONGEST_HALF)[:, None] * direction).round().astype(int)
            line = line.clip(0, SIDE - 1)
            fits = np.cumprod(room[k][tuple(line.T)] > BRUSH / 2).sum()
            ends.append(tuple(line[max(0, fits - 1)][::-1].tolist()))
        strokes.append((k, *ends))
    return strokes
