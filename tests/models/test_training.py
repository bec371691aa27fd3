from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from skimage.color import rgb2hed
from torch.nn import functional

from dubito.models.device import CPU
from dubito.models.muon import orthogonalised
from dubito.models.segmentation import stain_augmentation
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.crops import CropSource, Example
from dubito.models.segmentation.loss import boundary_cross_entropy, dice_cross_entropy
from dubito.models.segmentation.preprocessing import Preprocessing
from dubito.models.segmentation.training import NetworkTrainer
from dubito.models.workload import DeviceBudget, kept_bytes_per_pixel
from dubito.quantify.objects import MARGIN
from tests.models.test_networks import network, seeded, segment
from tests.support.synthetic import blobs


def blob_example(seed=0):
    pixels, mask = blobs(seed)
    return Example(pixels[..., None], (40, 40), mask.astype(np.int16))


def crops(example, count, side=64, **choices):
    source = CropSource(3, Preprocessing(**choices), np.random.default_rng(0))
    return source.batch([example], count, side)


def test_the_losses_are_those_of_the_labelled_pixels_alone():
    logits = torch.randn(2, 8, 8, 2, generator=seeded(0), requires_grad=True)
    target = torch.randint(-2, 2, (2, 8, 8), generator=seeded(1))
    loss = dice_cross_entropy(logits, target) + boundary_cross_entropy(logits[..., 0], target / 2)
    loss.backward()
    kept, truth = logits.detach()[target >= 0], target[target >= 0]
    p = kept.softmax(1)[:, 1]
    soft_dice = (2 * (p * truth).sum() + 1) / (p.sum() + truth.sum() + 1)
    edges = functional.binary_cross_entropy(kept[:, 0].sigmoid(), truth / 2)
    expected = functional.cross_entropy(kept, truth) + 1 - soft_dice + edges
    torch.testing.assert_close(loss.detach(), expected)
    assert not logits.grad[target < 0].any()


@pytest.mark.parametrize("shrink", [1, 2, 5])
def test_crops_keep_pixels_and_labels_together(shrink):
    mask = blobs(0, (90, 130))[1].repeat(shrink, 0).repeat(shrink, 1)
    pixels = cv2.resize(mask * np.uint8(255), (130, 90), interpolation=cv2.INTER_AREA)
    batch = crops(Example(pixels[..., None], (128, 100), mask.astype(np.int16), None, shrink), 40)
    mixed = [(c, t) for c, t in zip(batch.pixels[..., 0], batch.target, strict=True) if t.any()]
    wrong = sum(((crop > (crop.min() + crop.max()) / 2) != t).sum() for crop, t in mixed)
    assert wrong < 0.03 * batch.target.sum()
    assert (batch.boundary < 0).all()


@pytest.mark.parametrize("mirror", [False, True])
def test_left_stays_left_unless_mirroring_is_allowed(mirror):
    target = np.repeat([[1] * 20 + [2] * 20], 40, axis=0).astype(np.int16)
    batch = crops(Example(target[..., None], (0, 1), target), 50, side=96, mirror=mirror)
    assert (np.diff(batch.target, axis=2) < 0).any() == mirror


def test_stains_vary_in_strength_and_glass_stays_white():
    rng, brown = np.random.default_rng(0), stain_augmentation.colour(stain_augmentation.DAB)
    pair = np.array([[brown, [255, 255, 255]]], np.float32)
    others = [stain_augmentation.other_stains(rng) for _ in range(200)]
    varied = np.array([stain_augmentation.restained(pair, stains)[0] for stains in others])
    amounts = rgb2hed(varied[:, 0] / 255)
    assert (amounts.argmax(1) == 2).all() and 0.08 < amounts[:, 2].std() / amounts[
        :, 2
    ].mean() < 0.25
    np.testing.assert_allclose(varied[:, 1], 255, atol=0.01)


def test_an_update_keeps_its_directions_and_evens_their_sizes():
    matrix = torch.randn(16, 72, generator=seeded(0)) * torch.logspace(0, -1, 16)[:, None]
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    sizes = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=1e-3, rtol=0)
    assert sizes.diag().min() > 0.6 and sizes.diag().max() < 1.3


def test_strokes_are_enough_and_the_mask_is_not_shifted():
    picture = np.full((77, 101, 1), 20, np.uint8)
    picture[20:45, 30:62] = 220
    square = picture[..., 0] > 100
    strokes = np.full(square.shape, -2, np.int16)
    strokes[::6], strokes[:, ::6] = square[::6], square[:, ::6]
    start = network()
    trainer = NetworkTrainer(start, Preprocessing(), DeviceBudget(CPU, halvings=1), seed=0)
    for _ in range(200):
        trainer.step([Example(picture, (120, 100 / 1.5), strokes)])
    result = segment(trainer.result(), np.where(square, 1, -1)[..., None].repeat(3, 2).astype("f"))
    assert (result.mask != square).sum() <= 8
    assert all(
        torch.equal(a, b) for a, b in zip(start.parameters(), network().parameters(), strict=True)
    )


def test_weights_that_are_not_numbers_never_become_a_model():
    trainer = NetworkTrainer(network(), Preprocessing(), DeviceBudget(CPU), seed=0)
    trainer.step([Example(np.full((8, 8, 1), np.nan), (0, 1), np.ones((8, 8), np.int16))])
    with pytest.raises(FloatingPointError):
        trainer.result()


def test_a_graphics_card_s_batch_follows_its_free_memory():
    thesis = Architecture("thesis", 3, 2, networks=3)

    def batch(free_bytes, halvings=0):
        return DeviceBudget(replace(CPU, free_bytes=free_bytes), halvings).batch(thesis)

    # Each block keeps five tensors or so, and the widths come to about 45 values for each pixel.
    assert 4 * 45 * 5 < kept_bytes_per_pixel(thesis) < 4 * 45 * 20
    assert 2 == batch(10**7) < batch(10**9) < batch(2 * 10**9) < batch(10**11) == 32
    assert batch(10**9) * 128**2 * kept_bytes_per_pixel(thesis) < 10**9 / 2
    assert batch(10**11, halvings=2) == 8


def test_a_graphics_card_s_tiles_follow_its_free_memory_and_the_network():
    def tile(size, free_bytes):
        return DeviceBudget(replace(CPU, free_bytes=free_bytes)).tile(Architecture(size, 3, 2))

    assert 512 == tile("thesis", 10**9) < tile("thesis", 8 * 10**9) < tile("thesis", 10**11)
    assert tile("medium", 8 * 10**9) > 1024 + 2 * MARGIN


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_mixed_precision_moves_every_member_as_float32_does(half):
    """On the processor, which runs the same code as a graphics card, only slowly."""
    start, moves = network(networks=2), []
    for device in (CPU, replace(CPU, half=half)):
        workload = DeviceBudget(device, halvings=2)
        trainer = NetworkTrainer(start, Preprocessing(), workload, seed=0)
        for _ in range(2):
            trainer.step([blob_example()])
        pairs = zip(trainer.result().members, start.members, strict=True)
        moves.append([(a.head.hidden.weight - b.head.hidden.weight).flatten() for a, b in pairs])
    for exact, mixed in zip(*moves, strict=True):
        assert functional.cosine_similarity(exact, mixed, dim=0) > 0.9


def test_an_overflow_in_one_layer_spoils_no_weights():
    workload = DeviceBudget(replace(CPU, half=torch.float16), halvings=2)
    trainer = NetworkTrainer(network(), Preprocessing(), workload, seed=0)
    trainer._loss_scale.fill_(8)
    next(trainer._network.parameters()).register_hook(lambda gradient: gradient * torch.nan)
    trainer.step([blob_example()])
    assert trainer._loss_scale == 4
    assert all(weight.isfinite().all() for weight in trainer.result().parameters())
