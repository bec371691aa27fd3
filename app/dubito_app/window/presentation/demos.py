"""What the Demo menu does, and presentation mode."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from dubito.demo.catalogue import DEFAULT_DEMO, DEMOS
from dubito.demo.studies import demo_in, prepare_demo
from dubito_app import user_folders
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.presentation.tour import Tour

if TYPE_CHECKING:
    from dubito_app.window.main_window import MainWindow


class Demos(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._actions = window, window.commands
        self._usual_state = window.windowState()
        self.tour = Tour(window.commands, lambda: window.workspace)
        self.tour.view_wanted.connect(window.switch_view)

    def bind(self, folder: Path | None) -> None:
        """For the study that is open, if any."""
        key = demo_in(folder) if folder else None
        self._actions.bind(
            {
                **{f"demo_{name}": partial(self.open, name) for name in DEMOS},
                "demo": partial(self.open, DEFAULT_DEMO),
                "tour": self._take_tour,
                "present": self._switch_presenting,
            }
        )
        self._actions["present"].setChecked(PRIVACY_MODE.is_on)
        if key is not None:
            self._actions.bind({"reset_demo": partial(self.open, key, afresh=True)})
        if key == DEFAULT_DEMO:
            self.tour.resume()

    def open(self, key: str, afresh: bool = False) -> None:
        def show(folder: Path) -> None:
            if afresh:
                self._window.preferences.forget_place(folder.resolve())
            self._window.open_study(folder)
            if key == DEFAULT_DEMO and self._window.workspace is not None:
                self.tour.begin()

        if self._window.close_study():
            making = lambda _: prepare_demo(user_folders.demos(), key, afresh)  # noqa: E731
            self._window.jobs.start("Preparing the demo", making, show)

    def _take_tour(self) -> None:
        workspace = self._window.workspace
        if workspace is not None and demo_in(workspace.study.folder) == DEFAULT_DEMO:
            self.tour.begin()
        else:
            self.open(DEFAULT_DEMO)

    def _switch_presenting(self) -> None:
        def switch() -> None:
            PRIVACY_MODE.is_on = is_on
            if is_on:
                self._usual_state = window.windowState()
                window.showFullScreen()
            else:
                window.setWindowState(self._usual_state)

        window, is_on = self._window, not PRIVACY_MODE.is_on
        window.restyle(switch)
        self._actions["present"].setChecked(PRIVACY_MODE.is_on)
