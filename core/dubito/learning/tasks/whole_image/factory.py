"""Putting a study's models together, around one loaded backbone."""

from dataclasses import replace
from functools import lru_cache, partial

from torch import Tensor

from dubito.errors import DubitoError
from dubito.learning.model_io.weights import load_weights
from dubito.learning.tasks.whole_image.config import ClassifierConfig, FeatureConfig
from dubito.learning.tasks.whole_image.feature_source import FeatureSource
from dubito.learning.tasks.whole_image.model import WholeImageModel, blank_network
from dubito.models.classification.backbone import Backbone, BackboneWeights
from dubito.models.classification.frozen_backbone import FrozenBackbone, frozen_backbone
from dubito.models.classification.hbnet import HBNet
from dubito.models.device import Device
from dubito.models.workload import DeviceBudget
from dubito.study.records import Version
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome


class ClassifierFactory:
    def __init__(self, study: Study, device: Device) -> None:
        self._study = study
        self.workload = DeviceBudget(device)
        self.source = lru_cache(2)(self._source)
        self._pretrained = lru_cache(1)(partial(self._frozen, tuned={}))
        self.given = lru_cache(1)(self._given)

    def restore(self, version: Version) -> WholeImageModel:
        config = ClassifierConfig.from_stored(version.config)
        if not self._fits(version):
            raise DubitoError(f"Model version {version.id} is of other classes than the study’s.")
        network = self.blank_network(config)
        weights = self._study.versions.weights(version.id)
        ood_detector, tuned, _ = load_weights(
            network, weights, f"The file of model version {version.id}"
        )
        return replace(
            self.model(network.requires_grad_(False), config, tuned), ood_detector=ood_detector
        )

    def blank_network(self, config: ClassifierConfig) -> HBNet:
        return blank_network(config).to(self.workload.device.handle)

    def model(
        self, network: HBNet, config: ClassifierConfig, tuned: dict[str, Tensor] | None = None
    ) -> WholeImageModel:
        source, study = self.source(config.sight), self._study
        if tuned and config.sight.backbone:
            backbone = partial(self._frozen, config.sight.backbone, tuned)
            source = FeatureSource(study, config.sight, self.workload, backbone, is_tuned=True)
        return WholeImageModel(
            network=network,
            config=config,
            options=study.options.get(),
            strategy=study.settings.strategy,
            source=source,
            tuned=tuned or {},
        )

    def tunable(self, key: str, tuned: dict[str, Tensor]) -> Backbone:
        source = BackboneWeights.read(self._study.backbones.folder(key), tuned)
        return Backbone(source).to(self.workload.device.handle)

    def _fits(self, version: Version) -> bool:
        return bool(version.config["class_ids"] == [c.id for c in self._study.classes])

    def _source(self, sight: FeatureConfig) -> FeatureSource:
        backbone = partial(self._pretrained, sight.backbone) if sight.backbone else None
        return FeatureSource(self._study, sight, self.workload, backbone)

    def _frozen(self, key: str, tuned: dict[str, Tensor]) -> FrozenBackbone:
        return frozen_backbone(
            self._study.backbones.folder(key), tuned, self.workload.device.handle
        )

    def _given(self, sight: FeatureConfig) -> WholeImageModel | None:
        """The model from outside that the study began with, if it sees images in this way."""
        for first in self._study.versions.all()[:1]:
            is_given = first.outcome is Outcome.FROM_FILE and self._fits(first)
            if is_given and FeatureConfig(**first.config["sight"]) == sight:
                return self.restore(first)
        return None
