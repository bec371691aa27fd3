"""A U-Net as a series of levels, which a processor can run patch by patch."""

import numpy as np
import torch
from torch import Tensor, nn

from dubito.geometry import Rect
from dubito.steps import Steps

_PATCH = 128
"""The side of a patch, in pixels of its level. Its tensors then stay in a processor's cache."""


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

        skips = [pixels]
        for level, part in enumerate(encoded):
            skips.append((yield from self._encoded(level, skips[-1], part, whole[level])))
        features = skips.pop()
        for level in reversed(range(self.levels - 1)):
            features = yield from self._decoded(level, features, skips.pop(), wanted[level])
        return features[needed.slices]

    def _decoder_input(self, level: int, part: Rect, whole: Rect) -> Rect:
        return part.grown(self.halos(level)[1]).aligned(2).clipped(whole)

    def _encoded(self, level: int, finer: Tensor, part: Rect, whole: Rect) -> Steps[Tensor]:
        """It spans the `whole` level, but holds values only in `part`."""
        result = None
        for patch in part.split(_PATCH):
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
        """With no halo, no patch reads another's skip, so the result takes the skip's place."""
        result = _empty(skip.shape) if self.halos(level)[1] else skip
        for halved in part.aligned(2).reduced(2).split(_PATCH // 2):
            patch = halved.enlarged(2).clipped(part)
            seen = self._decoder_input(level, patch, Rect.of_shape(skip.shape))
            with torch.inference_mode():
                values = self.decode(level, _planes(coarser, seen.reduced(2)), _planes(skip, seen))
                result[patch.slices] = _pixels(values, patch.within(seen))
            yield
        return result


def _empty(shape: tuple[int, ...]) -> Tensor:
    """NumPy asks the system for large pages, which are many times quicker to touch."""
    return torch.from_numpy(np.empty(shape, np.float32))


def _planes(pixels: Tensor, part: Rect) -> Tensor:
    return pixels[None, *part.slices].contiguous().permute(0, 3, 1, 2)


def _pixels(planes: Tensor, part: Rect) -> Tensor:
    return planes[0].permute(1, 2, 0)[part.slices]
