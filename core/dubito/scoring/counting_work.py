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

Counts = list[FieldDetections]


@dataclass(frozen=True)
class SentBlock:
    """Only this much of some neighbouring fields leaves the process that has the study."""

    number: int
    file: ImageFile
    frame: int
    downsample: float
    jobs: list[FieldJob]

    @property
    def path(self) -> Path:
        return self.file.path


@dataclass(frozen=True)
class CountingWork:
    version_id: int
    config: SegmenterConfig
    weights: bytes

    @contextmanager
    def loaded(self) -> Iterator[Callable[[Iterable[SentBlock], Beat], list[Counts | Failure]]]:
        from dubito.learning.tasks.segment.model import SegmentModel
        from dubito.models.segmentation.lookahead import Lookahead
        from dubito.models.workload import DeviceBudget
        from dubito.scoring.detection import detect_field

        subject, images = f"The file of model version {self.version_id}", OpenImages()
        model = SegmentModel.loaded(self.config, self.weights, subject, DeviceBudget(own_device()))

        def count(block: SentBlock, beat: Beat) -> Counts | Failure:
            counts, lookahead = Counts(), Lookahead()
            try:
                image = ScaledImage(images.get(block.file), block.frame, block.downsample)
                for number, job in enumerate(block.jobs):
                    upcoming = [other.region for other in block.jobs[number + 1 :]]
                    counts.append(finish(detect_field(job, image, model, lookahead, upcoming)))
                    beat()
            except UnreadableFileError as error:
                return Failure.of(block, str(error))
            return counts

        yield lambda blocks, beat: [count(block, beat) for block in blocks]
