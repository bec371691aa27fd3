"""What the loop asks of the `classify` and `multilabel` tasks."""

from collections.abc import Sequence

import numpy as np

from dubito.editing.findings import Presence, having, truth_table
from dubito.errors import UnreadableFileError
from dubito.learning.task import NO_LABELS, CrossCheck, Model, Quality
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.learning.tasks.whole_image.factory import ClassifierFactory
from dubito.learning.tasks.whole_image.feature_source import AT_ONCE
from dubito.learning.tasks.whole_image.features import Features
from dubito.learning.tasks.whole_image.model import WholeImageModel
from dubito.learning.tasks.whole_image.prediction import WholeImagePrediction
from dubito.learning.tasks.whole_image.stored_features import unread
from dubito.learning.tasks.whole_image.trainer import WholeImageTrainer
from dubito.metrics.multilabel import item_f1
from dubito.models.device import Device
from dubito.steps import Steps
from dubito.study.labels.label_issues import LabelIssue
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import Item, ItemScore, Version
from dubito.study.study import Study


class WholeImageTask:
    most_checked = 500
    cross_check = CrossCheck(folds=5, steps=0, least_suspicion=0.85)
    at_once = AT_ONCE
    audits_given_model = False

    def __init__(self, study: Study, device: Device) -> None:
        self._study = study
        self._factory = ClassifierFactory(study, device)
        self._class_ids = [study_class.id for study_class in study.classes]

    @property
    def device_name(self) -> str:
        return self._factory.workload.device.name

    def missing_labels(self, labels: Sequence[CurrentLabel]) -> str | None:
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

    def reason_to_wait(self) -> None:
        """Its answers were frozen when the spot checks began, so learning may go on."""

    def restore(self, version: Version) -> WholeImageModel:
        return self._factory.restore(version)

    def trainer(self, start: Model | None, seed: int) -> WholeImageTrainer:
        """It keeps to the study's own seed, so that the same labels give the same model."""
        return WholeImageTrainer(
            self._study, self._factory, start if isinstance(start, WholeImageModel) else None
        )

    def provisional_trainer(self) -> WholeImageTrainer:
        return WholeImageTrainer(self._study, self._factory, None, is_provisional=True)

    def unread(self, item_ids: Sequence[int]) -> list[int]:
        return unread(self._study, FeatureConfig.of(self._study.options.get()), item_ids)

    def predict_cached(
        self, model: WholeImageModel, item_ids: Sequence[int]
    ) -> dict[int, WholeImagePrediction]:
        cached = model.source.cached(item_ids)
        return dict(zip(cached, model.predictions([*map(Features, cached.values())]), strict=True))

    def predict_first(
        self, model: WholeImageModel, items: Sequence[Item], in_full: bool = False
    ) -> Steps[list[WholeImagePrediction | UnreadableFileError]]:
        if in_full:
            try:
                return [*model.predictions([(yield from model.source.with_map(items[0]))])]
            except UnreadableFileError as error:
                return [error]
        found = yield from model.source.of_first(items)
        made = iter(model.predictions([f for f in found if isinstance(f, Features)]))
        return [next(made) if isinstance(f, Features) else f for f in found]

    def cache_prediction(
        self, item: Item, version_id: int, prediction: WholeImagePrediction
    ) -> ItemScore:
        return prediction.score

    def embed(self, item_ids: Sequence[int]) -> Steps[int]:
        embedded = 0
        for found in self._factory.source(FeatureConfig.of(self._study.options.get())).each(
            item_ids
        ):
            if found is None:
                yield
            else:
                embedded += isinstance(found[1], Features) and not found[1].damaged
        return embedded

    def quality(
        self, model: WholeImageModel, prediction: WholeImagePrediction, label: CurrentLabel
    ) -> Quality | None:
        """Accuracy, judged by cost; or for several findings F1, judged by the Brier score."""
        exclusive = self._study.settings.exclusive
        (truth,) = truth_table([label.findings], self._class_ids, exclusive)
        if not (known := truth >= 0).any():
            return None
        said = np.isin(self._class_ids, prediction.present)
        if exclusive:
            cost = model.decider.costs[0, truth.argmax(), said.argmax()]
            return Quality(float(said[truth.argmax()]), -float(cost))
        truth, said, probability = truth[known], said[known], prediction.classes.probability[known]
        brier = np.square(probability - truth).mean()
        return Quality(item_f1(truth == 1, said), -float(brier))

    def suspicion(self, prediction: WholeImagePrediction, label: CurrentLabel) -> LabelIssue:
        """One less the probability of the label's least likely answer."""
        (truth,) = truth_table([label.findings], self._class_ids, self._study.settings.exclusive)
        gaps = abs(prediction.classes.probability - truth)[truth >= 0]
        return LabelIssue(label.revision_id, float(gaps.max(initial=0)), list(prediction.present))

    def use_less_memory(self) -> None:
        self._factory.workload.halve()
