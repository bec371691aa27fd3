"""What Qt needs from a Linux system and does not bring itself."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

MANAGERS = {
    "apt-get": "apt-get update -qq && apt-get install -y -qq --no-install-recommends",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --needed --noconfirm",
}

# For each library, its package under each of the managers above.
ALWAYS = {
    "libEGL.so.1": ("libegl1", "libglvnd-egl", "libglvnd"),
    "libGL.so.1": ("libgl1", "libglvnd-glx", "libglvnd"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs", "dbus"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig", "fontconfig"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2", "glib2"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon", "libxkbcommon"),
}
ON_SCREEN = {
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb", "libx11"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb", "libxcb"),
    "libxcb-render-util.so.0": (
        "libxcb-render-util0",
        "xcb-util-renderutil",
        "xcb-util-renderutil",
    ),
    "libxcb-render.so.0": ("libxcb-render0", "libxcb", "libxcb"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb", "libxcb"),
    "libxcb-sync.so.1": ("libxcb-sync1", "libxcb", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11", "libxkbcommon-x11"),
}
FONT = ("fonts-dejavu-core", "dejavu-sans-fonts", "ttf-dejavu")


def provide_qt(on_screen: bool) -> None:
    if sys.platform != "linux":
        return
    needed = {**ALWAYS, **(ON_SCREEN if on_screen else {})}
    missing = {name: packages for name, packages in needed.items() if not _loads(name)}
    if not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")):
        missing["a font"] = FONT
    if missing:
        provide(missing)


def provide_venv() -> None:
    """Debian and Ubuntu ship Python without the means to make an environment."""
    package = f"python{sys.version_info.major}.{sys.version_info.minor}-venv"
    provide({"Python's venv module": (package, "python3-pip", "python-pip")})


def provide(missing: dict[str, tuple[str, str, str]]) -> None:
    """Install the packages if that needs no password. If it does, exit with the command."""
    found = [(k, name) for k, name in enumerate(MANAGERS) if shutil.which(name)]
    if not found:
        sys.exit(f"Dubito needs these from your system's package manager: {', '.join(missing)}.")
    column, manager = found[0]
    packages = " ".join(dict.fromkeys(names[column] for names in missing.values()))
    script = f"{MANAGERS[manager]} {packages}"
    prefix = _way_to_root()
    if prefix is not None:
        print(f"Installing system packages: {packages}", file=sys.stderr)
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        if subprocess.call([*prefix, "sh", "-c", script], stdout=sys.stderr, env=quiet) == 0:
            return
    sys.exit(
        f"Dubito needs some system packages. Run this, then try again:\n\n  sudo sh -c '{script}'\n"
    )


def _way_to_root() -> list[str] | None:
    if os.geteuid() == 0:
        return []
    if (
        shutil.which("sudo")
        and not subprocess.run(["sudo", "-n", "true"], capture_output=True).returncode
    ):
        return ["sudo", "-n"]
    return None


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
