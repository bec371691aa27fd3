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
    pixels = _ObjectPixels(labels)
    total, mean, area = pixels.total, pixels.mean, pixels.area
    sure, height = pixels.of(foreground), pixels.of(boundary)
    beside = pixels.beside(labels, -1)
    is_open, is_cut = (beside == 0).float(), (beside < 0).float().amax(0)
    is_contact = ((beside > 0) & (beside != pixels.owners)).float().amax(0)
    is_rim = torch.maximum(is_open.amax(0), is_contact)
    rim, spilled = total(is_rim) + 1, total((pixels.beside(foreground, 0) * is_open).sum(0))
    # A parting where the boundary is low may be a split, and a core far from the middle a merge.
    weak_parting, core = is_contact * (1 - height), (1 - height).square()
    radius, ellipse_area, elongation = pixels.ellipses()
    is_middle = (radius < 0.6).float()
    each = [
        area.log(),
        _log(mean(1 - sure)),
        _log(total((1 - sure) * is_middle) / (total(is_middle) + 1), 0.001),
        total(sure * is_rim) / rim,
        _log(spilled / area),
        _log(spilled / (total(is_open.sum(0)) + 1)),
        _log(1 - pixels.most(1 - height), 0.03),
        mean(height),
        total(is_contact) / rim,
        _log(total(weak_parting) / rim),
        pixels.most(weak_parting),
        _log((1 - area / ellipse_area).clamp_min(0)),
        elongation.log(),
        total(core * radius.square()) / (total(core) + 0.001),
        _log(mean((height - radius.clamp_max(1)).square()), 0.001),
        total(is_cut) / area.sqrt(),
    ]
    usual_area = (area[1:].sum() + _USUAL_AREA) / area.shape[0]
    left_over = (foreground * ~_widened(_widened(labels > 0))).sum() / usual_area
    return ObjectFeatures(torch.stack(each, 1)[1:], left_over)


class _ObjectPixels:
    """The pixels of all objects in a row. One more comes first, so that the row is never empty."""

    def __init__(self, labels: Tensor) -> None:
        self._y, self._x = functional.pad((labels > 0).nonzero(), (0, 0, 1, 0)).unbind(1)
        self.owners = self.of(labels) * (torch.arange(self._y.shape[0]) > 0)
        self._zeros = 0 * torch.arange(labels.max() + 1).float()  # type: ignore[call-overload]
        self.area = self.total(torch.ones_like(self.owners).float())

    def of(self, raster: Tensor) -> Tensor:
        return raster[self._y, self._x]

    def beside(self, raster: Tensor, outside: int) -> Tensor:
        """(4, pixels): the raster at each one's sides."""
        down, across = torch.tensor([[0, 2, 1, 1], [1, 1, 0, 2]])[..., None]
        return functional.pad(raster, (1, 1, 1, 1), value=outside)[self._y + down, self._x + across]

    def total(self, values: Tensor) -> Tensor:
        return self._zeros.scatter_add(0, self.owners, values)

    def mean(self, values: Tensor) -> Tensor:
        return self.total(values) / self.area

    def most(self, values: Tensor) -> Tensor:
        return self._zeros.scatter_reduce(0, self.owners, values, "amax")

    def ellipses(self) -> tuple[Tensor, Tensor, Tensor]:
        """Of the ellipse with each object's moments: each pixel's radius, which is 1 on its
        outline, and its area and elongation."""
        owners, y, x = self.owners, self._y.float(), self._x.float()
        y, x = y - self.mean(y)[owners], x - self.mean(x)[owners]
        yy, xx, xy = self.mean(y * y) + 1 / 12, self.mean(x * x) + 1 / 12, self.mean(x * y)
        determinant = (yy * xx - xy * xy).clamp_min(0.001)
        form = xx[owners] * y * y + yy[owners] * x * x - 2 * xy[owners] * x * y
        radius, size = (form / determinant[owners]).clamp_min(0).sqrt() / 2, determinant.sqrt()
        return radius, 4 * math.pi * size, (yy + xx) / (2 * size)


def _widened(inside: Tensor) -> Tensor:
    framed = functional.pad(inside, (1, 1, 1, 1))
    down = framed[:-2] | framed[1:-1] | framed[2:]
    return down[:, :-2] | down[:, 1:-1] | down[:, 2:]


def _log(values: Tensor, floor: float = 0.01) -> Tensor:
    return (values + floor).log()
