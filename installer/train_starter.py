"""Train the starter nuclei model.

    .venv/bin/python installer/train_starter.py NUCLEI/train resources/starter-nuclei.dubito-model

The folder holds `images` and `masks`, with object ids in the masks.
"""

import argparse
from pathlib import Path

import numpy as np
from restaining import restained
from rich.progress import track

from dubito.exchange.mask_files import read_mask
from dubito.images.files import open_image
from dubito.images.statistics import measure
from dubito.learning.model_files import ModelFile
from dubito.learning.recipe import Recipe
from dubito.learning.segment.model import SegmentModel
from dubito.models.architecture import Architecture
from dubito.models.brunet import BRUNet
from dubito.models.crops import Example
from dubito.models.device import best_device
from dubito.models.preparation import STAIN_LEVEL, Preparation
from dubito.models.training import NetworkTrainer
from dubito.models.workload import Workload
from dubito.quantify.objects import boundary_target

_BRIGHTFIELD = 100
RECIPE = Recipe(
    Architecture("compact", channels=3, classes=2),
    Preparation(vary_stains=True, separate=True),
    class_ids=[0, 1],
    passes=10,
    seed=0,
)


def examples_of(path: Path, rng: np.random.Generator) -> list[Example]:
    """The image twice as it is and once restained. The rarer brightfield ones count double."""
    source = open_image(path)
    pixels = source.read(0, source.info.bounds)
    objects = read_mask(path.parents[1] / "masks" / path.name, one_class=True)[0]
    target, boundary = (objects > 0).astype(np.int16), boundary_target(objects)

    def example(shown: np.ndarray) -> Example:
        found = measure(shown[::2, ::2])
        level = STAIN_LEVEL if found.stained else (found.median, found.spread)
        return Example(shown, level, target, boundary)

    real = example(pixels)
    times = 2 if np.median(pixels) > _BRIGHTFIELD else 1
    return [real] * 2 * times + [example(restained(pixels, objects, rng)) for _ in range(times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=40_000)
    parser.add_argument("--hold-out", type=int, default=0, help="leave out the last images")
    options = parser.parse_args()
    paths = sorted((options.folder / "images").iterdir())
    rng, workload = np.random.default_rng(RECIPE.seed), Workload(best_device())
    examples = [
        e for path in paths[: len(paths) - options.hold_out] for e in examples_of(path, rng)
    ]
    network = BRUNet(RECIPE.architecture, RECIPE.seed).placed(workload.device.handle)
    trainer = NetworkTrainer(network, RECIPE.preparation, workload, RECIPE.seed)
    for step in track(range(options.steps), "Training"):
        trainer.trunk_rate = trainer.head_rate = min(0.7, 1.02 - step / options.steps)
        trainer.step(examples)
    weights = SegmentModel(trainer.result(), RECIPE, workload).weights()
    ModelFile(RECIPE, ["Nucleus"], None, weights).write(options.out)


if __name__ == "__main__":
    main()
