"""Finding a pretrained network for whole images."""

import json
from dataclasses import dataclass
from pathlib import Path

from dubito.errors import DubitoError
from dubito.learning.model_io.downloads import Published, fetched
from dubito.steps import Progress, unwatched
from dubito.study.checkpoints.backbones import CONFIG, FILES, PREPROCESSOR, WEIGHTS
from dubito.text import folded

MAX_BYTES = 400_000_000
_KINDS = {"resnet": "ResNet", "convnext": "ConvNeXt", "dinov2": "DINOv2"}


PUBLISHED = {
    "resnet-18": Published(
        "ResNet-18",
        "microsoft/resnet-18",
        megabytes=47,
        revision="65a5785d9156231087c481e0c7dd33a5ff6f7e3e",
    ),
    "resnet-50": Published(
        "ResNet-50",
        "microsoft/resnet-50",
        megabytes=102,
        revision="34c2154c194f829b11125337b98c8f5f9965ff19",
    ),
    "dinov2": Published(
        "DINOv2",
        "facebook/dinov2-small",
        megabytes=88,
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    ),
}
DEFAULT_BACKBONE, NONE = "resnet-18", "none"


@dataclass(frozen=True)
class BackboneFiles:
    title: str
    contents: dict[str, bytes]


def published(choice: str) -> Published | None:
    names = {**PUBLISHED, **{known.repository: known for known in PUBLISHED.values()}}
    return names.get(folded(choice))


def find_backbone(
    choice: str, may_download: bool = False, progress: Progress = unwatched
) -> BackboneFiles | None:
    """`choice` is a published network, a folder, or "none". Only `may_download` goes online."""
    if folded(choice) == NONE:
        return None
    if known := published(choice):
        return _read(known.title, fetched(known, may_download, progress))
    if not (folder := Path(choice).expanduser()).is_dir():
        raise DubitoError(
            f"“{choice}” is no folder, and none of the networks {', '.join(PUBLISHED)} or {NONE}."
        )
    return _read(folder.resolve().name, {name: folder / name for name in FILES})


def require_supported(files: BackboneFiles) -> None:
    try:
        kind = json.loads(files.contents[CONFIG])["model_type"]
        levels = json.loads(files.contents[PREPROCESSOR])
        fits = kind in _KINDS and len(levels["image_mean"]) == len(levels["image_std"]) == 3
    except (ValueError, LookupError, TypeError, RecursionError):
        fits = False
    if not fits:
        raise DubitoError(
            f"“{files.title}” must be one of these kinds of network for colour images, as "
            f"transformers saves them: {', '.join(_KINDS.values())}."
        )


def _read(title: str, paths: dict[str, Path]) -> BackboneFiles:
    import safetensors

    if missing := [name for name, path in paths.items() if not path.is_file()]:
        raise DubitoError(f"The folder “{title}” lacks {' and '.join(missing)}.")
    if sum(path.stat().st_size for path in paths.values()) > MAX_BYTES:
        raise DubitoError(f"“{title}” is larger than {MAX_BYTES // 10**6} MB.")
    try:
        safetensors.safe_open(paths[WEIGHTS], "numpy")
        files = BackboneFiles(title, {name: path.read_bytes() for name, path in paths.items()})
    except (OSError, safetensors.SafetensorError) as error:
        raise DubitoError(f"The files of “{title}” are damaged, or cannot be read.") from error
    require_supported(files)
    return files
