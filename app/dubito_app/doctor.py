"""What this computer has and lacks, with what to do about it."""

import ctypes
import os
import platform
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from dubito.errors import DubitoError
from dubito_app import system_packages, user_folders

State = Literal["ok", "note", "missing"]

_IS_BUNDLE = getattr(sys, "frozen", False)
_REINSTALL = (
    "Install Dubito again." if _IS_BUNDLE else "Install Dubito again, in a new environment."
)
_LITTLE_ROOM = 2e9
_CUDA = (
    "To use an NVIDIA card, install its driver, delete the folder “.venv” and start Dubito’s "
    "installer again. With pip, install the build of torch that pytorch.org names for the card."
)
if _IS_BUNDLE:
    _CUDA += " That takes Dubito installed with Python, since a bundle’s torch is fixed."
LACKS_HIGHDICOM = (
    "Exporting DICOM SEG needs highdicom, which pip leaves out on Python 3.14 and later. To add "
    "it, run “pip install --no-deps highdicom” in Dubito’s environment."
)
LACKS_GUI = (
    "Dubito was installed without its window, and every other command works as it is. To add the "
    'window, run “pip install ".[gui]"” in the folder that Dubito was installed from.'
)
LACKS_TEAM = (
    "Dubito was installed without the libraries that a team needs. To add them, run "
    '“pip install ".[team]"” in the folder that Dubito was installed from.'
)
_TEAM_MODULES = "cryptography", "fastapi", "httpx2", "msgpack", "pydantic", "uvicorn", "websockets"
_GUI_MODULES = "PySide6", "pyqtgraph", "qtawesome", "superqt"
_DICOM_PACKAGES = {
    "JPEGBaseline8Bit": "pillow",
    "JPEGExtended12Bit": "imagecodecs",
    "JPEGLosslessSV1": "imagecodecs",
    "JPEGLSLossless": "imagecodecs",
    "JPEG2000": "pylibjpeg-openjpeg",
    "HTJ2K": "pylibjpeg-openjpeg",
    "RLELossless": "pydicom",
}


@dataclass(frozen=True)
class CheckResult:
    name: str
    state: State
    detail: str


def has_display() -> bool:
    named = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    return sys.platform != "linux" or any(os.environ.get(name) for name in named)


def examine() -> list[CheckResult]:
    """It imports all of the libraries, and goes online for nothing."""
    checks: dict[str, Callable[[], tuple[State, str]]] = {
        "Dubito": _itself,
        "Database": _database,
        "Graphics card": _device,
        "Qt libraries": _qt,
        "Display": _display,
        "Slides": _slides,
        "TIFF codecs": _tiff,
        "DICOM codecs": _dicom,
        "DICOM SEG": _dicom_seg,
        "Team": _team,
        "Cluster": _cluster,
        "Models": _models,
        "Own folder": _home,
    }
    found = []
    for name, check in checks.items():
        try:
            found.append(CheckResult(name, *check()))
        except Exception as error:  # A broken library may fail in any way.
            found.append(
                CheckResult(name, "missing", f"It cannot be loaded ({error}). {_REINSTALL}")
            )
    return found


def _itself() -> tuple[State, str]:
    how = "bundle" if _IS_BUNDLE else f"Python {platform.python_version()}"
    return "ok", f"{version('dubito')} ({how}) on {platform.system()} {platform.machine()}"


def _database() -> tuple[State, str]:
    from dubito.service.folders import sqlite_problem

    if problem := sqlite_problem():
        return "missing", problem
    return "ok", f"SQLite {sqlite3.sqlite_version}"


def _device() -> tuple[State, str]:
    from dubito.models.device import best_device, cuda_version, tried_cards

    device, cuda = best_device(), cuda_version()
    cards = list(tried_cards())
    if cautions := " ".join(card.caution for card in cards if card.caution):
        return "note", (
            f"{cautions} It may be full, or older than this build of torch allows. Dubito tries "
            f"it again each time that it starts. In use: {device.name}."
        )
    if device.is_gpu:
        return "ok", device.name
    if cards:
        return "note", f"{cards[0].name} works, but was not chosen. In use: {device.name}."
    why = "No NVIDIA driver was found."
    if cuda and shutil.which("nvidia-smi"):
        why = f"Torch is built for CUDA {cuda}, and the NVIDIA driver is too old or sees no card."
    elif shutil.which("nvidia-smi"):
        why = "There is an NVIDIA driver, but this build of torch is for processors only."
    if sys.platform == "darwin":
        return "note", f"{device.name}. Only a Mac with an Apple chip has one that torch can use."
    return "note", f"None. Everything works without one ({device.name}). {why} {_CUDA}"


def has_gui() -> bool:
    """Whether the extra that brings the window is installed."""
    return _are_installed(_GUI_MODULES)


def require_team() -> None:
    if not _are_installed(_TEAM_MODULES):
        raise DubitoError(LACKS_TEAM)


def _are_installed(modules: tuple[str, ...]) -> bool:
    try:
        return all(map(find_spec, modules))
    except ImportError:
        return False


def window_problem() -> str | None:
    return (display_problem() or qt_problem()) if has_gui() else LACKS_GUI


def qt_problem() -> str | None:
    try:
        from PySide6 import QtWidgets  # noqa: F401
        from PySide6.QtCore import QLibraryInfo

        if _uses_x11():
            plugins = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath))
            ctypes.CDLL(str(plugins / "platforms" / "libqxcb.so"))
    except (ImportError, OSError) as error:
        is_linux = sys.platform == "linux"
        if is_linux and (missing := system_packages.missing_libraries(_uses_x11())):
            return system_packages.advice(missing)
        return f"The window lacks a library ({error}). {_REINSTALL}"
    return None


def _qt() -> tuple[State, str]:
    if not has_gui():
        return "note", LACKS_GUI
    if problem := qt_problem():
        return "missing", problem
    from PySide6.QtCore import qVersion

    return "ok", f"Qt {qVersion()}"


def _uses_x11() -> bool:
    is_other = os.environ.get("QT_QPA_PLATFORM") or os.environ.get("WAYLAND_DISPLAY")
    return sys.platform == "linux" and bool(os.environ.get("DISPLAY")) and not is_other


def _display() -> tuple[State, str]:
    if problem := display_problem():
        return "note", problem
    return "ok", "The window can open." if has_gui() else "There is one."


def display_problem() -> str | None:
    """Qt would end the process without a word of advice."""
    advice = "Run Dubito on the desktop, or over “ssh -X”. The other commands need no display."
    if not has_display():
        return f"There is no display to open the window on. {advice}"
    if not _uses_x11():
        return None
    try:
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError:
        return system_packages.advice(system_packages.missing_libraries(on_screen=True))
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    has_failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return (
        f"The display “{os.environ['DISPLAY']}” does not answer. {advice}" if has_failed else None
    )


def _slides() -> tuple[State, str]:
    import openslide

    return "ok", f"OpenSlide {openslide.__library_version__}"


def _tiff() -> tuple[State, str]:
    import imagecodecs
    import numpy as np

    names, lacking = ["jpeg8", "jpeg2k", "jpegxl", "png", "webp", "lzw", "zlib", "zstd"], []
    for name in names:
        try:
            encoded = getattr(imagecodecs, f"{name}_encode")(np.zeros((32, 32, 3), np.uint8))
            getattr(imagecodecs, f"{name}_decode")(encoded)
        except (ImportError, AttributeError, RuntimeError):
            lacking.append(name)
    if lacking:
        return (
            "missing",
            f"Files in {', '.join(lacking)} will not open: imagecodecs lacks them. {_REINSTALL}",
        )
    return "ok", ", ".join(names)


def _dicom() -> tuple[State, str]:
    from pydicom import uid
    from pydicom.pixels import get_decoder

    import dubito.images.readers.dicom  # noqa: F401 (It adds the JPEG decoder.)

    lacking = {
        k: p for k, p in _DICOM_PACKAGES.items() if not get_decoder(getattr(uid, k)).is_available
    }
    if lacking:
        needs = ", ".join(f"{syntax} needs {package}" for syntax, package in lacking.items())
        return "missing", f"Some files will not open: {needs}. {_REINSTALL}"
    return "ok", "JPEG, JPEG lossless, JPEG-LS, JPEG 2000, HTJ2K, RLE"


def _dicom_seg() -> tuple[State, str]:
    if find_spec("highdicom") is None:
        return "note", LACKS_HIGHDICOM
    return "ok", "It can be exported."


def _team() -> tuple[State, str]:
    if not _are_installed(_TEAM_MODULES):
        return "note", LACKS_TEAM
    from dubito.team import hosting, wire  # noqa: F401 (It loads all of them.)

    return "ok", f"A study can be shared and joined. All need Dubito {wire.VERSION}."


def _cluster() -> tuple[State, str]:
    from dubito.cluster.choice import ADD_THE_EXTRA, has_dask

    if has_dask():
        return "ok", f"Dask {version('distributed')}"
    how = "It takes Dubito installed with Python." if _IS_BUNDLE else ADD_THE_EXTRA
    return "note", f"Dask is not installed, and only the option --cluster needs it. {how}"


def _models() -> tuple[State, str]:
    from dubito.learning.model_io.downloads import SAM, is_downloaded
    from dubito.learning.model_io.model_files import starter_model
    from dubito.learning.tasks.whole_image.backbones import PUBLISHED

    starter_model()
    here = ", ".join(known.title for known in (*PUBLISHED.values(), SAM) if is_downloaded(known))
    return "ok", f"The starter model is whole. Downloaded, with your leave: {here or 'none'}."


def _home() -> tuple[State, str]:
    home = user_folders.home()
    try:
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        return (
            "missing",
            f"“{home}” cannot be written to ({error.strerror}). Set DUBITO_HOME to another.",
        )
    free = shutil.disk_usage(home).free
    return "ok" if free > _LITTLE_ROOM else "note", f"“{home}”, with {free / 1e9:.1f} GB free"
