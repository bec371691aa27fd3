"""How each image is shown. None of it reaches the model."""

from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from math import floor

from PySide6.QtCore import QObject, QPointF, Signal

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.display import Display, StainDisplay, usual_stains, usual_window
from dubito.images.identity import ImageFile, OpenImages
from dubito.images.info import ImageInfo
from dubito.images.windows import Window
from dubito.study.records import Item
from dubito_app.workers import Pool

_DRAG_PIXELS = 250
"""A drag this long moves the level by one width, or changes the width e times."""


@dataclass(frozen=True)
class DisplayDefaults:
    """What an image offers, and how it looks when left alone."""

    file: ImageFile
    info: ImageInfo
    span: Window
    window: Window
    stains: tuple[StainDisplay, ...]
    has_profile: bool

    @property
    def family(self) -> object:
        """Images that share their settings: CT slices, or those with the same stains."""
        return self.info.stains or ("CT" if self.info.modality == "CT" else self.file)


def _defaults_of(images: OpenImages, item: Item) -> DisplayDefaults:
    source, frame = images.get(item.image.file), item.frame
    window = usual_window(source, frame)
    full = Window(0, 255) if source.info.photograph else source.statistics(frame).full
    span = Window(min(full.low, window.low), max(full.high, window.high))
    return DisplayDefaults(
        item.image.file,
        source.info,
        span,
        window,
        usual_stains(source, frame),
        bool(source.colour_profile),
    )


def _value_at(images: OpenImages, item: Item, pixel: Rect) -> str:
    if not pixel.clipped(item.image.bounds).area:
        return ""
    try:
        source = images.get(item.image.file)
        values = ", ".join(f"{value:.5g}" for value in source.read(item.frame, pixel)[0, 0, :6])
    except UnreadableFileError:
        return ""
    return f"{values} HU" if source.info.modality == "CT" else f"Value {values}"


class Displays(QObject):
    image_changed = Signal()
    changed = Signal()
    probed = Signal(str)

    def __init__(self, parent: QObject, images: OpenImages, chosen: dict[object, Display]) -> None:
        """`chosen` holds each family's settings, and outlives the view."""
        super().__init__(parent)
        self._images = images
        self._pool = Pool(self, threads=1)
        self._loading: Future[DisplayDefaults] | None = None
        self._families: dict[ImageFile, object] = {}
        self._chosen = chosen
        self._probing: Future[str] | None = None
        self._item: Item | None = None
        self._shown: tuple[ImageFile, int] | None = None
        self.defaults: DisplayDefaults | None = None

    def for_file(self, file: ImageFile) -> Display | None:
        return self._chosen.get(self._families.get(file))

    @property
    def current(self) -> Display:
        """With everything filled in that was left to the image."""
        if self.defaults is None:
            return Display()
        chosen = self.for_file(self.defaults.file) or Display()
        return replace(
            chosen,
            window=chosen.window or self.defaults.window,
            stains=chosen.stains or self.defaults.stains,
        )

    def follow(self, item: Item | None) -> None:
        self._item, shown = item, (item.image.file, item.frame) if item else None
        if shown == self._shown:
            return
        if self._loading is not None:
            self._loading.cancel()
        self._shown = shown
        self._loading = (
            self._pool.run(partial(_defaults_of, self._images, item), self._loaded)
            if item
            else None
        )
        if item is None:
            self.defaults = None
            self.image_changed.emit()

    def choose(self, display: Display | None) -> None:
        """None leaves it to the image again."""
        if self.defaults is not None:
            self._chosen.pop(self.defaults.family, None)
            if display is not None:
                self._chosen[self.defaults.family] = display
            self.changed.emit()

    def set_window(self, window: Window) -> None:
        self.choose(replace(self.current, window=window))

    def set_stain(self, number: int, stain: StainDisplay) -> None:
        stains = self.current.stains
        self.choose(replace(self.current, stains=(*stains[:number], stain, *stains[number + 1 :])))

    def drag(self, moved: QPointF) -> None:
        """Sideways for the width, and up or down for the level."""

        def dragged(window: Window) -> Window:
            width = max(window.width, least) * 2.718 ** (moved.x() / _DRAG_PIXELS)
            return Window.around(
                window.level + width * moved.y() / _DRAG_PIXELS, width, window.sigmoid
            )

        now = self.current
        if self.defaults is not None and now.window is not None:
            least = self.defaults.span.width / 5000
            stains = tuple(
                replace(s, window=dragged(s.window)) if s.visible else s for s in now.stains
            )
            self.choose(replace(now, window=dragged(now.window), stains=stains))

    def probe(self, level0: QPointF | None) -> None:
        """Read the measured value at a point. A photograph's colours are no measurement."""
        if self._probing is not None:
            self._probing.cancel()
        if (
            level0 is None
            or self._item is None
            or self.defaults is None
            or self.defaults.info.photograph
        ):
            self.probed.emit("")
            return
        pixel = Rect(floor(level0.x()), floor(level0.y()), 1, 1)
        read = partial(_value_at, self._images, self._item, pixel)
        self._probing = self._pool.run(read, lambda future: self.probed.emit(future.result()))

    def _loaded(self, future: Future[DisplayDefaults]) -> None:
        if future is not self._loading:
            return
        try:
            self.defaults = future.result()
            self._families[self.defaults.file] = self.defaults.family
        except UnreadableFileError:
            self.defaults = None  # The viewer says why.
        self.image_changed.emit()
        if self.defaults and self.for_file(self.defaults.file):
            self.changed.emit()
