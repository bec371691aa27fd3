"""The quick ways of running a trunk give what one plain run over the whole image gives."""

import numpy as np
import pytest
import torch

from dubito.geometry import Rect
from dubito.models.segmentation import unet
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.lookahead import Lookahead
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.models.segmentation.tiling import TiledSegmenter
from dubito.models.segmentation.trunk_registry import TRUNKS
from dubito.steps import finish


def network(size):
    """With batch norms that have something to fold."""
    net, generator = BRUNet(Architecture(size, 3, 2, 1), seed=0), torch.Generator().manual_seed(0)
    for layer in net.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            for values in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                values.data.uniform_(0.5, 1.5, generator=generator)
    return net.placed(torch.device("cpu"))


@pytest.mark.parametrize("size", TRUNKS)
def test_patch_by_patch_is_the_plain_forward_pass(size, monkeypatch):
    monkeypatch.setattr(unet, "_PATCH", 20)
    monkeypatch.setattr(unet, "_QUICKENED_FROM", 0)
    trunk = network(size).members[0].trunk
    pixels = torch.randn(48, 304, 3, generator=torch.Generator().manual_seed(1))
    with torch.no_grad():
        plain = trunk(pixels[None].permute(0, 3, 1, 2))[0].permute(1, 2, 0)
    # What no level has worked out must never be read.
    monkeypatch.setattr(unet, "_empty", lambda shape: torch.full(shape, torch.nan))
    for needed in (Rect(0, 0, 304, 48), Rect(147, 5, 9, 30), Rect(303, 47, 1, 1)):
        found = finish(trunk.patchwise(pixels, needed))
        torch.testing.assert_close(found, plain[needed.slices], atol=1e-3, rtol=1e-3)


def test_neighbours_share_a_run_and_get_the_same_answers():
    pixels, reads = np.random.default_rng(0).normal(size=(64, 900, 3)).astype(np.float32), []
    image, net = Rect.of_shape(pixels.shape), network("compact")
    picture = NetworkInput(lambda rect: reads.append(rect) or pixels[rect.slices], image)
    tiles = [Rect(x, 0, 64, 64) for x in (0, 64, 128, 800)]
    alone = [finish(TiledSegmenter(net, 4, 0, 256).survey(picture, tile)) for tile in tiles]
    assert len(reads) == 4

    reads.clear()
    segmenter = TiledSegmenter(net, 4, 0, 256)
    for number, (tile, expected) in enumerate(zip(tiles, alone, strict=True)):
        segmenter.lookahead.expect("picture", tiles[number + 1 :])
        found = finish(segmenter.survey(picture, tile))
        np.testing.assert_allclose(found.foreground, expected.foreground, atol=1e-4)
        np.testing.assert_allclose(found.boundary, expected.boundary, atol=1e-4)
    assert len(reads) == 2


def test_nothing_is_kept_for_another_picture():
    net, tiles = network("compact"), [Rect(0, 0, 32, 32), Rect(32, 0, 32, 32)]
    segmenter, image = TiledSegmenter(net, 4, 0, 256), Rect(0, 0, 64, 32)
    dark, light = (
        NetworkInput(lambda rect, k=k: np.full((*rect.shape, 3), k, np.float32), image)
        for k in (-2, 2)
    )
    segmenter.lookahead.expect("dark", tiles[1:])
    finish(segmenter.survey(dark, tiles[0]))
    segmenter.lookahead.expect("light", [])
    expected = finish(TiledSegmenter(net, 4, 0, 256).survey(light, tiles[1]))
    assert np.array_equal(finish(segmenter.survey(light, tiles[1])).boundary, expected.boundary)


def test_a_window_takes_in_only_what_saves_work_and_fits():
    first, *others = Rect(0, 0, 1536, 1536).split(512)
    ahead = Lookahead()
    ahead.expect("slide", [*others, Rect(1536, 0, 512, 512)])
    assert ahead.window_for(first, 1600**2) == Rect(0, 0, 1536, 1536)
    assert ahead.window_for(first, 600**2) == first
    ahead.expect("slide", [others[-1]])
    assert ahead.window_for(first, 1600**2) == first
