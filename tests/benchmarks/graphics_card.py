"""Every job on a graphics card against the processor, and its speed against a plain float32 loop.

python -m tests.benchmarks.graphics_card

It needs no data and no Qt. With no card it runs small on the processor, and sets no targets.
"""

import logging
import sys
import tempfile
import traceback
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import numpy as np
import torch

from dubito.geometry import Rect
from dubito.models.device import best_device, tried_cards
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.crops import CropSource, Example
from dubito.models.segmentation.loss import dice_cross_entropy
from dubito.models.segmentation.preprocessing import Preprocessing, normalise
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.models.segmentation.tiling import TiledSegmenter
from dubito.models.segmentation.training import NetworkTrainer
from dubito.models.workload import DeviceBudget
from dubito.quantify.objects import boundary_target
from dubito.steps import finish
from tests.benchmarks.measures import Measure, report, timed
from tests.support import card_jobs
from tests.support.synthetic import crowd

LEVEL = 10, 60
PASSES, USUAL_PASSES = 25, 10
COMPACT, LARGE = Architecture("compact", 3, 2), Architecture("thesis", 3, 2, networks=3)
PARTED = Preprocessing(separate=True)


def examples():
    return [
        Example(pixels[..., None], LEVEL, (ids > 0).astype(np.int16), boundary_target(ids))
        for pixels, ids in (crowd(seed, (160, 160)) for seed in range(8))
    ]


def picture(side):
    """With 1,100 nuclei in a megapixel, in touching pairs."""
    return normalise(np.tile(crowd(9)[0], (side // 128,) * 2)[..., None], LEVEL, 3)


def plain_step(network, lessons, size, side):
    network, masks = deepcopy(network).train(), torch.Generator().manual_seed(0)
    optimiser = torch.optim.AdamW(network.parameters(), foreach=False)
    crops = CropSource(3, Preprocessing(), np.random.default_rng(0))

    def step():
        optimiser.zero_grad()
        for member in network.members:
            batch = crops.batch(lessons, size, side)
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


def segmented(network, pixels, device, passes, parting=None):
    image, tile = Rect.of_shape(pixels.shape), DeviceBudget(device).tile(network.architecture)
    segmenter = TiledSegmenter(network, passes, 0, tile, device.half, parting)
    return finish(segmenter.segment(NetworkInput(lambda r: pixels[r.slices], image), image, image))


def training(device, architecture, steps):
    """The trained network, and the measures of its training."""
    workload, lessons = DeviceBudget(device), examples()
    start = BRUNet(architecture, 0).placed(device.handle)
    trainer = NetworkTrainer(start, PARTED, workload, 0)

    def several(step):
        for _ in range(steps):
            step()
        torch.zeros(1, device=device.handle).item()  # Waits for all that is queued.

    plain = plain_step(start, lessons, workload.batch(architecture), workload.crop)
    works = partial(several, partial(trainer.step, lessons)), partial(several, plain)
    ours, theirs = timed(*works, repeats=3)
    name, is_cuda = f"Training {architecture.networks} × {architecture.size}", _is_cuda(device)
    return trainer.result(), [
        Measure(f"{name}, times faster", list(theirs / ours), 3 if is_cuda else -np.inf),
        Measure(f"{name}, ms a step", list(1000 * ours / steps)),
        Measure(f"{name}, as a CUDA graph", [trainer.uses_graph], 1 if is_cuda else -np.inf),
    ]


def speeds(device):
    is_cuda, pixels = _is_cuda(device), picture(1024 if device.is_gpu else 128)
    compact, measures = training(device, COMPACT, 60 if device.is_gpu else 10)
    network = compact
    if device.is_gpu:
        network, more = training(device, LARGE, 20)
        measures += more
    ours, plain = timed(
        partial(segmented, network, pixels, device, PASSES),
        partial(plain_passes, network, pixels),
        repeats=3,
    )
    with_objects = partial(segmented, compact, pixels, device, USUAL_PASSES, PARTED.parting)
    megapixels = pixels[..., 0].size / 1e6
    each = 1000 * timed(with_objects, repeats=9)[0] / megapixels
    return [
        *measures,
        Measure("25 passes, times faster", list(plain / ours), 18 if is_cuda else -np.inf),
        Measure("A megapixel with objects, ms", list(each), at_most=15 if is_cuda else np.inf),
        Measure("Objects in a megapixel", [with_objects().object_count / megapixels]),
    ]


def agreement(job, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        differences = job(Path(folder), *arguments)
    return [Measure(f"Difference: {k}", [v], at_most=0.02) for k, v in differences.items()]


@contextmanager
def little_memory(device):
    """Too little for a full batch. On CUDA the lack is real, and elsewhere it is acted."""
    step, workload = NetworkTrainer.step, DeviceBudget(device)
    if not _is_cuda(device):

        def step_if_smaller(trainer, lessons):
            if not trainer._workload.halvings:
                raise MemoryError
            step(trainer, lessons)

        with patch.object(NetworkTrainer, "step", step_if_smaller):
            yield
        return
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    held, used = torch.cuda.memory_reserved(), torch.cuda.memory_allocated()
    network = BRUNet(COMPACT, 0).placed(device.handle)
    NetworkTrainer(network, Preprocessing(), workload, 0).step(examples())
    limit = held + 0.6 * (torch.cuda.max_memory_allocated() - used)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def recovery(device, steps):
    with tempfile.TemporaryDirectory() as folder, little_memory(device):
        failures = card_jobs.rounds_short_of_memory(Path(folder), steps)
    return [Measure("Rounds out of memory before one that worked", [failures], 1)]


def _is_cuda(device):
    return device.handle.type == "cuda"


def main():
    logging.basicConfig()
    began = perf_counter()
    device = best_device()
    print(f"{device.name}, {device.half or torch.float32}, torch {torch.__version__}")
    print(f"Choosing it took {perf_counter() - began:.1f} s.")
    missed = any(card.caution for card in tried_cards())
    steps = 150 if device.is_gpu else 2
    parts = [
        partial(recovery, device, steps),  # First, while torch holds no memory in reserve.
        partial(agreement, card_jobs.masks, steps),
        partial(agreement, card_jobs.nuclei, steps),
        *(
            partial(agreement, card_jobs.whole_images, steps, task, fine_tune)
            for task in ("classify", "multilabel")
            for fine_tune in (False, True)
        ),
        partial(speeds, device),
    ]
    for part in parts:
        try:
            missed |= report(part())
        except Exception:  # A card is seldom at hand, so one run should show every fault.
            traceback.print_exc()
            missed = True
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
