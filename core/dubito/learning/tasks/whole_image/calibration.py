"""What a trained HBNet takes from its labels last: temperature, limits and thresholds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from dubito.decisions.conformal import least_probabilities
from dubito.decisions.ood import MAX_OOD_POINTS, MIN_OOD_POINTS, OodDetector
from dubito.decisions.temperature import fitted_temperature
from dubito.decisions.thresholds import best_threshold
from dubito.editing.findings import truth_table
from dubito.learning.tasks.whole_image import examples
from dubito.learning.tasks.whole_image.decider import answers_of
from dubito.learning.tasks.whole_image.features import Features
from dubito.learning.tasks.whole_image.model import WholeImageModel
from dubito.models.workload import DeviceBudget
from dubito.steps import Steps
from dubito.study.labels.labels import CurrentLabel
from dubito.study.study import Study
from dubito.study.vocabulary import Split

_MAX_TUNE_LABELS = 2000


def fit_ood(
    study: Study, model: WholeImageModel, taken: Sequence[CurrentLabel], workload: DeviceBudget
) -> Steps[WholeImageModel]:
    """With too few labels, it keeps what the model that it started from knew."""
    spread_out = taken[:: -(-len(taken) // MAX_OOD_POINTS)]
    labels, vectors, _ = yield from examples.load(study, model.source, spread_out, workload)
    groups = np.array([label.group_id for label in labels])
    found = OodDetector.of(model.network.places(vectors), groups) if labels else None
    return replace(model, ood_detector=found or model.ood_detector)


def fit_ood_unlabelled(study: Study, model: WholeImageModel) -> Steps[WholeImageModel]:
    """Until there are enough labels, an image is unfamiliar if it is unlike the study's others."""
    if len(sample := (yield from examples.train_sample(study, model.source))) < MIN_OOD_POINTS:
        return model
    places = model.network.places(torch.stack(sample).to(model.network.scaler.centre.device))
    return replace(model, ood_detector=OodDetector.of(places, np.arange(len(sample))))


def calibrate(
    study: Study, model: WholeImageModel, workload: DeviceBudget
) -> Steps[WholeImageModel]:
    """What came up in review is harder than the rest, and what was seen first sways a label."""
    tune, config = study.checks.sample(Split.TUNE).labels[:_MAX_TUNE_LABELS], model.config
    labels, vectors, _ = yield from examples.load(study, model.source, tune, workload)
    if not labels:
        return model
    table = truth_table([label.findings for label in labels], config.class_ids, config.exclusive)
    truth = answers_of(table, config.exclusive)
    if not model.decider.carries_costs:
        logits = model.passes.logits(vectors).cpu().numpy()[:, truth >= 0]
        temperature = fitted_temperature(logits, truth[truth >= 0], config.temperature)
        config = replace(config, temperature=temperature)
    found = replace(model, config=config).predictions([*map(Features, vectors.cpu().numpy())])
    probabilities = np.array([prediction.classes.probability for prediction in found])
    if config.exclusive:
        config = replace(config, least_possible=least_probabilities(probabilities, table == 1))
    else:
        columns = zip(probabilities.T, table.T, config.thresholds, strict=True)
        fitted = [best_threshold(p[t >= 0], t[t >= 0] == 1) or usual for p, t, usual in columns]
        config = replace(config, thresholds=fitted)
    return replace(model, config=config)
