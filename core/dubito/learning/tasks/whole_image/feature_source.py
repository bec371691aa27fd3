"""The features of a study's items, which are kept so that each image is read once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile

import numpy as np

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError
from dubito.learning.task import in_batches
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.learning.tasks.whole_image.features import FeatureExtractor, Features
from dubito.learning.tasks.whole_image.pictures import take_pictures
from dubito.learning.tasks.whole_image.stored_features import stored_features
from dubito.models.classification.frozen_backbone import FrozenBackbone
from dubito.models.workload import DeviceBudget
from dubito.steps import Steps
from dubito.study.records import Item
from dubito.study.study import Study

AT_ONCE = 256
"""Items, if their features are cached."""
_RECENT_BYTES = 64_000_000


class FeatureSource(FeatureExtractor):
    def __init__(
        self,
        study: Study,
        sight: FeatureConfig,
        workload: DeviceBudget,
        backbone: Callable[[], FrozenBackbone] | None,
        is_tuned: bool = False,
    ) -> None:
        """A tuned backbone's features are not stored."""
        super().__init__(sight, workload, backbone)
        self._study = study
        self._is_tuned = is_tuned
        self._recent: ByteCache[str, Features] = ByteCache(_RECENT_BYTES)

    def cached(self, item_ids: Sequence[int]) -> dict[int, np.ndarray]:
        """The `Features.vectors` of those that need not be read."""
        return {} if self._is_tuned else stored_features(self._study, self.sight, item_ids)

    def of_first(self, items: Sequence[Item]) -> Steps[list[Features | UnreadableFileError]]:
        """For as many of the first items as take a moment, and at least one."""
        cached = self.cached([item.id for item in items])
        unread = [item for item in items if item.id not in cached]
        read = yield from self.of_first_images([partial(self._study.image_of, k) for k in unread])
        self._store(zip(unread, read, strict=False))
        found = {item_id: Features(vectors) for item_id, vectors in cached.items()} | {
            item.id: theirs for item, theirs in zip(unread, read, strict=False)
        }
        return [found[item.id] for item in takewhile(lambda item: item.id in found, items)]

    def each(
        self, item_ids: Sequence[int], at_once: int = AT_ONCE
    ) -> Iterator[tuple[Item, Features | UnreadableFileError] | None]:
        return in_batches(self._study, item_ids, at_once, self.of_first)

    def with_map(self, item: Item) -> Steps[Features]:
        key = self.sight.key(item)
        if (features := self._recent.get(key)) is None:
            pictures = yield from take_pictures(self._study.image_of(item), self.sight.tiles)
            (features,) = yield from self.of_pictures([pictures], with_maps=True)
            size = 0 if features.last_map is None else features.last_map.nbytes
            self._recent.put(key, features, size + features.vectors.nbytes)
            if not self.cached([item.id]):  # Once it has a score, nothing else may read it.
                self._store([(item, features)])
        return features

    def _store(self, read: Iterable[tuple[Item, Features | UnreadableFileError]]) -> None:
        sound = {
            self.sight.key(item): theirs.vectors
            for item, theirs in read
            if isinstance(theirs, Features) and not theirs.damaged
        }
        if sound and not self._is_tuned:
            in_use = FeatureConfig.of(self._study.options.get()).key_prefix
            self._study.features.put(sound, in_use)
