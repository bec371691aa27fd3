"""The quick fit on a laptop, with a copy of the server's weights that stays in memory."""

import numpy as np

from dubito.editing.raster import BACKGROUND
from dubito.learning.tasks.segment.config import SegmenterConfig
from dubito.learning.tasks.segment.model import SegmentModel
from dubito.learning.tasks.segment.prediction import MaskPrediction, QuickFitModel
from dubito.learning.tasks.segment.quick_fit import prepare_preview
from dubito.models.device import best_device
from dubito.models.workload import DeviceBudget
from dubito.service.session import Session
from dubito.service.team.model import QuickFitBasis, graded_preview, quick_fit_basis
from dubito.steps import Steps
from dubito.study.records import Item


class RemoteQuickFits:
    """This imports torch, so make it on the thread that will do the work."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._workload = DeviceBudget(best_device(spare_cores=1))
        self._loaded: tuple[int | None, QuickFitBasis, SegmentModel | None] | None = None

    @property
    def version_id(self) -> int | None:
        return self._session.runner.active_id()

    def prepared(self, item: Item, version_id: int | None) -> Steps[QuickFitModel | None]:
        basis, model = self._of_version(version_id)
        channel = model.config.nuclear_channel if model else basis.nuclear_channel
        class_ids = [BACKGROUND, *(study_class.id for study_class in self._session.classes)]
        image = self._session.image_of(item)
        return (yield from prepare_preview(model, image, item.working, class_ids, channel))

    def graded(
        self, item: Item, version_id: int | None, found: MaskPrediction, strokes: np.ndarray
    ) -> MaskPrediction:
        if version_id is None or not self._of_version(version_id)[0].is_graded:
            return found
        return graded_preview(self._session, item.id, version_id, found, strokes)

    def _of_version(self, version_id: int | None) -> tuple[QuickFitBasis, SegmentModel | None]:
        if self._loaded is None or self._loaded[0] != version_id:
            basis, model = quick_fit_basis(self._session, version_id), None
            if version_id is not None and basis.weights is not None:
                config = SegmenterConfig.from_stored(self._session.version(version_id).config)
                subject = f"The server’s model version {version_id}"
                model = SegmentModel.loaded(config, basis.weights, subject, self._workload)
            self._loaded = version_id, basis, model
        return self._loaded[1:]
