"""Files and folders dragged onto a widget."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDropEvent

from dubito.images.files import ANNOTATION_SUFFIXES, SIDECAR_SUFFIXES


def accept_paths(event: QDropEvent) -> list[Path]:
    """The local paths, accepted as a copy so that a file manager never takes it for a move."""
    paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
    if paths:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
    return paths


def are_images(paths: list[Path]) -> bool:
    return not {path.suffix.lower() for path in paths} & (ANNOTATION_SUFFIXES | SIDECAR_SUFFIXES)
