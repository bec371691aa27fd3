"""What the window remembers between launches."""

from pathlib import Path

from PySide6.QtCore import QSettings

from dubito.study.study import is_study
from dubito_app import places

_MOST_RECENT = 8


class Preferences:
    def __init__(self) -> None:
        self._file = QSettings(str(places.home() / "preferences.ini"), QSettings.Format.IniFormat)

    @property
    def rater(self) -> str:
        return str(self._file.value("rater") or places.login_name())

    @rater.setter
    def rater(self, name: str) -> None:
        if name.strip():
            self._file.setValue("rater", name.strip())

    @property
    def quick_fit(self) -> bool:
        return bool(self._file.value("quick_fit", True, bool))

    @quick_fit.setter
    def quick_fit(self, is_on: bool) -> None:
        self._file.setValue("quick_fit", is_on)

    @property
    def activation_map(self) -> bool:
        return bool(self._file.value("activation_map", True, bool))

    @activation_map.setter
    def activation_map(self, is_on: bool) -> None:
        self._file.setValue("activation_map", is_on)

    def recent_studies(self) -> list[Path]:
        """Latest first, without those that cannot be found just now."""
        return [Path(name) for name in self._recent() if is_study(Path(name))]

    def remember_study(self, folder: Path) -> None:
        names = list(dict.fromkeys([str(folder), *self._recent()]))
        self._file.setValue("recent", names[:_MOST_RECENT])
        self._file.sync()

    def _recent(self) -> list[str]:
        names = self._file.value("recent", [], list)
        return [str(name) for name in names] if isinstance(names, list) else []
