"""What the image is, and the controls of how it is shown."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QColorDialog, QComboBox, QPushButton, QToolButton, QWidget
from superqt import QDoubleRangeSlider

from dubito.images.windows import CT_PRESETS, Window
from dubito.service.images import scale_text
from dubito.study.records import StoredImage
from dubito_app import theme
from dubito_app.messages import counted
from dubito_app.window.actions.actions import Actions
from dubito_app.window.widgets import dialogs
from dubito_app.window.widgets.displays import DisplayDefaults, Displays

_KINDS = {"slide": "Whole slide", "dicom": "DICOM", "tiff": "TIFF", "photo": "Picture"}


def _scale_words(image: StoredImage) -> str:
    doubt = scale_text.doubt(image.scale)
    if not (image.mpp_x and image.mpp_y):
        estimate = scale_text.estimate(image.scale)
        caveat = estimate and "That is an estimate, so sizes are given in pixels."
        return f"{doubt or 'The file states no scale.'} {estimate} {caveat}".strip()
    unit, factor = ("mm", 1000) if image.mpp_x >= 100 else ("µm", 1)
    sides = dict.fromkeys(f"{mpp / factor:.3g}" for mpp in (image.mpp_x, image.mpp_y))
    words = f"{' × '.join(sides)} {unit} per pixel."
    if image.downsample != 1:
        words += f" The model works at {image.mpp_x * image.downsample / factor:.3g} {unit}."
    return f"{words} {doubt}".strip()


class _Range(QDoubleRangeSlider):
    """From the value shown as black to the one shown at full brightness."""

    def __init__(self, name: str, span: Window, chosen: Callable[[Window], None]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setAccessibleName(name)
        self.setToolTip("The darkest and the brightest value")
        self.setProperty("barColor", QColor(theme.COLOURS["muted"]))
        self.setRange(span.low, span.high)
        self.setSingleStep(span.width / 200)
        self.valueChanged.connect(lambda ends: chosen(Window(*ends)))

    def show_window(self, window: Window) -> None:
        with QSignalBlocker(self):
            self.setValue(
                tuple(
                    min(max(end, self.minimum()), self.maximum())
                    for end in (window.low, window.high)
                )
            )


class _StainRow(QWidget):
    def __init__(self, displays: Displays, defaults: DisplayDefaults, number: int) -> None:
        super().__init__()
        self._displays, self._number = displays, number
        name = defaults.info.stains[number].name
        self.visible = QCheckBox(name[:24].replace("&", "&&"))
        self.visible.clicked.connect(lambda on: self._change(visible=on))
        self.colour = QToolButton()
        self.colour.setAccessibleName(f"Colour of {name}")
        self.colour.setToolTip("Change the colour")
        self.colour.clicked.connect(self._ask_colour)
        self.range = _Range(
            f"Contrast of {name}", defaults.span, lambda window: self._change(window=window)
        )
        self.setLayout(
            theme.column(theme.row(self.visible, None, self.colour), self.range, spacing=0)
        )

    def follow(self) -> None:
        stain = self._displays.current.stains[self._number]
        self.visible.setChecked(stain.visible)
        self.colour.setIcon(theme.swatch(QColor(*stain.colour).name()))
        self.range.show_window(stain.window)

    def _change(self, **changes: Any) -> None:
        stain = self._displays.current.stains[self._number]
        self._displays.set_stain(self._number, replace(stain, **changes))

    def _ask_colour(self) -> None:
        dialog = QColorDialog(QColor(*self._displays.current.stains[self._number].colour), self)
        dialog.colorSelected.connect(lambda c: self._change(colour=(c.red(), c.green(), c.blue())))
        dialogs.present(dialog)


class ImagePanel(QWidget):
    def __init__(self, displays: Displays, actions: Actions, *first: QWidget) -> None:
        super().__init__()
        self._displays = displays
        self.facts = theme.label(wrap=True)
        self.scale = theme.label(wrap=True)
        self.presets = QComboBox(placeholderText="CT presets")
        self.presets.setAccessibleName("CT presets")
        self.presets.addItems(list(CT_PRESETS))
        self.presets.textActivated.connect(lambda name: displays.set_window(CT_PRESETS[name]))
        self.window_words = theme.label(role="muted")
        self.profile = QCheckBox("Use its colour profile")
        self.profile.clicked.connect(
            lambda on: displays.choose(replace(displays.current, colour_profile=on))
        )
        reset = QPushButton("Reset")
        reset.clicked.connect(partial(displays.choose, None))
        self._controls = theme.column()
        self._built_for: object = None
        self._range: _Range | None = None
        self.stains: list[_StainRow] = []
        set_scale = theme.text_button(actions["scale"])
        self.setLayout(
            theme.column(
                *first,
                *(theme.label("IMAGE", "heading"), self.facts),
                *(theme.label("SCALE", "heading"), self.scale, theme.row(set_scale, None)),
                *(
                    theme.label("DISPLAY", "heading"),
                    self.presets,
                    self._controls,
                    self.window_words,
                ),
                *(self.profile, theme.row(reset, None)),
                theme.label(
                    "These settings change only what you see, never what the model sees.",
                    "muted",
                    wrap=True,
                ),
                None,
                margin=12,
                spacing=8,
            )
        )
        displays.image_changed.connect(self._rebuild)
        displays.changed.connect(self._follow)
        self._rebuild()

    def show_scale(self, image: StoredImage | None) -> None:
        self.scale.setText(_scale_words(image) if image else "")

    def _rebuild(self) -> None:
        defaults = self._displays.defaults
        self.presets.setVisible(defaults is not None and defaults.info.modality == "CT")
        self.profile.setVisible(defaults is not None and defaults.has_profile)
        self.facts.setText("" if defaults is None else _described(defaults))
        if self._built_for != (needed := defaults and (defaults.span, defaults.info.stains)):
            self._built_for = needed
            for widget in (*self.stains, *([self._range] if self._range else [])):
                widget.hide()
                widget.deleteLater()
            self.stains = (
                [_StainRow(self._displays, defaults, k) for k in range(len(defaults.stains))]
                if defaults
                else []
            )
            self._range = (
                _Range("Contrast", defaults.span, self._displays.set_window)
                if defaults and not self.stains
                else None
            )
            for widget in (*self.stains, *([self._range] if self._range else [])):
                self._controls.addWidget(widget)
        self._follow()

    def _follow(self) -> None:
        now = self._displays.current
        self.profile.setChecked(now.colour_profile)
        self.presets.setCurrentIndex(
            next((k for k, w in enumerate(CT_PRESETS.values()) if w == now.window), -1)
        )
        self.window_words.setVisible(self._range is not None)
        if self._range is not None and now.window is not None:
            self._range.show_window(now.window)
            self.window_words.setText(
                f"Level {_rounded(now.window.level)}, width {_rounded(now.window.width)}"
            )
        for row in self.stains:
            row.follow()


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def _described(defaults: DisplayDefaults) -> str:
    info = defaults.info
    parts = [
        f"{_KINDS[info.kind]} {info.modality}".strip(),
        f"{info.width:,} × {info.height:,} pixels",
    ]
    if info.stains:
        parts.append(counted(len(info.stains), "channel"))
    if info.frames > 1:
        parts.append(counted(info.frames, "frame"))
    return ", ".join(parts)
