"""What a camera's earlier images say of its next: that saves time, and keeps their scales alike."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median, mode

from dubito.images.source import ImageSource
from dubito.quantify.sizes import NuclearSize, are_alike, is_plausible, suited_downsample

MeasureNuclei = Callable[[ImageSource, NuclearSize | None], NuclearSize | None]
"""Its second argument is the size to expect, which may save it time."""
SETTLED_AFTER = 100
"""Once so many images show one magnification, only a sample of the rest is measured."""
SAMPLED_ONE_IN = 16
_MAX_OUTLIERS = 3
_OUTLYING = 1.6
_LEEWAY = 1.25
_LEEWAY_FROM_UNSCALED = 1.1


class Camera:
    """The images of one size in pixels and one stated scale, in the order in which they come."""

    def __init__(self) -> None:
        self._expected: NuclearSize | None = None
        self._measured: deque[NuclearSize] = deque(maxlen=SETTLED_AFTER)
        self._resized: deque[tuple[float, float]] = deque(maxlen=SETTLED_AFTER)
        self._folder: Path | None = None
        self._skipped = 0

    def nuclear_size(
        self, source: ImageSource, measure: MeasureNuclei, folder: Path | None
    ) -> NuclearSize | None:
        """The first image of each folder is always measured."""
        is_due = folder != self._folder or self._skipped >= SAMPLED_ONE_IN - 1
        if not is_due and (usual := self._settled_size()):
            self._skipped += 1
            return usual
        self._folder, self._skipped = folder, 0
        size, mpp = measure(source, self._expected), source.info.mpp
        if not (size and self._expected and size.is_like(self._expected)):
            self._expected = size or self._expected
        elif mpp is not None and not is_plausible(mpp, size.diameter):
            size = measure(source, None)  # A short look is too little to reject a scale by.
        if size:
            self._measured.append(size)
        return size

    def remember(self, diameter: float, downsample: float) -> None:
        self._resized.append((diameter, downsample))

    def downsample_for(self, size: NuclearSize, working_mpp: float | None) -> float:
        """That of its images whose nuclei are about as large, while it suits most of them."""
        alike = [pair for pair in self._resized if are_alike(pair[0], size.diameter)]
        usual = median([size.diameter, *(diameter for diameter, _ in alike)])
        best = suited_downsample(usual, size.is_stained, working_mpp)
        shared = mode(downsample for _, downsample in alike) if alike else best
        leeway = _LEEWAY_FROM_UNSCALED if 1 in (best, shared) else _LEEWAY
        least, most = (
            suited_downsample(diameter, size.is_stained, working_mpp)
            for diameter in (usual / leeway, usual * leeway)
        )
        return shared if least <= shared <= most else best

    def _settled_size(self) -> NuclearSize | None:
        if len(self._measured) < SETTLED_AFTER:
            return None
        usual = sorted(self._measured, key=lambda size: size.diameter)[SETTLED_AFTER // 2]
        is_outlier = [
            size.is_stained != usual.is_stained
            or not 1 / _OUTLYING < size.diameter / usual.diameter < _OUTLYING
            for size in self._measured
        ]
        if is_outlier[-1] or sum(is_outlier) > _MAX_OUTLIERS:
            return None
        return replace(usual, count=sum(size.count for size in self._measured))
