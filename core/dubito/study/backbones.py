"""The study's own copies of pretrained networks, so that it works offline and on other machines."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from dubito.errors import StorageError

FILES = CONFIG, PREPROCESSOR, WEIGHTS = (
    "config.json",
    "preprocessor_config.json",
    "model.safetensors",
)
_TITLE = "title.txt"


class Backbones:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def folder(self, key: str) -> Path:
        return self._folder / f"backbone-{key}"

    def title(self, key: str) -> str:
        try:
            return (self.folder(key) / _TITLE).read_text("utf-8")
        except (OSError, UnicodeDecodeError):
            return "a pretrained network that is missing from the study’s folder"

    def contents(self, key: str) -> dict[str, bytes]:
        try:
            return {name: (self.folder(key) / name).read_bytes() for name in FILES}
        except OSError as error:
            raise StorageError(
                f"The pretrained network cannot be read: {error.strerror}."
            ) from error

    def add(self, title: str, contents: Mapping[str, bytes]) -> str:
        """Store the network's `FILES`, and return its key, which depends on them alone."""
        digest = hashlib.sha256()
        for name in FILES:
            digest.update(contents[name])
        key, unfinished = digest.hexdigest()[:16], self._folder / "unfinished-backbone"
        try:
            unfinished.mkdir(parents=True, exist_ok=True)
            for name in FILES:
                (unfinished / name).write_bytes(contents[name])
            (unfinished / _TITLE).write_text(title, "utf-8")
            shutil.rmtree(self.folder(key), ignore_errors=True)
            unfinished.replace(self.folder(key))
        except OSError as error:
            raise StorageError(f"The network could not be saved: {error.strerror}.") from error
        return key
