"""The scale at which an image is worked on: the one that it states, or else that of its nuclei."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from dubito.images.source import ImageSource
from dubito.quantify.sizes import is_plausible
from dubito.study.catalogue import fields
from dubito.study.catalogue.cameras import Camera, MeasureNuclei
from dubito.study.records import ImageScale, StoredImage
from dubito.study.settings import COARSEST_MICROSCOPY_MPP, Settings

_FINEST_MICROSCOPY_MPP = 0.02
_MIN_NUCLEI_TO_DOUBT = 12
"""Fewer are enough to go by where there is no scale, but not to speak against one."""


def stated_scale(
    source: ImageSource, mpp: float | None, working_mpp: float | None, diameter: float | None = None
) -> ImageScale:
    working_mpp = working_mpp or fields.first_working_mpp(source, mpp)
    downsample = fields.downsample_for(source, mpp, working_mpp)
    return ImageScale(downsample=downsample, mpp=mpp, nuclear_diameter=diameter)


class ScaleChooser:
    """With no `measure`, or in a study of anything but nuclei, it believes what images state."""

    def __init__(
        self, settings: Settings, measure: MeasureNuclei | None, earlier: Iterable[StoredImage] = ()
    ) -> None:
        self._measure = measure if settings.goes_by_nuclei else None
        self._cameras: dict[tuple[tuple[int, int], float | None], Camera] = defaultdict(Camera)
        for image in earlier:
            if image.nuclear_diameter and image.scale.is_estimated:
                camera = self._cameras[image.bounds.shape, image.rejected_mpp]
                camera.remember(image.nuclear_diameter, image.downsample)

    def choose(
        self, source: ImageSource, working_mpp: float | None, folder: Path | None = None
    ) -> ImageScale:
        """A scale that a person has typed stands, whatever the nuclei say."""
        mpp = source.info.mpp
        if self._measure is None or fields.is_scan(source):
            return stated_scale(source, mpp, working_mpp)
        camera = self._cameras[source.info.bounds.shape, mpp]
        size = camera.nuclear_size(source, self._measure, folder)
        if mpp is not None:
            diameter = size.diameter if size and size.count >= _MIN_NUCLEI_TO_DOUBT else None
            if source.is_scale_typed or _is_credible(mpp, diameter):
                return stated_scale(source, mpp, working_mpp, diameter)
        if size is None:
            return ImageScale(downsample=1, rejected_mpp=mpp)
        downsample = camera.downsample_for(size, working_mpp)
        camera.remember(size.diameter, downsample)
        return ImageScale(downsample=downsample, nuclear_diameter=size.diameter, rejected_mpp=mpp)


def _is_credible(mpp: float, diameter: float | None) -> bool:
    if diameter is None:
        return _FINEST_MICROSCOPY_MPP <= mpp <= COARSEST_MICROSCOPY_MPP
    return is_plausible(mpp, diameter)
