"""What the loop asks of the `classify` and `multilabel` tasks."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache, partial

import numpy as np
import safetensors.torch
from torch import Tensor

from dubito.editing.findings import Presence, having, truth_table
from dubito.errors import DubitoError, UnreadableFileError
from dubito.learning.findings.features import Features, FeatureSource
from dubito.learning.findings.model import TUNED, FindingsModel
from dubito.learning.findings.prediction import FindingsPrediction
from dubito.learning.findings.recipe import FindingsRecipe, Sight
from dubito.learning.findings.trainer import FindingsTrainer
from dubito.learning.task import NO_LABELS, Model, Quality, in_batches
from dubito.models.backbone import Backbone
from dubito.models.device import Device
from dubito.models.hbnet import HBNet
from dubito.models.workload import Workload
from dubito.steps import Steps
from dubito.study.labels import LabelInForce
from dubito.study.records import Item, Version
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome


class FindingsTask:
    most_checked = 500
    at_once = 256

    def __init__(self, study: Study, device: Device) -> None:
        self._study = study
        self.workload = Workload(device)
        self.class_ids = [study_class.id for study_class in study.classes]
        self.source = lru_cache(2)(self._source)
        self._pretrained = lru_cache(1)(self._load_pretrained)
        self.given = lru_cache(1)(self._given)

    @property
    def device_name(self) -> str:
        return self.workload.device.name

    def lacks(self, labels: Sequence[LabelInForce]) -> str | None:
        if not labels:
            return NO_LABELS
        if self._study.settings.exclusive:
            if len({class_id for label in labels for class_id in label.class_ids}) > 1:
                return None
            return "Learning begins once two classes each have a label among the train items."
        seen = {class_id for label in labels for class_id in label.class_ids}
        if any(seen.intersection(having(label.findings, Presence.ABSENT)) for label in labels):
            return None
        return "Learning begins once a finding is present in one train item and absent in another."

    def restore(self, version: Version) -> FindingsModel:
        recipe = FindingsRecipe.from_stored(version.recipe)
        network = self.blank_network(recipe)
        try:
            tensors = safetensors.torch.load(self._study.versions.weights(version.id))
            tuned = {
                k.removeprefix(TUNED): tensors.pop(k) for k in [*tensors] if k.startswith(TUNED)
            }
            network.load_state_dict(tensors)
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise DubitoError(f"The file of model version {version.id} is damaged.") from error
        return self.model(network.requires_grad_(False), recipe, tuned)

    def trainer(self, start: Model | None, seed: int) -> FindingsTrainer:
        """It keeps to the study's own seed, so that the same labels give the same model."""
        return FindingsTrainer(
            self._study, self, start if isinstance(start, FindingsModel) else None
        )

    def predict_first(
        self, model: FindingsModel, items: Sequence[Item], in_full: bool = False
    ) -> Steps[list[FindingsPrediction | UnreadableFileError]]:
        if in_full:
            try:
                return [*model.predictions([(yield from model.source.with_map(items[0]))])]
            except UnreadableFileError as error:
                return [error]
        found = yield from model.source.of_first(items)
        made = iter(model.predictions([f for f in found if isinstance(f, Features)]))
        return [next(made) if isinstance(f, Features) else f for f in found]

    def describe(self, item_ids: Sequence[int]) -> Steps[int]:
        described = 0
        for found in self.each_features(self.source(Sight.of(self._study.options.get())), item_ids):
            if found is None:
                yield
            else:
                described += isinstance(found[1], Features) and not found[1].damaged
        return described

    def quality(
        self, model: FindingsModel, prediction: FindingsPrediction, label: LabelInForce
    ) -> Quality | None:
        """Accuracy, judged by cost; or for several findings F1, judged by the Brier score."""
        exclusive = self._study.settings.exclusive
        (truth,) = truth_table([label.findings], self.class_ids, exclusive)
        if not (known := truth >= 0).any():
            return None
        said = np.isin(self.class_ids, prediction.present)
        if exclusive:
            cost = model.decider.costs[0, truth.argmax(), said.argmax()]
            return Quality(float(said[truth.argmax()]), -float(cost))
        truth, said, probability = truth[known], said[known], prediction.classes.probability[known]
        both, either = 2 * (said & (truth == 1)).sum(), said.sum() + truth.sum()
        brier = np.square(probability - truth).mean()
        return Quality(float(both / either) if either else 1, -float(brier))

    def use_less_memory(self) -> None:
        self.workload.halve()

    def blank_network(self, recipe: FindingsRecipe) -> HBNet:
        shape = recipe.sight.views, recipe.features
        sizes = shape, len(recipe.class_ids), recipe.exclusive, recipe.members
        return HBNet(*sizes, recipe.seed).to(self.workload.device.handle)

    def model(
        self, network: HBNet, recipe: FindingsRecipe, tuned: dict[str, Tensor] | None = None
    ) -> FindingsModel:
        source, study = self.source(recipe.sight), self._study
        if tuned:
            backbone = partial(self._with_weights, recipe.sight, tuned)
            source = FeatureSource(study, recipe.sight, self.workload, backbone, is_tuned=True)
        strategy = study.settings.strategy
        return FindingsModel(network, recipe, source, study.options.get(), strategy, tuned or {})

    def each_features(
        self, source: FeatureSource, item_ids: Sequence[int]
    ) -> Iterator[tuple[Item, Features | UnreadableFileError] | None]:
        return in_batches(self._study, item_ids, self.at_once, source.of_first)

    def _source(self, sight: Sight) -> FeatureSource:
        backbone = partial(self._pretrained, sight.backbone) if sight.backbone else None
        return FeatureSource(self._study, sight, self.workload, backbone)

    def _load_pretrained(self, key: str) -> Backbone:
        return Backbone(self._study.backbones.folder(key)).to(self.workload.device.handle)

    def _with_weights(self, sight: Sight, tuned: dict[str, Tensor]) -> Backbone:
        backbone = deepcopy(self._pretrained(sight.backbone))
        backbone.load_state_dict(tuned, strict=False)
        return backbone

    def _given(self, sight: Sight) -> FindingsModel | None:
        """The model from outside that the study began with, if it sees images in this way."""
        for first in self._study.versions.all()[:1]:
            if first.outcome is Outcome.FROM_FILE and Sight(**first.recipe["sight"]) == sight:
                return self.restore(first)
        return None
