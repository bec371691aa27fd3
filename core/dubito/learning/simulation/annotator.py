"""A simulated annotator, who answers the Label queue from labels that a study already has."""

import numpy as np

from dubito.editing.raster import UNPAINTED
from dubito.errors import UnreadableFileError
from dubito.learning.task import Model, Task
from dubito.learning.tasks.segment.prediction import MaskPrediction
from dubito.metrics.mask_counts import compare_masks
from dubito.quantify.objects import number_objects
from dubito.steps import finish
from dubito.study.labels.labels import CurrentLabel
from dubito.study.records import Item, LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason


class SimulatedAnnotator:
    def __init__(self, source: Study, task: Task) -> None:
        self._source = source
        self._task = task

    def answer(
        self, item: Item, label: CurrentLabel, model: Model | None
    ) -> tuple[LabelSubmission, float]:
        """The answer and its cost in gestures, of which one submits it."""
        how = "simulated annotator", Origin.DRAWN, item.query or SelectionReason.REVIEW
        if label.findings:
            return LabelSubmission(label.findings, *how), 1
        shown = None if model is None or item.is_blind else self._prediction(item, model)
        raster = self.drawn(item, self._source.labels.raster(label.revision_id), shown)
        objects = self._source.labels.objects(label.revision_id)
        objects = None if objects is None else objects * (raster != UNPAINTED)
        share = (item.crop or item.level0).area / item.level0.area
        gestures = 1 + share * objects_to_mend(shown, raster, objects)
        return LabelSubmission(raster, *how, objects=objects), gestures

    def drawn(self, item: Item, raster: np.ndarray, shown: MaskPrediction | None) -> np.ndarray:
        """As much of the true label as this annotator gives, which is all."""
        return raster

    def _prediction(self, item: Item, model: Model) -> MaskPrediction | None:
        (found,) = finish(self._task.predict_first(model, [item], in_full=True))
        return None if isinstance(found, UnreadableFileError) else found


def objects_to_mend(
    shown: MaskPrediction | None, raster: np.ndarray, objects: np.ndarray | None
) -> float:
    """Those to draw, redraw or delete. An outline that is drawn replaces the wrong one under it."""
    if shown is None:
        ids = number_objects(raster, objects)
        return len(np.unique(ids[ids > 0]))
    counts = compare_masks(shown.mask, shown.objects, raster, objects).objects
    return float(max(counts.true, counts.predicted) - counts.matched[0])
