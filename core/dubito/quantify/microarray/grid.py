"""The rows and columns that scattered centres lie on, though they are turned, sheared or bent.

Each direction is straightened by a smooth function, and its lines are then found as clusters, so
they need not be evenly spaced.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

_POWERS = (1, 0), (2, 0), (1, 1), (3, 0), (2, 1), (1, 2), (4, 0), (5, 0)
"""Of the distance along a line and across it, in the terms that straighten it."""
_STIFFNESS = 1, 3, 12, 12, 40, 40, 20, 20
_SAME_LINE = 0.42
_WHOLE_STEPS = 0.22
"""These two are in pitches. A gap this near to a whole number of them holds empty lines."""
_CHANCE_AT_CORNER, _CHANCE_ELSEWHERE = 0.04, 0.001
"""A lone core before the first line marks the orientation, if a line is so seldom that empty."""


@dataclass(frozen=True)
class GridLines:
    """The rows, or the columns. They take points as (along, across)."""

    pitch: float
    middle: np.ndarray
    reach: float
    bend: np.ndarray
    levels: np.ndarray
    """Where each line lies, once it is straight."""

    def terms(self, points: np.ndarray) -> np.ndarray:
        along, across = ((points - self.middle) / self.reach).clip(-1.3, 1.3).T
        return np.column_stack([along**i * across**j for i, j in _POWERS])

    def level_of(self, points: np.ndarray) -> np.ndarray:
        return points[:, 1] - self.terms(points) @ self.bend

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Each one's line, or -1 if it is on none."""
        apart = np.abs(self.level_of(points)[:, None] - self.levels)
        return np.where(apart.min(1) < 0.5 * self.pitch, apart.argmin(1), -1)


@dataclass(frozen=True)
class Lattice:
    places: np.ndarray
    """(rows, columns, 2): x and y."""
    pitch: float
    """The lesser of the two."""


def fit_lattice(centres: np.ndarray, weights: np.ndarray, diameter: float) -> Lattice:
    """`weights` run from 0 to 1, for how surely each centre is that of a core."""
    turn = _turn(centres, weights)
    points = centres @ turn.T
    pitches = [_pitch(p, weights, diameter) for p in (points, points[:, ::-1])]
    down, across = (pitch or max(pitches) or diameter for pitch in pitches)
    rows = _lines(points, weights, down, across)
    columns = _lines(points[:, ::-1], weights, across, down)
    for _ in range(2):
        rows = _without_strays(rows, points, weights, columns)
        columns = _without_strays(columns, points[:, ::-1], weights, rows)
    straight = np.stack(np.meshgrid(_with_empty(columns), _with_empty(rows)), -1)
    places = wanted = straight.reshape(-1, 2)
    for _ in range(12):
        now = np.column_stack([columns.level_of(places[:, ::-1]), rows.level_of(places)])
        places = places + wanted - now
    return Lattice((places @ turn).reshape(straight.shape), min(down, across))


def _turn(centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rotation that lines most neighbours up. A slight one is likelier than a great one."""
    tree = KDTree(centres)
    usual = np.median(tree.query(centres, [2])[0])
    a, b = tree.query_pairs(3.5 * usual, output_type="ndarray").T
    angles = np.radians(np.arange(-45, 45))
    steps = (centres[a] - centres[b]) @ (1, 1j)
    turned = steps * np.exp(-1j * angles)[:, None]
    in_line = _nearness(np.minimum(abs(turned.real), abs(turned.imag)), 0.4 * usual)
    scores = in_line @ (weights[a] * weights[b] / abs(steps)) * np.cos(angles)
    cos, sin = np.cos(angle := angles[scores.argmax()]), np.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


def _pitch(points: np.ndarray, weights: np.ndarray, diameter: float) -> float:
    """The usual step to the next point below. 0 if there is none."""
    points = points[weights >= min(0.3, weights.max())]
    along, across = np.moveaxis(points - points[:, None], -1, 0)
    is_below = (across > 0.7 * diameter) & (np.abs(along) < np.minimum(0.5 * across, diameter))
    steps = np.where(is_below, across, np.inf).min(1)
    if not len(steps := steps[np.isfinite(steps)]):
        return 0
    usual = np.percentile(steps, 30, method="lower")
    return float(np.median(steps[steps < 1.45 * usual]))


def _lines(points: np.ndarray, weights: np.ndarray, pitch: float, step: float) -> GridLines:
    """`pitch` is from line to line, and `step` along one."""
    low, high = points.min(0), points.max(0)
    reach = max(float((high - low).max()) / 2, pitch)
    lines = GridLines(pitch, (low + high) / 2, reach, np.zeros(len(_POWERS)), np.zeros(0))
    # A small array has little room to bend.
    terms, stiff = lines.terms(points), (pitch / reach) ** 2
    # Near neighbours show the slope first, and then ever farther ones show the bend.
    for steps in (1.5, 1.5, 2.5, 3.5, 5.5):
        a, b = KDTree(points).query_pairs(steps * max(step, pitch), output_type="ndarray").T
        level = lines.level_of(points)
        trust = weights[a] * weights[b] * _nearness(level[a] - level[b], _SAME_LINE * pitch * 1.3)
        bend = _fitted(terms[a] - terms[b], points[a, 1] - points[b, 1], trust / steps, 0.3 * stiff)
        lines = replace(lines, bend=bend)
    for _ in range(3):
        lines = replace(lines, levels=_clusters(lines.level_of(points), weights, pitch))
        own = lines.nearest(points)
        off = lines.level_of(points) - lines.levels[own]
        trust = weights * (own >= 0) * _nearness(off, 0.6 * pitch)
        members = own[:, None] == np.arange(len(lines.levels))
        fitted = _fitted(np.hstack([terms, members]), points[:, 1], trust, stiff)
        lines = replace(lines, bend=fitted[: len(_POWERS)])
    level = lines.level_of(points)
    return replace(lines, levels=_clusters(level, weights, pitch))


def _nearness(apart: np.ndarray, limit: float) -> np.ndarray:
    """Tukey's biweight."""
    return (1 - (apart / limit) ** 2).clip(0) ** 2


def _fitted(terms: np.ndarray, values: np.ndarray, trust: np.ndarray, stiff: float) -> np.ndarray:
    """Ridge regression. Any terms after those of the bend are free."""
    ridge = np.full(terms.shape[1], 1e-9)
    ridge[: len(_POWERS)] = np.multiply(_STIFFNESS, stiff)
    weighted = terms.T * trust
    return np.linalg.solve(weighted @ terms + np.diag(ridge), weighted @ values)


def _clusters(levels: np.ndarray, weights: np.ndarray, pitch: float) -> np.ndarray:
    """By mean shift. The fuller of two that are too near to each other wins."""
    modes = levels
    for _ in range(8):
        pull = weights * _nearness(modes[:, None] - levels, 0.55 * pitch)
        modes = pull @ levels / pull.sum(1)
    kept: list[float] = []
    for mode in modes[np.argsort(-pull.sum(1), kind="stable")]:
        if all(abs(mode - other) > 0.62 * pitch for other in kept):
            kept.append(mode)
    return np.sort(kept)


def _without_strays(
    lines: GridLines, points: np.ndarray, weights: np.ndarray, crossing: GridLines
) -> GridLines:
    """Less the lines that debris or an orientation core has made."""
    own, crossed = lines.nearest(points), crossing.nearest(points[:, ::-1])
    is_crossed = crossed >= 0
    counts, support = (
        np.bincount(own[own >= 0], (amounts * is_crossed)[own >= 0], len(lines.levels))
        for amounts in (weights > 0.2, weights)
    )
    length, is_full = len(crossing.levels), support > min(2, 0.4 * support.max())
    is_full &= counts > min(1, counts.max() - 2)
    if not is_full.any():
        return lines
    # How often a line of the array would keep only one of its cores.
    lost = 1 - (counts[is_full].sum() + 1) / (is_full.sum() * length + 2)
    chance = length * max(lost, 0.05) ** (length - 1)
    kept = is_full.copy()
    for k in sorted(np.flatnonzero(~is_full), key=lambda k: -support[k]):
        others = lines.levels[kept]
        steps = np.abs(others - lines.levels[k]).min() / lines.pitch
        is_first, is_last = lines.levels[k] < others[0], lines.levels[k] > others[-1]
        is_alone = counts[k] < 2
        is_at_corner = np.isin(crossed[own == k], (0, length - 1)).any()
        is_rare = chance < (_CHANCE_AT_CORNER if is_at_corner else _CHANCE_ELSEWHERE)
        is_in_step = abs(steps - 1) < 0.3 or (
            not (is_alone and (is_first or is_last)) and abs(steps - round(steps)) < _WHOLE_STEPS
        )
        kept[k] = is_in_step and support[k] >= 0.25 and not (is_first and is_alone and is_rare)
    return replace(lines, levels=lines.levels[kept])


def _with_empty(lines: GridLines) -> np.ndarray:
    """A gap of a whole number of pitches has lost its lines. Any other parts two sectors."""
    gaps = np.diff(lines.levels)
    usual = gaps[np.abs(gaps / lines.pitch - 1) < 0.25]
    pitch = (usual.sum() + lines.pitch) / (len(usual) + 1)
    levels = [lines.levels[0]]
    for first, second in pairwise(lines.levels):
        steps = (second - first) / pitch
        count = round(steps) if abs(steps - round(steps)) < _WHOLE_STEPS else 1
        levels += list(np.linspace(first, second, max(1, count) + 1)[1:])
    return np.array(levels)
