"""The tabs to the right of the image."""

from collections.abc import Mapping

from PySide6.QtWidgets import QTabWidget, QWidget

from dubito_app import look


def side_panel(work: Mapping[str, QWidget], learning: QWidget, image: QWidget) -> QTabWidget:
    layout = look.column(margin=12)
    for title, part in {**work, "LEARNING": learning}.items():
        layout.addWidget(look.label(title, "heading"))
        layout.addWidget(part, 100 * (part is learning))
        layout.addSpacing(4)
    layout.addStretch(1)
    page = QWidget()
    page.setLayout(layout)
    pages: dict[str, QWidget] = {"Work": look.scrolling(page), "Image": look.scrolling(image)}
    return look.fill_with_tabs(QTabWidget(), pages)
