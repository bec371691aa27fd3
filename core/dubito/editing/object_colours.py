"""A colour for each object, unlike its neighbours', which it keeps while the label is edited."""

from collections import deque

import numpy as np

from dubito.editing.runs import Runs

_REACHES = 1, 4, 8
"""In pixels. Objects this near each other are neighbours, and the nearest matter most."""
_WEIGHTS = 10_000, 100, 1
_TOUCHING = _WEIGHTS[0]
_MOST_MOVES = 3
"""How often one object gives way to others, in a tangle that has too few colours."""


class ObjectColours:
    def __init__(self, shape: tuple[int, ...], count: int) -> None:
        self._count = count
        self.raster = np.zeros(shape, np.uint8)
        """Each pixel's colour from 1 to `count`. Where an object has gone, its colour stays."""

    def follow(self, ids: np.ndarray) -> None:
        """Objects are known again by their pixels, since an edit can give them other ids."""
        runs = Runs.of(ids, self.raster)
        distinct, numbers = np.unique(np.r_[0, runs.values(ids)], return_inverse=True)
        numbers, before = numbers[1:].astype(np.int32), runs.values(self.raster)
        held = np.zeros((len(distinct), self._count + 1))
        np.add.at(held, (numbers, before), runs.lengths)
        colours = self._assigned(_neighbours(runs.raster(numbers), len(distinct)), held[:, 1:])
        self.raster = runs.raster(np.where(numbers > 0, colours[numbers], before))

    def _assigned(self, neighbours: list[dict[int, int]], held: np.ndarray) -> np.ndarray:
        """`held` is how many pixels of each object had each colour. The most keep theirs."""
        colours, waiting = [0] * len(held), deque[int]()
        earlier, claims = (held.argmax(1) + 1).tolist(), held.max(1)
        for number in np.argsort(-claims, kind="stable").tolist():
            touching = (k for k, weight in neighbours[number].items() if weight == _TOUCHING)
            if claims[number] and all(colours[k] != earlier[number] for k in touching):
                colours[number] = earlier[number]
            elif number:
                waiting.append(number)
        waiting = deque(sorted(waiting, key=lambda number: -len(neighbours[number])))
        moves, used = [0] * len(held), np.bincount(colours, minlength=self._count + 1).tolist()
        while waiting:
            number, costs = waiting.popleft(), [0] * (self._count + 1)
            for other, weight in neighbours[number].items():
                costs[colours[other]] += weight * (1 + moves[other])
            colour = min(range(1, self._count + 1), key=lambda k: (costs[k], used[k]))
            colours[number] = colour
            used[colour] += 1
            for other, weight in neighbours[number].items():
                if weight == _TOUCHING and colours[other] == colour and moves[other] < _MOST_MOVES:
                    colours[other] = 0
                    moves[other] += 1
                    waiting.append(other)
        return np.array(colours, np.uint8)


def _neighbours(numbers: np.ndarray, count: int) -> list[dict[int, int]]:
    """For each object, those near it, with the weight of their nearness."""
    found: list[dict[int, int]] = [{} for _ in range(count)]
    for reach, weight in zip(_REACHES[::-1], _WEIGHTS[::-1], strict=True):
        step = (reach + 1) // 2
        for one, other in _shifted(numbers, reach):
            one, other = one[::step, ::step], other[::step, ::step]
            meet = (one != other) & (one > 0) & (other > 0)
            pairs = np.unique(one[meet].astype(np.int64) * count + other[meet])
            for a, b in zip(*(part.tolist() for part in np.divmod(pairs, count)), strict=True):
                found[a][b] = found[b][a] = weight
    return found


def _shifted(raster: np.ndarray, by: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Views that pair each pixel with one to its right, below it, and on both diagonals."""
    return [
        (raster[:, :-by], raster[:, by:]),
        (raster[:-by], raster[by:]),
        (raster[:-by, :-by], raster[by:, by:]),
        (raster[:-by, by:], raster[by:, :-by]),
    ]
