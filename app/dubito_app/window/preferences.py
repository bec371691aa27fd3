"""What the window remembers between launches."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QByteArray, QSettings

from dubito.images.display import Display
from dubito.service.folders import is_study
from dubito.study.vocabulary import View
from dubito_app import user_folders

_MAX_RECENT = 8
_PLACE_ENDINGS = "", " case", " scoring"


class Place(NamedTuple):
    """Where work stopped."""

    item_id: int
    in_review: bool
    view: View


class _Switch:
    def __init__(self, usual: bool) -> None:
        self._usual = usual

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, preferences: "Preferences", _: type) -> bool:
        return bool(preferences._file.value(self._name, self._usual, bool))

    def __set__(self, preferences: "Preferences", is_on: bool) -> None:
        preferences._file.setValue(self._name, is_on)


class Preferences:
    quick_fit, activation_map = _Switch(True), _Switch(True)
    by_object = _Switch(False)
    score_heatmap, membrane_heatmap = _Switch(True), _Switch(False)
    blind, light, by_minutes = _Switch(False), _Switch(False), _Switch(False)

    def __init__(self) -> None:
        self._file = QSettings(
            str(user_folders.home() / "preferences.ini"), QSettings.Format.IniFormat
        )
        self.displays: dict[object, Display] = {}
        """How the open study's images are shown. It is not stored."""
        self.member_name: str | None = None
        """While a shared study is open, it takes the place of the rater's own."""

    @property
    def rater(self) -> str:
        return self.member_name or str(self._file.value("rater") or user_folders.login_name())

    @rater.setter
    def rater(self, name: str) -> None:
        if name.strip():
            self._file.setValue("rater", name.strip())

    def keys(self, kind: str) -> dict[str, str]:
        """By action, those that the user has changed for a kind of study. Empty stands for none."""
        keys = self._file.value(f"keys/{kind}")
        return {str(k): str(v) for k, v in keys.items()} if isinstance(keys, dict) else {}

    def remember_keys(self, kind: str, keys: dict[str, str]) -> None:
        self._file.setValue(f"keys/{kind}", keys)

    def layout(self, name: str) -> QByteArray:
        state = self._file.value(f"layout/{name}")
        return state if isinstance(state, QByteArray) else QByteArray()

    def remember_layout(self, name: str, state: QByteArray) -> None:
        self._file.setValue(f"layout/{name}", state)

    def place_in(self, folder: Path) -> Place | None:
        try:
            item_id, in_review, view = json.loads(str(self._file.value(_place_key(folder))))
            return Place(int(item_id), bool(in_review), View(view))
        except (ValueError, TypeError):
            return None

    def remember_place(self, folder: Path, place: Place) -> None:
        self._file.setValue(_place_key(folder), json.dumps(place))

    def forget_place(self, folder: Path) -> None:
        for ending in _PLACE_ENDINGS:
            self._file.remove(_place_key(folder) + ending)

    def of_viewing(self, folder: Path) -> dict[str, object]:
        """All that looking around in a study may change, for `put_back`."""
        places = (_place_key(folder) + ending for ending in _PLACE_ENDINGS)
        names = *places, "activation_map", "score_heatmap", "membrane_heatmap"
        return {name: self._file.value(name) for name in names}

    def put_back(self, values: dict[str, object]) -> None:
        for name, value in values.items():
            if value is None:
                self._file.remove(name)
            else:
                self._file.setValue(name, value)

    def slide_in(self, folder: Path) -> int:
        """The id of the case where scoring stopped, or 0."""
        stored = str(self._file.value(f"{_place_key(folder)} case"))
        return int(stored) if stored.isdecimal() else 0

    def remember_slide(self, folder: Path, slide_id: int) -> None:
        self._file.setValue(f"{_place_key(folder)} case", slide_id)

    def was_scoring(self, folder: Path, usual: bool) -> bool:
        return bool(self._file.value(f"{_place_key(folder)} scoring", usual, bool))

    def remember_scoring(self, folder: Path, is_scoring: bool) -> None:
        self._file.setValue(f"{_place_key(folder)} scoring", is_scoring)

    def recent_studies(self) -> list[Path]:
        """Latest first, without those that cannot be found just now.

        A joined study is listed however long ago it was open, since it may hold unsent work.
        """
        joined = sorted(user_folders.joined().glob("*"))
        folders = dict.fromkeys([*map(Path, self._recent()), *joined])
        return [folder for folder in folders if folder in joined or is_study(folder)]

    def remember_study(self, folder: Path) -> None:
        names = list(dict.fromkeys([str(folder), *self._recent()]))
        self._file.setValue("recent", names[:_MAX_RECENT])
        self._file.sync()

    def _recent(self) -> list[str]:
        names = self._file.value("recent", [], list)
        return [str(name) for name in names] if isinstance(names, list) else []


def _place_key(folder: Path) -> str:
    return f"place/{hashlib.sha256(bytes(folder)).hexdigest()[:16]}"
