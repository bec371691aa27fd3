# PyInstaller's recipe, which build.py runs. The bundle is one folder, so that its LGPL libraries
# stay replaceable.
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_all, collect_data_files, collect_submodules, copy_metadata

from dubito.demo.catalogue import DEMOS

root, work = Path(SPECPATH).parents[1], Path(workpath).parent
datas, binaries, hidden = collect_all("openslide_bin")
datas += [(str(path), "dubito_resources") for path in (root / "resources").glob("*.*")]
# The public names are read from this stub when `dubito` is imported.
datas += [(str(root / "core/dubito/__init__.pyi"), "dubito")]
# Alembic reads its steps as files.
datas += [
    (str(path), str(path.parent.relative_to(root / "core")))
    for path in (root / "core/dubito/study/migrations").rglob("*.py")
]
for demo in DEMOS.values():
    if demo.package:
        datas += collect_data_files(demo.package, includes=list(demo.pictures.values()))
for package in ("dubito", "pylibjpeg-openjpeg", "zarr", "numcodecs"):
    datas += copy_metadata(package)
datas += collect_data_files("highdicom") + collect_data_files("superqt")
for package in ("imagecodecs", "openjpeg", "numcodecs", "pydicom.pixels"):
    hidden += collect_submodules(package, lambda name: ".tests" not in name)
for model in ("resnet", "convnext", "dinov2", "sam2", "sam2_video"):
    hidden += collect_submodules(f"transformers.models.{model}")
# SciPy and scikit-image load these when they are first used, with no import statement.
hidden += [f"scipy.{name}" for name in ("cluster.hierarchy", "interpolate", "ndimage", "optimize")]
hidden += [f"scipy.{name}" for name in ("sparse.csgraph", "spatial", "special", "stats")]
hidden += [f"skimage.{name}" for name in ("filters", "measure", "segmentation")]
# The team's server names its parts in strings, and its libraries look up their own versions.
for package in ("uvicorn", "websockets", "anyio"):
    hidden += collect_submodules(package, lambda name: "pytest" not in name)
datas += copy_metadata("httpx2", recursive=True) + copy_metadata("websockets")
hidden += ["onnx", "jpeg_ls", "PySide6.QtSvg", "matplotlib.backends.backend_pdf"]

analysis = Analysis(
    [str(Path(SPECPATH) / "entry.py")],
    pathex=[str(root / "core"), str(root / "app")],
    binaries=binaries,
    datas=datas,
    hiddenimports=hidden,
    # readline is under the GPL, kernels fetches code, and the rest is for developers.
    excludes="readline kernels tkinter pytest _pytest hypothesis onnxruntime mypy PyInstaller".split()
    + "dask distributed pyarrow".split(),  # A bundle cannot start Dask's workers.
    hooksconfig={"matplotlib": {"backends": "Agg"}},
)
UNUSED = "torch/include/", "torch/test/", "torch/share/", "torch/bin/test_", "torch/bin/protoc"
for name in ("datas", "binaries"):
    kept = [e for e in getattr(analysis, name) if not Path(e[0]).as_posix().startswith(UNUSED)]
    # An installed copy's record of where it came from would name the builder's folders.
    setattr(analysis, name, [e for e in kept if not e[0].endswith("direct_url.json")])
Path(workpath, "binaries.txt").write_text("\n".join(e[1] for e in analysis.binaries), "utf-8")

archive = PYZ(analysis.pure)


def program(name, console):
    icon = {"win32": "dubito.ico", "darwin": "dubito.icns"}.get(sys.platform)
    return EXE(
        archive,
        analysis.scripts,
        exclude_binaries=True,
        name=name,
        console=console,
        icon=icon and str(work / icon),
        upx=False,
    )


# Elsewhere a program either has a terminal or has none.
programs = [program("dubito", True)]
if sys.platform != "linux":
    programs = [program("Dubito", False), program("dubito-cli", True)]
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="Dubito", upx=False)

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Dubito.app",
        icon=str(work / "dubito.icns"),
        version=version("dubito"),
        info_plist={"CFBundleExecutable": "Dubito", "LSBackgroundOnly": False},
    )
