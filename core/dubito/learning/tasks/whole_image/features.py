"""Turning images into features, and keeping those so that it is done once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError
from dubito.images.scaled import ScaledImage
from dubito.learning.task import in_batches
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.learning.tasks.whole_image.pictures import BackboneInputs, take_pictures
from dubito.models.classification import handcrafted
from dubito.models.classification.backbone import Backbone, Pooled
from dubito.models.classification.tta import viewed
from dubito.models.workload import DeviceBudget
from dubito.steps import Steps
from dubito.study.records import Item
from dubito.study.study import Study

AT_ONCE = 256
"""Items, if their features are cached."""
_READ_AT_ONCE = 8
_RECENT_BYTES = 64_000_000
_LARGEST_FLOAT16 = 65_000
_LONGEST_MAP = 112


@dataclass(frozen=True)
class Features:
    vectors: np.ndarray
    """float16 (views, features), with the hand-crafted ones last."""
    damaged: bool = False
    last_map: Tensor | None = None
    """The backbone's, (channels, h, w) over the whole image."""


class FeatureExtractor:
    def __init__(
        self, sight: FeatureConfig, workload: DeviceBudget, backbone: Callable[[], Backbone] | None
    ) -> None:
        """The backbone is loaded when first needed."""
        self.sight = sight
        self._workload = workload
        self.backbone = cache(backbone) if backbone else None

    def of_image(self, image: ScaledImage, with_map: bool) -> Steps[Features]:
        pictures = yield from take_pictures(image, self.sight.tiles)
        return (yield from self._of_pictures(pictures, with_map))

    def _of_pictures(self, pictures: BackboneInputs, with_map: bool) -> Steps[Features]:
        vectors, last_map = [], None
        for view in range(self.sight.views):
            overview, *tiles = (viewed(rgb, view) for rgb in pictures.rgb)
            textures, pooled, last_maps = list[np.ndarray](), [], list[Tensor]()
            at_once = self._workload.pictures
            batches = [[overview], *(tiles[k : k + at_once] for k in range(0, len(tiles), at_once))]
            for batch in batches:
                textures += map(handcrafted.texture, batch)
                if self.backbone is not None:
                    with torch.no_grad():
                        maps = self.backbone()(np.stack(batch))
                    pooled.append(Pooled.of(maps))
                    last_maps += maps[-1].cpu()
                yield
            learned = Pooled.together(pooled).vector().cpu().numpy() if pooled else np.empty(0)
            texture = np.mean(textures[1:] or textures, axis=0)
            vectors.append(np.concatenate([learned, texture, handcrafted.layout(overview)]))
            if with_map and last_maps and last_map is None:
                last_map = _stitched(last_maps, pictures)
        finite = np.nan_to_num(vectors).clip(-_LARGEST_FLOAT16, _LARGEST_FLOAT16)
        return Features(finite.astype(np.float16), pictures.damaged, last_map)


class FeatureSource(FeatureExtractor):
    """The features of a study's items, from its cache where they can be."""

    def __init__(
        self,
        study: Study,
        sight: FeatureConfig,
        workload: DeviceBudget,
        backbone: Callable[[], Backbone] | None,
        is_tuned: bool = False,
    ) -> None:
        """A tuned backbone's features are not stored."""
        super().__init__(sight, workload, backbone)
        self._study = study
        self._is_tuned = is_tuned
        self._recent: ByteCache[str, Features] = ByteCache(_RECENT_BYTES)

    def of_first(self, items: Sequence[Item]) -> Steps[list[Features | UnreadableFileError]]:
        """For as many of the first items as take a moment, and at least one."""
        keys = [self.sight.key(item) for item in items]
        stored = {} if self._is_tuned else self._study.features.get(keys)
        found: list[Features | UnreadableFileError] = []
        fresh, pictures = {}, 0
        for item, key in zip(items, keys, strict=True):
            if key in stored:
                found.append(Features(stored[key].reshape(self.sight.views, -1)))
                continue
            if pictures >= _READ_AT_ONCE:
                break
            try:
                taken = yield from take_pictures(self._study.image_of(item), self.sight.tiles)
            except UnreadableFileError as error:
                found.append(error)
                continue
            pictures += len(taken.rgb)
            found.append(features := (yield from self._of_pictures(taken, with_map=False)))
            if not (features.damaged or self._is_tuned):
                fresh[key] = features.vectors
        if fresh:
            self._study.features.put(fresh)
        return found

    def each(
        self, item_ids: Sequence[int]
    ) -> Iterator[tuple[Item, Features | UnreadableFileError] | None]:
        return in_batches(self._study, item_ids, AT_ONCE, self.of_first)

    def with_map(self, item: Item) -> Steps[Features]:
        key = self.sight.key(item)
        if (features := self._recent.get(key)) is None:
            features = yield from self.of_image(self._study.image_of(item), with_map=True)
            size = 0 if features.last_map is None else features.last_map.nbytes
            self._recent.put(key, features, size + features.vectors.nbytes)
        return features


def _stitched(last_maps: Sequence[Tensor], pictures: BackboneInputs) -> Tensor:
    """The overview's map, averaged with each tile's where there is one, as the features are."""
    overview, *tiles = last_maps
    if not tiles:
        return overview
    longest = max(1, _LONGEST_MAP // max(pictures.grid))
    height, width = (min(side, longest) for side in tiles[0].shape[1:])
    size = pictures.grid[0] * height, pictures.grid[1] * width
    whole = functional.interpolate(overview[None], size, mode="bilinear")[0]
    for (row, column), tile in zip(pictures.cells, tiles, strict=True):
        place = whole[:, row * height : (row + 1) * height, column * width : (column + 1) * width]
        place.lerp_(functional.adaptive_avg_pool2d(tile, (height, width)), 0.5)
    return whole
