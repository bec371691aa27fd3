"""Training a segmentation model on a study's labels."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from skimage.measure import label as connected_parts

from dubito.editing.raster import UNPAINTED, resized
from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.channel_views import GREY_PLANES
from dubito.images.scaled import ScaledImage
from dubito.learning.task import Model
from dubito.learning.tasks.segment.auto_config import (
    MAX_SURVEYED,
    Traits,
    choose_preparation,
    traits_of,
)
from dubito.learning.tasks.segment.calibration import temperature_of
from dubito.learning.tasks.segment.config import level_of
from dubito.learning.tasks.segment.corrected_nuclei import corrected_nuclei
from dubito.learning.tasks.segment.embeddings import fit_ood_detector
from dubito.learning.tasks.segment.markers import markers_for
from dubito.learning.tasks.segment.model import SegmentModel, picture_of, shrunk
from dubito.learning.tasks.segment.step_budget import StepBudget
from dubito.models.segmentation.anchor import Anchor
from dubito.models.segmentation.crops import Example
from dubito.models.segmentation.preprocessing import normalise
from dubito.models.segmentation.tile_features import TileInput, boundary_of
from dubito.models.segmentation.training import NetworkTrainer
from dubito.quantify.objects import boundary_target, found, number_objects
from dubito.quantify.parting import Parting
from dubito.steps import Progress, Steps, unwatched
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import Problem, RoundMetrics
from dubito.study.study import Study
from dubito.uncertainty.novelty import PatchBank

_GIVEN_RATE_PER_STEP = 1e-4
"""A trunk from outside learns gently, and faster the more steps its labels have use for."""
_MIN_GIVEN_RATE, _MAX_GIVEN_RATE = 0.1, 0.4
_PULL_OVER_ALL_STEPS = 3
"""Over those steps, a change that no label upholds falls to e to the minus this."""
_GIVEN_HEAD_RATE = 2
_SURROUNDINGS = 32


class SegmentTrainer:
    """`given` is the model from outside that the study began with, which training keeps near."""

    remembers = True

    def __init__(
        self, study: Study, start: SegmentModel, given: SegmentModel | None, seed: int
    ) -> None:
        self._study = study
        self._start = start
        self._given = given
        self._budget = StepBudget(given is not None)
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._trainer = self._network_trainer()
        self._knows_boundaries = start.config.preparation.separate
        self._labels: Sequence[CurrentLabel] = ()
        self._traits: dict[int, Traits] = {}
        self._examples: dict[int, Example] = {}
        self._corrected: Example | None = None
        self._patches = start.patches or PatchBank.empty()
        self._newest_seen = study.versions.standing().learned_revision_id

    @property
    def is_done(self) -> bool:
        return self._budget.due <= 0

    def resume(self, figures: RoundMetrics, learned_from: set[int]) -> None:
        if figures.steps_due is not None:
            self._budget.due, self._budget.digest = figures.steps_due, figures.trained_on
            self._budget.credited = set(learned_from)

    def with_progress(self, figures: RoundMetrics) -> RoundMetrics:
        return replace(figures, steps_due=self._budget.due, trained_on=self._budget.digest)

    def set_labels(
        self,
        labels: Sequence[CurrentLabel],
        progress: Progress = unwatched,
        most_masks: int | None = None,
    ) -> Steps[tuple[set[int], list[Problem]]]:
        self._labels = labels
        yield from self._prepare_for(labels)
        shuffled = [labels[k] for k in self._rng.permutation(len(labels))]
        shuffled.sort(key=lambda label: label.revision_id <= self._newest_seen)
        self._newest_seen = max(label.revision_id for label in labels)
        shuffled = shuffled[:most_masks]
        wanted = {label.revision_id for label in shuffled}
        earlier, self._examples = {k: v for k, v in self._examples.items() if k in wanted}, {}
        room = self._start.workload.example_bytes
        problems = []
        for done, label in enumerate(shuffled):
            example = earlier.pop(label.revision_id, None)
            if example is None:
                if earlier and sum(e.nbytes for e in earlier.values()) > room:
                    earlier.popitem()
                progress(done, len(shuffled))
                try:
                    example = yield from self._load(label)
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
        self._corrected = yield from corrected_nuclei(self._study, self._start.config)
        if self._examples:
            self._plan()
        return set(self._examples), problems

    def step(self) -> None:
        self._trainer.step([*self._examples.values(), *filter(None, [self._corrected])])
        self._budget.due -= 1

    def candidate(self) -> Steps[Model]:
        ood_detector = yield from fit_ood_detector(
            self._study, self._labels, self._start.ood_detector
        )
        model = replace(self._start, network=self._trainer.result(), ood_detector=ood_detector)
        model = replace(model, patches=self._patches or None)
        temperature = yield from temperature_of(self._study, model)
        return replace(model, config=replace(model.config, temperature=temperature))

    def _network_trainer(self) -> NetworkTrainer:
        start, config, anchor = self._start, self._start.config, None
        if self._given is not None:
            outputs = self._given.config.outputs_for(config.class_ids)
            anchor = Anchor(self._given.network, outputs, config.architecture)
        return NetworkTrainer(start.network, config.preparation, start.workload, self._seed, anchor)

    def _plan(self) -> None:
        """The steps that are due, and how far a given model may move, follow from the labels."""
        revision_ids = sorted(label.revision_id for label in self._labels)
        digest = hashlib.sha256(str((revision_ids, self._start.config.class_ids)).encode())
        if self._corrected is not None:
            digest.update(self._corrected.target.tobytes())
        areas = {revision_id: example.area for revision_id, example in self._examples.items()}
        self._budget.update(areas, len(revision_ids), digest.hexdigest()[:16])
        if self._given is not None:
            rate = _GIVEN_RATE_PER_STEP * self._budget.total
            self._trainer.trunk_rate = min(_MAX_GIVEN_RATE, max(_MIN_GIVEN_RATE, rate))
            self._trainer.head_rate = _GIVEN_HEAD_RATE
            self._trainer.pull = _PULL_OVER_ALL_STEPS / self._budget.total

    def _prepare_for(self, labels: Sequence[CurrentLabel]) -> Steps[None]:
        first = sorted(label.revision_id for label in labels)[:MAX_SURVEYED]
        for label in labels:
            if label.revision_id <= first[-1] and label.revision_id not in self._traits:
                with suppress(UnreadableFileError):
                    self._traits[label.revision_id] = traits_of(self._study, label)
                yield
        self._traits = {k: self._traits[k] for k in first if k in self._traits}
        config, fixed = self._start.config, self._study.settings.preparation
        chosen = choose_preparation(list(self._traits.values()), fixed, config.preparation)
        new_labels = [label for label in labels if label.revision_id not in self._examples]
        markers = yield from markers_for(self._study, new_labels, config)
        if (chosen, markers) != (config.preparation, config.markers):
            config = replace(config, preparation=chosen)
            self._start = replace(self._start, network=self._trainer.result(), config=config)
            self._start = self._start.with_markers(markers)
            self._trainer, self._examples = self._network_trainer(), {}
            self._budget.credited.clear()
            self._patches = (self._given and self._given.patches) or PatchBank.empty()

    def _load(self, label: CurrentLabel) -> Steps[Example]:
        """A field comes with some of its surroundings, unlabelled, as it does when predicted."""
        item, preparation = self._study.items.get(label.item_id), self._start.config.preparation
        image, place = self._start.config.view(self._study.image_of(item)), item.working
        shrink = preparation.shrink_for(image.bounds.shape)
        region = place.grown(_SURROUNDINGS * shrink).clipped(image.bounds).joined(place)
        region = region.aligned(shrink)
        seen = shrunk(image, shrink)
        pixels = seen.read(region.reduced(shrink).clipped(seen.bounds))
        inner = place.within(region).slices
        raster = resized(self._study.labels.raster(label.revision_id), place.shape)
        target = np.full(region.shape, UNPAINTED, np.int16)
        outputs = np.searchsorted(self._start.config.class_ids, raster)
        target[inner] = np.where(raster >= 0, outputs, UNPAINTED)
        for damaged in seen.damage(region.reduced(shrink)):
            target[damaged.enlarged(shrink).within(region).slices] = UNPAINTED
        boundary = None
        if preparation.separate:
            if (objects := self._study.labels.objects(label.revision_id)) is not None:
                ids = number_objects(raster, resized(objects, place.shape))
                boundary = np.ones(region.shape, np.float32)
                boundary[inner] = boundary_target(ids)
            elif self._knows_boundaries:
                boundary = np.ones(region.shape, np.float32)
                own = yield from self._own_boundary(image, place)
                if label.complete:
                    own = boundary_target(_parted(raster, own, preparation.parting))
                boundary[inner] = own
        level, (rows, columns) = level_of(image, preparation), pixels.shape[:2]
        labelled = resized(target, (rows, columns)) >= 0
        self._patches = self._patches.extended(normalise(pixels, level, GREY_PLANES), labelled)
        return Example(pixels, level, target, boundary, shrink)

    def _own_boundary(self, image: ScaledImage, region: Rect) -> Steps[np.ndarray]:
        """Where a label does not tell objects apart, the model keeps its own view of them.

        That is the given model's, since each version would otherwise learn the last one's faults.
        """
        model = self._start
        if self._given is not None and self._given.config.preparation.separate:
            model = self._given
        network, boundary = model.network, np.empty(region.shape, np.float32)
        picture = picture_of(image, self._start.config.preparation, network.architecture.channels)
        for tile in region.split(self._start.workload.tile(network.architecture)):
            features = yield from TileInput(network, picture, tile).features()
            boundary[tile.within(region).slices] = boundary_of(network, features)
            yield
        return boundary


def _parted(raster: np.ndarray, boundary: np.ndarray, parting: Parting) -> np.ndarray:
    """Object ids that keep a label's outlines and classes, with its clumps parted by `boundary`."""
    whole, inside = Rect.of_shape(raster.shape), raster > 0
    _, ids = found(inside.astype(np.int16), inside.astype(float), boundary, whole, whole, parting)
    return connected_parts((ids.astype(np.int64) << 16 | raster) * inside, connectivity=2)
