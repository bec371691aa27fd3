"""Fit the forecast of object F1 to the mistakes of the starter and of barely trained networks.

    .venv/bin/python installer/train_forecaster.py DATA resources/object-forecast.safetensors

DATA is as for train_starter.py.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch
from rich.progress import track
from starter_data.examples import Examples, network_input
from starter_data.sections import labelled_images
from torch import Tensor
from torch.nn import functional

from dubito.editing.raster import resized
from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.segment.config import level_of
from dubito.learning.tasks.segment.model import SegmentModel
from dubito.learning.tasks.segment.starter import starter_on_processor
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.crops import Example
from dubito.models.segmentation.preprocessing import Preprocessing
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.models.segmentation.training import NetworkTrainer
from dubito.models.segmentation.trunk_registry import ModelSize
from dubito.prediction.inputs import open_image
from dubito.quantify import objects
from dubito.steps import finish
from dubito.uncertainty.object_features import object_features
from dubito.uncertainty.object_forecast import ObjectForecaster, expected_f1, with_context

MICROSCOPY, ORGANS, REDRAWN = range(3)
SOURCE_WEIGHTS = 1, 0.3, 0.3
BEGINNER_WEIGHT = 0.3
BEGINNER_STEPS = 60, 400
"""A study with no starter has such networks after its first rounds."""
IMAGE_LOSS_WEIGHT = 10
STEPS = 400
_REDRAWN_CROPS, _REDRAWN_SIDE = 500, 192
_ENOUGH_OBJECTS = 20


@dataclass(frozen=True)
class Field:
    pixels: np.ndarray
    """Normalised."""
    truth: np.ndarray
    source: int
    example: Example | None = None


@dataclass(frozen=True)
class Outcome:
    """What a network found in one field, and how that compares with the truth."""

    inputs: Tensor
    left_over: float
    is_right: np.ndarray
    unmatched: np.ndarray
    """For each found object, the true ones that it stands for and that nothing matches."""
    missed: int
    """True objects that hardly touch any found one."""
    source: int
    weight: float

    @property
    def f1(self) -> float:
        right = self.is_right.sum()
        total = len(self.is_right) + right + self.unmatched.sum() + self.missed
        return float(2 * right / total) if total else 1


def real_fields(data: Path, starter: SegmentModel) -> Iterator[Field]:
    for source, folder, downsamples in (
        (MICROSCOPY, "nuclei/train", [1]),
        (ORGANS, "nuinsseg", [1.4, 2, 2]),
    ):
        for number, (_, pixels, ids) in enumerate(labelled_images(data / folder)):
            image = ScaledImage(open_image(pixels), 0, downsamples[number % len(downsamples)])
            truth, level = resized(ids, image.bounds.shape), level_of(image, Preprocessing())
            example = None
            if number % 30 == 0:
                target = (truth > 0).astype(np.int16), objects.boundary_target(truth)
                example = Example(image.read(image.bounds), level, *target)
            yield Field(starter.picture(image).read(image.bounds), truth, source, example)


def redrawn_fields(data: Path) -> Iterator[Field]:
    rng = np.random.default_rng(1)
    examples = Examples(data, 80, rng)
    for _ in range(_REDRAWN_CROPS):
        crop = examples.crop(rng, _REDRAWN_SIDE)
        if crop.is_clump.sum() <= 0.3 * (crop.objects > 0).sum():
            yield Field(network_input(rng, crop).astype(np.float32), crop.objects, REDRAWN)


def beginners(starter: SegmentModel, examples: list[Example]) -> Iterator[SegmentModel]:
    architecture = replace(starter.config.architecture, size=ModelSize.COMPACT)
    preparation = Preprocessing(separate=True)
    config = replace(starter.config, architecture=architecture, preparation=preparation)
    network = BRUNet(architecture, config.seed).placed(starter.network.device)
    trainer = NetworkTrainer(network, preparation, starter.workload, config.seed)
    for step in range(1, max(BEGINNER_STEPS) + 1):
        trainer.step(examples)
        if step in BEGINNER_STEPS:
            yield SegmentModel(trainer.result(), config, starter.workload)


def outcome_of(model: SegmentModel, field: Field, weight: float) -> Outcome:
    whole = Rect.of_shape(field.truth.shape)
    picture = NetworkInput(lambda rect: field.pixels[rect.slices], whole)
    seen = finish(model.segmenter().survey(picture, whole))
    rasters = seen.mask, seen.foreground, seen.boundary
    mask, ids = objects.found(*rasters, whole, whole, model.config.preparation.parting)
    labels = objects.numbered_from_1(mask, ids)
    each, left_over = object_features(*map(torch.from_numpy, (labels, *rasters[1:])))
    shared = np.zeros((labels.max() + 1, int(field.truth.max()) + 1))
    np.add.at(shared, (labels, field.truth), 1)
    is_match = (3 * shared > shared.sum(0) + shared.sum(1)[:, None])[1:, 1:]
    lost = shared[:, 1:][:, shared[:, 1:].any(0) & ~is_match.any(0)]
    lost[0] /= 4
    missed, *unmatched = np.bincount(lost.argmax(0), minlength=len(shared))
    return Outcome(
        with_context(each),
        float(left_over),
        is_match.any(1),
        np.array(unmatched),
        int(missed),
        field.source,
        weight * SOURCE_WEIGHTS[field.source],
    )


def outcomes_in(data: Path) -> list[Outcome]:
    starter = starter_on_processor()
    real = list(real_fields(data, starter))
    work = [(starter, field, 1.0) for field in [*real, *redrawn_fields(data)]]
    for number, model in enumerate(beginners(starter, [f.example for f in real if f.example])):
        work += [(model, field, BEGINNER_WEIGHT) for field in real[1 + number :: 6]]
    return [outcome_of(*each) for each in track(work, "Predicting")]


def fitted(outcomes: list[Outcome]) -> ObjectForecaster:
    """Each set's labellers are stricter or looser, which offsets take up. BBBC038 has none."""
    torch.manual_seed(0)
    forecaster, inputs = ObjectForecaster(), torch.cat([each.inputs for each in outcomes])
    forecaster.centre, forecaster.scale = inputs.mean(0), inputs.std(0)
    offsets = torch.zeros(2, 2, requires_grad=True)
    rows = [(len(o.inputs), o.left_over, o.missed, o.f1, o.weight) for o in outcomes]
    found, left_over, missed, f1, weight = torch.tensor(rows).float().T
    is_right = torch.tensor(np.concatenate([each.is_right for each in outcomes])).float()
    unmatched = torch.tensor(np.concatenate([each.unmatched for each in outcomes])).float()
    sources, owners = [o.source for o in outcomes], torch.repeat_interleave(found.long())
    weight = weight * (found.clamp(1, _ENOUGH_OBJECTS) / _ENOUGH_OBJECTS).sqrt()
    loose = {"params": [forecaster.missed_rate, offsets], "lr": 0.1, "weight_decay": 0}
    groups = [{"params": forecaster.layers.parameters()}, loose]
    optimiser = torch.optim.AdamW(groups, 0.03, weight_decay=1)  # type: ignore[arg-type]
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)

    def by_field(values: Tensor) -> Tensor:
        return torch.zeros_like(found).index_add(0, owners, values)

    for _ in range(STEPS):
        outlook, offset = forecaster.outlook(inputs), functional.pad(offsets, (1, 0))[:, sources]
        right = (outlook.right + offset[0, owners]).sigmoid()
        beside = functional.softplus(outlook.unmatched + offset[1, owners])
        apart = left_over * (forecaster.missed_rate + offset[1]).exp() + 0.001
        each = functional.binary_cross_entropy(right, is_right, reduction="none")
        loss = by_field(each + _poisson(beside, unmatched) / 2) + _poisson(apart, missed) / 2
        forecast = expected_f1(found, by_field(right), by_field(beside) + apart)
        gap = (1.01 - forecast).sqrt() - (1.01 - f1).sqrt()
        loss = loss / found.clamp_min(5) + IMAGE_LOSS_WEIGHT * gap.square()
        optimiser.zero_grad()
        (loss @ weight / weight.sum()).backward()
        optimiser.step()
        schedule.step()
    return forecaster


def _poisson(rate: Tensor, count: Tensor) -> Tensor:
    return functional.poisson_nll_loss(rate, count, log_input=False, reduction="none")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    safetensors.torch.save_file(fitted(outcomes_in(options.data)).state_dict(), options.out)


if __name__ == "__main__":
    main()
