"""What every annotation format comes down to."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

import numpy as np
import shapely
from shapely import Geometry, affinity

from dubito.errors import UnreadableFileError
from dubito.exchange.provenance import Provenance, Record
from dubito.outlines import repaired

UNCLASSIFIED = "(none)"
_FARTHEST = 1e8


class ShapeKind(Enum):
    OUTLINE = auto()
    DETECTION = auto()
    """A program found it, as it does cells."""
    BOX = auto()
    """Something lies in it, but nobody has said where."""
    CORE = auto()
    """A place on a tissue microarray."""


@dataclass(frozen=True)
class Shape:
    geometry: Geometry
    """Valid, in level-0 pixels. Points and lines have no area, and label nothing."""
    class_name: str | None
    layer: str = UNCLASSIFIED
    """What to call it if it has no class."""
    frame: int = 0
    plane: tuple[int, int] | None = None
    """Depth and time, where the file gives those in place of a frame."""

    title: str | None = None
    """Its own name."""
    kind: ShapeKind = ShapeKind.OUTLINE
    nucleus: Geometry | None = None
    """Of a cell."""
    is_missing: bool = False
    """Of a core."""
    provenance: Provenance | None = None

    @property
    def name(self) -> str:
        return self.class_name or self.layer


@dataclass(frozen=True)
class ImageAnnotations:
    """The shapes that one file has for one image."""

    shapes: list[Shape]
    image_name: str | None = None
    """As the file writes it. Without one, the file's own name finds the image."""
    size: tuple[int, int] | None = None
    """The width and height that the file expects."""
    exhaustive: bool = False
    """Whether the format promises that every object is marked."""
    records: Sequence[Record] = ()
    """If Dubito wrote it: where it is labelled, and by whom."""
    frame: int = 0
    """Of a format that lists each frame as an image."""
    provenance: Provenance | None = None
    """Of where it has no shapes."""


@dataclass(frozen=True)
class AnnotationFile:
    path: Path
    kind: str
    per_image: list[ImageAnnotations] = field(default_factory=list)

    @property
    def shapes(self) -> list[Shape]:
        return [shape for marks in self.per_image for shape in marks.shapes]


def name_or_none(written: object) -> str | None:
    whole = str(written).encode(errors="replace").decode()  # JSON can hold half a character.
    tidy = " ".join(unicodedata.normalize("NFC", whole).split())
    return None if written is None else tidy or None


def points(written: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
    """As (n, 2) floats."""
    array = np.array(written, float)[:, :2] if len(written) else np.empty((0, 2))
    if not (np.abs(array) < _FARTHEST).all():
        raise UnreadableFileError(
            "It holds a coordinate that is not a number, or is far too large."
        )
    return array


def polygon(outline: np.ndarray, holes: Sequence[np.ndarray] = ()) -> Geometry:
    """Repaired if it crosses itself. With too few points it is empty."""
    if len(outline) < 3:
        return shapely.Polygon()
    return repaired(shapely.Polygon(outline, [hole for hole in holes if len(hole) >= 3]))


def box(corners: np.ndarray) -> Geometry:
    return repaired(shapely.box(*corners.min(0), *corners.max(0)))


def ellipse(corners: np.ndarray) -> Geometry:
    """The one that fills the box around `corners`."""
    low, high = corners.min(0), corners.max(0)
    circle = shapely.Point(0, 0).buffer(1, quad_segs=128)
    stretch = np.sqrt(np.pi / circle.area) * (high - low) / 2
    return repaired(
        affinity.affine_transform(circle, [stretch[0], 0, 0, stretch[1], *(low + high) / 2])
    )
