"""Train the starter nuclei model, on a graphics card if there is one.

    .venv/bin/python installer/train_starter.py DATA resources/starter-nuclei.dubito-model

DATA holds the folders nuclei/train, nuinsseg and tnbc, each with `images` and `masks`.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch
from rich.progress import track
from starter_data.examples import Examples, network_input
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from dubito.decisions.ood import OodDetector, neighbour_distances
from dubito.images.appearance import appearance, is_grey
from dubito.images.channel_choice import AUTO
from dubito.images.scaled import ScaledImage
from dubito.learning.model_io.model_files import ModelFile
from dubito.learning.model_io.weights import dump_weights
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.model import picture_of
from dubito.models.device import Device, best_device
from dubito.models.muon import Muon
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet, EnsembleMember
from dubito.models.segmentation.preprocessing import Preprocessing
from dubito.prediction.inputs import open_image
from dubito.quantify.objects import boundary_target, touching
from dubito.uncertainty.novelty import MAX_PATCHES, PatchBank

CONFIG = SegmenterConfig(
    Architecture("medium", channels=3, classes=2),
    Preprocessing(vary_stains=True, separate=True, core_below=0.65, discounts_doubt=True),
    class_ids=[0, 1],
    passes=10,
    seed=0,
    nuclear_channel=AUTO,
)
MUON_RATE = 5e-3
ADAM_RATE = 3e-3
BOUNDARY_WEIGHT = 3
CONTACT_WEIGHT = 4
"""Of the boundary where two nuclei meet, against 1 elsewhere."""
SIDE = 128
WIDE_SIDE = 176
"""Every fourth batch shows the network what lies far from a crop's edge."""
_WARM_UP_STEPS = 50
_FAMILIAR_TISSUE = 700
_FALSE_ALARMS = 0.04
_DRAWN_SECTIONS = 1600
_PATCH_WIDTH = 2.5
"""The familiar pictures are a thin sample of all that the network has seen."""


class Batches(Dataset):
    """Each depends on its number alone, so any count of workers gives the same ones."""

    def __init__(self, examples: Examples, steps: int, size: int) -> None:
        self._examples, self._steps, self._size = examples, steps, size

    def __len__(self) -> int:
        return self._steps

    def __getitem__(self, number: int) -> list[np.ndarray]:
        rng = np.random.default_rng([CONFIG.seed, number])
        side = SIDE if number % 4 else WIDE_SIDE
        count = max(1, round(self._size * (SIDE / side) ** 2))
        lessons = [self._lesson(rng, side) for _ in range(count)]
        return [np.stack(part).astype(np.float32) for part in zip(*lessons, strict=True)]

    def _lesson(self, rng: np.random.Generator, side: int) -> tuple[np.ndarray, ...]:
        """Pixels, where the nuclei are, their boundary, and the boundary's weight."""
        crop = self._examples.crop(rng, side)
        contacts = cv2.dilate(touching(crop.objects).astype(np.uint8), np.ones((5, 5)))
        weight = np.where(contacts, CONTACT_WEIGHT, 1) * ~crop.is_clump
        return network_input(rng, crop), crop.objects > 0, boundary_target(crop.objects), weight


def loss_of(
    member: EnsembleMember, batch: list[Tensor], device: Device, masks: torch.Generator
) -> Tensor:
    """Cross-entropy and Dice loss of the mask, and cross-entropy of the boundary."""
    pixels, *targets = (part.to(device.handle) for part in batch)
    inside, boundary, weight = (target.flatten() for target in targets)
    features = member.features(pixels, device.half).flatten(0, 2)
    logits = member.head(features, masks) @ features.new_tensor([-1, 1])
    chances = logits.sigmoid()
    dice = (2 * chances @ inside + 1) / (chances.sum() + inside.sum() + 1)
    cross_entropy = functional.binary_cross_entropy_with_logits
    parting = cross_entropy(member.boundary(features).flatten(), boundary, weight)
    return cross_entropy(logits, inside) + 1 - dice + BOUNDARY_WEIGHT * parting


def train(network: BRUNet, batches: DataLoader, device: Device, rate: float) -> Iterator[float]:
    """Yields each step's loss. The rate stays level for a quarter of the steps, and then falls."""
    (member,) = network.members
    kernels = {w: None for w in member.trunk.parameters() if w.ndim == 4 and w.shape[1] > 3}
    rest = [w for w in network.parameters() if w not in kernels]
    optimisers = {
        Muon(kernels, MUON_RATE): MUON_RATE,
        torch.optim.AdamW(rest, ADAM_RATE, (0.9, 0.99), fused=True): ADAM_RATE,
    }
    masks = torch.Generator().manual_seed(CONFIG.seed)
    for step, batch in enumerate(batches):
        network.zero_grad()
        loss = loss_of(member, batch, device, masks)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        share = min((step + 1) / _WARM_UP_STEPS, 1, 1.3 * (1.01 - step / len(batches)))
        for optimiser, usual in optimisers.items():
            optimiser.param_groups[0]["lr"] = usual * rate * share
            optimiser.step()
        yield loss.item()


def familiar_images(examples: Examples) -> OodDetector:
    """Stains vary far more than grey pictures do. With one limit, radiographs would pass."""
    pictures = examples.sound_pictures(np.random.default_rng(CONFIG.seed), _FAMILIAR_TISSUE)
    images = (ScaledImage(open_image(pixels)) for pixels in pictures)
    points = np.array([appearance(image, image.bounds) for image in images])
    return _detector(points[is_grey(points)]).joined(_detector(points[~is_grey(points)]))


def _detector(points: np.ndarray) -> OodDetector:
    """These hold no odd picture, and are of so many kinds that the robust limit is too wide."""
    points = points.astype(np.float16)
    own = neighbour_distances(points, np.arange(len(points)))
    return OodDetector(points, np.full(len(points), float(np.quantile(own, 1 - _FALSE_ALARMS))))


def familiar_patches(examples: Examples) -> PatchBank:
    """Room is left for a study's own."""
    bank = PatchBank.empty()
    for pixels in examples.sound_pictures(np.random.default_rng(CONFIG.seed), _FAMILIAR_TISSUE):
        image = ScaledImage(open_image(pixels))
        seen = picture_of(image, CONFIG.preparation, CONFIG.architecture.channels)
        bank = bank.extended(seen.read(image.bounds), np.ones(image.bounds.shape, bool))
    points = bank.thinned(MAX_PATCHES * 5 // 8).points
    points[:, -1] *= _PATCH_WIDTH
    return PatchBank(points)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--start", type=Path, help="weights to go on from, as safetensors")
    parser.add_argument("--steps", type=int, default=36_000)
    parser.add_argument("--batch", type=int, default=6, help="crops in each step")
    parser.add_argument("--rate", type=float, default=0.2, help="take 1 if there is no --start")
    parser.add_argument("--workers", type=int, default=0, help="processes that draw the crops")
    parser.add_argument("--bfloat16", action="store_true", help="faster, where the device has it")
    parser.add_argument("--snapshots", type=Path, help="a folder for the weights on the way")
    options = parser.parse_args()
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    device = replace(best_device(), half=torch.bfloat16 if options.bfloat16 else None)
    examples = Examples(options.data, _DRAWN_SECTIONS, np.random.default_rng(CONFIG.seed))
    network = BRUNet(CONFIG.architecture, CONFIG.seed)
    if options.start:
        network.load_state_dict(safetensors.torch.load_file(options.start))
    # A few unlike crops are a poor sample, so a trained network keeps its batch statistics.
    network = network.placed(device.handle).train(options.start is None)
    batches = Batches(examples, options.steps, options.batch)
    loader = DataLoader(batches, batch_size=None, num_workers=options.workers)
    losses = []
    for loss in track(train(network, loader, device, options.rate), "Training", options.steps):
        losses.append(loss)
        if len(losses) % 2000 == 0:
            print(f"Step {len(losses)}: loss {np.mean(losses[-2000:]):.3f}", flush=True)
            if options.snapshots:
                path = options.snapshots / f"{len(losses)}.safetensors"
                path.write_bytes(dump_weights(network.state_dict(), None))
    patches = familiar_patches(examples)
    weights = dump_weights(network.state_dict(), familiar_images(examples), patches=patches)
    model = ModelFile(config=CONFIG, class_names=["Nucleus"], working_mpp=None, weights=weights)
    model.write(options.out)


if __name__ == "__main__":
    main()
