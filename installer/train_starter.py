"""Train the starter nuclei model.

    .venv/bin/python installer/train_starter.py NUCLEI/train resources/starter-nuclei.dubito-model

The folder holds `images` and `masks`, with object ids in the masks.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from restaining import on_glass, restained
from rich.progress import track

from dubito.decisions.ood import OodDetector
from dubito.exchange.masks.files import read_mask
from dubito.images.appearance import appearance
from dubito.images.files import open_image
from dubito.images.scaled import ScaledImage
from dubito.images.statistics import measure
from dubito.learning.model_io.model_files import ModelFile, read_model
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.model import SegmentModel
from dubito.models.device import best_device
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.crops import Example
from dubito.models.segmentation.preprocessing import STAIN_LEVEL, Preprocessing
from dubito.models.segmentation.training import NetworkTrainer
from dubito.models.workload import DeviceBudget
from dubito.quantify.objects import boundary_target

_BRIGHTFIELD = 100
_WIDE_SHARE = 0.075
"""Steps on wide crops, as a share of those before them."""
RECIPE = SegmenterConfig(
    Architecture("compact", channels=3, classes=2),
    Preprocessing(vary_stains=True, separate=True),
    class_ids=[0, 1],
    passes=10,
    seed=0,
)


class WideCrops(DeviceBudget):
    """They show the network what lies far from any nucleus, and from the crop's edge."""

    @property
    def crop(self) -> int:
        return 192

    def batch(self, architecture: Architecture) -> int:
        return 3


def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    source = open_image(path)
    objects = read_mask(path.parents[1] / "masks" / path.name).codes[0]
    return source.read(0, source.info.bounds), objects


def example(pixels: np.ndarray, objects: np.ndarray, boundary: np.ndarray) -> Example:
    found = measure(pixels[::2, ::2])
    level = STAIN_LEVEL if found.stained else (found.median, found.spread)
    return Example(pixels, level, (objects > 0).astype(np.int16), boundary)


def examples_of(path: Path, rng: np.random.Generator) -> list[Example]:
    """The image twice as it is and once restained. The rarer brightfield ones count double."""
    pixels, objects = read(path)
    boundary, times = boundary_target(objects), 2 if np.median(pixels) > _BRIGHTFIELD else 1
    redrawn = [example(restained(pixels, objects, rng), objects, boundary) for _ in range(times)]
    return [example(pixels, objects, boundary)] * 2 * times + redrawn


def glass_examples(paths: Sequence[Path], rng: np.random.Generator) -> list[Example]:
    found = []
    for pixels, objects in map(read, paths):
        pixels = restained(pixels, objects, rng)
        if measure(pixels[::2, ::2]).stained:
            pixels, objects = on_glass(pixels, objects, rng)
            found.append(example(pixels, objects, boundary_target(objects)))
    return found


def train(
    start: BRUNet, examples: Sequence[Example], workload: DeviceBudget, steps: int, most_rate: float
) -> BRUNet:
    trainer = NetworkTrainer(start, RECIPE.preparation, workload, RECIPE.seed)
    for step in track(range(steps), "Training"):
        trainer.trunk_rate = trainer.head_rate = min(most_rate, 1.02 - step / steps)
        trainer.step(examples)
    return trainer.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--hold-out", type=int, default=0, help="leave out the last images")
    parser.add_argument("--weights", type=Path, help="take them from this model, with no training")
    options = parser.parse_args()
    paths = sorted((options.folder / "images").iterdir())
    paths = paths[: len(paths) - options.hold_out]
    weights = (
        read_model(options.weights).weights if options.weights else trained(paths, options.steps)
    )
    images = (ScaledImage(open_image(path)) for path in paths)
    looks = np.array([appearance(image, image.bounds) for image in images])
    familiar = OodDetector.of(looks, np.arange(len(looks)))
    tensors = safetensors.numpy.load(weights) | (familiar.arrays() if familiar else {})
    weights = safetensors.numpy.save(tensors)
    model = ModelFile(config=RECIPE, class_names=["Nucleus"], working_mpp=None, weights=weights)
    model.write(options.out)


def trained(paths: Sequence[Path], steps: int) -> bytes:
    rng, workload = np.random.default_rng(RECIPE.seed), DeviceBudget(best_device())
    examples = [each for path in paths for each in examples_of(path, rng)]
    network = BRUNet(RECIPE.architecture, RECIPE.seed).placed(workload.device.handle)
    network = train(network, examples, workload, steps, most_rate=0.7)
    examples += glass_examples(paths[::3], rng)
    last_steps = round(_WIDE_SHARE * steps)
    network = train(network, examples, WideCrops(workload.device), last_steps, most_rate=0.1)
    return SegmentModel(network, RECIPE, workload).weights()


if __name__ == "__main__":
    main()
