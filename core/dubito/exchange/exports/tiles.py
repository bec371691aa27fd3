"""What every export is made from: a label or a prediction for each item of an image."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dubito.editing.raster import resized
from dubito.exchange.provenance import Provenance, Record
from dubito.geometry import Rect
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.study.records import StoredImage, StudyClass
from dubito.study.vocabulary import Origin


@dataclass(frozen=True)
class ExportTile:
    """Its rasters span `level0`, in pixels of any one size."""

    frame: int
    level0: Rect
    class_ids: np.ndarray
    provenance: Provenance
    objects: np.ndarray | None = None
    """Ids that hold across the image, where they were imported or a model found them."""
    maps: dict[str, np.ndarray] = field(default_factory=dict)
    dhc: float | None = None
    item_id: int | None = None
    split: str | None = None
    unfamiliar: bool = False
    expected_quality: float | None = None

    @classmethod
    def predicted(
        cls, frame: int, level0: Rect, prediction: MaskPrediction, version_id: int | None
    ) -> "ExportTile":
        provenance = Provenance(Origin.PREDICTED, model_version=version_id)
        mask, objects, maps = prediction.mask, prediction.objects, prediction.maps
        score = prediction.score
        tile = cls(frame, level0, mask, provenance, objects, maps, score.dhc)
        return replace(tile, unfamiliar=score.unfamiliar, expected_quality=score.expected_quality)

    @property
    def record(self) -> Record:
        return Record(self.frame, self.level0, self.provenance)

    def written_as(self, checksum: str) -> "ExportTile":
        """What a table needs of it, without its rasters."""
        provenance = replace(self.provenance, checksum=checksum)
        return replace(self, provenance=provenance, class_ids=np.empty(0), objects=None, maps={})

    def paste(self, raster: np.ndarray, onto: np.ndarray) -> None:
        """Put one of its rasters in place on an array of the image's own size."""
        onto[self.level0.slices] = resized(raster, self.level0.shape)


class Writer(ABC):
    """One format. It is given the images one by one, and their tiles in order of frame."""

    def __init__(self, folder: Path, classes: Sequence[StudyClass]) -> None:
        self.folder = folder
        self.classes = classes

    @abstractmethod
    def names(self, stem: str) -> Sequence[str]:
        """The files and subfolders that writing an image touches."""

    @abstractmethod
    def write(
        self, image: StoredImage, stem: str, tiles: Iterable[ExportTile]
    ) -> Iterator[tuple[ExportTile, str]]:
        """Yields each tile with the file that it goes into, which is whole once this ends."""

    def finish(self) -> None:  # noqa: B027
        """After the last image."""
