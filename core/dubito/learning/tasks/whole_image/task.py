"""What the loop asks of the `classify` and `multilabel` tasks."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from dubito.editing.findings import Finding, Presence, having, truth_table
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
from dubito.models.side_by_side import worked_ahead
from dubito.steps import Steps
from dubito.study.db.database import in_chunks
from dubito.study.labels.label_issues import LabelIssue
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import Item, ItemScore, Version
from dubito.study.study import Study

_CACHED_AT_ONCE = 480


class WholeImageTask:
    most_checked = 500
    cross_check = CrossCheck(folds=5, steps=0, least_suspicion=0.85)
    at_once = AT_ONCE
    audits_given_model = False

    def __init__(self, study: Study, device: Device) -> None:
        self._study = study
        self._factory = ClassifierFactory(study, device)
        self._class_ids = [study_class.id for study_class in study.classes]
        self._truth = lru_cache(1000)(self._truth_of)

    @property
    def device_name(self) -> str:
        return self._factory.workload.device.name

    def missing_labels(self, labels: Sequence[CurrentLabel]) -> str | None:
        if not labels:
            return NO_LABELS
        if self._study.settings.exclusive:
            if len({class_id for label in labels for class_id in label.class_ids}) > 1:
                return None
            return "Learning begins once two classes each have a label in the teaching set."
        seen = {class_id for label in labels for class_id in label.class_ids}
        if any(seen.intersection(having(label.findings, Presence.ABSENT)) for label in labels):
            return None
        return "Learning begins once a finding is present in one teaching item, absent in another."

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
    ) -> Iterator[dict[int, WholeImagePrediction]]:
        def predicted(some: Sequence[int]) -> dict[int, WholeImagePrediction]:
            cached = model.source.cached(some)
            found = model.predictions([*map(Features, cached.values())])
            return dict(zip(cached, found, strict=True))

        jobs = [partial(predicted, some) for some in in_chunks(item_ids, _CACHED_AT_ONCE)]
        readers = self._factory.workload.readers
        # One more keeps the cores busy while a batch waits for the database or the interpreter.
        return worked_ahead(jobs, min(readers + (readers > 1), max(1, len(jobs))))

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
        truth, known = self._truth(tuple(label.findings.items()))
        if not len(known):
            return None
        said = np.array([class_id in prediction.present for class_id in self._class_ids])
        if self._study.settings.exclusive:
            right = truth.argmax()
            return Quality(float(said[right]), -float(model.decider.costs[0, right, said.argmax()]))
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

    def _truth_of(self, findings: tuple[tuple[int, Finding], ...]) -> tuple[np.ndarray, np.ndarray]:
        """A row of the truth table, and the places in it that are known."""
        (truth,) = truth_table([dict(findings)], self._class_ids, self._study.settings.exclusive)
        return truth, np.flatnonzero(truth >= 0)
