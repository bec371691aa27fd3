"""What Qt needs from a Linux system, and the packages that hold it.

The installer imports this before anything is installed, so it uses only the standard library.
"""

import ctypes
import shutil
from collections.abc import Mapping
from typing import NamedTuple


class Packages(NamedTuple):
    """The name of one package under each of the `MANAGERS`."""

    apt: str
    dnf: str
    pacman: str


MANAGERS = {
    "apt-get": "apt-get update -qq && apt-get install -y -qq --no-install-recommends",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --needed --noconfirm",
}
ALWAYS = {
    "libEGL.so.1": Packages("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": Packages("libgl1", "libglvnd-glx", "libglvnd"),
    "libX11.so.6": Packages("libx11-6", "libX11", "libx11"),
    "libdbus-1.so.3": Packages("libdbus-1-3", "dbus-libs", "dbus"),
    "libfontconfig.so.1": Packages("libfontconfig1", "fontconfig", "fontconfig"),
    "libfreetype.so.6": Packages("libfreetype6", "freetype", "freetype2"),
    "libglib-2.0.so.0": Packages("libglib2.0-0", "glib2", "glib2"),
    "libgthread-2.0.so.0": Packages("libglib2.0-0", "glib2", "glib2"),
    "libxkbcommon.so.0": Packages("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
    "libzstd.so.1": Packages("libzstd1", "libzstd", "zstd"),
}
ON_SCREEN = {
    "libX11-xcb.so.1": Packages("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb.so.1": Packages("libxcb1", "libxcb", "libxcb"),
    "libxcb-cursor.so.0": Packages("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": Packages("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-image.so.0": Packages("libxcb-image0", "xcb-util-image", "xcb-util-image"),
    "libxcb-keysyms.so.1": Packages("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-randr.so.0": Packages("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-render-util.so.0": Packages(
        "libxcb-render-util0", "xcb-util-renderutil", "xcb-util-renderutil"
    ),
    "libxcb-render.so.0": Packages("libxcb-render0", "libxcb", "libxcb"),
    "libxcb-shape.so.0": Packages("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-shm.so.0": Packages("libxcb-shm0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": Packages("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-util.so.1": Packages("libxcb-util1", "xcb-util", "xcb-util"),
    "libxcb-xfixes.so.0": Packages("libxcb-xfixes0", "libxcb", "libxcb"),
    "libxcb-xkb.so.1": Packages("libxcb-xkb1", "libxcb", "libxcb"),
    "libxkbcommon-x11.so.0": Packages("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
}
FONT = Packages("fonts-dejavu-core", "dejavu-sans-fonts", "ttf-dejavu")


def missing_libraries(on_screen: bool) -> dict[str, Packages]:
    needed = {**ALWAYS, **ON_SCREEN} if on_screen else ALWAYS
    return {library: packages for library, packages in needed.items() if not _loads(library)}


def install_script(missing: Mapping[str, Packages]) -> str | None:
    """The shell line for this system, to be run as root. None if its manager is unknown."""
    for column, (manager, command) in enumerate(MANAGERS.items()):
        if shutil.which(manager):
            names = dict.fromkeys(packages[column] for packages in missing.values())
            return " ".join([command, *names])
    return None


def advice(missing: Mapping[str, Packages]) -> str:
    lacking = f"Dubito needs these from the system: {', '.join(missing)}."
    if script := install_script(missing):
        return f"{lacking} Run this, then try again:\n\n  sudo sh -c '{script}'\n"
    return f"{lacking} Install the packages that hold them, then try again."


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
