"""A short training step and some predictions on a graphics card, compared with the processor's."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor

from dubito.geometry import Rect
from dubito.models.classification.backbone import STAGES, BackboneWeights, Pooled
from dubito.models.classification.resnet import FrozenResNet
from dubito.models.hardware import CPU, Device
from dubito.models.segmentation.architecture import Architecture
from dubito.models.segmentation.brunet import BRUNet
from dubito.models.segmentation.crops import Example
from dubito.models.segmentation.preprocessing import STAIN_LEVEL, Preprocessing, normalise
from dubito.models.segmentation.tile_features import NetworkInput
from dubito.models.segmentation.tiling import TiledSegmenter
from dubito.models.segmentation.training import NetworkTrainer
from dubito.models.segmentation.trunk_registry import ModelSize
from dubito.models.workload import DeviceBudget
from dubito.steps import finish

_SIDE = 64
_PASSES = 4
_SEED = 3
"""None of its crops gets noise, which each device would draw differently."""
_PROBABILITY_TOLERANCE = 0.05
_STEP_TOLERANCE = 0.5
"""Of the length of the step. Both are wide enough for 16 bits, which round every feature."""
_FEATURE_TOLERANCE = 0.05
"""Of the length of the vector. Newer cards round a convolution in 32 bits too."""


@dataclass(frozen=True)
class _Answers:
    foreground: np.ndarray
    step: Tensor
    """The change to every weight."""
    features: Tensor
    """A backbone's, of a picture in colour and of a grey one."""


class _SmallBudget(DeviceBudget):
    @property
    def crop(self) -> int:
        return _SIDE

    def batch(self, architecture: Architecture) -> int:
        return 4


def require_right_answers(card: Device) -> None:
    """Raises what the card raises, or an `ArithmeticError`."""
    found, expected = _answers(card), _expected()
    if not all(np.isfinite(np.asarray(part)).all() for part in vars(found).values()):
        raise ArithmeticError("Its answers are not numbers")
    if abs(found.foreground - expected.foreground).max() > _PROBABILITY_TOLERANCE:
        raise ArithmeticError("Its predictions differ from the processor’s")
    if (found.step - expected.step).norm() > _STEP_TOLERANCE * expected.step.norm():
        raise ArithmeticError("Its training differs from the processor’s")
    if (found.features - expected.features).norm() > _FEATURE_TOLERANCE * expected.features.norm():
        raise ArithmeticError("Its reading of whole images differs from the processor’s")


@cache
def _expected() -> _Answers:
    """The processor trains as a card would, so that it meets the same crops."""
    return _answers(replace(CPU, free_bytes=0))


@torch.inference_mode(False)
@torch.enable_grad()
def _answers(device: Device) -> _Answers:
    network, (rgb, mask) = deepcopy(_network()).placed(device.handle), _picture()
    pixels, whole = normalise(rgb, STAIN_LEVEL, 3), Rect.of_shape(mask.shape)
    segmenter = TiledSegmenter(network, _PASSES, 0, _SIDE, device.half)
    seen = finish(segmenter.segment(NetworkInput(lambda r: pixels[r.slices], whole), whole, whole))
    head = network.members[0].head
    head.hidden.rate = head.output.rate = 0  # In training, each device draws other masks.
    preparation = Preprocessing(vary_stains=True, separate=True)
    trainer = NetworkTrainer(network, preparation, _SmallBudget(device), _SEED)
    trainer.step([Example(rgb, STAIN_LEVEL, mask, 1 - mask.astype(np.float32))])
    pairs = zip(trainer.result().parameters(), network.parameters(), strict=True)
    step = torch.cat([(after - before).detach().cpu().flatten() for after, before in pairs])
    return _Answers(seen.foreground, step, _features(rgb, device))


def _features(rgb: np.ndarray, device: Device) -> Tensor:
    """A grey picture, such as an X-ray, takes another way through the first layer."""
    backbone = FrozenResNet(_small_resnet(), device.handle)
    pictures = rgb, rgb[..., :1].repeat(3, 2)
    return torch.cat([Pooled.of(finish(backbone.maps(p[None]))).vector().cpu() for p in pictures])


@cache
def _small_resnet() -> BackboneWeights:
    """With random weights, since a pretrained one may not have been downloaded."""
    width, rng, state = 16, np.random.default_rng(0), {}
    shapes = {"embedder.embedder": (3, 7, 7)}
    for stage in range(STAGES):
        block = f"encoder.stages.{stage}.layers.0"
        shapes |= {f"{block}.layer.{k}": (width, 3, 3) for k in (0, 1)}
        shapes[f"{block}.shortcut"] = width, 1, 1
    for name, shape in shapes.items():
        weight = rng.normal(0, np.prod(shape) ** -0.5, (width, *shape))
        state[f"{name}.convolution.weight"] = torch.from_numpy(weight)
        for part, value in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            state[f"{name}.normalization.{part}"] = torch.full((width,), value)
    return BackboneWeights(
        config={"layer_type": "basic", "depths": [1] * STAGES, "hidden_sizes": [width] * STAGES},
        state=state,
        mean=torch.full((3, 1, 1), 128.0),
        spread=torch.full((3, 1, 1), 64.0),
        tuned={},
    )


@cache
def _network() -> BRUNet:
    return BRUNet(Architecture(ModelSize.COMPACT, channels=3, classes=2), seed=0)


def _picture() -> tuple[np.ndarray, np.ndarray]:
    """Brown blots on a mottled ground, and their mask."""
    rng = np.random.default_rng(0)
    mask = cv2.GaussianBlur(rng.standard_normal((_SIDE, _SIDE)), (0, 0), 3) > 0.03
    rgb = np.where(mask[..., None], (110, 70, 40), (220, 215, 225))
    return (rgb + rng.uniform(-30, 30, rgb.shape)).astype(np.uint8), mask.astype(np.int16)
