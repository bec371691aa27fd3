"""Published networks, which are downloaded only if the user agrees."""

import logging
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import Any

from dubito.errors import DubitoError
from dubito.steps import Progress
from dubito.study.checkpoints.backbones import FILES

_CHUNK_BYTES = 256 * 1024
"""A download can be stopped after each. The hub's own 10 MB take a minute on a slow line."""
_REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Published:
    title: str
    repository: str
    megabytes: int
    revision: str
    """The commit that Dubito is tested with, whatever its publisher puts there later."""


SAM = Published(
    "SAM 2.1",
    "facebook/sam2.1-hiera-tiny",
    megabytes=156,
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
)


class NotDownloadedError(DubitoError):
    """A published network that is not on this computer, and was not fetched."""


def is_downloaded(known: Published) -> bool:
    return _cached(known) is not None


def fetched(known: Published, may_download: bool, progress: Progress) -> dict[str, Path]:
    """Its files on this computer, by name. Only `may_download` goes online."""
    if paths := _cached(known):
        return paths
    if not may_download:
        raise NotDownloadedError(f"{known.title} has not been downloaded.")
    _configure_hub()
    download = _Download(known)
    try:
        while not download.paths.done():
            if not progress(download.received_bytes // 10**6, known.megabytes):
                raise NotDownloadedError(f"The download of {known.title} was stopped.")
            wait([download.paths], _REPORT_SECONDS)
    finally:
        download.stopped.set()
    if error := download.paths.exception():
        logging.getLogger(__name__).warning("The download failed", exc_info=error)
        raise NotDownloadedError(
            f"{known.title} could not be downloaded. Is this computer online?"
        ) from error
    return download.paths.result()


def _cached(known: Published) -> dict[str, Path] | None:
    from huggingface_hub import try_to_load_from_cache

    cached = {
        name: try_to_load_from_cache(known.repository, name, revision=known.revision)
        for name in FILES
    }
    paths = {name: Path(path) for name, path in cached.items() if isinstance(path, str)}
    return paths if len(paths) == len(FILES) else None


def _configure_hub() -> None:
    """The hub reads its environment variables on import, which may be long past."""
    from huggingface_hub import constants

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_DISABLE_XET = True  # Its transfers run in native code, and cannot be stopped.
    constants.DOWNLOAD_CHUNK_SIZE = _CHUNK_BYTES


class _Download:
    """It has a thread of its own, so that Stop does not wait for a server that has gone quiet."""

    def __init__(self, known: Published) -> None:
        self._known = known
        self.received_bytes = 0
        self.stopped = Event()
        self.paths: Future[dict[str, Path]] = Future()
        Thread(target=self._run, name="dubito-download", daemon=True).start()

    def _run(self) -> None:
        try:
            self.paths.set_result({name: self._file(name) for name in FILES})
        except Exception as error:  # Its HTTP client has errors of its own.
            self.paths.set_exception(error)

    def _file(self, name: str) -> Path:
        import huggingface_hub
        from tqdm import tqdm

        receive = self._receive

        class Watched(tqdm):
            monitor_interval = 0  # Or each download leaves a thread running.

            def __init__(self, **options: Any) -> None:
                super().__init__(**{**options, "disable": True})

            def update(self, n: float | None = 1) -> None:
                receive(int(n or 0))

        receive(0)
        return Path(
            huggingface_hub.hf_hub_download(
                self._known.repository,
                name,
                revision=self._known.revision,
                token=False,
                tqdm_class=Watched,
            )
        )

    def _receive(self, size: int) -> None:
        if self.stopped.is_set():
            raise NotDownloadedError("Nobody waits for it any more.")
        self.received_bytes += size
