"""Training HBNet: the heads afresh in each round, and then perhaps the backbone."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from dubito.decisions.thresholds import best_threshold
from dubito.editing.findings import truth_table
from dubito.errors import UnreadableFileError
from dubito.learning.findings.decider import answers_of, cost_matrices
from dubito.learning.findings.features import Features, FeatureSource
from dubito.learning.findings.model import FindingsModel
from dubito.learning.findings.pictures import take_pictures
from dubito.learning.findings.recipe import Aim, FindingsRecipe, Sight
from dubito.learning.task import each_prediction
from dubito.models.fine_tuning import FineTuner, TuningExample
from dubito.models.handcrafted import SIZE as HANDCRAFTED_SIZE
from dubito.models.hbnet import MEMBERS, HBNet
from dubito.models.head_training import RATE, fit_heads
from dubito.models.objectives import Objective
from dubito.steps import Progress, Steps, unwatched
from dubito.study.labels import LabelInForce
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Split

if TYPE_CHECKING:
    from dubito.learning.findings.task import FindingsTask

_FEWEST_FOR_SCALING = 64
_MOST_FOR_SCALING = 2000
_MOST_FOR_THRESHOLDS = 2000
_LABELS_FOR_FULL_RATE = 1000
"""A model from outside learns gently, so that a few labels do not wipe out what it knew."""


class FindingsTrainer:
    remembers = False

    def __init__(self, study: Study, task: "FindingsTask", start: FindingsModel | None) -> None:
        self._study = study
        self._task = task
        self._model = start
        self._tuner: FineTuner | None = None
        self._examples: list[TuningExample] = []

    @property
    def is_done(self) -> bool:
        tuner, batch = self._tuner, self._task.workload.tuning_batch
        return tuner is None or tuner.seen >= tuner.due(len(self._examples), batch)

    def take(
        self, labels: Sequence[LabelInForce], progress: Progress = unwatched
    ) -> Steps[tuple[set[int], list[Problem]]]:
        options, device = self._study.options.get(), self._task.workload.device
        source, aim = self._task.source(Sight.of(options)), Aim.of(options)
        table = self._table(labels)
        usable = [label for label, row in zip(labels, table, strict=True) if row.max() >= 0]
        taken, vectors, problems = yield from self._load(source, usable, progress)
        if not taken:
            return set(), problems
        table = self._table(taken)
        target = torch.from_numpy(answers_of(table, self._study.settings.exclusive))
        target = target.to(device.handle)
        objective = self._objective(aim, target)
        revision_ids = sorted(label.revision_id for label in taken)
        digest = hashlib.sha256(str(revision_ids).encode()).hexdigest()[:16]
        tunes = source.backbone and (
            device.is_gpu if options.fine_tune is None else options.fine_tune
        )
        model = self._model
        if not (
            tunes and model and (model.made_of.tuned_on, model.aim) == (digest, (aim, source.sight))
        ):
            self._tuner = None
            recipe = self._recipe(source.sight, aim, vectors, table)
            network = yield from self._fitted(source, recipe, vectors, target, objective)
            model = self._task.model(
                network.frozen(), replace(recipe, tuned_on=digest if tunes else "")
            )
        self._model = model
        if tunes and model.source.backbone and self._tuner is None:
            self._examples = yield from self._tuning_examples(source, taken, vectors, target)
            parts = model.source.backbone(), model.network, objective, device
            tuner = FineTuner(*parts, model.made_of.seed, model.made_of.tuned_for)
            self._tuner = tuner if self._examples else None
        return set(revision_ids), problems

    def step(self) -> None:
        if self._tuner is not None:
            self._tuner.step(self._examples, self._task.workload.tuning_batch)

    def candidate(self) -> Steps[FindingsModel]:
        if (model := self._model) is None:
            raise ValueError("No label has been taken.")
        if (tuner := self._tuner) is not None and tuner.seen:
            tuned = {name: w.detach().half() for name, w in tuner.backbone.later_half().items()}
            recipe = replace(model.made_of, tuned_for=tuner.seen)
            model = self._task.model(tuner.network.frozen(), recipe, tuned)
        if not model.made_of.exclusive:
            thresholds = yield from self._thresholds(model)
            model = replace(model, made_of=replace(model.made_of, thresholds=thresholds))
        return model

    def _table(self, labels: Sequence[LabelInForce]) -> np.ndarray:
        findings = [label.findings for label in labels]
        return truth_table(findings, self._task.class_ids, self._study.settings.exclusive)

    def _load(
        self, source: FeatureSource, labels: Sequence[LabelInForce], progress: Progress
    ) -> Steps[tuple[list[LabelInForce], Tensor, list[Problem]]]:
        """As many as fit in memory: the new ones first, and the rest in the fixed random order."""
        learned = self._study.versions.standing().learned_revision_id
        ordered = sorted(labels, key=lambda label: label.revision_id <= learned)
        by_item = {label.item_id: label for label in ordered}
        taken: list[LabelInForce] = []
        rows, problems = np.empty((0, 0, 0), np.float16), list[Problem]()
        for found in self._task.each_features(source, list(by_item)):
            if found is None:
                progress(len(taken) + len(problems), len(rows) or len(labels))
                yield
            elif isinstance(found[1], Features):
                if not taken:
                    room = max(1, self._task.workload.example_bytes // found[1].vectors.nbytes)
                    rows = np.empty((min(room, len(labels)), *found[1].vectors.shape), np.float16)
                rows[len(taken)] = found[1].vectors
                taken.append(by_item[found[0].id])
                if len(taken) == len(rows):
                    break
            else:
                problems.append(Problem(found[0].path, str(found[1])))
        if len(taken) + len(problems) == len(labels):
            # The same labels then give the same model, whichever of them are new.
            order = np.argsort([label.item_id for label in taken])
            taken, rows = [taken[k] for k in order], rows[order]
        return taken, torch.from_numpy(rows).to(self._task.workload.device.handle), problems

    def _objective(self, aim: Aim, target: Tensor) -> Objective:
        costs = cost_matrices(aim.costs, self._task.class_ids, self._study.settings.exclusive)
        counts = torch.stack([(target == k).sum(0) for k in range(costs.shape[1])], 1)
        shares = counts / counts.sum(1, keepdim=True).clamp_min(1)
        return Objective(aim.training, torch.tensor(costs).to(shares), shares, aim.ordered)

    def _recipe(self, sight: Sight, aim: Aim, vectors: Tensor, table: np.ndarray) -> FindingsRecipe:
        settings, given = self._study.settings, self._task.given(sight)
        examples = (table == 1).sum(0) + (given.made_of.examples if given else 0)
        return FindingsRecipe(
            exclusive=settings.exclusive,
            class_ids=self._task.class_ids,
            sight=sight,
            aim=aim,
            features=vectors.shape[2],
            members=given.made_of.members if given else settings.ensemble or MEMBERS,
            passes=settings.passes,
            seed=settings.seed,
            examples=examples.tolist(),
            thresholds=given.made_of.thresholds if given else [0.5] * table.shape[1],
        )

    def _fitted(
        self,
        source: FeatureSource,
        recipe: FindingsRecipe,
        vectors: Tensor,
        target: Tensor,
        objective: Objective,
    ) -> Steps[HBNet]:
        rate = RATE
        if given := self._task.given(recipe.sight):
            network = deepcopy(given.network).requires_grad_()
            rate *= min(1, len(vectors) / _LABELS_FOR_FULL_RATE)
        else:
            network = self._task.blank_network(recipe)
            network.scaler.fit((yield from self._scaling_sample(source, vectors)))
        yield from fit_heads(network, vectors, target, objective, recipe.seed, rate)
        return network

    def _scaling_sample(self, source: FeatureSource, labelled: Tensor) -> Steps[Tensor]:
        """A few labelled images say too little of how each feature varies."""
        sample = [labelled[:: 1 + len(labelled) // _MOST_FOR_SCALING]]
        if len(labelled) < _FEWEST_FOR_SCALING:
            others = self._study.queues.sample(Split.TRAIN, _FEWEST_FOR_SCALING)
            for found in self._task.each_features(source, others):
                if found is None:
                    yield
                elif isinstance(found[1], Features):
                    sample.append(torch.tensor(found[1].vectors[None], device=labelled.device))
        return torch.cat(sample)

    def _tuning_examples(
        self, source: FeatureSource, labels: list[LabelInForce], vectors: Tensor, target: Tensor
    ) -> Steps[list[TuningExample]]:
        examples, room = [], self._task.workload.example_bytes
        for k in np.random.default_rng(self._study.settings.seed).permutation(len(labels)).tolist():
            with suppress(UnreadableFileError):
                image = self._study.image_of(self._study.items.get(labels[k].item_id))
                rgb = (yield from take_pictures(image, source.sight.tiles)).rgb
                handcrafted = vectors[k, :, -HANDCRAFTED_SIZE:].float()
                examples.append(TuningExample(rgb, handcrafted, target[k]))
                room -= sum(picture.nbytes for picture in rgb)
            if room <= 0:
                break
        return examples

    def _thresholds(self, model: FindingsModel) -> Steps[list[float]]:
        tune = self._study.labels.in_force(Split.TUNE)[:_MOST_FOR_THRESHOLDS]
        by_item, rows, labels = {label.item_id: label for label in tune}, [], []
        for found in each_prediction(self._study, self._task, model, list(by_item)):
            if found is None:
                yield
            elif not isinstance(found[1], UnreadableFileError):
                rows.append(found[1].classes.probability)
                labels.append(by_item[found[0].id])
        table = self._table(labels)
        columns = zip(
            np.reshape(rows, table.shape).T, table.T, model.made_of.thresholds, strict=True
        )
        return [best_threshold(p[t >= 0], t[t >= 0] == 1) or usual for p, t, usual in columns]
