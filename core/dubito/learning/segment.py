"""The `segment` task: BRUNet, Dice plus cross-entropy, the mask's DHC, and Dice."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from math import isqrt
from typing import Any

import numpy as np
import safetensors.torch
import torch

from dubito.editing.raster import BACKGROUND, UNPAINTED, resized
from dubito.errors import DubitoError, UnreadableFileError
from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.learning.task import Model, Prediction
from dubito.metrics.masks import overlap
from dubito.models.brunet import Architecture, BRUNet
from dubito.models.crops import CROP, Example
from dubito.models.device import Device
from dubito.models.inputs import NORMALISATION, normalise
from dubito.models.tiling import TiledSegmenter
from dubito.models.training import NetworkTrainer
from dubito.steps import Steps
from dubito.study.labels import LabelInForce
from dubito.study.records import Problem, Score, Version
from dubito.study.settings import ModelSize
from dubito.study.study import Study

EXAMPLE_BYTES = 400_000_000
"""A round trains on as many labels as fit in this: the new ones first, then a random draw."""
_PROBABILITIES_PER_TILE = 8_000_000


@dataclass
class Workload:
    """How much is done in one step. It never changes a prediction."""

    batch: int
    tile: int
    example_bytes: int = EXAMPLE_BYTES


@dataclass(frozen=True)
class SegmentModel:
    network: BRUNet
    class_ids: list[int]
    """The class of each output, background first."""
    passes: int
    seed: int
    workload: Workload

    @property
    def recipe(self) -> dict[str, Any]:
        return {
            "architecture": asdict(self.network.architecture),
            "class_ids": self.class_ids,
            "normalisation": NORMALISATION,
            "passes": self.passes,
            "seed": self.seed,
        }

    def weights(self) -> bytes:
        state = self.network.state_dict()
        return safetensors.torch.save({name: t.cpu().contiguous() for name, t in state.items()})

    def predict(self, image: ScaledImage, region: Rect) -> Steps[Prediction]:
        channels, level = self.network.architecture.channels, image.level()
        tile = min(self.workload.tile, isqrt(_PROBABILITIES_PER_TILE // len(self.class_ids)))
        result = yield from TiledSegmenter(self.network, self.passes, self.seed, tile).segment(
            lambda rect: normalise(image.read(rect), level, channels), image.bounds, region
        )
        mask = np.array(self.class_ids, np.int16)[result.mask]
        for array in (mask, *result.maps.values()):
            array.flags.writeable = False
        score = Score(result.dhc, 1 - result.dhc, result.class_shares)
        if image.damage(region):
            # The model saw a blank there: a person must look, though it would teach nothing.
            score = replace(score, dhc=0, query_score=0)
        return Prediction(score, mask, result.maps)


class SegmentTrainer:
    def __init__(self, study: Study, start: SegmentModel, seed: int) -> None:
        self._study = study
        self._start = start
        # With several classes, two of them may be each other's mirror image, as the lungs are.
        self._trainer = NetworkTrainer(start.network, mirror=len(start.class_ids) == 2, seed=seed)
        self._rng = np.random.default_rng(seed)
        self._examples: dict[int, Example] = {}
        self._newest_seen = study.versions.standing().learned_revision_id

    def take(self, labels: Sequence[LabelInForce]) -> Steps[tuple[set[int], list[Problem]]]:
        shuffled = [labels[k] for k in self._rng.permutation(len(labels))]
        shuffled.sort(key=lambda label: label.revision_id <= self._newest_seen)
        self._newest_seen = max(label.revision_id for label in labels)
        earlier, self._examples = self._examples, {}
        room = self._start.workload.example_bytes
        problems = []
        for label in shuffled:
            example = earlier.pop(label.revision_id, None)
            if example is None:
                if earlier and sum(e.nbytes for e in earlier.values()) > room:
                    earlier.popitem()
                try:
                    example = self._load(label)
                except UnreadableFileError as error:
                    problems.append(Problem(self._study.items.get(label.item_id).path, str(error)))
                    continue
                yield
            if not example.anchors:
                continue
            self._examples[label.revision_id] = example
            room -= example.nbytes
            if room <= 0:
                break
        return set(self._examples), problems

    def step(self) -> None:
        self._trainer.step(list(self._examples.values()), self._start.workload.batch)

    def candidate(self) -> Model:
        return replace(self._start, network=self._trainer.result())

    def _load(self, label: LabelInForce) -> Example:
        """A field comes with some of its surroundings, unlabelled, as it does when predicted."""
        item = self._study.items.get(label.item_id)
        image = self._study.image_of(item)
        region = item.working.grown(CROP // 2).clipped(image.bounds)
        raster = resized(self._study.labels.raster(label.revision_id), item.working.shape)
        target = np.full(region.shape, UNPAINTED, np.int16)
        outputs = np.searchsorted(self._start.class_ids, raster)
        target[item.working.within(region).slices] = np.where(raster >= 0, outputs, UNPAINTED)
        pixels = image.read(region).copy()
        for damaged in image.damage(region):
            target[damaged.within(region).slices] = UNPAINTED
        return Example(pixels, image.level(), target)


class SegmentTask:
    def __init__(self, study: Study, device: Device) -> None:
        self._study = study
        self._device = device
        if device.is_gpu:
            self._workload = Workload(batch=32, tile=1024)
        elif study.settings.model_size == ModelSize.THESIS:
            self._workload = Workload(batch=6, tile=192)
        else:
            self._workload = Workload(batch=8, tile=384)

    @property
    def device_name(self) -> str:
        return self._device.name

    def lacks(self, labels: Sequence[LabelInForce]) -> str | None:
        seen = {class_id for label in labels for class_id in label.class_ids}
        if not seen:
            return "There is no label to train on yet. The Label queue asks for items that train."
        if len(seen) > 1:
            return None
        if seen == {BACKGROUND}:
            return "Only background is labelled so far. Paint one of your classes too."
        return "Only one class is labelled so far. Paint some background too."

    def restore(self, version: Version) -> Model:
        recipe = version.recipe
        network = BRUNet(Architecture(**recipe["architecture"]), recipe["seed"])
        try:
            network.load_state_dict(
                safetensors.torch.load(self._study.versions.weights(version.id))
            )
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise DubitoError(f"The file of model version {version.id} is damaged.") from error
        return self._model(network, recipe["class_ids"], recipe["passes"], recipe["seed"])

    def trainer(self, start: Model | None, seed: int) -> SegmentTrainer:
        settings = self._study.settings
        class_ids = [BACKGROUND, *(study_class.id for study_class in self._study.classes)]
        channels = max(3, self._study.catalogue.most_channels())
        architecture = Architecture(
            settings.model_size, channels, len(class_ids), settings.ensemble
        )
        network = BRUNet(architecture, settings.seed)
        if isinstance(start, SegmentModel):
            network.take_weights(start.network)
        model = self._model(network, class_ids, settings.passes, settings.seed)
        return SegmentTrainer(self._study, model, seed)

    def quality(self, prediction: Prediction, revision_id: int) -> float:
        label = self._study.labels.raster(revision_id)
        return overlap(resized(prediction.mask, label.shape), label).mean_dice

    def use_less_memory(self) -> None:
        self._workload.batch = max(2, self._workload.batch // 2)
        self._workload.tile = max(64, self._workload.tile // 2)
        self._workload.example_bytes = max(EXAMPLE_BYTES // 8, self._workload.example_bytes // 2)
        torch.cuda.empty_cache()

    def _model(self, network: BRUNet, class_ids: list[int], passes: int, seed: int) -> SegmentModel:
        return SegmentModel(
            network.placed(self._device.handle), class_ids, passes, seed, self._workload
        )
