"""Turning images into features."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil

import numpy as np
from torch import Tensor
from torch.nn import functional

from dubito.errors import UnreadableFileError
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.learning.tasks.whole_image.pictures import BackboneInputs, take_pictures
from dubito.models.classification import handcrafted
from dubito.models.classification.backbone import Pooled, batches_of_one_shape
from dubito.models.classification.frozen_backbone import FrozenBackbone
from dubito.models.classification.tta import viewed
from dubito.models.side_by_side import side_by_side
from dubito.models.workload import DeviceBudget
from dubito.steps import Steps

_LARGEST_FLOAT16 = 65_000
_LONGEST_MAP = 112


@dataclass(frozen=True)
class Features:
    vectors: np.ndarray
    """float16 (views, features), with the hand-crafted ones last."""
    damaged: bool = False
    last_map: Tensor | None = None
    """The backbone's, (channels, h, w) over the whole image."""
    with_maps: bool = False
    """Whether its prediction is to have heatmaps."""


class FeatureExtractor:
    def __init__(
        self,
        sight: FeatureConfig,
        workload: DeviceBudget,
        backbone: Callable[[], FrozenBackbone] | None,
    ) -> None:
        """The backbone is loaded when first needed."""
        self.sight = sight
        self._workload = workload
        self.backbone = cache(backbone) if backbone else None

    def of_first_images(
        self, openers: Sequence[Callable[[], ScaledImage]]
    ) -> Steps[list[Features | UnreadableFileError]]:
        """For as many of the first images as make a batch for each reader, and at least one."""
        if not (readers := min(self._workload.readers, len(openers))):
            return []
        if readers > 1 and self.backbone:
            self.backbone()
        waiting, share = deque(enumerate(openers)), ceil(len(openers) / readers)
        found: dict[int, Features | UnreadableFileError] = {}

        def read_a_batch() -> Steps[None]:
            taken: dict[int, BackboneInputs] = {}
            room = self._workload.pictures
            while room > 0 and len(taken) < share:
                try:
                    place, open_image = waiting.popleft()
                except IndexError:
                    break
                try:
                    taken[place] = yield from take_pictures(open_image(), self.sight.tiles)
                    room -= len(taken[place].rgb)
                except UnreadableFileError as error:
                    found[place] = error
            features = yield from self.of_pictures([*taken.values()])
            found.update(zip(taken, features, strict=True))

        yield from side_by_side([read_a_batch() for _ in range(readers)])
        return [found[place] for place in range(len(found))]

    def of_pictures(
        self, images: Sequence[BackboneInputs], with_maps: bool = False
    ) -> Steps[list[Features]]:
        """The pictures of all the images go through the backbone together."""
        vectors = [list[np.ndarray]() for _ in images]
        last_maps: Sequence[Tensor | None] = [None] * len(images)
        for view in range(self.sight.views):
            seen, crafted = [], []
            for image in images:
                overview, *tiles = pictures = [viewed(rgb, view) for rgb in image.rgb]
                texture = np.mean([handcrafted.texture(rgb) for rgb in tiles or [overview]], axis=0)
                crafted.append(np.concatenate([texture, handcrafted.layout(overview)]))
                seen.append(pictures)
                yield
            learned, maps = yield from self._learned(seen)
            for theirs, *parts in zip(vectors, learned, crafted, strict=True):
                theirs.append(np.concatenate(parts))
            if with_maps and self.backbone and view == 0:
                last_maps = list(map(_stitched, maps, images))
        return [
            Features(_as_float16(theirs), image.damaged, last_map, with_maps)
            for theirs, image, last_map in zip(vectors, images, last_maps, strict=True)
        ]

    def _learned(
        self, images: Sequence[Sequence[np.ndarray]]
    ) -> Steps[tuple[list[np.ndarray], list[list[Tensor]]]]:
        """Of each image: its vector, and the last map of each of its pictures."""
        if self.backbone is None:
            return [np.empty(0)] * len(images), []
        pooled: dict[tuple[int, int], Pooled] = {}
        last: dict[tuple[int, int], Tensor] = {}
        for places, stack in batches_of_one_shape(images, self._workload.pictures):
            maps = yield from self.backbone().maps(stack)
            pooled.update(zip(places, Pooled.of(maps).each(), strict=True))
            last.update(zip(places, maps[-1], strict=True))
        theirs = [[(k, n) for n in range(len(pictures))] for k, pictures in enumerate(images)]
        vectors = [Pooled.together([pooled[k] for k in some]).vector() for some in theirs]
        return [v.cpu().numpy() for v in vectors], [[last[k] for k in some] for some in theirs]


def _as_float16(vectors: Sequence[np.ndarray]) -> np.ndarray:
    return np.nan_to_num(vectors).clip(-_LARGEST_FLOAT16, _LARGEST_FLOAT16).astype(np.float16)


def _stitched(last_maps: Sequence[Tensor], pictures: BackboneInputs) -> Tensor:
    """The overview's map, averaged with each tile's where there is one, as the features are."""
    overview, *tiles = (last_map.cpu() for last_map in last_maps)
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
