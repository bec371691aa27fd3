"""A map of the items, on which those that look alike lie together.

t-SNE lays out a random sample of the embeddings, and every other item is put among its nearest
neighbours in that sample. So the time grows only in step with the study, and no dot moves when more
are added.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from dubito.learning.tasks.registry import TASKS
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.service.overview.table import OverviewTable
from dubito.service.session import Session
from dubito.steps import finish
from dubito.study.db.database import in_chunks
from dubito.study.study import Study
from dubito.study.vocabulary import ItemState

SAMPLE = 1000
_COMPONENTS, _NEIGHBOURS, _PERPLEXITY, _ITERATIONS = 32, 6, 30, 500
_FEWEST_FOR_TSNE, _FEWEST_CORNERS = 10, 3
_STORED_AT_ONCE, _READ_AT_ONCE = 4000, 20
_REACH = 0.05
"""Of the map's side. A neighbour much further than this from the nearest one does not pull."""


class _Projection:
    """From embeddings to points in the unit square."""

    def __init__(self, sample: np.ndarray) -> None:
        from sklearn.manifold import TSNE
        from sklearn.neighbors import NearestNeighbors

        self.size = len(sample)
        self._condense = _condenser(sample)
        condensed = self._condense(sample)
        if self.size < _FEWEST_FOR_TSNE or not np.ptp(condensed, axis=0).any():
            centred = condensed - condensed.mean(0)
            axes = np.linalg.svd(centred)[2][:2]
            points = centred @ axes.T
        else:
            perplexity = min(_PERPLEXITY, (self.size - 1) / 3)
            tsne = TSNE(perplexity=perplexity, max_iter=_ITERATIONS, random_state=0)
            points = tsne.fit_transform(condensed)
        middle = (points.min(0) + points.max(0)) / 2
        self.points = 0.5 + (points - middle) / np.ptp(points, axis=0).clip(1e-9)
        self._nearest = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, self.size), algorithm="brute")
        self._nearest.fit(condensed)

    def place(self, vectors: np.ndarray) -> np.ndarray:
        """A plain mean of the neighbours would put some items in the gap between two clusters."""
        distances, neighbours = self._nearest.kneighbors(self._condense(vectors))
        points = self.points[neighbours]
        apart = np.linalg.norm(points - points[:, :1], axis=2)
        weights = np.exp(-np.square(apart / _REACH)) / np.square(distances + 1e-6)
        return (weights[..., None] * points).sum(1) / weights.sum(1, keepdims=True)


def _condenser(sample: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A backbone's many features become a direction. A field's few have their scales already."""
    if sample.shape[1] <= _COMPONENTS:
        return lambda vectors: vectors
    from sklearn.utils.extmath import randomized_svd

    mean, spread = sample.mean(0), sample.std(0) + 1e-3

    def standardised(vectors: np.ndarray) -> np.ndarray:
        return ((vectors - mean) / spread).clip(-5, 5)

    axes = randomized_svd(standardised(sample), _COMPONENTS, random_state=0)[2]
    axes = np.pad(axes, ((0, _COMPONENTS - len(axes)), (0, 0)))

    def condensed(vectors: np.ndarray) -> np.ndarray:
        points = standardised(vectors) @ axes.T
        return points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-6)

    return condensed


@dataclass(frozen=True, eq=False)
class LikenessMap:
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """x and y, from 0 to 1."""
    projection: _Projection | None = None

    def points_of(self, table: OverviewTable) -> np.ndarray:
        """NaN for a row that is not on it, or whose neighbours would hint at a blind answer."""
        points = np.full((len(table), 2), np.nan)
        is_wanted = np.isin(self.ids, table.ids)
        points[np.searchsorted(table.ids, self.ids[is_wanted])] = self.points[is_wanted]
        points[table.state.where(lambda state: state is ItemState.BLIND)] = np.nan
        return points


def lassoed(points: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """The rows of the points that lie inside an outline, which need not be closed."""
    if len(outline) < _FEWEST_CORNERS:
        return np.empty(0, int)
    shapely.prepare(polygon := shapely.Polygon(outline))
    drawn = np.flatnonzero(np.isfinite(points[:, 0]))
    return drawn[shapely.contains_xy(polygon, points[drawn])]


@dataclass
class _LatestMap:
    """It is kept for as long as the study is open."""

    map: LikenessMap = field(default_factory=LikenessMap)
    seen_through: object = None
    """Embeddings of another network or channel cannot share a map with its own."""


def growing_map(session: Session, item_ids: np.ndarray) -> Iterator[LikenessMap]:
    """The map after each piece of work, until it holds all of these that have an embedding.

    A whole image has one once the model has read it. A field that lacks one is read here.
    """
    study, latest = session.study, session.kept(_LatestMap)
    seen_through = FeatureConfig.of(study.options.get()), study.nuclear_channel
    if latest.seen_through != seen_through:
        latest.map, latest.seen_through = LikenessMap(), seen_through
    yield (grown := latest.map)
    # A map that rests on a small sample is laid out afresh when there is much more to go by.
    is_provisional = grown.projection is None or grown.projection.size < SAMPLE
    wanted = item_ids if is_provisional else np.setdiff1d(item_ids, grown.ids)
    # Past the sample, they are read in the order in which they lie on the disk.
    first, rest = np.split(np.random.default_rng(0).permutation(wanted), [_STORED_AT_ONCE])
    parts = _embeddings(study, [*first.tolist(), *np.sort(rest).tolist()])
    found: dict[int, np.ndarray] = {}
    if is_provisional:
        for part in parts:
            found |= part
            if len(found) >= SAMPLE:
                break
            yield grown
        if found and len(found) >= min(
            SAMPLE, 1.5 * (grown.projection.size if grown.projection else 0)
        ):
            sample = list(found)[:SAMPLE]
            projection = _Projection(np.array([found[k] for k in sample], np.float32))
            grown = LikenessMap(np.array(sample), projection.points, projection)
    latest.map = grown = _with(grown, found)
    yield grown
    for part in parts:
        latest.map = grown = _with(grown, part)
        yield grown


def _with(known: LikenessMap, embeddings: dict[int, np.ndarray]) -> LikenessMap:
    ids = np.fromiter(embeddings, int)
    ids = ids[~np.isin(ids, known.ids)]
    if known.projection is None or not len(ids):
        return known
    points = known.projection.place(np.array([embeddings[k] for k in ids.tolist()], np.float32))
    return LikenessMap(np.r_[known.ids, ids], np.r_[known.points, points], known.projection)


def _embeddings(study: Study, item_ids: Sequence[int]) -> Iterator[dict[int, np.ndarray]]:
    """In parts, and in the order given, so that the first are a fair sample."""
    stored_embeddings = TASKS[study.settings.task].stored_embeddings
    for some in in_chunks(item_ids, _STORED_AT_ONCE):
        stored = stored_embeddings(study, sorted(some))
        missing = [k for k in some if k not in stored]
        if not (missing and study.settings.spec.has_outlines):
            yield {k: stored[k] for k in some if k in stored}
            continue
        from dubito.learning.tasks.segment.embeddings import embed

        for few in in_chunks(some, max(_READ_AT_ONCE, _READ_AT_ONCE * len(some) // len(missing))):
            stored |= finish(embed(study, [k for k in few if k not in stored]))
            yield {k: stored[k] for k in few if k in stored}
