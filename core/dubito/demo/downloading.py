"""Fetching the demos' public images. Call it only once the user has agreed."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event
from typing import BinaryIO

import pooch
import requests

from dubito.demo.samples import Samples, SamplesMissingError
from dubito.demo.sources import SampleFile
from dubito.errors import DubitoError
from dubito.steps import Progress, unwatched

TIMEOUT_SECONDS = 15
_AT_ONCE = 6
"""Most files are small, so their time goes on connecting."""
_CHUNK_BYTES = 16 * 1024
_REPORT_SECONDS = 0.1
_WAYS_ON = "What has arrived is kept. Try again later, or take the images from a folder."


def download(
    samples: Samples, wanted: Sequence[SampleFile], progress: Progress = unwatched
) -> None:
    """Fetch those that are missing, so that a download that was stopped goes on where it was.

    `progress` hears kilobytes. A file is kept only if it has the listed checksum.
    """
    pooch.get_logger().setLevel(logging.WARNING)
    missing, stopped = samples.missing(wanted), Event()
    transfers = [_Transfer(samples, file, stopped) for file in missing]
    total = sum(file.size_bytes for file in wanted)
    had = total - sum(file.size_bytes for file in missing)
    threads = ThreadPoolExecutor(_AT_ONCE, "dubito-download")
    try:
        waiting = {threads.submit(transfer.run) for transfer in transfers}
        while waiting:
            received = had + sum(transfer.received_bytes for transfer in transfers)
            if not progress(received // 1000, total // 1000):
                return
            ended, waiting = wait(waiting, _REPORT_SECONDS, FIRST_EXCEPTION)
            for future in ended:
                future.result()
    finally:
        stopped.set()
        threads.shutdown(wait=False, cancel_futures=True)  # A server may have gone quiet.


class _Transfer:
    """Of one file. It is pooch's downloader, and the stream that pooch's own writes to."""

    flush: Callable[[], None]

    def __init__(self, samples: Samples, file: SampleFile, stopped: Event) -> None:
        self._samples, self._file, self._stopped = samples, file, stopped
        self.received_bytes = 0

    def run(self) -> None:
        file, path = self._file, self._samples.path(self._file)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            pooch.retrieve(file.url, file.sha256, path.name, path.parent, downloader=self)
        except requests.HTTPError as error:
            status = getattr(error.response, "status_code", "")
            raise SamplesMissingError(
                f"The server did not give one of the images (error {status}). {_WAYS_ON}"
            ) from error
        except requests.RequestException as error:
            logging.getLogger(__name__).warning("The download failed", exc_info=error)
            raise SamplesMissingError(
                f"The images could not be downloaded. Is this computer online? {_WAYS_ON}"
            ) from error
        except ValueError as error:
            raise SamplesMissingError(
                "One of the files that arrived is not the published image, and was thrown away. "
                f"A network that asks you to sign in can cause that. {_WAYS_ON}"
            ) from error
        except OSError as error:
            raise self._samples.cannot_keep(error) from error

    def __call__(self, url: str, unfinished: str, _: object) -> None:
        with Path(unfinished).open("wb") as output:
            self._output: BinaryIO = output
            self.flush = output.flush
            pooch.HTTPDownloader(chunk_size=_CHUNK_BYTES, timeout=TIMEOUT_SECONDS)(url, self, None)

    def write(self, chunk: bytes) -> None:
        if self._stopped.is_set():
            raise DubitoError("Nobody waits for it any more.")
        self.received_bytes += len(chunk)
        if self.received_bytes > self._file.size_bytes:
            raise ValueError("It is longer than the listed file.")
        self._output.write(chunk)
