"""Build the bundle that needs no Python, and wrap it for the system that this runs on.

    .venv/bin/pip install -c installer/constraints.txt ".[bundle]"
    .venv/bin/python installer/bundle/build.py

The results are in `dist`.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

from notices import write_notices

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK, DIST = ROOT / "build" / "bundle", ROOT / "dist"
NOTICES = "THIRD-PARTY-NOTICES.txt"


def draw_icons() -> None:
    from PIL import Image
    from PySide6.QtGui import QImage, QPainter
    from PySide6.QtSvg import QSvgRenderer

    picture = QImage(1024, 1024, QImage.Format.Format_ARGB32)
    picture.fill(0)
    with QPainter(picture) as painter:
        QSvgRenderer(str(ROOT / "resources" / "icon.svg")).render(painter)
    picture.save(str(WORK / "dubito.png"))
    for suffix in ("ico", "icns"):
        Image.open(WORK / "dubito.png").save(WORK / f"dubito.{suffix}")


def freeze() -> None:
    places = "--workpath", str(WORK), "--distpath", str(DIST)
    command = [
        sys.executable,
        "-m",
        "PyInstaller",
        "--noconfirm",
        *places,
        str(HERE / "dubito.spec"),
    ]
    subprocess.run(command, check=True, env=os.environ | {"QT_QPA_PLATFORM": "offscreen"})


def ownerless(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def wrap_for_linux(name: str) -> Path:
    folder = DIST / "Dubito"
    shutil.copy(ROOT / "resources" / "icon.svg", folder / "dubito.svg")
    shutil.copy(HERE / "add-to-menu.sh", folder)
    with tarfile.open(DIST / f"{name}.tar.gz", "w:gz", compresslevel=4) as archive:
        archive.add(folder, "Dubito", filter=ownerless)
    return DIST / f"{name}.tar.gz"


def wrap_for_windows(name: str) -> Path:
    if (compiler := shutil.which("iscc")) is None:
        sys.exit(f"The bundle is in {DIST}. To wrap it, put Inno Setup's iscc on the path.")
    values = {"Version": version("dubito"), "Dist": DIST, "Work": WORK, "Name": name}
    options = [f"/D{key}={value}" for key, value in values.items()]
    subprocess.run([compiler, *options, HERE / "dubito.iss"], check=True)
    return DIST / f"{name}.exe"


def wrap_for_macos(name: str) -> Path:
    """The notices lie beside the app, since a change within it would break its signature."""
    folder, image = WORK / "image", DIST / f"{name}.dmg"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(DIST / "Dubito.app", folder / "Dubito.app", symlinks=True)
    shutil.copy(DIST / "Dubito" / NOTICES, folder)
    (folder / "Applications").symlink_to("/Applications")
    making = "hdiutil", "create", "-ov", "-format", "UDZO", "-volname", "Dubito", "-srcfolder"
    subprocess.run([*making, folder, image], check=True)
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-wrap", action="store_true", help="stop at the folder")
    options = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    draw_icons()
    freeze()
    binaries = (WORK / "dubito" / "binaries.txt").read_text("utf-8").splitlines()
    write_notices(DIST / "Dubito" / NOTICES, list(map(Path, binaries)))
    if not options.no_wrap:
        wrap = {"win32": wrap_for_windows, "darwin": wrap_for_macos}.get(
            sys.platform, wrap_for_linux
        )
        print(wrap(f"Dubito-{version('dubito')}-{platform.system()}-{platform.machine()}"))


if __name__ == "__main__":
    main()
