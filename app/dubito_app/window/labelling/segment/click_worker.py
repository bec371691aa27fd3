"""SAM on threads of its own: one embeds images ahead of need, and one answers clicks."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from dubito.errors import DubitoError
from dubito.learning.model_io.downloads import SAM, NotDownloadedError, fetched
from dubito.steps import Progress, unwatched
from dubito.study.records import Item
from dubito_app.window.labelling.segment.item_pixels import ItemPixels
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.jobs import Jobs
from dubito_app.workers import Pool

if TYPE_CHECKING:
    from PySide6.QtWidgets import QWidget

    from dubito.models.sam import ClickSegmenter

Prompt = tuple[Sequence[tuple[float, float, bool]], Sequence[float]]
"""Points with whether each is inside, and perhaps a box."""


class ClickWorker(QObject):
    busy_changed = Signal(bool)
    failed = Signal(str)
    unavailable = Signal()
    loaded = Signal()

    def __init__(self, window: "QWidget", jobs: Jobs, pixels: ItemPixels) -> None:
        super().__init__(window)
        self._window, self._jobs, self._pixels = window, jobs, pixels
        self._embedding, self._clicking = Pool(self, threads=1), Pool(self, threads=1)
        self._network: Future[ClickSegmenter] | None = None
        self._is_getting = False
        self._embeddings: dict[object, Future[Any]] = {}
        self._running: set[Future[Any]] = set()

    def is_ready_for(self, item: Item) -> bool:
        embedding = self._embeddings.get(self._pixels.key(item))
        return embedding is not None and embedding.done()

    def prepare(self, items: Sequence[Item]) -> None:
        """Embed these in order, and forget all others. The first time, it gets the network."""
        if (network := self._network) is None:
            if not self._is_getting:
                self._get(agreed=False)
            return
        wanted = {self._pixels.key(item): item for item in items}
        for key, embedding in list(self._embeddings.items()):
            # What has not begun is asked for again, so that the first item goes first.
            if embedding.cancel() or key not in wanted:
                del self._embeddings[key]
        for key, item in wanted.items():
            if key not in self._embeddings:
                work = partial(_embed, network, self._pixels.reader(item))
                self._embeddings[key] = self._run(self._embedding, work, lambda _: None)
        self._count()

    def rest(self) -> None:
        """Leave the processor to the learning, while another tool is in use."""
        self._embeddings = {k: work for k, work in self._embeddings.items() if not work.cancel()}
        self._count()

    def segment(
        self, item: Item, shape: tuple[int, int], prompt: Prompt, then: Callable[[np.ndarray], None]
    ) -> None:
        network, embedding = self._network, self._embeddings.get(self._pixels.key(item))
        if network is not None and embedding is not None:
            self._run(
                self._clicking,
                lambda: network.result().segment(embedding.result(), shape, *prompt),
                then,
            )

    def _run(self, pool: Pool, work: Callable[[], Any], then: Callable[[Any], None]) -> Future[Any]:
        def ended(future: Future[Any]) -> None:
            self._count()
            if isinstance(error := future.exception(), DubitoError):
                self.failed.emit(str(error))
            elif not isinstance(error, CancelledError):
                then(future.result())

        self._running.add(future := pool.run(work, ended))
        self.busy_changed.emit(True)
        return future

    def _count(self) -> None:
        self._running = {future for future in self._running if not future.done()}
        self.busy_changed.emit(bool(self._running))

    def _get(self, agreed: bool) -> None:
        def work(progress: Progress) -> Path | NotDownloadedError:
            try:
                return next(iter(fetched(SAM, agreed, progress).values())).parent
            except NotDownloadedError as error:
                return error

        def ended(result: Path | NotDownloadedError) -> None:
            if isinstance(result, Path):
                self._network = self._run(self._embedding, partial(_load, result), lambda _: None)
                self.loaded.emit()
            elif agreed:
                dialogs.tell(self._window, "Click to outline", str(result))
                self._give_up()
            else:
                dialogs.ask(
                    self._window,
                    "Download the network for this tool?",
                    f"Click to outline uses {SAM.title}, a network of {SAM.megabytes} MB that is "
                    "downloaded once from Hugging Face. No image, label or name is sent.\n\n"
                    "All the other tools work without it.",
                    "Download",
                    partial(self._get, agreed=True),
                    self._give_up,
                )

        self._is_getting = True
        if agreed:
            self._jobs.start("Downloading (MB)", work, ended)
        else:
            self._embedding.run(partial(work, unwatched), lambda future: ended(future.result()))

    def _give_up(self) -> None:
        self._is_getting = False
        self.unavailable.emit()


def _load(folder: Path) -> "ClickSegmenter":
    from dubito.models.sam import ClickSegmenter

    return ClickSegmenter(folder)


def _embed(network: "Future[ClickSegmenter]", read: Callable[[], np.ndarray]) -> Any:
    return network.result().embed(read())
