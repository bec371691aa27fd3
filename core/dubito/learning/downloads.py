"""Published networks, which are downloaded only if the user agrees."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dubito.errors import DubitoError
from dubito.steps import Progress
from dubito.study.backbones import FILES


@dataclass(frozen=True)
class Published:
    title: str
    repository: str
    megabytes: int


SAM = Published("SAM 2.1", "facebook/sam2.1-hiera-tiny", 156)


class NotDownloadedError(DubitoError):
    """A published network that is not on this computer, and was not fetched."""


def is_downloaded(known: Published) -> bool:
    return _cached(known) is not None


def _cached(known: Published) -> dict[str, Path] | None:
    from huggingface_hub import try_to_load_from_cache

    cached = {name: try_to_load_from_cache(known.repository, name) for name in FILES}
    paths = {name: Path(path) for name, path in cached.items() if isinstance(path, str)}
    return paths if len(paths) == len(FILES) else None


def fetched(known: Published, may_download: bool, progress: Progress) -> dict[str, Path]:
    """Its files on this computer, by name. Only `may_download` goes online."""
    import huggingface_hub
    from tqdm import tqdm

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if paths := _cached(known):
        return paths
    if not may_download:
        raise NotDownloadedError(f"{known.title} has not been downloaded.")

    class Watched(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**{**options, "disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if not progress(int(self.n // 10**6), known.megabytes):
                raise NotDownloadedError(f"The download of {known.title} was stopped.")

    try:
        return {
            name: Path(
                huggingface_hub.hf_hub_download(
                    known.repository, name, token=False, tqdm_class=Watched
                )
            )
            for name in FILES
        }
    except NotDownloadedError:
        raise
    except Exception as error:  # Its HTTP client has errors of its own.
        logging.getLogger(__name__).warning("The download failed", exc_info=error)
        raise NotDownloadedError(
            f"{known.title} could not be downloaded. Is this computer online?"
        ) from error
