"""A pretrained network, and its maps pooled into one vector for each image."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from dubito.errors import DubitoError

_STAGES = 4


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

    def vector(self) -> Tensor:
        """Of one image, from its overview and then any tiles, which count as much again."""
        last, means, quadrants = self.last[0], self.means[0], self.quadrants[0]
        if len(self.last) > 1:
            last, means = (last + self.last[1:].mean(0)) / 2, (means + self.means[1:].mean(0)) / 2
            quadrants = (quadrants + self.quadrants[1:].mean((0, 2))[:, None]) / 2
        earlier = torch.cat([means, quadrants.flatten(), self.peaks.amax(0)])
        # Their roots have shorter tails. The last map's mean stays as it is, for Grad-CAM.
        return torch.cat([last, earlier / (earlier.abs() + 1e-4).sqrt()])


def _halves(maps: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """They share the middle row of an odd number."""
    size = maps.shape[axis]
    half = (size + 1) // 2
    return maps.narrow(axis, 0, half), maps.narrow(axis, size - half, half)


class Backbone(nn.Module):
    """It stays in evaluation mode, so batch norm keeps its pretrained statistics."""

    mean: Tensor
    spread: Tensor

    def __init__(self, files: Path | Mapping[str, bytes]) -> None:
        """From what transformers saves: a folder, or the contents of its files by name."""
        super().__init__()
        import transformers

        def read(name: str) -> bytes:
            return (files / name).read_bytes() if isinstance(files, Path) else files[name]

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            levels = json.loads(read("preprocessor_config.json"))
            for name, key in {"mean": "image_mean", "spread": "image_std"}.items():
                self.register_buffer(name, 255 * torch.tensor(levels[key]).view(3, 1, 1))
            config = transformers.AutoConfig.for_model(**json.loads(read("config.json")))
            self.network, loaded = transformers.MODEL_MAPPING[type(config)].from_pretrained(
                None,
                config=config,
                state_dict=safetensors.torch.load(read("model.safetensors")),
                use_kernels=False,  # They would be downloaded, unasked.
                dtype=torch.float32,
                output_loading_info=True,
            )
            if any("num_batches" not in name for name in loaded["missing_keys"]):
                raise ValueError("Some of its weights would be random.")
        except MemoryError:
            raise
        except Exception as error:  # The loader raises every kind on a damaged file.
            raise DubitoError(
                "The study’s pretrained network is missing or damaged. Choose it again."
            ) from error
        self._patch: int | None = None
        if self.network.config.model_type == "dinov2":
            self._patch = self.network.config.patch_size
        self.eval().requires_grad_(False)

    def forward(self, pictures: np.ndarray) -> list[Tensor]:
        """RGB in 0..255 (N, rows, columns, 3) to four maps (N, channels, h, w), early to late."""
        pixels = torch.from_numpy(pictures).to(self.mean.device).permute(0, 3, 1, 2)
        pixels = (pixels - self.mean) / self.spread
        if self._patch is None:
            return list(self.network(pixels, output_hidden_states=True).hidden_states[-_STAGES:])
        grid = [round(side / self._patch) for side in pixels.shape[2:]]
        pixels = functional.interpolate(pixels, [n * self._patch for n in grid], mode="bilinear")
        found = self.network(pixels, output_hidden_states=True)
        depth = len(found.hidden_states) - 1
        layers = [found.hidden_states[depth * k // _STAGES] for k in range(1, _STAGES)]
        return [
            tokens[:, -grid[0] * grid[1] :].transpose(1, 2).unflatten(2, grid)
            for tokens in (*layers, found.last_hidden_state)
        ]

    def later_half(self) -> dict[str, nn.Parameter]:
        """The weights that fine-tuning changes."""
        named = list(self.named_parameters())
        return dict(named[len(named) // 2 :])
