"""The watershed from seeds, for all pixels at once.

It gives what a flood by a priority queue gives, such as scikit-image's, apart from exact ties.
Most pixels slope down to a seed, and only the hollows have to be filled step by step.
"""

import numpy as np


def flooded(heights: np.ndarray, seeds: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The numbered `seeds`, grown side by side over the bools `inside`. What none reaches is 0."""
    numbers, width = np.pad(seeds, 1), seeds.shape[1] + 2
    levels = np.full(numbers.shape, np.inf, np.result_type(heights, np.float32))
    np.copyto(levels[1:-1, 1:-1], heights, where=inside)
    levels, flat, steps = levels.ravel(), numbers.ravel(), np.array([-width, -1, 1, width])
    places = np.flatnonzero(np.pad(inside & (seeds == 0), 1))
    lowest, neighbours = _lowest_beside(levels, places, steps)
    sources = np.arange(len(flat))
    sources[places] = np.where(lowest < levels.take(places), neighbours, places)
    flat[places] = found = flat.take(_origins(sources, places))
    hollows = places[found == 0]
    _fill(levels, hollows, sources, steps)
    flat[hollows] = flat.take(_origins(sources, hollows))
    return np.ascontiguousarray(numbers[1:-1, 1:-1])


def _lowest_beside(
    levels: np.ndarray, places: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The level and the place of each one's lowest neighbour."""
    above, left, right, below = (levels.take(places + step) for step in steps)
    before, after = np.minimum(above, left), np.minimum(right, below)
    is_after = after < before
    side = 2 * is_after.view(np.uint8) + (is_after & (below < right) | ~is_after & (left < above))
    return np.minimum(before, after), places + steps.take(side)


def _origins(sources: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Where following each place's source ends. Every round halves the way that is left."""
    nearer = sources.take(places)
    while not np.array_equal(farther := sources.take(nearer), nearer):
        sources[places] = nearer = farther
    return nearer


def _fill(levels: np.ndarray, hollows: np.ndarray, sources: np.ndarray, steps: np.ndarray) -> None:
    """Make each pixel's source the neighbour from which the water comes at the lowest level."""
    grounds, entries = levels.copy(), np.full_like(levels, -np.inf)
    levels[hollows] = entries[hollows] = np.inf
    places = hollows
    while len(places):
        lowest, neighbours = _lowest_beside(levels, places, steps)
        is_lower = lowest < entries.take(places)
        places, lowest = places[is_lower], lowest[is_lower]
        entries[places], sources[places] = lowest, neighbours[is_lower]
        levels[places] = reached = np.maximum(grounds.take(places), lowest)
        beside = places + steps[:, None]
        places = np.sort(beside[reached < entries.take(beside)])
        places = np.concatenate([places[:1], places[1:][places[1:] != places[:-1]]])
