"""How unlike every labelled patch each part of an image is.

A network is as sure of tissue that it has never seen as of any other, and its dropped weights do
not show it. So the passes also spread by the distance to the nearest labelled patch, as those of
a Gaussian process would. The descriptor needs no network, and so never goes stale.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

CELL = 16
"""Each square of this side is described by the patch of cells around it."""
_OCTAVES = 4
_PATCH_CELLS = 9
REACH = CELL * (_PATCH_CELLS // 2 + 1)
MAX_PATCHES = 4096
_UNITS = 0.15, 0.05, 0.1, 0.1, 0.15, 0.25, 0.3, 0.4, 0.13, 0.24, 0.22, 0.27
"""How much each number of a descriptor varies within one slide of NuInsSeg."""
_GREY_AND_HUES = (1 / 3, 1 / 3, 1 / 3), (0.5, 0, -0.5), (-0.5, 1, -0.5)
_SAME_BELOW, _USUAL_DISTANCE = 0.5, 2
"""Squared. The second is usual between an image and the labels of its own slide."""
_ONE_CELL_IN = 7
_MAX_OF_A_LABEL = 256
_SPREAD_AT_A_UNIT = 0.45
_MAX_SPREAD = 8
_GLASS, _TISSUE = 0.03, 0.1
"""Standard deviations of the normalised grey within a cell."""


@dataclass(frozen=True)
class PatchBank:
    points: Tensor
    """(patches, 13): the descriptor of each patch that a model has learned from, and its width.

    Squared distances from a patch count in its widths. That is 1 unless it stands for others too.
    """

    @classmethod
    def empty(cls) -> "PatchBank":
        return cls(torch.empty(0, len(_UNITS) + 1))

    @classmethod
    def of(cls, stored: Tensor) -> "PatchBank":
        """Raises a RuntimeError for a tensor of another shape."""
        return cls(stored.float().view(len(stored), len(_UNITS) + 1)[:MAX_PATCHES])

    def __len__(self) -> int:
        return len(self.points)

    def extended(self, pixels: np.ndarray, labelled: np.ndarray) -> "PatchBank":
        """With the labelled parts of normalised (rows, columns, channels) pixels."""
        overhang = [(0, -side % CELL) for side in labelled.shape]
        planes = torch.from_numpy(np.pad(pixels, [*overhang, (0, 0)], mode="edge"))
        marked = torch.from_numpy(np.pad(labelled, overhang))[None].float()
        cells = functional.max_pool2d(marked, CELL).flatten().nonzero()[:, 0]
        cells = cells[:: max(_ONE_CELL_IN, len(cells) // _MAX_OF_A_LABEL)]
        new = _describe(planes)[0].flatten(0, 1)[cells]
        if self:
            new = new[_nearest_squared(new, self.points) > _SAME_BELOW]
        bank = PatchBank(torch.cat([self.points, functional.pad(new, (0, 1), value=1)]))
        return bank.thinned(MAX_PATCHES * 3 // 4) if len(bank) > MAX_PATCHES else bank

    def thinned(self, count: int) -> "PatchBank":
        """So many patches, each the farthest from those before it, and wide enough for the rest."""
        if len(self) <= count:
            return self
        places, widths = self.points[:, :-1].numpy(), self.points[:, -1].numpy()
        nearest, squares = np.full(len(self), np.inf), (places**2).sum(1)
        kept, owners = [0], np.zeros(len(self), int)
        for number in range(count):
            apart = squares + squares[kept[-1]] - 2 * places @ places[kept[-1]]
            owners[apart < nearest], nearest = number, np.minimum(nearest, apart)
            kept.append(int(nearest.argmax()))
        points = self.points[kept[:-1]]
        np.maximum.at(points[:, -1].numpy(), owners, np.maximum(widths, nearest / _USUAL_DISTANCE))
        return PatchBank(points)

    def spread(self, pixels: Tensor, cells_at_once: int | None = None) -> Tensor:
        """For each cell, the standard deviation that its novelty adds to the passes' logits.

        `pixels` is (rows, columns, channels), in whole cells. Glass needs no label, and gets none.
        """
        descriptors, contrast = _describe(pixels)
        cells, points = descriptors.flatten(0, 1), self.points.to(pixels.device)
        parts = cells.split(cells_at_once) if cells_at_once else [cells]
        apart = torch.cat([_nearest_squared(part, points) for part in parts])
        is_tissue = ((contrast - _GLASS) / (_TISSUE - _GLASS)).clamp(0, 1)
        return (_SPREAD_AT_A_UNIT * apart.view_as(contrast)).clamp(0, _MAX_SPREAD) * is_tissue


def _nearest_squared(queries: Tensor, points: Tensor) -> Tensor:
    """The squares are multiplied out, so that all pairs take one matrix product."""
    places, widths = points[:, :-1], points[:, -1:]
    ours = functional.pad(torch.cat([queries, queries.square().sum(1, True)], 1), (0, 1), value=1)
    theirs = torch.cat([-2 * places, torch.ones_like(widths), places.square().sum(1, True)], 1)
    return (ours @ (theirs / widths).T).amin(1)


def _describe(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's descriptor, as (rows, columns, 12), and the contrast within the cell itself.

    It holds the patch's grey and two hues, its detail at five sizes, how each hue goes with the
    grey, and how much it varies apart from that.
    """
    rgb, mixes = pixels[..., :3], pixels.new_tensor(_GREY_AND_HUES)
    (rows, columns, _), fours = rgb.shape, (rgb[::2] + rgb[1::2]).reshape(-1, 6)
    halved = (mixes.repeat(1, 2) / 4 @ fours.T).view(1, 3, rows // 2, columns // 2)
    greys = [(mixes[:1] @ rgb.reshape(-1, 3).T).view(1, 1, rows, columns), halved[:, :1]]
    for _ in range(_OCTAVES - 1):
        greys.append(functional.avg_pool2d(greys[-1], 2))
    powers = [_pooled(grey.square(), CELL >> k) for k, grey in enumerate(greys)]
    mean, square, product = (
        _over_patch(_pooled(values, CELL // 2))
        for values in (halved, halved.square(), halved * halved[:, :1])
    )
    steps = pairwise([*map(_over_patch, powers), mean[:, :1].square()])
    detail = torch.cat([finer - coarser for finer, coarser in steps], 1)
    variance, covariance = square - mean.square(), (product - mean * mean[:, :1])[:, 1:]
    slope = covariance / (variance[:, :1] + 1e-3)
    residual = variance[:, 1:] - slope * covariance
    described = torch.cat([mean, _log_deviation(detail), slope, _log_deviation(residual)], 1)
    contrast = (powers[0] - powers[-1]).clamp_min(0).sqrt()
    return described[0].permute(1, 2, 0) / pixels.new_tensor(_UNITS), contrast[0, 0]


def _pooled(planes: Tensor, side: int) -> Tensor:
    """Summing whole rows first is several times quicker than pooling in one step."""
    rows = planes.reshape(1, planes.shape[1], -1, side, planes.shape[3]).sum(3)
    return functional.avg_pool2d(rows, (1, side)) / side


def _over_patch(cells: Tensor) -> Tensor:
    return functional.avg_pool2d(cells, _PATCH_CELLS, 1, _PATCH_CELLS // 2, count_include_pad=False)


def _log_deviation(variance: Tensor) -> Tensor:
    return (variance.clamp_min(0) + 1e-4).log() / 2
