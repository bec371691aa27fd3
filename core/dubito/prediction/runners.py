"""A model file's networks on a device. The API and `dubito predict` both run these."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.images.source import ImageSource
from dubito.learning.model_io.model_files import ModelFile
from dubito.learning.model_io.weights import load_weights
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.model import SegmentModel
from dubito.learning.tasks.segment.nuclear_size import measure_nuclei
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.features import FeatureExtractor, Features
from dubito.learning.tasks.whole_image.model import Classifier, blank_network
from dubito.learning.tasks.whole_image.prediction import WholeImagePrediction
from dubito.models.classification.frozen_backbone import frozen_backbone
from dubito.models.device import Device
from dubito.models.segmentation.lookahead import Lookahead
from dubito.models.workload import DeviceBudget
from dubito.steps import finish
from dubito.study.catalogue.fields import FieldGrid, places_in
from dubito.study.catalogue.scales import ScaleChooser
from dubito.study.records import ImageScale

_SUBJECT = "The model’s file"
_IMAGES_AT_ONCE = 128
_FIELDS_AHEAD = 15


class MaskRunner:
    def __init__(self, file: ModelFile, config: SegmenterConfig, device: Device) -> None:
        self.model = SegmentModel.loaded(config, file.weights, _SUBJECT, DeviceBudget(device))

    def reading(self, nuclear_channel: str | None) -> "MaskRunner":
        """The same network, which takes its nuclei from this channel."""
        other, config = copy(self), self.model.config.with_nuclear_channel(nuclear_channel)
        other.model = replace(self.model, config=config)
        return other

    def predict(
        self, image: ScaledImage, grid: FieldGrid | None
    ) -> Iterator[tuple[Rect, MaskPrediction]]:
        """Each field that holds tissue, or with no grid the whole frame, in level-0 pixels."""
        yield from self.predict_at(image, list(places_in(image.source, image.frame, grid)))

    def predict_at(
        self, image: ScaledImage, places: Sequence[Rect]
    ) -> Iterator[tuple[Rect, MaskPrediction]]:
        regions, lookahead = [level0.reduced(image.downsample) for level0 in places], Lookahead()
        for k, level0 in enumerate(places):
            upcoming = regions[k + 1 : k + 1 + _FIELDS_AHEAD]
            yield level0, finish(self.model.predict(image, regions[k], lookahead, upcoming))


class WholeImageRunner:
    def __init__(self, file: ModelFile, config: ClassifierConfig, device: Device) -> None:
        network = blank_network(config).requires_grad_(False)
        ood, tuned, _ = load_weights(network, file.weights, _SUBJECT)
        self._classifier = Classifier(
            network=network.to(device.handle), config=config, options=file.options, ood_detector=ood
        )
        files = file.backbone
        backbone = partial(frozen_backbone, files.contents, tuned, device.handle) if files else None
        self._extractor = FeatureExtractor(config.sight, DeviceBudget(device), backbone)

    def predict(self, image: ScaledImage) -> WholeImagePrediction:
        return self.predict_many([image])[0]

    def predict_many(self, images: Sequence[ScaledImage]) -> list[WholeImagePrediction]:
        """Quicker than one at a time. An answer does not depend on the others, beyond rounding.

        Raises UnreadableFileError if any of them cannot be read.
        """
        found: list[WholeImagePrediction] = []
        while later := images[len(found) : len(found) + _IMAGES_AT_ONCE]:
            read = finish(self._extractor.of_first_images([partial(copy, k) for k in later]))
            found += self._classifier.predictions(list(map(_readable, read)))
        return found


def scale_for(file: ModelFile, source: ImageSource) -> ImageScale:
    """By this image alone, so that its answer does not depend on what was predicted before it."""
    measure = partial(measure_nuclei, channel=file.nuclear_channel)
    return ScaleChooser(file.settings, measure).choose(source, file.working_mpp)


def runner_for(file: ModelFile, device: Device) -> MaskRunner | WholeImageRunner:
    if isinstance(file.config, SegmenterConfig):
        return MaskRunner(file, file.config, device)
    return WholeImageRunner(file, file.config, device)


def _readable(found: Features | UnreadableFileError) -> Features:
    if isinstance(found, UnreadableFileError):
        raise found
    return found
