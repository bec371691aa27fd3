"""What the loop asks of the `segment` task."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dubito.decisions.recalibration import shifted
from dubito.editing.raster import BACKGROUND, resized
from dubito.errors import DubitoError, UnreadableFileError
from dubito.geometry import Rect
from dubito.images.channel_views import GREY_PLANES
from dubito.images.scaled import ScaledImage
from dubito.learning.task import NO_LABELS, CrossCheck, Model, Quality
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.embeddings import embed
from dubito.learning.tasks.segment.model import SegmentModel
from dubito.learning.tasks.segment.prediction import MaskPrediction, QuickFitModel, predict_item
from dubito.learning.tasks.segment.quick_fit import prepare_preview
from dubito.learning.tasks.segment.trainer import SegmentTrainer
from dubito.metrics.mask_counts import compare_masks
from dubito.metrics.masks import overlap
from dubito.models.device import Device
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.preprocessing import Preprocessing
from dubito.models.segmentation.trunk_registry import ModelSize
from dubito.models.workload import DeviceBudget
from dubito.steps import Steps
from dubito.study.caches import maps
from dubito.study.labels.label_issues import LabelIssue
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import Item, ItemScore, Version
from dubito.study.study import Study
from dubito.study.vocabulary import Origin


class SegmentTask:
    most_checked = 24
    cross_check = CrossCheck(folds=3, steps=800, least_suspicion=0.25)
    at_once = 1
    audits_given_model = True

    def __init__(self, study: Study, device: Device) -> None:
        self._study = study
        self._device = device
        self._workload = DeviceBudget(device)
        self._class_ids = [BACKGROUND, *(study_class.id for study_class in study.classes)]

    @property
    def device_name(self) -> str:
        return self._device.name

    def missing_labels(self, labels: Sequence[CurrentLabel]) -> str | None:
        seen = {class_id for label in labels for class_id in label.class_ids}
        if not seen:
            return NO_LABELS
        if len(seen) > 1:
            # A first model from such strokes would claim every pixel of every image.
            are_strokes = all(k.origin == Origin.DRAWN and not k.complete for k in labels)
            if BACKGROUND not in seen and are_strokes and self._study.versions.active() is None:
                return "No background is labelled so far. Paint some background too."
            return None
        if seen == {BACKGROUND}:
            return "Only background is labelled so far. Paint one of your classes too."
        return "Only one class is labelled so far. Paint some background too."

    def reason_to_wait(self) -> str | None:
        if self._study.guarantee_attempts.is_checking:
            return "Learning waits for the spot checks, which test the version in use."
        return None

    def restore(self, version: Version) -> SegmentModel:
        config = SegmenterConfig.from_stored(version.config)
        weights = self._study.versions.weights(version.id)
        subject = f"The file of model version {version.id}"
        model = SegmentModel.loaded(config, weights, subject, self._workload)
        return replace(model, strategy=self._study.settings.strategy)

    def trainer(self, start: Model | None, seed: int) -> SegmentTrainer:
        settings = self._study.settings
        earlier = start.config if isinstance(start, SegmentModel) else None
        channel = earlier.nuclear_channel if earlier else self._study.nuclear_channel
        config = SegmenterConfig(
            self._architecture(earlier.architecture if earlier else None, channel),
            earlier.preparation if earlier else Preprocessing(),
            self._class_ids,
            settings.passes,
            settings.seed,
            bool(earlier and earlier.given),
            nuclear_channel=channel,
            markers=earlier.markers if earlier else (),
        )
        network = BRUNet(config.architecture, settings.seed)
        if isinstance(start, SegmentModel):
            network.take_weights(start.network, start.config.outputs_for(self._class_ids))
        model = self._model(network, config)
        if isinstance(start, SegmentModel):
            model = replace(model, patches=start.patches)
        if not config.given:
            return SegmentTrainer(self._study, model, None, seed)
        given = model
        with suppress(DubitoError):  # A damaged first version must not stop the learning.
            given = self.restore(self._study.versions.first())
        model = replace(model, ood_detector=given.ood_detector)
        return SegmentTrainer(self._study, model, given, seed)

    def preview(
        self, model: Model | None, image: ScaledImage, region: Rect
    ) -> Steps[QuickFitModel]:
        base = model if isinstance(model, SegmentModel) else None
        channel = base.config.nuclear_channel if base else self._study.nuclear_channel
        return (yield from prepare_preview(base, image, region, self._class_ids, channel))

    def predict_first(
        self, model: SegmentModel, items: Sequence[Item], in_full: bool = False
    ) -> Steps[list[MaskPrediction | UnreadableFileError]]:
        try:
            return [(yield from predict_item(self._study, model, items[0]))]
        except UnreadableFileError as error:
            return [error]

    def cache_prediction(
        self, item: Item, version_id: int, prediction: MaskPrediction
    ) -> ItemScore:
        """A field's maps are kept, for the view of its whole image."""
        if item.image.grid is None or not self._study.writable:
            return prediction.score
        self._study.maps.put(item.id, version_id, maps.stacked(prediction.mask, prediction.maps))
        return replace(prediction.score, thumbnail=maps.thumbnail(prediction.mask, prediction.maps))

    def embed(self, item_ids: Sequence[int]) -> Steps[int]:
        return len((yield from embed(self._study, item_ids)))

    def quality(
        self, model: SegmentModel, prediction: MaskPrediction, label: CurrentLabel
    ) -> Quality:
        """Where a person's own label tells objects apart, promotion goes by object F1 too."""
        objects = self._study.labels.objects(label.revision_id)
        raster = self._study.labels.raster(label.revision_id)
        counts = compare_masks(prediction.mask, prediction.objects, raster, objects)
        judged = (counts.dice + counts.object_f1) / 2
        if objects is None or label.is_model_assisted or not (label.complete or label.is_crop):
            judged = counts.dice
        expected = prediction.score.expected_quality
        unshifted = expected and float(shifted(expected, -model.forecast_shift))
        return Quality(counts.dice, judged, counts, unshifted)

    def suspicion(self, prediction: MaskPrediction, label: CurrentLabel) -> LabelIssue:
        """What the masks do not share, by how sure the model is."""
        gap = 1 - self._dice(prediction, label)
        return LabelIssue(label.revision_id, gap * prediction.score.dhc, [])

    def _dice(self, prediction: MaskPrediction, label: CurrentLabel) -> float:
        raster = self._study.labels.raster(label.revision_id)
        return overlap(resized(prediction.mask, raster.shape), raster).mean_dice

    def use_less_memory(self) -> None:
        self._workload.halve()

    def _architecture(
        self, earlier: Architecture | None, nuclear_channel: str | None
    ) -> Architecture:
        settings, size, networks = self._study.settings, str(ModelSize.COMPACT), 1
        channels = GREY_PLANES
        if nuclear_channel is None:
            channels = max(channels, self._study.catalogue.most_channels())
        if earlier is not None:
            size, networks = earlier.size, earlier.networks
            channels = max(channels, earlier.channels)
        elif settings.model_size is not None:
            size = settings.model_size
        return Architecture(size, channels, len(self._class_ids), settings.ensemble or networks)

    def _model(self, network: BRUNet, config: SegmenterConfig) -> SegmentModel:
        placed = network.placed(self._device.handle)
        return SegmentModel(placed, config, self._workload, self._study.settings.strategy)
