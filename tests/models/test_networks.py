import numpy as np
import pytest
import torch

from dubito.geometry import Rect
from dubito.models.dropweights import DropWeightsLinear, drop
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.head import Head, Passes, pass_generator
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.models.segmentation.tiling import TiledSegmenter
from dubito.models.segmentation.trunk_registry import TRUNKS
from dubito.steps import finish


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def network(size="compact", classes=2, networks=1, channels=3):
    return BRUNet(Architecture(size, channels, classes, networks), seed=0).placed(
        torch.device("cpu")
    )


def segment(net, pixels, tile=512, region=None, seed=0, shrink=1):
    """With a `shrink`, the result is that many times as large as the pixels, and a little more."""
    picture = NetworkInput(lambda rect: pixels[rect.slices], Rect.of_shape(pixels.shape), shrink)
    image = Rect(0, 0, *(side * shrink + shrink // 3 for side in pixels.shape[1::-1]))
    segmenter = TiledSegmenter(net, 4, seed, tile)
    return finish(segmenter.segment(picture, image, region or image))


def noise(height, width, channels=3):
    return np.random.default_rng(0).normal(size=(height, width, channels)).astype(np.float32)


def test_weights_are_dropped_at_the_rate_and_keep_their_mean():
    dropped = drop(torch.ones(400, 400), 0.2, seeded(0))
    assert set(dropped.unique().tolist()) == {0, 1.25}
    assert float((dropped == 0).float().mean()) == pytest.approx(0.2, abs=0.005)


def test_the_mask_is_on_weights_and_not_on_activations():
    """Dropout would silence an input for every output, or an output altogether."""
    layer = DropWeightsLinear(16, 16, 0.5).eval()
    used = layer(torch.eye(16), seeded(1)).T.detach()
    kept = used != 0
    assert kept.any(0).all() and kept.any(1).all() and not kept.all(0).any()
    torch.testing.assert_close(used[kept], 2 * layer.weight[kept])


@pytest.mark.parametrize("classes", [2, 3])
def test_stacked_passes_are_the_passes_run_one_by_one(classes):
    head, features = Head(8, 12, classes, 0.3), torch.randn(50, 8, generator=seeded(0))
    for layer in (head.hidden, head.output):
        layer.bias.data.normal_(generator=seeded(1))
    singly = [head(features, pass_generator(7, 2, number)).softmax(1).T for number in range(5)]
    torch.testing.assert_close(Passes(head, 5, 7, 2).probabilities(features), torch.stack(singly))


@pytest.mark.parametrize("size", TRUNKS)
def test_no_pixel_beyond_the_stated_reach_has_any_effect(size):
    net = network(size).double()
    reach, pixels = net.architecture.trunk.reach, torch.from_numpy(noise(16, 288)).double()[None]
    for column in range(128, 144, 3):
        changed = pixels.clone()
        changed[:, :, : column - reach] = changed[:, :, column + reach + 1 :] = 1000
        with torch.no_grad():
            a, b = (net.members[0].features(p)[:, :, column] for p in (pixels, changed))
        assert torch.equal(a, b)


def test_the_thesis_size_is_near_the_thesis():
    count = sum(parameter.numel() for parameter in network("thesis").parameters())
    assert count == pytest.approx(4_452_097, rel=0.03)


def test_members_have_their_own_weights_and_rates():
    net = network(networks=3)
    assert len({member.head.output.rate for member in net.members}) == 3
    assert len({float(next(member.parameters()).detach().sum()) for member in net.members}) == 3


@pytest.mark.parametrize(
    ("size", "networks", "shape", "tile", "shrink"),
    [
        ("compact", 1, (303, 171), 45, 1),
        ("compact", 2, (250, 20), 64, 1),
        ("compact", 1, (256, 16), 100, 3),
        ("thesis", 1, (300, 21), 70, 1),
    ],
)
def test_tiles_leave_no_seams(size, networks, shape, tile, shrink):
    net, pixels = network(size, 3, networks), noise(*shape)
    whole, tiled = (segment(net, pixels, side, shrink=shrink) for side in (1000, tile))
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
    wide.take_weights(narrow, [0, 1])
    expected = segment(narrow, pixels[..., :3].copy()).maps["entropy"]
    np.testing.assert_allclose(segment(wide, pixels).maps["entropy"], expected, atol=2e-3)


def test_a_new_class_and_a_new_order_keep_what_the_model_knew():
    old, new, pixels = network(), network(classes=4), noise(24, 24)
    new.take_weights(old, [0, None, 1, None])
    for net in (old, new):
        net.members[0].head.hidden.rate = net.members[0].head.output.rate = 0
    assert np.array_equal(segment(new, pixels).mask, 2 * segment(old, pixels).mask)
