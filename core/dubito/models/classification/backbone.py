"""A pretrained network, and its maps pooled into one vector for each image."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.errors import DubitoError
from dubito.steps import Steps

Files = Path | Mapping[str, bytes]
"""What transformers saves: a folder, or the contents of its files by name."""

STAGES = 4
_AT_ONCE_ON_A_PROCESSOR = 2
DAMAGED = "The study’s pretrained network is missing or damaged. Choose it again."


class Pooled(NamedTuple):
    """Of each picture: (pictures, channels), but (pictures, channels, 4) for the quadrants."""

    last: Tensor
    means: Tensor
    quadrants: Tensor
    peaks: Tensor

    @classmethod
    def of(cls, maps: Sequence[Tensor]) -> "Pooled":
        """The earlier maps hold the fine detail that the last has lost, such as a small lesion."""
        first, second, third, last = maps
        return cls(
            last.mean((2, 3)),
            torch.cat([stage.mean((2, 3)) for stage in (second, first)], 1),
            torch.stack(
                [q.mean((2, 3)) for half in _halves(third, 2) for q in _halves(half, 3)], 2
            ),
            torch.cat([stage.amax((2, 3)) for stage in (third, second, first)], 1),
        )

    @classmethod
    def together(cls, parts: Sequence["Pooled"]) -> "Pooled":
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def each(self) -> list["Pooled"]:
        return list(map(Pooled, *(part.split(1) for part in self)))

    def vector(self) -> Tensor:
        """Of one image, from its overview and then any tiles, which count as much again."""
        last, means, quadrants = self.last[0], self.means[0], self.quadrants[0]
        if len(self.last) > 1:
            last, means = (last + self.last[1:].mean(0)) / 2, (means + self.means[1:].mean(0)) / 2
            quadrants = (quadrants + self.quadrants[1:].mean((0, 2))[:, None]) / 2
        earlier = torch.cat([means, quadrants.flatten(), self.peaks.amax(0)])
        # Their roots have shorter tails. The last map's mean stays as it is, for Grad-CAM.
        return torch.cat([last, earlier / (earlier.abs() + 1e-4).sqrt()])


def batches_of_one_shape(
    images: Sequence[Sequence[np.ndarray]], most: int
) -> Iterator[tuple[list[tuple[int, int]], np.ndarray]]:
    """Images' pictures in stacks, each after the numbers of its images and their pictures."""
    places = defaultdict(list)
    for image, pictures in enumerate(images):
        for number, picture in enumerate(pictures):
            places[picture.shape].append((image, number))
    for alike in places.values():
        for start in range(0, len(alike), most):
            some = alike[start : start + most]
            yield some, np.stack([images[image][number] for image, number in some])


def _halves(maps: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """They share the middle row of an odd number."""
    size = maps.shape[axis]
    half = (size + 1) // 2
    return maps.narrow(axis, 0, half), maps.narrow(axis, size - half, half)


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # The loaders raise every kind on a damaged file.
        raise DubitoError(DAMAGED) from error


@dataclass(frozen=True, kw_only=True)
class BackboneWeights:
    config: dict[str, Any]
    state: dict[str, Tensor]
    mean: Tensor
    spread: Tensor
    """These two are (3, 1, 1), of pixels in 0..255."""
    tuned: Mapping[str, Tensor]
    """Those of `Backbone.later_half`, if they have been changed."""

    @classmethod
    def read(cls, files: Files, tuned: Mapping[str, Tensor]) -> "BackboneWeights":
        def read(name: str) -> bytes:
            return (files / name).read_bytes() if isinstance(files, Path) else files[name]

        with _damage_explained():
            levels = json.loads(read("preprocessor_config.json"))
            return cls(
                config=dict(json.loads(read("config.json"))),
                state=safetensors.torch.load(read("model.safetensors")),
                mean=255 * torch.tensor(levels["image_mean"]).view(3, 1, 1),
                spread=255 * torch.tensor(levels["image_std"]).view(3, 1, 1),
                tuned=tuned,
            )


class Backbone(nn.Module):
    """It stays in evaluation mode, so batch norm keeps its pretrained statistics."""

    mean: Tensor
    spread: Tensor

    def __init__(self, source: BackboneWeights) -> None:
        super().__init__()
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.register_buffer("mean", source.mean)
        self.register_buffer("spread", source.spread)
        with _damage_explained():
            config = transformers.AutoConfig.for_model(**source.config)
            self.network, loaded = transformers.MODEL_MAPPING[type(config)].from_pretrained(
                None,
                config=config,
                state_dict=source.state,
                use_kernels=False,  # They would be downloaded, unasked.
                dtype=torch.float32,
                output_loading_info=True,
            )
            if any("num_batches" not in name for name in loaded["missing_keys"]):
                raise ValueError("Some of its weights would be random.")
        self.load_state_dict(source.tuned, strict=False)
        self._patch: int | None = None
        if self.network.config.model_type == "dinov2":
            self._patch = self.network.config.patch_size
        self.eval().requires_grad_(False)

    def forward(self, pictures: np.ndarray) -> list[Tensor]:
        """RGB in 0..255 (N, rows, columns, 3) to four maps (N, channels, h, w), early to late."""
        pixels = torch.from_numpy(pictures).to(self.mean.device).permute(0, 3, 1, 2)
        pixels = (pixels - self.mean) / self.spread
        if self._patch is None:
            return list(self.network(pixels, output_hidden_states=True).hidden_states[-STAGES:])
        grid = [round(side / self._patch) for side in pixels.shape[2:]]
        pixels = functional.interpolate(pixels, [n * self._patch for n in grid], mode="bilinear")
        found = self.network(pixels, output_hidden_states=True)
        depth = len(found.hidden_states) - 1
        layers = [found.hidden_states[depth * k // STAGES] for k in range(1, STAGES)]
        return [
            tokens[:, -grid[0] * grid[1] :].transpose(1, 2).unflatten(2, grid)
            for tokens in (*layers, found.last_hidden_state)
        ]

    def maps(self, pictures: np.ndarray) -> Steps[list[Tensor]]:
        """A processor takes them a few at a time, to keep each step short."""
        at_once, parts = _AT_ONCE_ON_A_PROCESSOR if self.mean.is_cpu else len(pictures), []
        for start in range(0, len(pictures), at_once):
            parts.append(self(pictures[start : start + at_once]))
            yield
        return list(map(torch.cat, zip(*parts, strict=True)))

    def later_half(self) -> dict[str, nn.Parameter]:
        """The weights that fine-tuning changes."""
        named = list(self.named_parameters())
        return dict(named[len(named) // 2 :])
