"""A U-Net as a series of levels, which a processor can run patch by patch."""

from collections import deque

import numpy as np
import torch
from torch import Tensor, nn

from dubito.geometry import Rect
from dubito.models.segmentation.quick_layers import as_pixels, as_planes
from dubito.steps import Steps

_PATCH = 68
"""The side of a patch, in pixels of its level. Its tensors then stay in a processor's cache."""
_QUICKENED_FROM = 200**2
"""Pixels. For fewer, making the quick layers ready would take longer than they save."""


class UNet(nn.Module):
    """Level 0 has the size of the image, and each next one half of that. Tensors are NCHW."""

    levels: int

    def encode(self, level: int, finer: Tensor) -> Tensor:
        """From the pixels at level 0, and otherwise from the level before."""
        raise NotImplementedError

    def decode(self, level: int, coarser: Tensor, skip: Tensor) -> Tensor:
        raise NotImplementedError

    def halos(self, level: int) -> tuple[int, int]:
        """How far `encode` and `decode` look to each side, in pixels of that level."""
        raise NotImplementedError

    def quickened(self) -> "UNet":
        """The same function of today's weights, for a processor to predict single images with."""
        return self

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for level in range(self.levels):
            skips.append(features := self.encode(level, features))
        skips.pop()
        while skips:
            features = self.decode(len(skips) - 1, features, skips.pop())
        return features

    def patchwise(self, pixels: Tensor, needed: Rect) -> Steps[Tensor]:
        """The `needed` part of what `forward` gives, with both as (rows, columns, channels).

        Each level works out only what can reach that part, and nothing is worked out twice but
        a patch's halo. So a large tile costs less for each pixel, and no step is long.
        """
        whole = [Rect.of_shape(pixels.shape).reduced(2**k) for k in range(self.levels)]
        wanted, read = [needed.aligned(2)], []
        for level in range(self.levels - 1):
            read.append(self._decoder_input(level, wanted[level], whole[level]))
            wanted.append(read[level].reduced(2))
        encoded = [wanted[-1]]
        for level in reversed(range(self.levels - 1)):
            below = encoded[0].grown(self.halos(level + 1)[0]).enlarged(2)
            encoded.insert(0, below.joined(read[level]).clipped(whole[level]))

        with torch.inference_mode():
            net = self.quickened() if whole[0].area >= _QUICKENED_FROM else self
        skips = [pixels]
        for level, part in enumerate(encoded):
            skips.append((yield from net._encoded(level, skips[-1], part, whole[level])))
        features = skips.pop()
        for level in reversed(range(self.levels - 1)):
            features = yield from net._decoded(level, features, skips.pop(), wanted[level])
        return features[needed.slices]

    def _decoder_input(self, level: int, part: Rect, whole: Rect) -> Rect:
        return part.grown(self.halos(level)[1]).aligned(2).clipped(whole)

    def _encoded(self, level: int, finer: Tensor, part: Rect, whole: Rect) -> Steps[Tensor]:
        """It spans the `whole` level, but holds values only in `part`."""
        result = None
        for patch in part.split(_patch_side(level)):
            seen = patch.grown(self.halos(level)[0]).clipped(whole)
            with torch.inference_mode():
                values = self.encode(level, _planes(finer, seen.enlarged(2) if level else seen))
                if result is None:
                    result = _empty((*whole.shape, values.shape[1]))
                result[patch.slices] = _pixels(values, patch.within(seen))
            yield
        assert result is not None
        return result

    def _decoded(self, level: int, coarser: Tensor, skip: Tensor, part: Rect) -> Steps[Tensor]:
        """It takes the skip's place, each patch as soon as no later one reads what is there."""
        waiting, has_halo = deque[tuple[Rect, Tensor]](), self.halos(level)[1] > 0
        for halved in part.aligned(2).reduced(2).split(_patch_side(level) // 2):
            patch = halved.enlarged(2).clipped(part)
            seen = self._decoder_input(level, patch, Rect.of_shape(skip.shape))
            with torch.inference_mode():
                values = self.decode(level, _planes(coarser, seen.reduced(2)), _planes(skip, seen))
                waiting.append((patch, _pixels(values, patch.within(seen))))
                is_last = (patch.right, patch.bottom) == (part.right, part.bottom)
                while waiting and (is_last or not has_halo or _is_passed(waiting[0][0], seen)):
                    done, values = waiting.popleft()
                    skip[done.slices] = values
            yield
        return skip


def _is_passed(patch: Rect, seen: Rect) -> bool:
    """Whether it lies above all that is read from here on, row by row."""
    return patch.bottom <= seen.y


def _patch_side(level: int) -> int:
    """Level 0 has the fewest channels."""
    return _PATCH if level else 2 * _PATCH


def _empty(shape: tuple[int, ...]) -> Tensor:
    """NumPy asks the system for large pages, which are many times quicker to touch."""
    return torch.from_numpy(np.empty(shape, np.float32))


def _planes(pixels: Tensor, part: Rect) -> Tensor:
    return as_planes(pixels[part.slices])


def _pixels(planes: Tensor, part: Rect) -> Tensor:
    return as_pixels(planes)[part.slices]
