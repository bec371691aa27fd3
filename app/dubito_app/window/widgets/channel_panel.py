"""The nuclear channel of the fluorescence image on screen, and its cell under the pointer."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from math import isnan

from PySide6.QtCore import QPointF, Qt, QTimer, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem, QWidget

from dubito.errors import UnreadableFileError
from dubito.quantify.cells import CellMeasurements, ring_pixels
from dubito.service.channels import ImageChannels, channels_of
from dubito.service.session import Session
from dubito.study.records import StoredImage
from dubito_app import messages, theme
from dubito_app.window.actions.actions import Actions
from dubito_app.workers import Pool

Measuring = Callable[[], CellMeasurements | None]
_POINT_AT_ONE = "Point at a cell to see the mean of each channel in it."
_REST_MILLISECONDS = 60
_MAX_ROWS_SHOWN = 12


class ChannelPanel(QWidget):
    """It shows only for fluorescence with several channels."""

    changed = Signal()
    announced = Signal(str, bool)
    """Words for the banner, and whether they are urgent."""

    def __init__(
        self, session: Session, actions: Actions, cell_at: Callable[[QPointF], Measuring | None]
    ) -> None:
        """`cell_at` gives the work that measures the cell at a level-0 point, if one is there."""
        super().__init__()
        self._session, self._cell_at = session, cell_at
        self._pool = Pool(self, threads=1)
        self._reading: Future[ImageChannels | None] | None = None
        self._measuring: Future[CellMeasurements | None] | None = None
        self._point, self._announced = QPointF(), ""
        self._rested = QTimer(self, singleShot=True, interval=_REST_MILLISECONDS)
        self._rested.timeout.connect(self._measure)
        self.channels: ImageChannels | None = None
        self.nuclear = theme.label(wrap=True)
        self.about_cell = theme.label(role="muted", wrap=True)
        self.means = theme.table("Means in the cell", "Channel", "Nucleus", "Cytoplasm", columns=3)
        header = self.means.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setLayout(
            theme.column(
                *(theme.label("NUCLEAR CHANNEL", "heading"), self.nuclear),
                theme.row(theme.text_button(actions["channel"]), None),
                *(theme.label("CELL", "heading"), self.means, self.about_cell),
                spacing=8,
            )
        )
        self.hide()

    def follow(self, image: StoredImage | None) -> None:
        if self._reading is not None:
            self._reading.cancel()
        self._measuring = None
        work = partial(channels_of, self._session, image) if image else lambda: None
        self._reading = self._pool.run(work, self._show_channels)

    def point_at(self, level0: QPointF | None) -> None:
        """The last cell stays on show, so that the pointer can leave it for the table."""
        if level0 is not None and self.isVisible():
            self._point = level0
            self._rested.start()

    def _measure(self) -> None:
        if (work := self._cell_at(self._point)) is not None:
            if self._measuring is not None:
                self._measuring.cancel()
            self._measuring = self._pool.run(work, self._show_cell)

    def _show_channels(self, future: Future[ImageChannels | None]) -> None:
        if future is not self._reading:
            return
        self.channels = channels = future.result()
        self.setVisible(channels is not None)
        if channels is not None:
            self.nuclear.setText(words := _in_words(channels))
            self._fill([[name, "", ""] for name in channels.names], _POINT_AT_ONE)
            if channels.problem or (channels.nuclear and words != self._announced):
                self._announced = words
                hint = "The Image tab has the choice, and each cell’s measurements."
                self.announced.emit(f"{words} {hint}", bool(channels.problem))
        self.changed.emit()

    def _show_cell(self, future: Future[CellMeasurements | None]) -> None:
        try:
            cell = future.result()
        except UnreadableFileError:
            return  # The viewer says why.
        if cell is None or future is not self._measuring:
            return
        ring, area = ring_pixels(cell.mpp), cell.nucleus_areas[0]
        size = f"{area * cell.mpp**2:,.0f} µm²" if cell.mpp else f"{area:,} pixels"
        width = f"{ring * cell.mpp:.2g} µm" if cell.mpp else f"{ring:g} pixels"
        rows = zip(cell.channels, cell.nucleus[0], cell.cytoplasm[0], strict=True)
        self._fill(
            [[name, _rounded(inner), _rounded(outer)] for name, inner, outer in rows],
            f"Means in the file’s own values. The nucleus covers {size}, and its cytoplasm is a "
            f"ring of {width} that stops at its neighbours.",
        )

    def _fill(self, rows: list[list[str]], words: str) -> None:
        place = self.means.verticalScrollBar().value()
        self.means.clear()
        for cells in rows:
            row = QTreeWidgetItem(self.means, cells)
            for column in (1, 2):
                row.setTextAlignment(
                    column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                )
        height = min(len(rows), _MAX_ROWS_SHOWN) * self.means.sizeHintForRow(0)
        frame = self.means.header().sizeHint().height() + 2 * self.means.frameWidth()
        self.means.setFixedHeight(height + frame)
        self.means.verticalScrollBar().setValue(place)
        self.about_cell.setText(words)


def _in_words(channels: ImageChannels) -> str:
    if channels.problem:
        return f"The model leaves this image out. {channels.problem}"
    if channels.nuclear is None:
        return messages.channel_choice(None)
    return f"Nuclei are sought in {messages.channel(channels.nuclear)}."


def _rounded(mean: float) -> str:
    if isnan(mean):
        return "–"
    return f"{mean:,.0f}" if abs(mean) >= 100 else f"{mean:.3g}"
