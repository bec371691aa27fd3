"""How a view was when a tour began, so that the tour can leave it so."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QAbstractButton, QAbstractSlider, QComboBox, QTabWidget, QWidget

from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import SPECS
from dubito_app.window.labelling.segment.workspace import MaskWorkspace
from dubito_app.window.labelling.workspace import Workspace
from dubito_app.window.preferences import Preferences
from dubito_app.window.study_view import SETTLE_MILLISECONDS, StudyView

_VALUES: dict[type[QWidget], str] = {
    QAbstractButton: "checked",
    QAbstractSlider: "value",
    QComboBox: "currentIndex",
}
_NOT_OF_THE_VIEW = "present", "light", "labelling", "scoring", "link"
_SWITCHES = [
    spec.id
    for spec in SPECS
    if spec.checkable and spec.menu in ("View", "Tools") and spec.id not in _NOT_OF_THE_VIEW
]


def _controls(view: StudyView) -> list[tuple[QWidget, str]]:
    """Those of the overlays and the tabs, each with the name of its value."""
    return [
        (control, name)
        for kind, name in _VALUES.items()
        for control in view.overlay_controls.findChildren(kind)
    ] + [(tabs, "currentIndex") for tabs in view.findChildren(QTabWidget)]


class AsFound:
    def __init__(self, view: StudyView, actions: Actions, preferences: Preferences) -> None:
        self._actions, self._preferences = actions, preferences
        self._was_presenting = PRIVACY_MODE.is_on
        self._stored = preferences.of_viewing(view.session.folder)
        self._values = [control.property(name) for control, name in _controls(view)]
        self._checked = [name for name in _SWITCHES if actions[name].isChecked()]
        self._hidden_ids = view.hidden.ids if isinstance(view, MaskWorkspace) else frozenset()
        self._panels, self._item, self._pose = view.saveState(), view.canvas.item, view.canvas.pose

    def restore_preferences(self) -> None:
        """Before the view is built again, which then opens where it was."""
        self._preferences.put_back(self._stored)

    def restore(self, view: StudyView) -> None:
        if self._was_presenting != PRIVACY_MODE.is_on:
            return  # The view has another layout.
        for (control, name), value in zip(_controls(view), self._values, strict=False):
            control.setProperty(name, value)
        for name in self._checked:
            if not self._actions[name].isChecked():
                self._actions[name].trigger()
        if self._item is not None:
            if isinstance(view, Workspace):
                view.navigator.begin_at(self._item.id)
            view.canvas.hold_pose(self._pose)
        if isinstance(view, MaskWorkspace):
            for class_id in self._hidden_ids & {k.id for k in view.session.classes}:
                view.hidden.switch(class_id)
        QTimer.singleShot(SETTLE_MILLISECONDS, view, partial(view.restoreState, self._panels))
