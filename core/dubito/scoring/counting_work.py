"""Counting fields, as work that can be sent to a worker, which never opens the study."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dubito.cluster.hardware import own_device
from dubito.cluster.work import Beat, Failure
from dubito.errors import UnreadableFileError
from dubito.images.identity import ImageFile, OpenImages
from dubito.images.scaled import ScaledImage
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.quantify.fields import FieldDetections
from dubito.scoring.field_job import FieldJob
from dubito.steps import finish


@dataclass(frozen=True)
class SentField:
    """Only this much of a field leaves the process that has the study."""

    number: int
    file: ImageFile
    frame: int
    downsample: float
    job: FieldJob

    @property
    def path(self) -> Path:
        return self.file.path


@dataclass(frozen=True)
class CountingWork:
    name: str
    version_id: int
    config: SegmenterConfig
    weights: bytes

    @contextmanager
    def loaded(
        self,
    ) -> Iterator[Callable[[Iterable[SentField], Beat], list[FieldDetections | Failure]]]:
        from dubito.learning.tasks.segment.model import SegmentModel
        from dubito.models.workload import DeviceBudget
        from dubito.scoring.detection import detect_field

        subject, images = f"The file of model version {self.version_id}", OpenImages()
        model = SegmentModel.loaded(self.config, self.weights, subject, DeviceBudget(own_device()))

        def count(field: SentField) -> FieldDetections | Failure:
            try:
                image = ScaledImage(images.get(field.file), field.frame, field.downsample)
                return finish(detect_field(field.job, image, model))
            except UnreadableFileError as error:
                return Failure.of(field, str(error))

        yield lambda fields, beat: [count(field) for field in fields]
