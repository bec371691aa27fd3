"""The quick ways to an image's features give what the libraries' own ways give."""

import json

import cv2
import numpy as np
import pytest
import safetensors.torch
import torch
from skimage.color import rgb2hed
from skimage.feature import hog
from torch.nn import functional

from dubito.errors import DubitoError
from dubito.models.classification import handcrafted
from dubito.models.classification.backbone import Backbone, BackboneWeights
from dubito.models.classification.frozen_backbone import frozen_backbone
from dubito.models.classification.resnet import FrozenResNet
from dubito.models.classification.tta import viewed
from dubito.models.classification.winograd import WinogradConvolution
from dubito.models.device import CPU
from dubito.models.side_by_side import side_by_side
from dubito.steps import finish
from tests.support.marked import marked, write_backbone

PICTURES = {
    "grey": marked(0, [], 288),
    "colour": marked(1, [1, 3], 288),
    "flat with edges": np.kron(np.eye(3, dtype=np.uint8) * 255, np.ones((96, 96), np.uint8))[
        ..., None
    ].repeat(3, 2),
}


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape and abs(ours - theirs).max() < 1e-4 * abs(theirs).max()


@pytest.mark.parametrize("shape", [(1, 5, 1, 1), (3, 8, 13, 6), (2, 260, 7, 9)])
def test_winograd_s_convolution_is_torch_s(shape):
    torch.manual_seed(0)
    maps, weight, bias = torch.randn(shape), torch.randn(4, shape[1], 3, 3), torch.randn(4)
    expected = functional.conv2d(maps, weight, bias, padding=1)
    assert_close(WinogradConvolution(weight, bias)(maps), expected)


@pytest.mark.parametrize(
    "layout",
    [
        {"layer_type": "basic", "depths": [2, 1, 1, 2], "hidden_sizes": [8, 32, 32, 40]},
        {"layer_type": "bottleneck", "hidden_sizes": [16, 16, 32, 128]},
        {"layer_type": "bottleneck", "downsample_in_bottleneck": True},
        {"downsample_in_first_stage": True},
    ],
)
def test_a_frozen_resnet_gives_the_maps_of_the_one_that_trains(tmp_path, layout):
    folder = write_backbone(tmp_path, **layout)
    state = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    state |= {k: torch.rand_like(t) + 0.2 for k, t in state.items() if t.ndim == 1}
    safetensors.torch.save_file(state, folder / "model.safetensors")
    levels = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.25]}
    (folder / "preprocessor_config.json").write_text(json.dumps(levels))
    later = Backbone(BackboneWeights.read(folder, {})).later_half()
    tuned = {name: (1.1 * weight).half() for name, weight in later.items()}
    frozen = frozen_backbone(folder, tuned, CPU.handle)
    trains = Backbone(BackboneWeights.read(folder, tuned))
    assert isinstance(frozen, FrozenResNet)
    for names in (["grey", "flat with edges"], ["grey", "colour", "grey"]):
        stack = np.stack([PICTURES[name][:224, :256] for name in names])
        for ours, theirs in zip(finish(frozen.maps(stack)), trains(stack), strict=True):
            assert_close(ours, theirs)


@pytest.mark.parametrize("lost", ["encoder.stages.2.layers.0.shortcut.convolution.weight", None])
def test_a_resnet_that_lacks_weights_is_refused(tmp_path, lost):
    path = write_backbone(tmp_path) / "model.safetensors"
    state = safetensors.torch.load(path.read_bytes())
    path.write_bytes(safetensors.torch.save(state) if state.pop(lost, None) is not None else b"x")
    with pytest.raises(DubitoError, match="missing or damaged"):
        frozen_backbone(tmp_path, {}, CPU.handle)


@pytest.mark.parametrize("rgb", PICTURES.values(), ids=PICTURES)
def test_views_and_hand_crafted_features_are_the_libraries_own(rgb):
    blurred = cv2.GaussianBlur(rgb, (0, 0), 10)
    assert np.array_equal(viewed(rgb, 1), cv2.addWeighted(rgb, 3, blurred, -2, 0))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (96, 96), interpolation=cv2.INTER_AREA) / 255
    gradients = hog(small, 9, (12, 12), (1, 1), "L2-Hys")
    assert handcrafted.layout(rgb)[-handcrafted.HOG_SIZE :] == pytest.approx(gradients, abs=1e-5)
    sample = rgb[::3, ::3].reshape(-1, 3)
    amounts = np.hstack([sample / 255, 6 * rgb2hed(sample)[:, ::2]])
    percentiles = np.percentile(amounts, [2, 10, 25, 50, 75, 90, 98], axis=0).ravel()
    assert handcrafted.texture(rgb)[-35:] == pytest.approx(percentiles)


def test_jobs_side_by_side_pass_on_a_failure_and_end_when_they_are_dropped():
    def endless():
        while True:
            yield

    def failing():
        yield
        raise MemoryError

    threads = torch.get_num_threads()
    with pytest.raises(MemoryError):
        finish(side_by_side([failing(), failing()]))
    steps = side_by_side([endless(), endless()])
    next(steps)
    steps.close()
    assert torch.get_num_threads() == threads
