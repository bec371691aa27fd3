"""Installing what a Linux system lacks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from dubito_app.system_packages import FONT, Packages, advice, install_script, missing_libraries


def provide_qt(on_screen: bool) -> None:
    if sys.platform != "linux":
        return
    missing = missing_libraries(on_screen)
    if not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")):
        missing["a font"] = FONT
    if missing:
        provide(missing)


def provide_venv() -> None:
    """Debian and Ubuntu ship Python without the means to make an environment."""
    package = f"python{sys.version_info.major}.{sys.version_info.minor}-venv"
    provide({"Python's venv module": Packages(package, "python3-pip", "python-pip")})


def provide(missing: dict[str, Packages]) -> None:
    """Install the packages if that needs no password. If it does, exit with the command."""
    script = install_script(missing)
    prefix = _way_to_root() if script else None
    if script and prefix is not None:
        print(f"Installing system packages for {', '.join(missing)}.", file=sys.stderr)
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        if subprocess.call([*prefix, "sh", "-c", script], stdout=sys.stderr, env=quiet) == 0:
            return
    sys.exit(advice(missing))


def _way_to_root() -> list[str] | None:
    if os.geteuid() == 0:
        return []
    if (
        shutil.which("sudo")
        and not subprocess.run(["sudo", "-n", "true"], capture_output=True).returncode
    ):
        return ["sudo", "-n"]
    return None
