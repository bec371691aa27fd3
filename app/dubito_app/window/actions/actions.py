"""The actions of the table, in the menus and with the user's keys."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from dubito.errors import DubitoError
from dubito.foreground import FOREGROUND
from dubito.study.records import StudyClass
from dubito.study.settings import Settings
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.canvas import ARROWS, BUTTON_KEY
from dubito_app.window.actions.table import (
    CASE_TOOLS,
    CLASS_KEYS,
    NAMING,
    OBJECT_TOOLS,
    PAINTING_TOOLS,
    SPEC_OF,
    SPECS,
    SUBMENU_OF,
    VIEWING_TOOLS,
    specs_for,
)
from dubito_app.window.preferences import Preferences

_FIXED_KEYS = *ARROWS, BUTTON_KEY, Qt.Key.Key_Space, Qt.Key.Key_Tab
_NAMED_IN_ADVICE = {
    "Shift+Enter": "strokes",
    "Enter": "accept",
    "Backspace": "back",
    "U": "not_sure",
    "G": "rest_background",
}
_KEY_IN_ADVICE = re.compile(
    r"“[^”]*”|\{(\w+)\}|\b(" + "|".join(map(re.escape, _NAMED_IN_ADVICE)) + r")\b"
)


def key_name(action: QAction) -> str:
    native = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    return native.replace("Return", "Enter")


class Actions:
    """An action is enabled only while something is bound to it."""

    def __init__(self, window: QMainWindow, preferences: Preferences) -> None:
        self._preferences = preferences
        self._usual_keys = {spec.id: spec.keys for spec in SPECS}
        self._keys: dict[str, tuple[str, ...]] = {}
        self._actions: dict[str, QAction] = {}
        self._handlers: dict[str, Callable[[], object]] = {}
        self._first: dict[str, tuple[Callable[[], bool], Callable[[], object]]] = {}
        self.before_each: Callable[[], bool] | None = None
        """If it returns False, the action is dropped."""
        self._menus: dict[str, QMenu] = {}
        menus = self._menus
        tools = QActionGroup(window)
        for spec in SPECS:
            if spec.menu not in menus:
                menus[spec.menu] = window.menuBar().addMenu(spec.menu)
            title = SUBMENU_OF.get(spec.id, spec.menu)
            if spec.starts_group:
                menus.get(title, menus[spec.menu]).addSeparator()
            if title not in menus:
                menus[title] = menus[spec.menu].addMenu(title)
            action = self._actions[spec.id] = QAction(spec.title, window)
            action.setAutoRepeat(spec.repeats)
            action.setCheckable(spec.checkable)
            action.setEnabled(False)
            action.setIconText(spec.short or spec.title)
            action.triggered.connect(lambda _=False, name=spec.id: self._run(name))
            menus[title].addAction(action)
            if spec.id in (*PAINTING_TOOLS, *OBJECT_TOOLS, *CASE_TOOLS, *VIEWING_TOOLS):
                tools.addAction(action)
        self.show_for(Settings())
        self.draw_icons()

    def __getitem__(self, name: str) -> QAction:
        return self._actions[name]

    def show_for(
        self, settings: Settings, is_scoring: bool = False, withheld: Collection[str] = ()
    ) -> None:
        """Hide what the study's task has no use for, and what is withheld. Its keys do nothing."""
        self.kind = "cases" if is_scoring else str(settings.task)
        self._shown = {spec.id for spec in specs_for(settings, is_scoring)}
        self._shown -= {*withheld, *(NAMING if PRIVACY_MODE.is_on else ())}
        self._set_keys()
        for name, action in self._actions.items():
            action.setVisible(name in self._shown)
        used = {title for k in self._shown for title in (SPEC_OF[k].menu, SUBMENU_OF.get(k))}
        for title, menu in self._menus.items():
            menu.menuAction().setVisible(title in used)

    def name_classes(
        self, classes: Sequence[StudyClass], keys: Sequence[str] = CLASS_KEYS
    ) -> dict[str, int]:
        """Give the class actions their names, and hide the spare ones. Returns each one's class."""
        named = {}
        for place in range(len(CLASS_KEYS)):
            action = self._actions[name := f"class_{place + 1}"]
            action.setVisible(action.isVisible() and place < len(classes))
            if action.isVisible():
                action.setText(classes[place].name.replace("&", "&&"))
                self._usual_keys[name], named[name] = (keys[place],), classes[place].id
        self._set_keys()
        return named

    def draw_icons(self) -> None:
        for spec in SPECS:
            if spec.icon:
                self._actions[spec.id].setIcon(theme.icon(spec.icon))

    def remap(self, name: str, key: QKeySequence) -> list[str]:
        """Returns the actions that lose the key. Each task has its own keys."""
        if key in map(QKeySequence, _FIXED_KEYS):
            raise DubitoError(f"{key.toString()} is kept for moving about the image.")
        rivals = [k for k in self._shown if k != name]
        losers = [k for k in rivals if key in self._actions[k].shortcuts()]
        own = self._preferences.keys(self.kind) | dict.fromkeys(losers, "")
        self._preferences.remember_keys(self.kind, own | {name: key.toString()})
        self._set_keys()
        return [k for k in losers if self._actions[k].isVisible()]

    def reset_keys(self) -> None:
        self._preferences.remember_keys(self.kind, {})
        self._set_keys()

    def in_own_keys(self, advice: str) -> str:
        """With the keys that it names, or has as {action}, as the user has set them.

        What is in quotes stays.
        """

        def key(found: re.Match[str]) -> str:
            action = self._actions.get(found[1] or _NAMED_IN_ADVICE.get(found[0], ""))
            return found[0] if action is None else key_name(action) or f"“{action.text()}”"

        return _KEY_IN_ADVICE.sub(key, advice)

    def bind(self, handlers: Mapping[str, Callable[[], object]]) -> None:
        self._handlers.update(handlers)
        for name in handlers:
            self._actions[name].setEnabled(True)

    def put_first(
        self, name: str, applies: Callable[[], bool], handler: Callable[[], object]
    ) -> None:
        """Whenever it applies, the action does this in place of what is bound to it."""
        self._first[name] = applies, handler

    def enable(self, **conditions: bool) -> None:
        for name, condition in conditions.items():
            is_usable = condition and name in self._handlers
            self._actions[name].setEnabled(is_usable or self._is_taken(name))

    def unbind_all(self) -> None:
        self._handlers.clear()
        self._first.clear()
        self.before_each = None
        self.show_for(Settings())
        for action in self._actions.values():
            action.setChecked(False)
            action.setEnabled(False)

    def _is_taken(self, name: str) -> bool:
        return name in self._first and self._first[name][0]()

    def _run(self, name: str) -> None:
        FOREGROUND.begin_work()
        if self.before_each is not None and not self.before_each():
            if (action := self._actions[name]).actionGroup() is None:
                action.toggle()  # Qt has already switched one that has a tick.
            return
        (self._first[name][1] if self._is_taken(name) else self._handlers[name])()

    def _set_keys(self) -> None:
        own = self._preferences.keys(self.kind)
        for name, action in self._actions.items():
            keys = (own[name],) if name in own else self._usual_keys[name]
            if self._keys.get(name) == keys:
                continue
            self._keys[name] = keys
            action.setShortcuts([QKeySequence(key) for key in keys if key])
            spec, key = SPEC_OF[name], key_name(action)
            title = f"{spec.title} ({key})" if key else spec.title
            action.setToolTip(theme.tooltip(f"{title}\n{spec.help}".strip()))
        self.name_accepting("Accept")

    def name_accepting(self, word: str) -> None:
        """On its button, which shows the key unless the user has changed that."""
        is_usual = self._keys["accept"] == SPEC_OF["accept"].keys
        self._actions["accept"].setIconText(f"{word}  ⏎" if is_usual else word)
