"""The two brushes that teach the tissue model, and showing what it proposes."""

from concurrent.futures import Future
from functools import partial

import shapely
from PySide6.QtCore import QObject, QPointF, Signal
from shapely import Geometry

from dubito.quantify.protocol import ScoreKind
from dubito.quantify.scored_slide import ScoredSlide
from dubito.quantify.tumour.strokes import TissueStrokes
from dubito.reports.overlays import PROPOSED
from dubito.service.cases import tumour
from dubito.service.cases.tumour import TeachingState
from dubito_app.viewer.canvas import Canvas
from dubito_app.viewer.paint import Paint
from dubito_app.viewer.pyramid import from_qt
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import TISSUE_BRUSHES
from dubito_app.window.scoring import tumour_guidance
from dubito_app.window.scoring.slide_controller import SlideController
from dubito_app.window.scoring.tools import SlideTools
from dubito_app.window.widgets.advice import Advice
from dubito_app.workers import Pool

_COLOURS = dict(zip(TISSUE_BRUSHES, (PROPOSED, "#ffd400"), strict=True))
_DIAMETERS = 6, 10, 16, 24, 36, 54, 80, 120
"""In pixels of the widget, so that zooming out paints more."""
_USUAL_SIZE = 3


class TissueBrush(QObject):
    changed = Signal()
    """What is to be drawn, or to be said."""
    proposing_changed = Signal()

    def __init__(
        self, controller: SlideController, tools: SlideTools, canvas: Canvas, actions: Actions
    ) -> None:
        super().__init__(controller)
        self._controller, self._current = controller, controller.current
        self._tools, self._canvas, self._actions = tools, canvas, actions
        self._previews, self._asking = Pool(self, threads=1), Pool(self, threads=1)
        self._paints = {name: Paint(canvas.view, colour) for name, colour in _COLOURS.items()}
        self._wet = {name: Paint(canvas.view, colour) for name, colour in _COLOURS.items()}
        self._size, self._strokes, self._teaching = _USUAL_SIZE, TissueStrokes(), TeachingState()
        self._path: list[tuple[float, float]] = []
        self._preview: ScoredSlide | None = None
        self._previewing: Future[ScoredSlide | None] | None = None
        self._question: Future[TeachingState] | None = None
        canvas.pressed.connect(self._pressed)
        canvas.dragged.connect(self._dragged)
        canvas.released.connect(self._released)
        canvas.view_changed.connect(self._show_ring)
        tools.changed.connect(self._put_down)
        controller.opened.connect(self._opened)
        controller.strokes_changed.connect(self._follow_strokes)
        controller.loaded.connect(self._loaded)
        actions.bind({"smaller": partial(self._resize, -1), "larger": partial(self._resize, 1)})
        if self._current.session.writable:
            clear = partial(controller.attempt, controller.editor.clear_strokes)
            actions.bind({"propose": self._switch_proposing, "clear_strokes": clear})

    @property
    def is_in_hand(self) -> bool:
        return self._tools.name in TISSUE_BRUSHES

    def shown(self, scored: ScoredSlide | None) -> ScoredSlide | None:
        """What to draw, which on a large slide is ahead of what has been loaded."""
        return scored and (self._preview or scored)

    def advice(self, usual: Advice) -> Advice:
        if (scored := self._current.scored) is None or self._current.kind is ScoreKind.AREAS:
            return usual
        if self.is_in_hand:
            return tumour_guidance.on_painting(scored, self._strokes, self._teaching)
        return tumour_guidance.before(usual, scored, self._strokes, self._teaching)

    def refresh(self) -> None:
        """The strokes show while a brush is in hand."""
        has_nuclei = self._current.kind is not ScoreKind.AREAS
        for paint in self._paints.values():
            paint.setVisible(self.is_in_hand and not self._actions["hide"].isChecked())
        self._actions["propose"].setChecked(self._teaching.proposes_everywhere)
        self._actions.enable(
            **dict.fromkeys((*TISSUE_BRUSHES, "propose"), has_nuclei),
            **dict.fromkeys(("smaller", "larger"), self.is_in_hand),
            clear_strokes=self._current.is_editable and self._strokes != TissueStrokes(),
        )

    def _switch_proposing(self) -> None:
        proposes = not self._teaching.proposes_everywhere
        if self._controller.attempt(tumour.set_proposing, self._current.session, proposes):
            self._teaching = self._teaching._replace(choice=proposes, proposes_everywhere=proposes)
            self.proposing_changed.emit()

    def _resize(self, step: int) -> None:
        self._size = min(max(self._size + step, 0), len(_DIAMETERS) - 1)
        self._show_ring()

    @property
    def _diameter(self) -> float:
        return _DIAMETERS[self._size] / self._canvas.zoom

    def _show_ring(self) -> None:
        if self.is_in_hand:
            self._canvas.set_ring(self._diameter, _COLOURS[self._tools.name])

    def _pressed(self, level0: QPointF) -> None:
        if self.is_in_hand and self._current.is_editable:
            self._path = [(level0.x(), level0.y())]
            self._dragged(level0)

    def _dragged(self, level0: QPointF) -> None:
        if self._path:
            self._path.append((level0.x(), level0.y()))
            self._wet[self._tools.name].show_area(self._stroke())

    def _released(self) -> None:
        stroke = self._stroke() if self._path else None
        self._put_down()
        if stroke is not None and self._current.is_editable:
            is_tumour = self._tools.name == TISSUE_BRUSHES[0]
            self._controller.attempt(self._controller.editor.paint, stroke, is_tumour)

    def _stroke(self) -> Geometry:
        line = shapely.LineString(self._path).simplify(self._diameter / 20)
        return line.buffer(self._diameter / 2, 4)

    def _put_down(self) -> None:
        self._path = []
        for paint in self._wet.values():
            paint.show_area(shapely.Polygon())
        self._show_ring()

    def _opened(self) -> None:
        self._preview = None
        self._show_strokes(self._current.strokes)

    def _show_strokes(self, strokes: TissueStrokes) -> None:
        self._strokes, scored = strokes, self._current.scored
        if scored and any(region.includes and region.is_drawn for region in scored.regions):
            strokes = TissueStrokes()
        for paint, area in zip(self._paints.values(), (strokes.tumour, strokes.other), strict=True):
            paint.show_area(area)

    def _follow_strokes(self) -> None:
        """What is in view comes first, and nothing else is begun until it is there."""
        self._show_strokes(self._controller.editor.strokes)
        if self._previewing is not None:
            self._previewing.cancel()
        view = from_qt(self._canvas.view.viewRect())
        self._previewing = self._previews.run(
            partial(tumour.preview_of_strokes, self._current, view),
            partial(self._previewed, self._current.slide_id),
        )

    def _previewed(self, slide_id: int | None, future: Future[ScoredSlide | None]) -> None:
        slide = self._current.slide
        is_ahead = slide is not None and slide.id == slide_id and slide.strokes != self._strokes
        if is_ahead and not self._controller.is_unanswered(future):
            self._preview = future.result()
            self.changed.emit()
        if future is self._previewing:
            self._previewing = None
            self._controller.reload()
            self._controller.regions_changed.emit()

    def _loaded(self) -> None:
        self._show_strokes(self._controller.editor.strokes)
        if self._current.slide is None or self._current.slide.strokes == self._strokes:
            self._preview = None
        if self._question is not None:
            self._question.cancel()
        self._question = self._asking.run(partial(tumour.teaching_state, self._current), self._told)

    def _told(self, future: Future[TeachingState]) -> None:
        if future is not self._question or self._controller.is_unanswered(future):
            return
        if future.result() != self._teaching:
            self._teaching = future.result()
            self.changed.emit()
