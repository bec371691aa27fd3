"""Segmentation of any region of any image, tile by tile and without seams."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dubito.geometry import Rect
from dubito.models.brunet import BRUNet
from dubito.steps import Steps
from dubito.uncertainty.dhc import MaskEvidence
from dubito.uncertainty.passes import summarise


@dataclass(frozen=True)
class Segmentation:
    """Arrays have the region's shape. The variance maps are summed over classes."""

    mask: np.ndarray
    """int16 output indices; 0 is background."""
    maps: dict[str, np.ndarray]
    """float16 `entropy`, `aleatoric` and `epistemic`."""
    dhc: float
    class_shares: list[float]


@dataclass(frozen=True)
class TiledSegmenter:
    network: BRUNet
    passes: int
    seed: int
    tile: int

    def segment(
        self, read: Callable[[Rect], np.ndarray], image: Rect, region: Rect
    ) -> Steps[Segmentation]:
        """Segment `region` of an image, of which `read` gives normalised (H, W, channels) parts.

        Each tile is read with all the surroundings that can reach it, on the grid of the
        network's pooling, so the result is that of one run over the whole image.
        """
        architecture = self.network.architecture
        evidence = MaskEvidence(architecture.classes, self.passes * architecture.networks)
        mask = np.empty(region.shape, np.int16)
        maps = {
            name: np.empty(region.shape, np.float16)
            for name in ("entropy", "aleatoric", "epistemic")
        }
        for tile in region.split(self.tile):
            window = tile.grown(architecture.reach).clipped(image).aligned(architecture.stride)
            pixels = read(window.clipped(image))
            overhang = [
                (0, want - have) for want, have in zip(window.shape, pixels.shape[:2], strict=True)
            ]
            pixels = np.pad(pixels, [*overhang, (0, 0)], mode="edge")
            place = tile.within(region).slices
            mask[place], tile_maps = self._run(pixels, tile.within(window), evidence)
            for name, values in tile_maps.items():
                maps[name][place] = values
            yield
        return Segmentation(mask, maps, evidence.dhc(), evidence.class_shares())

    @torch.inference_mode()
    def _run(
        self, pixels: np.ndarray, keep: Rect, evidence: MaskEvidence
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        device = next(self.network.parameters()).device
        tensor = torch.from_numpy(pixels).to(device).permute(2, 0, 1)
        pass_masks: list[Tensor] = []

        def passes() -> Iterator[Tensor]:
            for probabilities in self.network.sample(tensor, keep.slices, self.passes, self.seed):
                pass_masks.append(_likeliest(probabilities))
                yield probabilities

        summary = summarise(passes())
        mask = _likeliest(summary.mean)
        evidence.add(summary.mean, mask, pass_masks)
        maps = {
            "entropy": summary.entropy,
            "aleatoric": summary.aleatoric.sum(0),
            "epistemic": summary.epistemic.sum(0),
        }
        return mask.cpu().numpy(), {name: map_.half().cpu().numpy() for name, map_ in maps.items()}


def _likeliest(probabilities: Tensor) -> Tensor:
    # Several times faster on the CPU than argmax over the first axis.
    return probabilities.max(0).indices.short()
