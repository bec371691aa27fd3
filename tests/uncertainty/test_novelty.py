from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from dubito.geometry import Rect
from dubito.learning.tasks.segment.starter import starter_on_processor
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.steps import finish
from dubito.uncertainty.novelty import MAX_PATCHES, PatchBank

SHAPE = 160, 320
EVERYWHERE = np.ones(SHAPE, bool)


def texture(seed, grain=1.0, colour=(1, 1.2, 0.8)):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), grain)
    return ((0.6 + 0.4 * noise / noise.std())[..., None] * colour).astype(np.float32)


def spread(bank, pixels):
    return bank.spread(torch.from_numpy(pixels)).numpy()


def test_another_texture_or_colour_is_novel_until_it_is_labelled():
    bank = PatchBank.empty().extended(texture(0), EVERYWHERE)
    assert spread(bank, texture(1)).mean() < 0.5
    for other in {"grain": 3.0}, {"colour": (0.6, 0.9, 1.4)}:
        assert spread(bank, texture(1, **other)).mean() > 4
        taught = bank.extended(texture(2, **other), EVERYWHERE)
        assert spread(taught, texture(1, **other)).mean() < 1


def test_only_the_labelled_part_of_an_image_becomes_familiar_and_glass_needs_no_label():
    is_left = np.broadcast_to(np.arange(320) < 160, SHAPE)
    both = np.where(is_left[..., None], texture(0), texture(0, grain=3.0))
    bank = PatchBank.empty().extended(both, is_left & (np.arange(320) < 80))
    found = spread(bank, both)
    assert found[:, :5].mean() < 0.5 and found[:, -5:].mean() > 4
    assert not spread(bank, 0.02 * texture(0)).any()


def test_a_full_bank_is_thinned_and_keeps_every_patch_familiar():
    points = torch.randn(MAX_PATCHES, 12, generator=torch.Generator().manual_seed(0))
    points[-1] += 30
    full = PatchBank(torch.cat([points, torch.ones(MAX_PATCHES, 1)], 1))
    kept = full.extended(texture(0), EVERYWHERE).points.numpy()
    apart = cdist(points, kept[:, :-1], "sqeuclidean") / kept[:, -1]
    assert len(kept) < MAX_PATCHES and apart[-1].min() == 0 and apart.min(1).max() < 2.01


def test_novelty_raises_the_epistemic_map_without_seams_and_changes_no_mask():
    pixels, whole = texture(1, grain=4.0), Rect.of_shape((150, 300))
    picture = NetworkInput(lambda rect: pixels[rect.slices], whole)
    segmenter = replace(starter_on_processor().segmenter(), passes=4, patches=None)
    bank = PatchBank.empty().extended(texture(0, grain=2.5), EVERYWHERE)
    plain, novel, tiled = (
        finish(replace(segmenter, **how).segment(picture, whole, whole))
        for how in ({}, {"patches": bank}, {"patches": bank, "tile": 150})
    )
    assert novel.maps["epistemic"].mean() > 3 * plain.maps["epistemic"].mean()
    assert novel.dhc < plain.dhc and novel.forecast == plain.forecast
    assert np.array_equal(novel.objects, plain.objects)
    assert np.array_equal(novel.maps["aleatoric"], plain.maps["aleatoric"])
    assert np.allclose(novel.maps["epistemic"], tiled.maps["epistemic"], atol=1e-3)
