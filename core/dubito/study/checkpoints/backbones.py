"""The study's own copies of pretrained networks, so that it works offline and on other machines."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from dubito.errors import StorageError
from dubito.saving import replacing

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
        """Store the network's `FILES`, and return its key, which depends on them alone.

        Files that are already right are left alone: Windows cannot replace those of a loaded one.
        """
        digest = hashlib.sha256()
        for name in FILES:
            digest.update(contents[name])
        key = digest.hexdigest()[:16]
        wanted = {name: contents[name] for name in FILES} | {_TITLE: title.encode()}
        try:
            for name, content in wanted.items():
                path = self.folder(key) / name
                if not (path.is_file() and path.read_bytes() == content):
                    with replacing(path) as unfinished:
                        unfinished.write_bytes(content)
        except OSError as error:
            raise StorageError(f"The network could not be saved: {error.strerror}.") from error
        return key
