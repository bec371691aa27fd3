"""Pixel rectangles. Pixel n covers n to n + 1."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil


@dataclass(frozen=True)
class Rect:
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def between(cls, left: int, top: int, right: int, bottom: int) -> "Rect":
        return cls(left, top, max(0, right - left), max(0, bottom - top))

    @classmethod
    def of_shape(cls, shape: tuple[int, ...]) -> "Rect":
        """The whole of an array whose first two axes are rows and columns."""
        return cls(0, 0, shape[1], shape[0])

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.bottom), slice(self.x, self.right)

    def grown(self, margin: int) -> "Rect":
        return Rect.between(
            self.x - margin, self.y - margin, self.right + margin, self.bottom + margin
        )

    def aligned(self, step: int) -> "Rect":
        """The smallest rectangle around this one with every edge on a multiple of `step`."""
        return Rect.between(
            self.x // step * step,
            self.y // step * step,
            ceil(self.right / step) * step,
            ceil(self.bottom / step) * step,
        )

    def clipped(self, bounds: "Rect") -> "Rect":
        return Rect.between(
            max(self.x, bounds.x),
            max(self.y, bounds.y),
            min(self.right, bounds.right),
            min(self.bottom, bounds.bottom),
        )

    def joined(self, other: "Rect") -> "Rect":
        """The smallest rectangle around both."""
        return Rect.between(
            min(self.x, other.x),
            min(self.y, other.y),
            max(self.right, other.right),
            max(self.bottom, other.bottom),
        )

    def reduced(self, downsample: float) -> "Rect":
        """In pixels that are `downsample` times as large, to the nearest, and at least one."""
        left, top = round(self.x / downsample), round(self.y / downsample)
        right, bottom = round(self.right / downsample), round(self.bottom / downsample)
        return Rect.between(left, top, max(right, left + 1), max(bottom, top + 1))

    def enlarged(self, downsample: float) -> "Rect":
        """The way back from `reduced`."""
        return self.reduced(1 / downsample)

    def within(self, outer: "Rect") -> "Rect":
        """The same rectangle, counted from the corner of `outer`."""
        return Rect(self.x - outer.x, self.y - outer.y, self.width, self.height)

    def in_raster(self, outer: "Rect", shape: tuple[int, ...]) -> "Rect":
        """In the pixels of an array of `shape` that spans `outer`, to the nearest."""
        left, right = (round((x - outer.x) * shape[1] / outer.width) for x in (self.x, self.right))
        top, bottom = (
            round((y - outer.y) * shape[0] / outer.height) for y in (self.y, self.bottom)
        )
        return Rect.between(left, top, right, bottom)

    def split(self, side: int) -> Iterator["Rect"]:
        """Cut into near-equal parts of at most `side` pixels each way, row by row."""
        for top, bottom in pairwise(_cuts(self.y, self.height, side)):
            for left, right in pairwise(_cuts(self.x, self.width, side)):
                yield Rect.between(left, top, right, bottom)

    def bands(self, area: int) -> list["Rect"]:
        """Cut into near-equal runs of whole rows, of about `area` pixels at most."""
        if not self.area:
            return []
        cuts = _cuts(self.y, self.height, max(1, area // self.width))
        return [Rect.between(self.x, top, self.right, bottom) for top, bottom in pairwise(cuts)]

    def without(self, inner: "Rect") -> list["Rect"]:
        """What is left around a rectangle that lies within this one."""
        if not inner.area:
            return [self]
        sides = (
            Rect.between(self.x, self.y, self.right, inner.y),
            Rect.between(self.x, inner.y, inner.x, inner.bottom),
            Rect.between(inner.right, inner.y, self.right, inner.bottom),
            Rect.between(self.x, inner.bottom, self.right, self.bottom),
        )
        return [side for side in sides if side.area]


def _cuts(start: int, length: int, side: int) -> list[int]:
    parts = max(1, ceil(length / side))
    return [start + length * k // parts for k in range(parts + 1)]
