import numpy as np
import pytest
import torch
from torch.nn import functional

from dubito.geometry import Rect
from dubito.models.brunet import Architecture, BRUNet
from dubito.models.crops import CropSource, Example
from dubito.models.dropweights import DropWeightsConv2d, drop
from dubito.models.loss import dice_cross_entropy
from dubito.models.tiling import TiledSegmenter
from dubito.models.training import NetworkTrainer
from dubito.steps import finish
from tests.synthetic import blobs


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def network(size="compact", classes=2, networks=1, channels=3):
    return BRUNet(Architecture(size, channels, classes, networks), seed=0).placed(
        torch.device("cpu")
    )


def segment(net, pixels, tile=512, region=None, seed=0):
    image = Rect.of_shape(pixels.shape)
    segmenter = TiledSegmenter(net, 4, seed, tile)
    return finish(segmenter.segment(lambda rect: pixels[rect.slices], image, region or image))


def noise(height, width, channels=3):
    return np.random.default_rng(0).normal(size=(height, width, channels)).astype(np.float32)


def test_weights_are_dropped_at_the_rate_and_keep_their_mean():
    dropped = drop(torch.ones(400, 400), 0.2, seeded(0))
    assert set(dropped.unique().tolist()) == {0, 1.25}
    assert float((dropped == 0).float().mean()) == pytest.approx(0.2, abs=0.005)


def test_the_mask_is_on_weights_and_not_on_activations():
    """Dropout would silence an input for every output, or an output altogether."""
    layer = DropWeightsConv2d(16, 16, 1, 0.5).eval()
    used = layer(torch.eye(16)[..., None, None], seeded(1))[..., 0, 0].T.detach()
    kept = used != 0
    assert kept.any(0).all() and kept.any(1).all() and not kept.all(0).any()
    torch.testing.assert_close(used[kept], 2 * layer.weight[..., 0, 0][kept])


def test_the_thesis_size_is_near_the_thesis():
    count = sum(parameter.numel() for parameter in network("thesis").parameters())
    assert count == pytest.approx(4_452_097, rel=0.03)


def test_members_have_their_own_weights_and_rates():
    net = network(networks=3)
    assert len({head.output.rate for head in net.heads}) == 3
    assert len({float(next(trunk.parameters()).detach().sum()) for trunk in net.trunks}) == 3


@pytest.mark.parametrize(
    ("size", "networks", "shape", "tile"),
    [("compact", 1, (203, 171), 45), ("compact", 2, (150, 20), 64), ("thesis", 1, (300, 21), 70)],
)
def test_tiles_leave_no_seams(size, networks, shape, tile):
    net, pixels = network(size, 3, networks), noise(*shape)
    whole, tiled = segment(net, pixels), segment(net, pixels, tile)
    assert (whole.mask != tiled.mask).mean() < 1e-3
    assert tiled.dhc == pytest.approx(whole.dhc, abs=1e-3)
    for name, values in whole.maps.items():
        np.testing.assert_allclose(tiled.maps[name], values, atol=2e-3)


def test_a_field_is_predicted_as_part_of_its_image():
    net, pixels, field = network(), noise(200, 200), Rect(77, 90, 31, 40)
    expected = segment(net, pixels).maps["entropy"][field.slices]
    np.testing.assert_allclose(
        segment(net, pixels, region=field).maps["entropy"], expected, atol=2e-3
    )


@pytest.mark.parametrize(("shape", "classes"), [((1, 1), 2), ((3, 50), 300)])
def test_any_size_and_any_number_of_classes(shape, classes):
    result = segment(network(classes=classes), noise(*shape))
    assert result.mask.shape == shape
    assert sum(result.class_shares) == pytest.approx(1, abs=1e-4)


def test_passes_differ_and_a_seed_repeats_them_without_touching_batch_norm():
    net, pixels = network(), noise(32, 32)
    before = {name: tensor.clone() for name, tensor in net.state_dict().items()}
    first, again, other = (segment(net, pixels, seed=s).maps["epistemic"] for s in (0, 0, 1))
    assert first.max() > 0
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert all(torch.equal(tensor, before[name]) for name, tensor in net.state_dict().items())


def test_more_input_channels_start_with_no_effect():
    narrow, wide, pixels = network(), network(channels=5), noise(24, 24, 5)
    wide.take_weights(narrow)
    expected = segment(narrow, pixels[..., :3].copy()).maps["entropy"]
    np.testing.assert_allclose(segment(wide, pixels).maps["entropy"], expected, atol=2e-3)


def test_the_loss_is_that_of_the_labelled_pixels_alone():
    logits = torch.randn(2, 2, 8, 8, generator=seeded(0), requires_grad=True)
    target = torch.randint(-2, 2, (2, 8, 8), generator=seeded(1))
    loss = dice_cross_entropy(logits, target)
    loss.backward()
    kept, truth = logits.detach().permute(0, 2, 3, 1)[target >= 0], target[target >= 0]
    p = kept.softmax(1)[:, 1]
    soft_dice = (2 * (p * truth).sum() + 1) / (p.sum() + truth.sum() + 1)
    torch.testing.assert_close(loss.detach(), functional.cross_entropy(kept, truth) + 1 - soft_dice)
    assert not logits.grad.permute(0, 2, 3, 1)[target < 0].any()


def test_crops_keep_pixels_and_labels_together():
    mask = blobs(0, (90, 130))[1]
    example = Example((mask * np.uint8(255))[..., None], (128, 100), mask.astype(np.int16))
    pixels, targets = CropSource(3, True, np.random.default_rng(0)).batch([example], 40)
    for crop, target in zip(pixels[..., 0], targets, strict=True):
        if 0 < target.mean() < 1:
            assert ((crop > (crop.min() + crop.max()) / 2) == target).mean() > 0.97


def test_strokes_are_enough_and_the_mask_is_not_shifted():
    picture = np.full((77, 101, 1), 20, np.uint8)
    picture[20:45, 30:62] = 220
    square = picture[..., 0] > 100
    strokes = np.full(square.shape, -2, np.int16)
    strokes[::6], strokes[:, ::6] = square[::6], square[:, ::6]
    start = network()
    trainer = NetworkTrainer(start, mirror=True, seed=0)
    for _ in range(100):
        trainer.step([Example(picture, (120, 100 / 1.5), strokes)], 4)
    result = segment(trainer.result(), np.where(square, 1, -1)[..., None].repeat(3, 2).astype("f"))
    assert (result.mask != square).sum() <= 8
    assert all(
        torch.equal(a, b) for a, b in zip(start.parameters(), network().parameters(), strict=True)
    )
