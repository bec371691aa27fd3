"""The middle of the workspace: tools, advice, the image, and the answer buttons."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QPointF, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtWidgets import QBoxLayout, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from dubito.service import images
from dubito.service.cases.current_slide import Slide
from dubito.service.classes import class_colours
from dubito.service.session import Session
from dubito.service.viewing.placements import angle_of
from dubito.study.records import Item, ItemScore
from dubito_app import theme
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.viewer.canvas import Canvas, Drag
from dubito_app.window.actions.actions import Actions
from dubito_app.window.actions.table import POWERS
from dubito_app.window.presentation.private_canvas import PrivateCanvas
from dubito_app.window.widgets.confidence_line import ConfidenceLine
from dubito_app.window.widgets.guidance import Banner

DRAGS = {"pan": Drag.PAN, "window": Drag.WINDOW, "ruler": Drag.RULER, "arrow": Drag.ARROW}


def canvas_for(session: Session) -> Canvas:
    canvas = PrivateCanvas(session.images, class_colours(session))
    canvas.is_synthetic = partial(images.is_synthetic, session)
    canvas.angle_for = partial(angle_of, session)
    canvas.line_width = 2 if PRIVACY_MODE.is_on else 1
    return canvas


class ImageArea(QWidget):
    pointer_described = Signal(str)

    def __init__(
        self, session: Session, actions: Actions, tools: Sequence[str | None], other_answer: str
    ) -> None:
        """In `tools`, None is a gap. `other_answer` is the action beside "accept"."""
        super().__init__()
        self._actions = actions
        self.canvas = canvas_for(session)
        self.banner = Banner(actions)
        self.toolbar = self._toolbar(tools, Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.title = theme.eliding_label("strong")
        self.title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.title.setElideMode(Qt.TextElideMode.ElideMiddle)
        self.confidence = ConfidenceLine(session)
        self.frames = theme.slider("Slice (, and .)", 0, 0)
        self._frame_words = theme.label(role="muted")
        self._frame_row = QWidget()
        earlier, later = (theme.button(actions[k], "") for k in ("previous_frame", "next_frame"))
        for button in (earlier, later):
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        copy = theme.button(actions["copy_next"], "chip")
        self._frame_row.setLayout(
            theme.row(earlier, self.frames, later, self._frame_words, copy, margin=4)
        )
        self._frame_row.hide()
        self._described: list[str] = []
        self._value = ""
        self.describe: Callable[[QPointF], list[str]] = lambda level0: [place(level0)]
        buttons = self._answer_row(other_answer)
        buttons.setStretchFactor(self.title, 1)
        self._buttons = QWidget()
        self._buttons.setLayout(buttons)
        self.below = theme.column(self.confidence, spacing=0)
        """What is said of the image, between it and the buttons."""
        self._canvases = [self.canvas]
        self._above, self._middle = theme.column(), theme.row(self.canvas, spacing=2)
        self._bars: list[QWidget] = []
        self.setLayout(
            theme.column(
                self.toolbar,
                self.banner,
                self._above,
                self._middle,
                self._frame_row,
                self.below,
                self._buttons,
                spacing=0,
            )
        )
        self.canvas.pointed.connect(self._pointed)
        actions.bind(
            {
                **{f"power_{power}": partial(self.canvas.magnify, power) for power in POWERS},
                "previous_frame": lambda: self.frames.setValue(self.frames.value() - 1),
                "next_frame": lambda: self.frames.setValue(self.frames.value() + 1),
                "to_image": self.canvas.setFocus,
                "whole": self.canvas.show_whole_image,
                "fit": self.canvas.fit,
                "turn_right": partial(self._turn, 90),
                "turn_left": partial(self._turn, -90),
                "upright": lambda: self._in_focus.set_upright(),
                "zoom_in": lambda: self._in_focus.zoom_by(1.4),
                "zoom_out": lambda: self._in_focus.zoom_by(1 / 1.4),
            }
        )

    @property
    def canvases(self) -> list[Canvas]:
        """Those on screen, from the left."""
        return [canvas for canvas in self._canvases if not canvas.isHidden()]

    def add_beside(self, canvas: Canvas, bar: QWidget) -> None:
        """A second image as large as the first, and a row of controls above both."""
        self._canvases.append(canvas)
        self._middle.addWidget(canvas)
        self._above.addWidget(bar)
        self._bars.append(bar)
        for each in self._canvases:
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
            self._middle.setStretchFactor(each, 1)

    def put_on_top(self, bar: QWidget) -> None:
        """Just above the image."""
        self._above.insertWidget(0, bar)

    def give_up_controls(self) -> tuple[QWidget, QWidget]:
        """Leave only the image here. Returns what is said of it, and what answers for it."""
        about, answering, tools = QWidget(), QWidget(), self.findChildren(QToolBar, "tools")
        self.toolbar.hide()
        for bar in tools:
            bar.setOrientation(Qt.Orientation.Horizontal)
        self.title.setContentsMargins(10, 6, 10, 0)
        self.title.setAlignment(Qt.AlignmentFlag.AlignLeft)
        self.banner.grow_with_words()
        self.confidence.stack_up()
        said = self.banner, self.title, self.confidence, self._frame_row, *self._bars
        about.setLayout(theme.column(*said, spacing=0))
        answering.setLayout(theme.column(*tools, self._buttons, spacing=0))
        return about, answering

    def show_caption(self, shown: Item | Slide | None, score: ItemScore | None = None) -> None:
        self.title.setText(PRIVACY_MODE.name(shown) if shown else "")
        if isinstance(shown, Item) and score is not None:
            self.confidence.show_score(shown.id, score)
        else:
            self.confidence.clear()

    def show_frames(self, frame: int, frames: int) -> None:
        self._frame_row.setVisible(frames > 1)
        self._frame_words.setText(f"Slice {frame + 1} of {frames}")
        with QSignalBlocker(self.frames):
            self.frames.setRange(0, frames - 1)
            self.frames.setValue(frame)

    def show_value(self, words: str) -> None:
        """The image's own value under the pointer, which comes a moment after the rest."""
        self._value = words
        self._announce()

    @property
    def _in_focus(self) -> Canvas:
        return next((canvas for canvas in self._canvases if canvas.hasFocus()), self.canvas)

    def _turn(self, degrees: float) -> None:
        self._in_focus.turn_to(self._in_focus.angle + degrees)

    def _answer_row(self, other_answer: str) -> QBoxLayout:
        actions = self._actions
        accept = theme.text_button(actions["accept"], "primary")
        back, skip, other = (theme.text_button(actions[k]) for k in ("back", "skip", other_answer))
        more = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        more.setText("Other ▾")
        more.setProperty("role", "button")
        more.setToolTip("Empty, unusable, or ask a pathologist")
        more.setMenu(menu := QMenu(more))
        menu.addActions(
            [actions[name] for name in ("empty", "unusable", "ask", "approve", "send_back")]
        )
        for rare in (more, other) if PRIVACY_MODE.is_on else ():
            rare.hide()
        return theme.row(back, skip, more, self.title, other, accept, margin=8)

    def _add_tools(self, names: Sequence[str | None]) -> None:
        """Beside the image."""
        tools = self._toolbar(names, Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        tools.setObjectName("tools")
        tools.setOrientation(Qt.Orientation.Vertical)
        for button in tools.findChildren(QToolButton):
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            if layout := tools.layout():
                layout.setAlignment(button, Qt.AlignmentFlag.AlignVCenter)  # Not centred across.
        self._middle.insertWidget(0, tools)

    def _toolbar(self, tools: Sequence[str | None], style: Qt.ToolButtonStyle) -> QToolBar:
        """An audience needs the room more than the tools' names."""
        toolbar = QToolBar(iconSize=QSize(18, 18))
        if not PRIVACY_MODE.is_on:
            toolbar.setToolButtonStyle(style)
        for name in tools:
            if name is None:
                toolbar.addSeparator()
            else:
                toolbar.addAction(action := self._actions[name])
                toolbar.widgetForAction(action).setAccessibleName(action.text())
        return toolbar

    def _pointed(self, level0: QPointF | None) -> None:
        self._described = [] if level0 is None else self.describe(level0)
        self._announce()

    def _announce(self) -> None:
        value = [self._value] if self._described else []
        parts = [*self._described[:1], *value, *self._described[1:]]
        self.pointer_described.emit("   ·   ".join(filter(None, parts)))


def place(level0: QPointF) -> str:
    return f"x {int(level0.x())}, y {int(level0.y())}"
