"""Training and scoring on a GPU against a plain eager float32 loop, and against the processor.

python -m tests.benchmarks.graphics_card

It needs no data. With no GPU it runs small on the processor, which shows only that it works.
"""

import sys
from copy import deepcopy

import numpy as np
import torch

from dubito.geometry import Rect
from dubito.models.device import CPU, best_device
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.crops import CropSource, Example
from dubito.models.segmentation.loss import dice_cross_entropy
from dubito.models.segmentation.preprocessing import Preprocessing, normalise
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.models.segmentation.tiling import TiledSegmenter
from dubito.models.segmentation.training import NetworkTrainer
from dubito.models.workload import DeviceBudget
from dubito.steps import finish
from tests.benchmarks.measures import Measure, report, timed
from tests.benchmarks.passes import PASSES
from tests.support.synthetic import blobs

LEVEL = 40, 40


def plain_training(network, examples, size, side):
    network, masks = deepcopy(network).train(), torch.Generator().manual_seed(0)
    optimiser = torch.optim.AdamW(network.parameters(), foreach=False)
    crops = CropSource(3, Preprocessing(), np.random.default_rng(0))

    def step():
        optimiser.zero_grad()
        for member in network.members:
            batch = crops.batch(examples, size, side)
            pixels, target = (torch.from_numpy(part).to(network.device) for part in batch[:2])
            dice_cross_entropy(member.head(member.features(pixels), masks), target).backward()
        optimiser.step()

    return step


@torch.inference_mode()
def plain_passes(network, pixels):
    batch, masks = torch.from_numpy(pixels)[None].to(network.device), torch.Generator()
    drawn = [
        member.head(member.features(batch), masks).softmax(-1)
        for member in network.members
        for _ in range(PASSES)
    ]
    return torch.stack(drawn).mean(0).cpu()


def segmented(network, pixels, device):
    image = Rect.of_shape(pixels.shape)
    tile = DeviceBudget(device).tile(network.architecture)
    segmenter = TiledSegmenter(network, PASSES, 0, tile, device.half)
    return finish(segmenter.segment(NetworkInput(lambda r: pixels[r.slices], image), image, image))


def main():
    device = best_device()
    print(device.name)
    steps, side, networks = (20, 1024, 3) if device.is_gpu else (1, 64, 1)
    workload, architecture = DeviceBudget(device), Architecture("thesis", 3, 2, networks)
    pictures = [blobs(seed, (160, 160)) for seed in range(8)]
    examples = [Example(p[..., None], LEVEL, mask.astype(np.int16)) for p, mask in pictures]
    start = BRUNet(architecture, 0).placed(device.handle)
    trainer = NetworkTrainer(start, Preprocessing(), workload, 0)

    def several(step):
        def run():
            for _ in range(steps):
                step()
            torch.zeros(1, device=device.handle).item()  # Waits for all that is queued.

        return run

    plain_step = plain_training(start, examples, workload.batch(architecture), workload.crop)
    ours, plain = timed(several(lambda: trainer.step(examples)), several(plain_step), repeats=3)
    network = trainer.result()
    pixels = normalise(blobs(9, (side, side))[0][..., None], LEVEL, 3)
    scoring, plain_scoring = timed(
        lambda: segmented(network, pixels, device), lambda: plain_passes(network, pixels), repeats=3
    )
    here = segmented(network, pixels, device)
    there = segmented(deepcopy(network).placed(CPU.handle), pixels, CPU)
    return report(
        [
            Measure("Training, times faster", list(plain / ours), 2 * device.is_gpu),
            Measure("25 passes, times faster", list(plain_scoring / scoring), 10 * device.is_gpu),
            Measure(
                "Share of pixels as on the processor", [(here.mask == there.mask).mean()], 0.999
            ),
            Measure("Difference in DHC", [abs(here.dhc - there.dhc)], at_most=0.01),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
