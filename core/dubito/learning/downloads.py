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


def fetched(known: Published, may_download: bool, progress: Progress) -> dict[str, Path]:
    """Its files on this computer, by name. Only `may_download` goes online."""
    import huggingface_hub
    from tqdm import tqdm

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    cached = {
        name: huggingface_hub.try_to_load_from_cache(known.repository, name) for name in FILES
    }
    paths = {name: Path(path) for name, path in cached.items() if isinstance(path, str)}
    if len(paths) == len(FILES):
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
