"""Microarrays in the scoring view: the offer to find cores, and their circles over the image."""

from concurrent.futures import Future
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from dubito.errors import DubitoError
from dubito.quantify.microarray.layout import ArrayLayout
from dubito.service.cases import microarrays
from dubito.service.cases.current_slide import Slide
from dubito.service.session import Session
from dubito.study.records import Item
from dubito_app.viewer.canvas import Canvas
from dubito_app.window.actions.actions import Actions
from dubito_app.window.scoring.microarray.dialog import CoresDialog
from dubito_app.window.scoring.microarray.layer import CoresLayer
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.advice import Advice
from dubito_app.window.widgets.jobs import Jobs
from dubito_app.workers import Pool

_OFFER = Advice(
    "This looks like a tissue microarray. Find its cores to score each by itself.", "cores"
)


class MicroarrayController(QObject):
    changed = Signal()
    """Its advice has."""
    stored = Signal()

    def __init__(
        self,
        view: QWidget,
        session: Session,
        controller: SlideController,
        canvas: Canvas,
        actions: Actions,
        jobs: Jobs,
    ) -> None:
        super().__init__(view)
        self._view, self._session, self._jobs = view, session, jobs
        self._controller, self._current, self._actions = controller, controller.current, actions
        self._layer, self._pool = CoresLayer(canvas), Pool(self, threads=1)
        self._is_array: dict[int, bool] = {}
        self._glance: Future[bool] | None = None
        controller.opened.connect(self._opened)
        actions["hide"].toggled.connect(self._draw)
        self._can_part = session.writable and not session.is_remote
        if self._can_part:
            actions.bind({"cores": self.ask})

    @property
    def advice(self) -> Advice | None:
        """Whoever has begun to work on the array as one is left to it."""
        slide, scored = self._current.slide, self._current.scored
        is_begun = scored is not None and (
            scored.score.corrections > 0 or any(region.is_drawn for region in scored.regions)
        )
        return _OFFER if slide and self._is_array.get(slide.id) and not is_begun else None

    def ask(self) -> None:
        slide, item = self._current.slide, self._current.item
        if slide is None or item is None:
            return
        whole = microarrays.whole_of(self._session, slide)
        if stored := microarrays.stored_layout(self._session, whole):
            self._present(whole, item, stored)
        else:
            work = partial(microarrays.found_layout, self._session, whole)
            self._jobs.start(
                "Finding the cores", lambda _: work(), partial(self._present, whole, item)
            )

    def _present(self, whole: Slide, item: Item, layout: ArrayLayout) -> None:
        dialog = CoresDialog(self._view, self._session, whole, item, layout)
        dialog.accepted.connect(partial(self._stored, whole))
        dialogs.present(dialog)

    def _stored(self, whole: Slide) -> None:
        self._is_array[whole.id] = False
        self._controller.clear_history()
        self._controller.open(
            microarrays.slide_to_open(self._session, whole, self._current.slide_id)
        )
        self.stored.emit()

    def _opened(self) -> None:
        slide = self._current.slide
        self._draw()
        if self._glance is not None:
            self._glance.cancel()
        is_known = slide is None or slide.id in self._is_array or slide.is_signed
        if slide and self._can_part and not (slide.core or is_known):
            work = partial(microarrays.looks_like_array, self._session, slide)
            self._glance = self._pool.run(work, partial(self._glanced, slide.id))

    def _glanced(self, slide_id: int, future: Future[bool]) -> None:
        if not isinstance(future.exception(), DubitoError):
            self._is_array[slide_id] = future.result()
            self.changed.emit()

    def _draw(self) -> None:
        slide, is_hidden = self._current.slide, self._actions["hide"].isChecked()
        cores = [] if is_hidden else self._current.cores
        self._layer.show_cores(cores, slide.core_name if slide else "")
