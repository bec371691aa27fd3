"""On a stand-in, whose graph is a recording of torch's kernels that is run again in place."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from dubito.models import cuda_graph
from dubito.models.device import CPU, Device
from dubito.models.segmentation.anchor import Anchor
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.crops import CropSource, Example
from dubito.models.segmentation.device_crops import DeviceCrops
from dubito.models.segmentation.preprocessing import STAIN_LEVEL, Preprocessing
from dubito.models.segmentation.training import NetworkTrainer
from dubito.models.workload import DeviceBudget
from tests.support.stand_in_card import HANDLE, stand_in_card

CARD = Device(HANDLE, "Stand-in", free_bytes=10**11)


def example(seed, channels=3, kind=np.uint8, level=STAIN_LEVEL, shrink=1, least=-0.5):
    """Smooth pixels, so that the rounding of a place changes them little."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(20, 70, 2)
    waves = [cv2.GaussianBlur(rng.normal(size=shape), (0, 0), 3) for _ in range(channels)]
    pixels = (level[0] + 5 * level[1] * (0.2 + np.dstack(waves))).clip(
        0, 255 if level[1] < 0 else None
    )
    field = 10 * waves[0].repeat(shrink, 0).repeat(shrink, 1)
    target = np.where(field < least, -2, field > 0.4).astype(np.int16)
    boundary = (0.5 + field / 8).clip(0, 1).astype(np.float32) if seed % 2 else None
    return Example(pixels.astype(kind), level, target, boundary, shrink)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("channels", [3, 6])
def test_a_card_cuts_the_crops_that_the_processor_does(mirror, channels):
    examples = [example(1), example(2, shrink=4), example(3, 1, level=(60, 40))]
    if channels > 3:
        examples += [example(5, 7, np.uint16, (40_000, 3000)), example(6, 2, np.float32, (2, 1))]
    preparation, size, side = Preprocessing(mirror=mirror, vary_stains=True), 40, 48

    def source():
        return CropSource(channels, preparation, np.random.default_rng(0))

    expected, plans = source().batch(examples, size, side), source().plans(examples, size, side)
    crops = DeviceCrops(examples, preparation, (size, side, channels), CPU.handle)
    crops.load(plans)
    grain = np.array([np.broadcast_to(plan.grain, (side, side, 1)) for plan in plans], np.float32)
    found = crops.cut(slice(None), torch.from_numpy(grain).permute(0, 3, 1, 2))
    pixels, target, boundary = (part.numpy() for part in found)
    assert abs(pixels - expected.pixels).mean((1, 2, 3)).max() < 0.005
    assert abs(pixels - expected.pixels).max() < 0.1
    same = target == expected.target
    assert same.mean() > 0.999 and abs(boundary - expected.boundary)[same].max() < 0.01


class SmallCrops(DeviceBudget):
    crop = 32

    def batch(self, architecture):
        return 4 >> self.halvings


def trainer_of(half=None, anchored=False, channels=3, networks=1):
    architecture = Architecture("compact", channels, 2, networks)
    start, workload = BRUNet(architecture, 0).placed(HANDLE), SmallCrops(replace(CARD, half=half))
    anchor = Anchor(start, [0, 1], architecture) if anchored else None
    preparation = Preprocessing(vary_stains=True, separate=anchored)
    return NetworkTrainer(start, preparation, workload, 0, anchor), workload


def weights_of(trainer):
    return torch.cat([t.flatten().float() for t in trainer.result().state_dict().values()]).cpu()


@pytest.mark.parametrize(
    "kind", [{"networks": 2}, {"half": torch.float16, "anchored": True, "channels": 4}]
)
def test_replays_train_as_eager_steps_do_while_rates_labels_and_batches_change(kind, monkeypatch):
    first, second = [example(1), example(2)], [example(3, least=0.3)]

    def trained(eager_runs):
        monkeypatch.setattr(cuda_graph, "EAGER_RUNS", eager_runs)
        (trainer, workload), used = trainer_of(**kind), []
        for step, examples in enumerate([first] * 3 + [second] * 4):
            trainer.trunk_rate, trainer.pull = 1 + step / 3, step / 20
            workload.halvings = int(step == 6)
            trainer.step(examples)
            used.append(trainer.uses_graph)
        return weights_of(trainer), used

    with stand_in_card():
        (replayed, used), (eager, _) = trained(1), trained(100)
    assert used == [False, True, True, False, True, True, False]
    assert torch.equal(replayed, eager)


@pytest.mark.parametrize("fault", ["does nothing", "spoils", "runs out of memory"])
def test_a_graph_that_fails_is_never_used_and_changes_nothing(fault, monkeypatch):
    examples, captures = [example(1)], []

    def capture(work, generator):
        captures.append(work())
        if fault == "runs out of memory":
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return lambda: fault == "spoils" and (work(), trainer._written()[0].fill_(torch.nan))

    results = []
    with stand_in_card(), monkeypatch.context() as patched:
        patched.setattr(cuda_graph, "capture", capture)
        for eager_runs in (100, 1):
            patched.setattr(cuda_graph, "EAGER_RUNS", eager_runs)
            trainer, _ = trainer_of()
            for _ in range(3):
                trainer.step(examples)
            results.append(weights_of(trainer))
    assert len(captures) == 1 and not trainer.uses_graph and torch.equal(*results)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda t: t.numpy(),
        lambda t: t + torch.ones(3),
        lambda t: torch.ones(3)[t.long()],
        lambda t: torch.rand(3, device=t.device, generator=torch.Generator()),
        lambda t: cuda_graph.capture(lambda: t.sum().item(), None),
        lambda t: cuda_graph.capture(lambda: t[t > 0], None),
        lambda t: cuda_graph.capture(lambda: t.new_tensor([1, 2]), None),
    ],
)
def test_the_stand_in_refuses_what_a_card_would(misuse):
    with stand_in_card():
        on_card = torch.ones(3).to(HANDLE) * 2
        with pytest.raises((RuntimeError, TypeError), match=r"device|captur"):
            misuse(on_card)
