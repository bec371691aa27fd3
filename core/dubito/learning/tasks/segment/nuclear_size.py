"""Measuring an image's nuclei, by what the starter finds in small patches at several scales.

The network is surest at a scale that suits it. Where nuclei are too large it finds pieces of them,
and where they are too small it finds clumps, and it doubts both.
"""

from copy import copy
from itertools import pairwise
from math import log

import numpy as np

from dubito.geometry import Rect
from dubito.images.channel_choice import AUTO
from dubito.images.channel_views import nuclear_view
from dubito.images.fluorescence import MissingChannelError
from dubito.images.patches import PatchFinder
from dubito.images.scaled import ScaledImage, is_sparse
from dubito.images.source import ImageSource
from dubito.images.statistics import measure
from dubito.learning.tasks.segment.patch_nuclei import nuclei_in
from dubito.quantify.sizes import NuclearSize, PatchNuclei, typical_diameter

_PATCH_SIDE = 128
_MIN_SIDE = 40
_DOWNSAMPLES = 0.5, 1, 2, 4, 8
_MEASURED_AT = 12
"""The diameter in the network's pixels at which its outlines are least biased."""
_MIN_NUCLEI = 4
_FEW_NUCLEI = 8
_AMPLE_NUCLEI = 40
_MIN_CERTAINTY = 0.2
_MIN_MEAN_CERTAINTY = 0.45
"""What is found in noise, or in tissue at too low a power to show nuclei, stays below this."""
_HUGE, _MIN_IF_HUGE = 80, 0.6
"""Where nuclei are too pale to find, glands and nests of tumour pass for huge ones, less surely."""
_AS_SURE_WITHIN = 0.12
_PRIOR_COUNT = 3
"""So many objects of the least certainty are added to each scale's, lest one lucky object win."""


def measure_nuclei(
    source: ImageSource, like: NuclearSize | None = None, channel: str | None = None
) -> NuclearSize | None:
    """None if the image shows too few. If they are `like` another's, a short look is enough.

    `channel` is the choice of nuclear channel, for fluorescence.
    """
    try:
        source = nuclear_view(ScaledImage(source), channel or AUTO).source
    except MissingChannelError:
        return None
    survey = _Survey(source)
    if not survey.downsamples:
        return None
    glance = like and survey.size(survey.suited_to(like), _FEW_NUCLEI, max_patches=2)
    if like and glance and glance.is_like(like):
        return glance
    if (size := survey.size(survey.surest(), _FEW_NUCLEI)) is None:
        return None
    size = survey.size(survey.suited_to(size), _AMPLE_NUCLEI) or size
    is_huge = size.is_stained and size.diameter > _HUGE
    return size if size.certainty >= (_MIN_IF_HUGE if is_huge else _MIN_MEAN_CERTAINTY) else None


class _Survey:
    """The middle frame of an image. No patch of it is segmented twice."""

    def __init__(self, source: ImageSource) -> None:
        self._source, self._frame = source, source.info.frames // 2
        self._finder = PatchFinder(source, self._frame)
        if source.info.photograph and not is_sparse(source):
            # Its full statistics would take longer than all the rest.
            self._source = copy(source)
            self._source.model_statistics = {self._frame: measure(self._finder.overview[::2, ::2])}
        self._found: dict[tuple[float, Rect], PatchNuclei] = {}
        narrowest = min(source.info.bounds.shape)
        self.downsamples = [d for d in _DOWNSAMPLES if narrowest / d >= _MIN_SIDE]

    def suited_to(self, size: NuclearSize) -> float:
        return min(self.downsamples, key=lambda d: abs(log(size.diameter / d / _MEASURED_AT)))

    def surest(self) -> float:
        """Of two peaks that are about as high, the coarser shows whole cells and not nuclei."""
        each = [*map(self.certainty, self.downsamples), 0]
        return next(
            downsample
            for downsample, (own, coarser) in zip(self.downsamples, pairwise(each), strict=True)
            if own >= max(coarser, max(each) - _AS_SURE_WITHIN)
        )

    def certainty(self, downsample: float) -> float:
        patches = self._patches(downsample, 3 if is_sparse(self._source) else 1)
        each = np.concatenate([self._objects(downsample, patch).certainties for patch in patches])
        return float(each.sum() + _PRIOR_COUNT * _MIN_CERTAINTY) / (len(each) + _PRIOR_COUNT)

    def size(self, downsample: float, enough: int, max_patches: int = 4) -> NuclearSize | None:
        diameters: list[float] = []
        certainties: list[float] = []
        for patch in self._patches(downsample, max_patches):
            found = self._objects(downsample, patch)
            kept = found.is_whole & (found.certainties > _MIN_CERTAINTY)
            diameters.extend(found.diameters[kept])
            certainties.extend(found.certainties[kept])
            if len(diameters) >= enough:
                break
        if len(diameters) < _MIN_NUCLEI:
            return None
        return NuclearSize(
            diameter=typical_diameter(np.array(diameters)),
            count=len(diameters),
            certainty=float(np.mean(certainties)),
            is_stained=ScaledImage(self._source, self._frame).statistics().stained,
        )

    def _patches(self, downsample: float, count: int) -> list[Rect]:
        return self._finder.best(round(_PATCH_SIDE * downsample), count)

    def _objects(self, downsample: float, level0: Rect) -> PatchNuclei:
        if (downsample, level0) not in self._found:
            image = ScaledImage(self._source, self._frame, downsample)
            patch = level0.reduced(downsample).clipped(image.bounds)
            self._found[downsample, level0] = nuclei_in(image, patch)
        return self._found[downsample, level0]
