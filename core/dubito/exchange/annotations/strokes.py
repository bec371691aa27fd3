"""Joining the pen strokes in which one outline was drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

MAX_GAP_PIXELS = 30
_NEIGHBOURS = 12

Links = dict[int, int]
"""From an end to the end that it meets. Stroke k begins at end 2k, and stops at end 2k + 1."""


@dataclass(frozen=True, eq=False)
class PenStroke:
    vertices: np.ndarray
    """(n, 2), with n at least 2."""
    class_name: str | None = None

    @cached_property
    def _gap(self) -> float:
        return float(np.linalg.norm(self.vertices[-1] - self.vertices[0]))

    @cached_property
    def is_loop(self) -> bool:
        """Whether it turns back far enough to be an outline by itself. A half circle does not."""
        return self._gap <= np.linalg.norm(np.diff(self.vertices, axis=0), axis=1).sum() / 2

    @property
    def is_closed(self) -> bool:
        return self.is_loop and self._gap <= MAX_GAP_PIXELS


def joined(strokes: Sequence[PenStroke]) -> list[PenStroke]:
    """Strokes whose ends meet become one, whatever their order and direction.

    Neighbouring outlines that are each complete stay apart, as do strokes of different classes.
    """
    links = _nearest_links(strokes)
    for ends in list(_chains(len(strokes), links)):
        if ends[0] not in links:  # No ring results, so a link must be more than a coincidence.
            for end in ends[1:]:
                one, other = strokes[end // 2], strokes[links[end] // 2]
                if one.is_closed or other.is_closed or (one.is_loop and other.is_loop):
                    del links[links.pop(end)]
    outlines = []
    for ends in _chains(len(strokes), links):
        parts = [strokes[end // 2].vertices[:: -1 if end % 2 else 1] for end in ends]
        names = (strokes[end // 2].class_name for end in ends)
        outlines.append(PenStroke(np.concatenate(parts), next(filter(None, names), None)))
    return outlines


def _nearest_links(strokes: Sequence[PenStroke]) -> Links:
    links: Links = {}
    groups = scipy.cluster.hierarchy.DisjointSet(range(len(strokes)))
    names = [stroke.class_name for stroke in strokes]
    for a, b in _meeting_ends(strokes):
        one, other = strokes[a // 2], strokes[b // 2]
        if one is other:
            may_join = one.is_loop
        else:
            may_join = not (one.is_loop and other.is_loop and (one.is_closed or other.is_closed))
        named = {names[groups[end // 2]] for end in (a, b)} - {None}
        if may_join and len(named) <= 1 and a not in links and b not in links:
            links[a], links[b] = b, a
            groups.merge(a // 2, b // 2)
            names[groups[a // 2]] = next(iter(named), None)
    return links


def _meeting_ends(strokes: Sequence[PenStroke]) -> list[tuple[int, int]]:
    """The nearest first. Of equally near pairs, those of one stroke, then those drawn in a row."""
    if not strokes:
        return []
    ends = np.concatenate([stroke.vertices[[0, -1]] for stroke in strokes])
    distances, others = scipy.spatial.KDTree(ends).query(
        ends, _NEIGHBOURS, distance_upper_bound=MAX_GAP_PIXELS + 1e-6
    )
    a, rank = np.nonzero(np.isfinite(distances) & (others > np.arange(len(ends))[:, None]))
    b = others[a, rank]
    order = np.lexsort((b // 2 - a // 2, distances[a, rank]))
    return list(zip(a[order].tolist(), b[order].tolist(), strict=True))


def _chains(count: int, links: Links) -> Iterator[list[int]]:
    """For each run of linked strokes, the ends at which a pen that follows it enters them."""
    seen: set[int] = set()
    for stroke in range(count):
        if stroke in seen:
            continue
        end = 2 * stroke
        while end in links and links[end] // 2 != stroke:
            end = links[end] ^ 1
        chain = []
        while end // 2 not in seen:
            seen.add(end // 2)
            chain.append(end)
            end = links.get(end ^ 1, end)
        yield chain
