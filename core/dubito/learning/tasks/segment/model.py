"""A segmentation network with its recipe, applied to a study's images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import safetensors.torch
import torch

from dubito.decisions.ood import OodDetector
from dubito.geometry import Rect
from dubito.images.appearance import appearance
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.preprocessing import STAIN_LEVEL, Preprocessing, normalise
from dubito.models.segmentation.sampling import Segmentation
from dubito.models.segmentation.tiling import NetworkInput, TiledSegmenter
from dubito.models.workload import DeviceBudget
from dubito.steps import Steps
from dubito.study.records import ItemScore
from dubito.study.settings import Strategy
from dubito.uncertainty.distance import distance_weighted


@dataclass(frozen=True)
class SegmentModel:
    network: BRUNet
    config: SegmenterConfig
    workload: DeviceBudget
    strategy: Strategy = Strategy.COVERAGE
    familiar: OodDetector | None = None

    @property
    def recipe(self) -> dict[str, Any]:
        return self.config.stored()

    @property
    def aim(self) -> object:
        return self.config.class_ids

    def weights(self) -> bytes:
        state = self.network.state_dict()
        if self.familiar is not None:
            state |= {name: torch.tensor(array) for name, array in self.familiar.arrays().items()}
        return safetensors.torch.save({name: t.cpu().contiguous() for name, t in state.items()})

    def picture(self, image: ScaledImage) -> NetworkInput:
        return picture_of(image, self.config.preparation, self.config.architecture.channels)

    def segmenter(self, with_objects: bool) -> TiledSegmenter:
        recipe = self.config
        separate = with_objects and recipe.preparation.separate
        return TiledSegmenter(
            self.network,
            recipe.passes,
            recipe.seed,
            self.workload.tile(recipe.architecture),
            self.workload.device.half,
            recipe.preparation.smallest_object if separate else None,
            with_information=self.strategy == Strategy.BALD,
            temperature=recipe.temperature,
        )

    def predict(
        self, image: ScaledImage, region: Rect, with_objects: bool = True
    ) -> Steps[MaskPrediction]:
        recipe, segmenter = self.config, self.segmenter(with_objects)
        result = yield from segmenter.segment(self.picture(image), image.bounds, region)
        score = ItemScore(result.dhc, _query_score(result, self.strategy), result.class_shares)
        if self.familiar is not None:
            (strangeness,) = self.familiar.score(appearance(image, region)[None]).tolist()
            score = replace(score, strangeness=strangeness)
        if image.damage(region):
            # The model saw a blank there: a person must look, though it would teach nothing.
            score = replace(score, dhc=0, query_score=0)
        return as_prediction(result, recipe.class_ids, score)


def as_prediction(result: Segmentation, class_ids: list[int], score: ItemScore) -> MaskPrediction:
    mask = np.array(class_ids, np.int16)[result.mask]
    for array in (mask, result.objects, *result.maps.values()):
        if array is not None:
            array.flags.writeable = False
    return MaskPrediction(score, mask, result.maps, result.objects)


def level_of(image: ScaledImage, preparation: Preprocessing) -> tuple[float, float]:
    keeps = preparation.keep_colours and image.statistics().stained
    return STAIN_LEVEL if keeps else image.normalisation()


def shrunk(image: ScaledImage, shrink: int) -> ScaledImage:
    return replace(image, downsample=image.downsample * shrink)


def picture_of(image: ScaledImage, preparation: Preprocessing, channels: int) -> NetworkInput:
    shrink, level = preparation.shrink_for(image.bounds.shape), level_of(image, preparation)
    seen = shrunk(image, shrink)
    return NetworkInput(
        lambda rect: normalise(seen.read(rect), level, channels), seen.bounds, shrink
    )


def _query_score(result: Segmentation, strategy: Strategy) -> float:
    match strategy:
        case Strategy.DISTANCE:
            deviation = np.sqrt(result.maps["epistemic"], dtype=np.float32)
            return distance_weighted(deviation, result.mask > 0)
        case Strategy.BALD:
            return result.information or 0
        case Strategy.ENTROPY:
            return float(result.maps["entropy"].mean(dtype=np.float64))
    return 1 - result.dhc
