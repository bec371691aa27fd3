"""The guided tour, which a presenter's clicker steps through."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit, QProgressDialog, QWidget

from dubito.demo.studies import demo_in
from dubito.errors import DubitoError
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.tile_cache import TileCache
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import SPECS
from dubito_app.window.preferences import Preferences
from dubito_app.window.presentation.as_found import AsFound
from dubito_app.window.presentation.layout import PresenterLayout
from dubito_app.window.presentation.steps.exhibits import FromTheAudience
from dubito_app.window.presentation.steps.plans import Plan, plan_for
from dubito_app.window.presentation.steps.step import Step, TourNotes, Waits
from dubito_app.window.presentation.tour_bar import TourBar
from dubito_app.window.study_view import StudyView

Key = Qt.Key
_PAGES = {Key.Key_PageDown: 1, Key.Key_PageUp: -1}
_CLICKS = _PAGES | {Key.Key_Right: 1, Key.Key_Left: -1}
_TICK_MILLISECONDS = 40
_QUIET_TICKS = 3
"""A picture is complete once nothing has been drawn for so long."""
_NEVER = "labelling", "scoring", "blind", "classes"
_ANSWERING = [
    spec.id
    for spec in SPECS
    if (spec.menu in ("Edit", "Tools", "Class", "Answer", "Case") or spec.id == "overview")
    and spec.id not in ("pan", "window", "pick_next", "pick_previous", *_NEVER)
]
"""These are put away while a step takes no answers, so that a stray key changes nothing."""


class Tour(QObject):
    def __init__(
        self,
        window: QWidget,
        actions: Actions,
        preferences: Preferences,
        present: Callable[[bool, Callable[[], object]], object],
    ) -> None:
        """`present` builds the view again, for presenting or not, and calls back in between."""
        super().__init__(window)
        self._window, self._actions, self._preferences = window, actions, preferences
        self._present = present
        self.is_on, self.place = False, 0
        self.plan: Plan = []
        self.bar: TourBar | None = None
        self._view: StudyView | None = None
        self._found: AsFound | None = None
        self._was_presenting: bool | None = None
        self._notes = TourNotes(None)
        self._step: Step[Any] | None = None
        self._playing: Waits[None] | None = None
        self._overruling: str | None = None
        """What is waited for, or what went wrong. It takes the place of the step's words."""
        self._page: str | None = None
        self._drawn: tuple[QWidget | None, int] = None, 0
        """The picture on screen, and for how many ticks none of it has been drawn."""
        self._put_away: list[QAction] = []
        self._ticks = QTimer(self, interval=_TICK_MILLISECONDS)
        self._ticks.timeout.connect(self._tick)

    @property
    def is_waiting(self) -> bool:
        is_said = self.bar is not None and not self.bar.words.text().endswith("…")
        return self.is_on and not (is_said and self._drawn[1] >= _QUIET_TICKS)

    def begin(self) -> None:
        """Of the study that is open or, if none is, of the next that opens."""
        if self._was_presenting is None:
            self._was_presenting = PRIVACY_MODE.is_on
        if self._view is not None and not self.is_on:
            self._found = AsFound(self._view, self._actions, self._preferences)
        self._present(True, self._start)

    def end(self) -> None:
        if self.is_on:
            self._present(bool(self._was_presenting), self.finish)

    def finish(self) -> None:
        """While the view is being built again."""
        if self.is_on:
            self._stop()
        self._was_presenting = None

    def step(self, by: int) -> None:
        """A dialog that is open closes first. Work that is under way must end by itself."""
        if self._step is None or not 0 <= self.place + by < len(self.plan):
            return
        opened = [d for d in self._window.findChildren(QDialog) if d.isVisible()]
        if any(isinstance(d, QProgressDialog) for d in opened):
            return
        for dialog in opened:
            dialog.reject()
        if not any(dialog.isVisible() for dialog in opened):
            self._go_to(self.place + by)

    def take_dropped(self, paths: list[Path]) -> None:
        if paths and not isinstance(self._step, FromTheAudience):
            self._go_to(self.plan.index(FromTheAudience))
        if paths and isinstance(self._step, FromTheAudience):
            self._step.take(paths[0])

    def take_view(self, view: StudyView) -> None:
        """Once it is in the window."""
        self._view = view
        if not self.is_on:
            if self._found is not None:
                self._found.restore(view)
            self._found = None
            return
        if not self.plan:
            self._notes = TourNotes(demo_in(view.session.folder))
            self.plan = plan_for(view, self._notes.demo, self._preferences.blind)
            self._found = self._found or AsFound(view, self._actions, self._preferences)
        self.bar = TourBar(self._actions["reset_demo"] if self._notes.demo else None)
        self.bar.back.clicked.connect(lambda: self.step(-1))
        self.bar.next.clicked.connect(lambda: self.step(1))
        self.bar.end.clicked.connect(self.end)
        for name in _NEVER:
            self._actions[name].setVisible(False)
        if isinstance(view.panels, PresenterLayout):
            view.panels.put_on_top(self.bar)
        self._go_to(self.place)

    def leave_view(self) -> None:
        self._end_step()
        self._view = self.bar = None

    def leave_study(self) -> None:
        """Presentation mode stays on, so that no name shows while a demo is reset."""
        if self.is_on:
            self._stop()
        self._found = None

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self._window and event.type() == QEvent.Type.UpdateRequest:
            self._say()  # So no frame is painted with the words of an earlier one.
        if not isinstance(event, QKeyEvent) or QApplication.activePopupWidget():
            return False
        is_typing = isinstance(QApplication.focusWidget(), QLineEdit)
        clicks = _PAGES if is_typing or QApplication.activeModalWidget() else _CLICKS
        if event.key() not in clicks or event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier:
            return False
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            self.step(clicks[Key(event.key())])
        event.accept()
        return True

    def _start(self) -> None:
        self.is_on, self.place, self.plan = True, 0, []
        if app := QApplication.instance():
            app.installEventFilter(self)
        self._ticks.start()

    def _stop(self) -> None:
        self.is_on = False
        if app := QApplication.instance():
            app.removeEventFilter(self)
        self._ticks.stop()
        if self._found is not None:
            self._found.restore_preferences()

    def _go_to(self, place: int) -> None:
        view, kind = self._view, self.plan[place]
        if view is None or self.bar is None or not isinstance(view.panels, PresenterLayout):
            return
        self._end_step()
        self.place = place
        self.bar.show_place(kind.title, place, len(self.plan))
        if not kind.takes_answers:
            self._actions["pan"].trigger()
            self._put_away = [a for name in _ANSWERING if (a := self._actions[name]).isVisible()]
        for action in self._put_away:
            action.setVisible(False)
        view.panels.offer_answering(kind.takes_answers)
        self._step = kind(view, view.panels, self._actions, self._notes)
        self._playing, self._page, self._drawn = self._step.play(), None, (None, 0)
        self._tick()

    def _end_step(self) -> None:
        step, self._step, self._playing = self._step, None, None
        if step is not None:
            step.end()
        while self._put_away:
            self._put_away.pop().setVisible(True)

    def _tick(self) -> None:
        if (playing := self._playing) is not None:
            try:
                self._overruling = next(playing)
            except StopIteration:
                self._overruling = self._playing = None
            except DubitoError as error:
                self._overruling, self._playing = str(error), None
        if self._step is not None:
            picture, (earlier, ticks) = self._step.picture, self._drawn
            is_new = self._overruling or picture is not earlier or self._is_drawing
            self._drawn = picture, 0 if is_new else ticks + 1
        self._say()

    @property
    def _is_drawing(self) -> bool:
        """Only until the step's picture is first complete, since every pan draws more."""
        if self._step is None or self._drawn[1] >= _QUIET_TICKS:
            return False
        return any(tiles.is_drawing for tiles in self._step.picture.findChildren(TileCache))

    def _say(self) -> None:
        if (step := self._step) is None or self.bar is None:
            return
        words = self._overruling or step.words()
        if self._is_drawing and not words.endswith("…"):
            words += " Drawing the picture…"
        self.bar.words.setText(self._actions.in_own_keys(PRIVACY_MODE.masked(words)))
        if (page := step.page) != self._page and page is not None:
            step.layout.show_page(page)
        self._page = page
        banner = step.view.image_area.banner
        banner.setVisible(bool(banner.advice and banner.advice.urgent))
