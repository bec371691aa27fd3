"""A segmentation network with its configuration, applied to images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dubito.decisions.ood import OodDetector
from dubito.decisions.recalibration import fitted_shift, shifted
from dubito.geometry import Rect
from dubito.images.appearance import appearance, is_grey
from dubito.images.channel_views import GREY_PLANES, Marker, lacks_markers, nuclear_view
from dubito.images.scaled import ScaledImage
from dubito.learning.model_io.weights import dump_weights, load_weights
from dubito.learning.task import Quality
from dubito.learning.tasks.segment.config import SegmenterConfig, level_of
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.lookahead import Lookahead
from dubito.models.segmentation.preprocessing import Preprocessing, normalise
from dubito.models.segmentation.sampling import Segmentation
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.models.segmentation.tiling import TiledSegmenter
from dubito.models.workload import DeviceBudget
from dubito.steps import Steps
from dubito.study.records import OOD_ABOVE, ItemScore
from dubito.study.settings import Strategy
from dubito.uncertainty.distance import distance_weighted
from dubito.uncertainty.novelty import PatchBank

_WITHOUT_MARKERS = 2 * OOD_ABOVE
"""The OOD score of an image that has none of the markers by which the model tells its classes."""


@dataclass(frozen=True)
class SegmentModel:
    network: BRUNet
    config: SegmenterConfig
    workload: DeviceBudget
    strategy: Strategy = Strategy.COVERAGE
    ood_detector: OodDetector | None = None
    patches: PatchBank | None = None
    """What it has learned from. A model of release 0.1.0 has no record of that."""

    @classmethod
    def loaded(
        cls, config: SegmenterConfig, weights: bytes, subject: str, workload: DeviceBudget
    ) -> "SegmentModel":
        """`subject` names the weights if they are damaged."""
        network = BRUNet(config.architecture, config.seed)
        ood_detector, _, patches = load_weights(network, weights, subject)
        placed = network.placed(workload.device.handle)
        return cls(placed, config, workload, ood_detector=ood_detector, patches=patches)

    @property
    def stored_config(self) -> dict[str, Any]:
        return self.config.stored()

    @property
    def aim(self) -> object:
        return self.config.class_ids

    def weights(self) -> bytes:
        return dump_weights(self.network.state_dict(), self.ood_detector, patches=self.patches)

    def picture(self, image: ScaledImage) -> NetworkInput:
        config = self.config
        return picture_of(config.view(image), config.preparation, config.architecture.channels)

    def ood_score(self, image: ScaledImage, region: Rect) -> float | None:
        """Above 1 for an unfamiliar region. None if the model has too few images to go by."""
        config = self.config
        if lacks_markers(image.source, config.nuclear_channel, config.markers):
            return _WITHOUT_MARKERS
        if self.ood_detector is None:
            return None
        embedding = appearance(nuclear_view(image, config.nuclear_channel), region)
        detector = self.ood_detector
        if is_grey(embedding):  # A radiograph is not familiar for being like a faded section.
            detector = detector.among(is_grey(detector.points))
        return float(detector.score(embedding[None])[0])

    def with_markers(self, markers: tuple[Marker, ...]) -> "SegmentModel":
        """Inputs for new markers have no effect until they are trained."""
        config = replace(self.config, markers=markers)
        if (channels := GREY_PLANES + len(markers)) <= config.architecture.channels:
            return replace(self, config=config)
        config = replace(config, architecture=replace(config.architecture, channels=channels))
        network = BRUNet(config.architecture, config.seed)
        network.take_weights(self.network, range(len(config.class_ids)))
        return replace(self, network=network.placed(self.network.device), config=config)

    @property
    def forecast_shift(self) -> float:
        return self.config.forecast_shift

    def recalibrated(self, checks: Sequence[Quality]) -> "SegmentModel":
        """Each check counts by how much it shows, since a bare crop says little of its field."""
        rows = [
            (check.expected, counts.object_f1, counts.objects.predicted + counts.objects.true)
            if self.config.preparation.separate
            else (check.expected, counts.dice, counts.foreground)
            for check in checks
            if (counts := check.counts) and check.expected
        ]
        forecasts, measured, sizes = np.array(rows, float).reshape(-1, 3).T
        shift = fitted_shift(forecasts, measured, sizes / sizes.mean()) if sizes.any() else 0
        return replace(self, config=replace(self.config, forecast_shift=shift))

    def segmenter(self, lookahead: Lookahead | None = None) -> TiledSegmenter:
        config = self.config
        return TiledSegmenter(
            self.network,
            config.passes,
            config.seed,
            self.workload.tile(config.architecture),
            self.workload.device.half,
            config.preparation.parting if config.preparation.separate else None,
            with_information=self.strategy == Strategy.BALD,
            temperature=config.temperature,
            patches=self.patches,
            lookahead=lookahead or Lookahead(),
        )

    def predict(
        self,
        image: ScaledImage,
        region: Rect,
        lookahead: Lookahead | None = None,
        upcoming: Sequence[Rect] = (),
    ) -> Steps[MaskPrediction]:
        """The `upcoming` regions of this image are quicker if they get the same `lookahead`."""
        config, segmenter = self.config, self.segmenter(lookahead)
        tiles = [segmenter.around(other, image.bounds) for other in upcoming]
        segmenter.lookahead.expect((self.network, config, image), tiles)
        result = yield from segmenter.segment(self.picture(image), image.bounds, region)
        score = ItemScore(result.dhc, _query_score(result, self.strategy), result.class_shares)
        score = replace(
            score,
            strangeness=self.ood_score(image, region),
            expected_quality=float(shifted(result.forecast, config.forecast_shift)),
            object_count=result.object_count,
            shown_ids=[k for place, k in enumerate(config.class_ids) if k and place in result.mask],
        )
        if image.damage(region):
            # The model saw a blank there: a person must look, though it would teach nothing.
            score = replace(score, dhc=0, query_score=0, expected_quality=0)
        return as_prediction(result, config.class_ids, score)


def as_prediction(result: Segmentation, class_ids: list[int], score: ItemScore) -> MaskPrediction:
    mask = np.array(class_ids, np.int16)[result.mask]
    for array in (mask, result.objects, *result.maps.values()):
        if array is not None:
            array.flags.writeable = False
    return MaskPrediction(score, mask, result.maps, result.objects)


def shrunk(image: ScaledImage, shrink: int) -> ScaledImage:
    return replace(image, downsample=image.downsample * shrink)


def picture_of(image: ScaledImage, preparation: Preprocessing, channels: int) -> NetworkInput:
    shrink, level = preparation.shrink_for(image.bounds.shape), level_of(image, preparation)
    seen = shrunk(image, shrink)
    return NetworkInput(
        lambda rect: normalise(seen.read(rect), level, channels), seen.bounds, shrink
    )


def _query_score(result: Segmentation, strategy: Strategy) -> float:
    match strategy:
        case Strategy.DISTANCE:
            deviation = np.sqrt(result.maps["epistemic"], dtype=np.float32)
            return distance_weighted(deviation, result.mask > 0)
        case Strategy.BALD:
            return result.information or 0
        case Strategy.ENTROPY | Strategy.COVERAGE:
            return float(result.maps["entropy"].mean(dtype=np.float64))
    return 1 - result.dhc
