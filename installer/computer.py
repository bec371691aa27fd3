"""Which ready-built packages there are for a computer, and which build of torch suits it."""

import platform
import re
import subprocess
import sys
import sysconfig
from dataclasses import dataclass

Version = tuple[int, ...]

NEWEST_PINNED_PYTHON = 3, 14
_MIN_MACOS = (13,)
_MIN_GLIBC = {"x86_64": (2, 28), "arm64": (2, 31)}
_PINNED_QT_GLIBC = {"x86_64": (2, 34), "arm64": (2, 39)}
_MIN_CARD, _MIN_CARD_FOR_CUDA_13 = (5, 0), (7, 5)
_MACHINES = {"amd64": "x86_64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Computer:
    system: str
    """As `sys.platform` names it."""
    machine: str
    """What this Python is built for: `x86_64`, `arm64` or another."""
    python: Version
    release: Version = ()
    """Of macOS, or of a Linux's glibc. Empty if there is none."""
    card: Version = ()
    """The compute capability of its best NVIDIA card. Empty if there is none."""


def this_computer() -> Computer:
    machine, release = platform.machine().lower(), ""
    if sys.platform == "win32":
        machine = sysconfig.get_platform().removeprefix("win-")
    elif sys.platform == "darwin":
        release = platform.mac_ver()[0]
    elif platform.libc_ver()[0] == "glibc":
        release = platform.libc_ver()[1]
    return Computer(
        system=sys.platform,
        machine=_MACHINES.get(machine, machine) if sys.maxsize > 2**32 else "32-bit",
        python=sys.version_info[:2],
        release=_version(release),
        card=_best_card(),
    )


def refusal(computer: Computer) -> str | None:
    """Why Dubito cannot be installed there, if that is known without going online."""
    system, machine, release = computer.system, computer.machine, computer.release
    if system not in ("linux", "darwin", "win32"):
        return "It runs on Linux, macOS and Windows."
    if machine not in _MIN_GLIBC:
        return f"It needs a 64-bit Python for an Intel, AMD or Arm processor, not “{machine}”."
    if system == "darwin" and machine != "arm64":
        return (
            "PyTorch is no longer built for Intel Macs. If this Mac has an Apple chip, then this "
            "Python is one for Intel: install one for Apple chips, and try again."
        )
    if system == "darwin" and release < _MIN_MACOS:
        return f"It needs macOS {_dotted(_MIN_MACOS)} or later, and this is {_dotted(release)}."
    if system == "win32" and machine != "x86_64":
        return "On Windows it needs a Python for x64, also where the processor is an Arm."
    if system == "linux" and release < _MIN_GLIBC[machine]:
        return (
            f"It needs a Linux with glibc {_dotted(_MIN_GLIBC[machine])} or later, such as "
            f"Ubuntu 20.04 or Debian 11, and this one has {_dotted(release) or 'no glibc'}."
        )
    return None


def usable_pins(computer: Computer, pins: list[str]) -> list[str]:
    """Those of the tested versions that are built for it. The other packages take their ranges."""
    is_mac = computer.system == "darwin"
    if computer.python > NEWEST_PINNED_PYTHON or (is_mac and computer.release < (14,)):
        return []
    unbuilt = set()
    if is_mac and computer.release < (15,):
        unbuilt = {"opencv-python-headless"}
    if computer.system == "linux" and computer.release < _PINNED_QT_GLIBC[computer.machine]:
        unbuilt = {"PySide6_Essentials", "shiboken6"}
    return [pin for pin in pins if pin.partition("==")[0] not in unbuilt]


def torch_backend(computer: Computer) -> str | None:
    """The build that suits it, as uv's `--torch-backend` names it. None if pip's own does.

    Pip's is for CUDA 13 on Linux, and for processors on Windows.
    """
    if computer.system == "darwin":
        return None
    if computer.card < _MIN_CARD:
        return "cpu" if computer.system == "linux" else None
    # "auto" goes by the driver, which may be far newer than the card.
    return "cu126" if computer.card < _MIN_CARD_FOR_CUDA_13 else "auto"


def _best_card() -> Version:
    asking = "nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"
    try:
        answer = subprocess.run(asking, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return ()
    return max(map(_version, answer.stdout.splitlines()), default=())


def _version(text: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", text)))


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
