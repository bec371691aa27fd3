"""HBNet's heads and their rivals, on the same cached features."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import ConstantKernel

from dubito.editing.findings import truth_table
from dubito.learning.model_io.readiness import model_in_use
from dubito.learning.tasks.whole_image import examples
from dubito.learning.tasks.whole_image.config import FeatureConfig
from dubito.learning.tasks.whole_image.decider import answers_of
from dubito.learning.tasks.whole_image.factory import ClassifierFactory
from dubito.models.classification.hbnet import HBNet, Scaler
from dubito.models.classification.head_training import RATE, fit_heads
from dubito.models.classification.objectives import Objective
from dubito.models.device import best_device
from dubito.models.segmentation.architecture import DROP_RATES
from dubito.models.segmentation.head import Head
from dubito.steps import finish
from dubito.study.vocabulary import Split
from tests.benchmarks import image_sets
from tests.benchmarks.gaussian_process import ArcSine

PASSES = 40
TUNE_SHARE = 1 / 8


@dataclass(frozen=True)
class Part:
    vectors: torch.Tensor
    truth: np.ndarray
    """(items, groups of answers)."""


def parts_of(name, seed, options, cache, rows=None):
    """Train, tune and audit."""
    with image_sets.labelled_study(name, seed, options.dev, cache, TUNE_SHARE, rows=rows) as study:
        return parts_in(study)


def parts_and_model(name, seed, options, cache):
    """The same parts, and the model that `dubito learn` makes of them, on the processor."""
    with image_sets.labelled_study(name, seed, options.dev, cache, TUNE_SHARE) as study:
        image_sets.learn(study)
        model = model_in_use(study)[-1]
        return parts_in(study), replace(model, network=model.network.cpu())


def parts_in(study):
    factory, exclusive = ClassifierFactory(study, best_device()), study.settings.exclusive
    source, parts = factory.source(FeatureConfig.of(study.options.get())), []
    for labels in map(study.labels.in_force, Split):
        taken, vectors, _ = finish(examples.load(study, source, labels, factory.workload))
        ids = [c.id for c in study.classes]
        table = truth_table([label.findings for label in taken], ids, exclusive)
        parts.append(Part(vectors.cpu(), answers_of(table, exclusive).astype(int)))
    return parts


class DropoutHead(Head):
    """Drops activations before each layer, and no weights."""

    def __init__(self, features, width, classes, rate):
        super().__init__(features, width, classes, 0)
        self.rate = rate

    def forward(self, features, generator):
        def dropped(values):
            kept = torch.rand(values.shape, generator=generator) >= self.rate
            return values * kept / (1 - self.rate)

        return self.output(dropped(self.hidden(dropped(features), generator).relu()), generator)


class SomeFeatures(Scaler):
    columns = slice(None)

    def forward(self, vectors, views=slice(None)):
        return super().forward(vectors, views)[..., self.columns]


def scaler_for(train, columns=slice(None)):
    scaler = SomeFeatures(*train.vectors.shape[1:])
    scaler.fit(train.vectors)
    scaler.columns = columns
    return scaler


def heads(train, seed, kind=Head, rates=DROP_RATES, columns=slice(None), aim=("plain", None)):
    """Trained as the app trains them. Returns a function from a part to its passes."""
    target, exclusive = torch.tensor(train.truth), train.truth.shape[1] == 1
    answers = int(target.max()) + 1
    classes = answers if exclusive else target.shape[1]
    network = HBNet(train.vectors.shape[1:], classes, exclusive, len(rates), seed)
    network.scaler, width = scaler_for(train, columns), len(network.heads[0].hidden.bias)
    size = network.scaler(train.vectors[:1]).shape[-1]
    for k, (usual, rate) in enumerate(zip(network.heads, rates, strict=True)):
        network.heads[k] = network.members[k] = kind(size, width, classes, rate)
        first = usual.state_dict() | {"hidden.weight": usual.hidden.weight[:, columns]}
        network.heads[k].load_state_dict(first)
    shares = torch.stack([(target == k).float().mean(0) for k in range(answers)], 1)
    costs = 1 - torch.eye(answers) if aim[1] is None else torch.tensor(aim[1]).float()
    objective = Objective(aim[0], costs.expand(len(shares), -1, -1), shares)
    finish(fit_heads(network, train.vectors, target, objective, seed, RATE))

    @torch.no_grad()
    def passes(part):
        """(passes, answers, groups, items)."""
        views, generator = network.scaler(part.vectors).unbind(1), torch.manual_seed(seed)
        turns = range(PASSES // len(rates))
        logits = torch.cat([network(views[k % len(views)], generator) for k in turns])
        return logits.softmax(-1).permute(0, 3, 2, 1)

    return passes


def flat(train, *others):
    """Each part's scaled features, as the mean of its views."""
    scaler = scaler_for(train)
    return [scaler(part.vectors).mean(1).double().numpy() for part in (train, *others)]


def gaussian_process(train, audit):
    """Probabilities (items, classes). The kernel's height is fitted by marginal likelihood."""
    x, x_audit = flat(train, audit)
    model = GaussianProcessClassifier(ConstantKernel(30, (1, 1e4)) * ArcSine())
    return model.fit(x, train.truth[:, 0]).predict_proba(x_audit)
