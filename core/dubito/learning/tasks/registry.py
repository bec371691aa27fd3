"""The task that runs each kind of study."""

from typing import Any

from dubito.learning.task import Task
from dubito.study.study import Study


def task_for(study: Study, spare_cores: int = 0) -> Task[Any, Any]:
    """The study's task. This imports torch, so call it on the thread that will do the work."""
    from dubito.models.device import best_device

    if study.settings.whole_images:
        from dubito.learning.tasks.whole_image.task import WholeImageTask

        return WholeImageTask(study, best_device(spare_cores))
    from dubito.learning.tasks.segment.task import SegmentTask

    return SegmentTask(study, best_device(spare_cores))


def warm_up() -> None:
    """Do the slow imports that any task will need."""
    import torch

    # The first optimiser imports as much again as torch itself.
    torch.optim.AdamW([torch.zeros(1)])
