"""HBNet with its configuration, applied to images' features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dubito.decisions.ood import OodDetector
from dubito.learning.model_io.weights import dump_weights
from dubito.learning.tasks.whole_image.config import ClassifierConfig
from dubito.learning.tasks.whole_image.coverage import rarity
from dubito.learning.tasks.whole_image.decider import Decider
from dubito.learning.tasks.whole_image.feature_source import FeatureSource
from dubito.learning.tasks.whole_image.features import Features
from dubito.learning.tasks.whole_image.occlusion import occlusion_maps
from dubito.learning.tasks.whole_image.prediction import Estimates, WholeImagePrediction
from dubito.models.classification.hbnet import HBNet, HeadPasses
from dubito.study.options import Options
from dubito.study.records import ItemScore
from dubito.study.settings import Strategy
from dubito.uncertainty.dhc import class_dhc, label_dhc
from dubito.uncertainty.passes import PassSummary

_MAX_MAPS = 20


def blank_network(config: ClassifierConfig) -> HBNet:
    shape = config.sight.views, config.features
    return HBNet(shape, len(config.class_ids), config.exclusive, config.members, config.seed)


@dataclass(frozen=True, kw_only=True)
class Classifier:
    """From features to predictions. It needs no study."""

    network: HBNet
    config: ClassifierConfig
    options: Options
    strategy: Strategy = Strategy.COVERAGE
    ood_detector: OodDetector | None = None

    @cached_property
    def decider(self) -> Decider:
        return Decider(self.config, self.options)

    @cached_property
    def passes(self) -> HeadPasses:
        config = self.config
        return HeadPasses(self.network, config.passes, config.seed, config.temperature)

    def predictions(self, features: Sequence[Features]) -> list[WholeImagePrediction]:
        if not features:
            return []
        vectors = torch.from_numpy(np.stack([f.vectors for f in features]))
        vectors = vectors.to(self.network.scaler.centre.device)
        scaled = self.network.scaler(vectors)
        summary = PassSummary(self.passes.probabilities_of_scaled(scaled).cpu())
        found = self._summarised(summary, self._ood_scores(scaled))
        for k, image in enumerate(features):
            if image.damaged:
                # The model saw a blank there: a person must look, though it would teach nothing.
                found[k] = replace(found[k], score=replace(found[k].score, dhc=0, query_score=0))
            if image.with_maps:
                found[k] = replace(found[k], maps=self._maps(vectors[k], image.last_map, found[k]))
        return found

    def _ood_scores(self, scaled: Tensor) -> Sequence[float | None]:
        """In torch, since NumPy's own threads would take the cores from the other batches."""
        if self.ood_detector is None:
            return [None] * len(scaled)
        places = torch.from_numpy(self.network.places_of_scaled(scaled))
        points = torch.tensor(self.ood_detector.points).float()
        return self.ood_detector.score_at(torch.cdist(places, points).numpy()).tolist()

    def _summarised(
        self, summary: PassSummary, ood_scores: Sequence[float | None]
    ) -> list[WholeImagePrediction]:
        """Of passes shaped (passes, answers, groups, items)."""
        config, thresholds, or_worse = self.config, None, None
        weights = torch.from_numpy(rarity(config.examples))
        if config.exclusive:
            passes = summary.passes[:, :, 0]
            classes = _estimates(passes, torch.tensor(0.5))
            first, second = summary.mean[:, 0].topk(2, dim=0).values
            dhc = class_dhc(summary)[0].numpy()
            doubt = (1 - first + second) * (weights @ summary.mean[:, 0])
            if self.options.ordered:
                worse = passes.flip(1).cumsum(1).flip(1).clamp_max_(1)
                or_worse = _estimates(worse, torch.tensor(0.5))
                if self.options.onset_id is not None:
                    dhc = or_worse[:, 2, config.class_ids.index(self.options.onset_id)]
        else:
            passes, thresholds = summary.passes[:, 1], self.decider.thresholds
            limits = torch.tensor(thresholds, dtype=torch.float32)[:, None]
            classes = _estimates(passes, limits)
            dhc, doubt = classes[:, 2].min(1), weights @ (1 - abs(2 * passes.mean(0) - 1))
        entropy, information = (
            summary.jackknifed_entropy.sum(0),
            summary.corrected_information.sum(0),
        )
        doubts = {
            Strategy.COVERAGE: doubt,
            Strategy.BALD: information,
            Strategy.ENTROPY: entropy,
        }
        query_scores = doubts.get(self.strategy, 1 - dhc).tolist()
        possible = (classes[:, 0] >= np.asarray(config.least_possible)) & config.exclusive
        entropies, informations = entropy.tolist(), information.tolist()
        dhcs, probabilities, are_possible = dhc.tolist(), classes[:, 0].tolist(), possible.tolist()
        estimates = list(map(Estimates, *classes.swapaxes(0, 1)))
        return [
            WholeImagePrediction(
                ItemScore(dhcs[k], query_scores[k], probabilities[k], None, ood_scores[k]),
                present,
                tuple(compress(config.class_ids, are_possible[k])),
                estimates[k],
                thresholds,
                None if or_worse is None else Estimates(*or_worse[k]),
                entropies[k],
                informations[k],
            )
            for k, present in enumerate(self.decider.present(classes[:, 0]))
        ]

    def _maps(
        self, vectors: Tensor, last_map: Tensor | None, prediction: WholeImagePrediction
    ) -> dict[int, np.ndarray]:
        """A map peaks at its class's probability, so one scale serves all and absent ones fade."""
        probability = torch.from_numpy(prediction.classes.probability.copy())
        likeliest = probability.argsort(descending=True)[:_MAX_MAPS]
        if last_map is None:
            passes = occlusion_maps(self.network, self.passes, vectors, likeliest)
        else:
            passes = self.passes.activation_maps(vectors, last_map.to(vectors.device), likeliest)
        both = torch.stack([passes.mean(0), passes.std(0, correction=0)], 1).cpu()
        scales = probability[likeliest] / both[:, 0].amax((1, 2)).clamp_min(1e-6)
        maps = (both * scales[:, None, None, None]).numpy()
        return {self.config.class_ids[k]: m for k, m in zip(likeliest.tolist(), maps, strict=True)}


@dataclass(frozen=True, kw_only=True)
class WholeImageModel(Classifier):
    """A study's classifier, with the source of its items' features."""

    source: FeatureSource
    tuned: dict[str, Tensor]
    """Where the backbone's weights differ from the pretrained ones."""

    @property
    def stored_config(self) -> dict[str, Any]:
        return self.config.stored()

    @property
    def aim(self) -> object:
        return self.config.aim, self.config.sight

    def weights(self) -> bytes:
        state = self.network.state_dict()
        state |= {name: t.half() for name, t in state.items() if name.startswith("members.")}
        return dump_weights(state, self.ood_detector, self.tuned)


def _estimates(passes: Tensor, thresholds: Tensor) -> np.ndarray:
    """From (passes, classes, items): (items, the three `Estimates`, classes)."""
    mean, spread = passes.mean(0), passes.std(0, correction=0)
    return torch.stack([mean, spread, label_dhc(mean, spread, thresholds)]).permute(2, 0, 1).numpy()
