"""What gives away an object that is doubtful, merged or split. All of it can be traced."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

FEATURES = 16
_USUAL_AREA = 150


class ObjectFeatures(NamedTuple):
    each: Tensor
    """(objects, FEATURES)."""
    left_over: Tensor
    """The probability that lies away from every object, in objects of the mean size."""


def object_features(labels: Tensor, foreground: Tensor, boundary: Tensor) -> ObjectFeatures:
    """Of three rasters: objects numbered from 1 with no gap, and the network's two outputs."""
    inside, framed = labels > 0, functional.pad(labels.int(), (1, 1, 1, 1), value=-1)
    middle = framed[1:-1, 1:-1]
    differs = (framed[:-2, 1:-1] != middle) | (framed[2:, 1:-1] != middle)
    differs = differs | (framed[1:-1, :-2] != middle) | (framed[1:-1, 2:] != middle)
    zeros = 0 * torch.arange(labels.max() + 1).float()  # type: ignore[call-overload]
    pixels, edge = (_ObjectPixels(labels, where, zeros) for where in (inside, inside & differs))
    total, mean, area = pixels.total, pixels.mean, pixels.area
    sure, height = pixels.of(foreground), pixels.of(boundary)
    beside = edge.beside(framed)
    is_open, is_cut = (beside == 0).float(), (beside < 0).float().amax(0)
    is_contact = ((beside > 0) & (beside != edge.owners)).float().amax(0)
    is_rim = torch.maximum(is_open.amax(0), is_contact)
    rim, outside = edge.total(is_rim) + 1, edge.beside(functional.pad(foreground, (1, 1, 1, 1)))
    spilled = edge.total((outside * is_open).sum(0))
    # A parting where the boundary is low may be a split, and a core far from the middle a merge.
    weak_parting, core = is_contact * (1 - edge.of(boundary)), (1 - height).square()
    radius, ellipse_area, elongation = pixels.ellipses()
    is_middle = (radius < 0.6).float()
    each = [
        area.log(),
        _log(mean(1 - sure)),
        _log(total((1 - sure) * is_middle) / (total(is_middle) + 1), 0.001),
        edge.total(edge.of(foreground) * is_rim) / rim,
        _log(spilled / area),
        _log(spilled / (edge.total(is_open.sum(0)) + 1)),
        _log(1 - pixels.most(1 - height), 0.03),
        mean(height),
        edge.total(is_contact) / rim,
        _log(edge.total(weak_parting) / rim),
        edge.most(weak_parting),
        _log((1 - area / ellipse_area).clamp_min(0)),
        elongation.log(),
        total(core * radius.square()) / (total(core) + 0.001),
        _log(mean((height - radius.clamp_max(1)).square()), 0.001),
        edge.total(is_cut) / area.sqrt(),
    ]
    usual_area = (area[1:].sum() + _USUAL_AREA) / area.shape[0]
    left_over = (foreground * ~_widened(_widened(inside))).sum() / usual_area
    return ObjectFeatures(torch.stack(each, 1)[1:], left_over)


class _ObjectPixels:
    """Some pixels of all objects in a row. One more comes first, so that the row is never empty."""

    def __init__(self, labels: Tensor, where: Tensor, zeros: Tensor) -> None:
        """There is one of the `zeros` for each number."""
        self._y, self._x = functional.pad(where.nonzero(), (0, 0, 1, 0)).unbind(1)
        self._places, self._zeros = self._y * labels.shape[1] + self._x, zeros
        self.owners = functional.pad(self.of(labels)[1:], (1, 0))
        self.area = self.total(torch.ones_like(self.owners, dtype=torch.float32))

    def of(self, raster: Tensor) -> Tensor:
        return raster.flatten().index_select(0, self._places)

    def beside(self, framed: Tensor) -> Tensor:
        """(4, pixels): at each one's sides, a raster that has a frame of one pixel."""
        width, flat = framed.shape[1], framed.flatten()
        places = self._y * width + self._x
        steps = 1, width, width + 2, 2 * width + 1
        return torch.stack([flat.index_select(0, places + step) for step in steps])

    def owned(self, values: Tensor) -> Tensor:
        """For each pixel, its object's value."""
        return values.index_select(0, self.owners)

    def total(self, values: Tensor) -> Tensor:
        return self._zeros.scatter_add(0, self.owners, values)

    def mean(self, values: Tensor) -> Tensor:
        return self.total(values) / self.area

    def most(self, values: Tensor) -> Tensor:
        return self._zeros.scatter_reduce(0, self.owners, values, "amax")

    def ellipses(self) -> tuple[Tensor, Tensor, Tensor]:
        """Of the ellipse with each object's moments: each pixel's radius, which is 1 on its
        outline, and its area and elongation."""
        owned, y, x = self.owned, self._y.float(), self._x.float()
        y, x = y - owned(self.mean(y)), x - owned(self.mean(x))
        yy, xx, xy = self.mean(y * y) + 1 / 12, self.mean(x * x) + 1 / 12, self.mean(x * y)
        determinant = (yy * xx - xy * xy).clamp_min(0.001)
        form = owned(xx) * y * y + owned(yy) * x * x - 2 * owned(xy) * x * y
        radius, size = (form / owned(determinant)).clamp_min(0).sqrt() / 2, determinant.sqrt()
        return radius, 4 * math.pi * size, (yy + xx) / (2 * size)


def _widened(inside: Tensor) -> Tensor:
    framed = functional.pad(inside, (1, 1, 1, 1))
    down = framed[:-2] | framed[1:-1] | framed[2:]
    return down[:, :-2] | down[:, 1:-1] | down[:, 2:]


def _log(values: Tensor, floor: float = 0.01) -> Tensor:
    return (values + floor).log()
