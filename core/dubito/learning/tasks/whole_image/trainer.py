"""Training HBNet: the heads afresh in each round, and then perhaps the backbone."""

import hashlib
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from dubito.decisions.ood import MIN_OOD_POINTS
from dubito.editing.findings import truth_table
from dubito.learning.tasks.whole_image import calibration, examples
from dubito.learning.tasks.whole_image.config import (
    ClassifierConfig,
    FeatureConfig,
    TrainingObjective,
)
from dubito.learning.tasks.whole_image.decider import answers_of, cost_matrices
from dubito.learning.tasks.whole_image.factory import ClassifierFactory
from dubito.learning.tasks.whole_image.feature_source import FeatureSource
from dubito.learning.tasks.whole_image.model import WholeImageModel
from dubito.models.classification.fine_tuning import FineTuner, TuningExample
from dubito.models.classification.hbnet import MEMBERS, HBNet
from dubito.models.classification.head_training import RATE, fit_heads, usual_temperature
from dubito.models.classification.objectives import Objective
from dubito.steps import Progress, Steps, unwatched
from dubito.study.labels.labels import CurrentLabel
from dubito.study.options import Training
from dubito.study.records import Problem, RoundMetrics
from dubito.study.study import Study

_LABELS_FOR_FULL_RATE = 1000
"""A model from outside learns gently, so that a few labels do not wipe out what it knew."""


class WholeImageTrainer:
    remembers = False

    def __init__(
        self,
        study: Study,
        factory: ClassifierFactory,
        start: WholeImageModel | None,
        is_provisional: bool = False,
    ) -> None:
        self._is_provisional = is_provisional
        self._study = study
        self._factory = factory
        self._class_ids = [study_class.id for study_class in study.classes]
        self._model = start
        self._taken: list[CurrentLabel] = []
        self._tuner: FineTuner | None = None
        self._examples: list[TuningExample] = []

    @property
    def is_done(self) -> bool:
        tuner, batch = self._tuner, self._factory.workload.tuning_batch
        return tuner is None or tuner.seen >= tuner.due(len(self._examples), batch)

    def resume(self, figures: RoundMetrics, learned_from: set[int]) -> None:
        """The model itself records what it was tuned on."""

    def with_progress(self, figures: RoundMetrics) -> RoundMetrics:
        return figures

    def set_labels(
        self,
        labels: Sequence[CurrentLabel],
        progress: Progress = unwatched,
        most_masks: int | None = None,
    ) -> Steps[tuple[set[int], list[Problem]]]:
        study, options = self._study, self._study.options.get()
        workload, source = self._factory.workload, self._factory.source(FeatureConfig.of(options))
        usable = list(compress(labels, self._table(labels).max(axis=1) >= 0))
        taken, vectors, problems = yield from examples.load(
            study, source, usable, workload, progress
        )
        if not taken:
            return set(), problems
        self._taken, table, aim = taken, self._table(taken), TrainingObjective.of(options)
        target = torch.from_numpy(answers_of(table, study.settings.exclusive)).to(vectors.device)
        objective, revision_ids = self._objective(aim, target), [k.revision_id for k in taken]
        wanted = workload.device.is_gpu if options.fine_tune is None else options.fine_tune
        wanted = wanted and not self._is_provisional
        digest = hashlib.sha256(str(revision_ids).encode()).hexdigest()[:16]
        config = self._config(source.sight, aim, vectors, table)
        config = replace(config, tuned_on=digest if wanted and source.backbone else "")
        if (model := self._model) is None or not _goes_on(model.config, config):
            self._tuner = None
            network = yield from self._fitted(source, config, vectors, target, objective)
            model = self._factory.model(network.frozen(), config)
        self._model = replace(model, config=replace(model.config, temperature=config.temperature))
        if config.tuned_on and config.sight.backbone and self._tuner is None:
            self._examples = yield from examples.for_tuning(
                study, source, taken, vectors, target, workload
            )
            backbone = self._factory.tunable(config.sight.backbone, model.tuned)
            parts = backbone, model.network, objective, workload.device
            tuner = FineTuner(*parts, config.seed, model.config.tuned_for)
            self._tuner = tuner if self._examples else None
        return set(revision_ids), problems

    def step(self) -> None:
        if self._tuner is not None:
            self._tuner.step(self._examples, self._factory.workload.tuning_batch)

    def candidate(self) -> Steps[WholeImageModel]:
        if (model := self._model) is None:
            raise ValueError("No label has been taken.")
        if (tuner := self._tuner) is not None and tuner.seen:
            tuned = {
                name: w.detach().half().cpu() for name, w in tuner.backbone.later_half().items()
            }
            config = replace(model.config, tuned_for=tuner.seen)
            model = self._factory.model(tuner.network.frozen(), config, tuned)
        given, workload = self._factory.given(model.config.sight), self._factory.workload
        model = replace(model, ood_detector=given.ood_detector if given else None)
        model = yield from calibration.fit_ood(self._study, model, self._taken, workload)
        if self._is_provisional:
            return model
        if model.ood_detector is None and len(self._taken) < MIN_OOD_POINTS:
            model = yield from calibration.fit_ood_unlabelled(self._study, model)
        return (yield from calibration.calibrate(self._study, model, workload))

    def _table(self, labels: Sequence[CurrentLabel]) -> np.ndarray:
        findings = [label.findings for label in labels]
        return truth_table(findings, self._class_ids, self._study.settings.exclusive)

    def _objective(self, aim: TrainingObjective, target: Tensor) -> Objective:
        costs = cost_matrices(aim.costs, self._class_ids, self._study.settings.exclusive)
        counts = torch.stack([(target == k).sum(0) for k in range(costs.shape[1])], 1)
        shares = counts / counts.sum(1, keepdim=True).clamp_min(1)
        return Objective(aim.training, torch.tensor(costs).to(shares), shares, aim.ordered)

    def _config(
        self, sight: FeatureConfig, aim: TrainingObjective, vectors: Tensor, table: np.ndarray
    ) -> ClassifierConfig:
        settings, given = self._study.settings, self._factory.given(sight)
        counts = (table == 1).sum(0) + (given.config.examples if given else 0)
        usual = usual_temperature(len(table), settings.exclusive)
        usual = given.config.temperature if given else usual
        return ClassifierConfig(
            exclusive=settings.exclusive,
            class_ids=self._class_ids,
            sight=sight,
            aim=aim,
            features=vectors.shape[2],
            members=given.config.members if given else settings.ensemble or MEMBERS,
            passes=settings.passes,
            seed=settings.seed,
            examples=counts.tolist(),
            thresholds=given.config.thresholds if given else [0.5] * table.shape[1],
            temperature=1 if aim.training == Training.KUKAR else usual,
        )

    def _fitted(
        self,
        source: FeatureSource,
        config: ClassifierConfig,
        vectors: Tensor,
        target: Tensor,
        objective: Objective,
    ) -> Steps[HBNet]:
        rate = RATE
        if given := self._factory.given(config.sight):
            network = deepcopy(given.network).requires_grad_()
            rate *= min(1, len(vectors) / _LABELS_FOR_FULL_RATE)
        else:
            network = self._factory.blank_network(config)
            study = None if self._is_provisional else self._study
            network.scaler.fit((yield from examples.for_scaling(study, source, vectors)))
        yield from fit_heads(network, vectors, target, objective, config.seed, rate)
        return network


def _goes_on(earlier: ClassifierConfig, now: ClassifierConfig) -> bool:
    """Fine-tuning goes on from where it was, if nothing that it learns from has changed."""
    same = (earlier.tuned_on, earlier.aim, earlier.sight) == (now.tuned_on, now.aim, now.sight)
    return same and bool(now.tuned_on)
