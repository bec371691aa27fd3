"""A checked frame, with the person's answer beside the model's outline."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QDialog, QPushButton, QWidget

from dubito.editing.draft import Draft
from dubito.images.display import Display
from dubito.images.identity import ImageFile
from dubito.service.session import Session
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.colouring import OverlayStyles, Style
from dubito_app.window.widgets.image_area import canvas_for
from dubito_app.workers import close_pools

if TYPE_CHECKING:
    from dubito.evaluation.check_comparison import ComparedCheck

_STYLES = OverlayStyles(label=Style(opacity=1, filled=False))


class CheckDialog(QDialog):
    item_wanted = Signal()

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        checks: "Sequence[ComparedCheck]",
        version_id: int,
        display_for: Callable[[ImageFile], Display | None],
        number: int | None = None,
    ) -> None:
        """It opens on the check of that `number`, or else on the first."""
        super().__init__(parent)
        self.setWindowTitle("A check beside the model")
        self.resize(parent.size() * 0.94)
        self._checks = checks
        self._place = next((k for k, check in enumerate(checks) if check.number == number), 0)
        self.canvases = canvas_for(session), canvas_for(session)
        titles = "The answer to the check", f"The model, version {version_id}"
        sides = [
            theme.column(theme.label(title, "question"), canvas)
            for title, canvas in zip(titles, self.canvases, strict=True)
        ]
        for canvas, other in zip(self.canvases, self.canvases[::-1], strict=True):
            canvas.display_for = display_for
            canvas.set_styles(_STYLES)
            canvas.view_changed.connect(partial(other.follow, canvas))
        self.summary, self._which = (
            theme.label(role="answer", wrap=True),
            theme.eliding_label("muted"),
        )
        self._differences = QCheckBox("Fill in what only that side has")
        self._differences.setChecked(True)
        self._differences.toggled.connect(self._show_check)
        self.following = QPushButton("Next frame", autoDefault=False)
        opening = "Answer its next check" if checks[0].another_waits else "Open the item"
        self.open_item, close = (
            QPushButton(opening, autoDefault=False),
            QPushButton("Close"),
        )
        self.following.clicked.connect(self._next)
        self.open_item.clicked.connect(self.accept)
        self.open_item.clicked.connect(self.item_wanted)
        close.clicked.connect(self.reject)
        pair = theme.row(*sides, spacing=12)
        bottom = theme.row(self._which, self._differences, self.following, self.open_item, close)
        bottom.setStretchFactor(self._which, 1)
        self.setLayout(layout := theme.column(pair, self.summary, bottom, margin=14, spacing=10))
        layout.setStretchFactor(pair, 1)
        self.following.setVisible(len(checks) > 1)
        self.finished.connect(lambda: close_pools(self))
        self._show_check()

    def _next(self) -> None:
        self._place = (self._place + 1) % len(self._checks)
        self._show_check()

    def _show_check(self) -> None:
        check, count = self._checks[self._place], len(self._checks)
        order = f" This is frame {self._place + 1} of {count}, worst first." if count > 1 else ""
        waits = (
            " The whole item stays hidden until its next check is answered." * check.another_waits
        )
        self.summary.setText(f"They overlap at Dice {check.dice:.3f}.{order}{waits}")
        self._which.setText(PRIVACY_MODE.name(check.item))
        differs = check.rasters[0] != check.rasters[1]
        for canvas, raster, objects in zip(
            self.canvases, check.rasters, check.objects, strict=True
        ):
            canvas.show_item(check.item, keep_view=canvas.item == check.item)
            canvas.overlay.show_draft(check.item.level0, Draft(raster, ids=objects), {})
            own = raster * (differs & (raster > 0))
            canvas.overlay.fill_in(own if self._differences.isChecked() else None)
