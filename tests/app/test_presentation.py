import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractItemView, QApplication, QWidget

from dubito.demo.catalogue import DEMOS
from dubito.study.vocabulary import Status
from dubito_app import user_folders
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.presentation.figure import figure_of
from dubito_app.window.widgets.dialogs import Message
from tests.support.annotator import drop, shown
from tests.support.synthetic import blobs, save


def all_words(window):
    """All that is on screen, or that a tooltip would show."""
    words = [window.windowTitle()]
    for widget in (w for w in window.findChildren(QWidget) if w.isVisible()):
        words += [widget.toolTip(), *(str(widget.property(name)) for name in ("text", "plainText"))]
        if isinstance(widget, QAbstractItemView) and (model := widget.model()):
            roles = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole
            words += [
                str(model.index(row, 0).data(r)) for row in range(model.rowCount()) for r in roles
            ]
    return " ".join(words + [a.text() for a in window.findChildren(QAction) if a.isVisible()])


@pytest.fixture
def presenting(window):
    def switch():
        window.commands["present"].trigger()
        window.turns.finish()

    yield switch
    if PRIVACY_MODE.is_on:
        switch()


@pytest.mark.parametrize("key", [key for key, demo in DEMOS.items() if not demo.has_model])
def test_each_real_demo_opens_with_no_label(window, until, key):
    window.commands[f"demo_{key}"].trigger()
    until(lambda: window.workspace and window.workspace.editor.item and window.workspace.is_ready)
    assert DEMOS[key].classes[0] in window.workspace.image_area.banner.advice.text
    assert not window.workspace.counts.labelled and not window.workspace.canvas.mark.isVisible()


def test_presenting_enlarges_and_names_nobody(window, trained, opened, until, presenting, tmp_path):
    secret = "Placeholder"
    trained.catalogue.add([save(tmp_path / secret / f"{secret}.png", blobs(50)[0])])
    trained.notes.add(13, Status.REFERRED, secret, f"Is this {secret}’s “old” scan?")
    window.preferences.rater = secret
    opened(trained).queues.show_view("all")
    until(lambda: secret in all_words(window))
    size = QApplication.font().pointSizeF()

    presenting()
    until(lambda: window.workspace.editor.item and window.workspace.is_ready)
    window.workspace.navigator.go_to(13)
    assert (
        QApplication.font().pointSizeF() > 1.2 * size and window.workspace.canvas.legend.isVisible()
    )
    words = all_words(window)
    (broken := tmp_path / f"{secret} 2.png").write_text("no picture")
    drop(window, broken)
    until(lambda: shown(window, Message))
    words += all_words(window)
    shown(window, Message).accept()
    window.switch_view(is_scoring=True)
    window.turns.finish()
    until(lambda: window.workspace.current.scored and window.workspace.list.entries)
    words += all_words(window)
    window.close_study()
    words += all_words(window)
    assert "Image 13" in words and "A question for a pathologist" in words
    assert not [name for name in (secret, "blob0", "trained", tmp_path.name) if name in words]
    presenting()
    assert QApplication.font().pointSizeF() == size


@pytest.mark.parametrize("typed", ["a “b” SECRET “c”?", "a” SECRET", "„a“ SECRET", "“ SECRET"])
def test_quotes_within_a_comment_do_not_let_it_show(monkeypatch, typed):
    monkeypatch.setattr(PRIVACY_MODE, "is_on", True)
    assert PRIVACY_MODE.masked(f"Referred. “{typed}” Sign.") == "Referred. “…” Sign."


def test_a_figure_has_its_legend_and_scale_bar(
    opened, trained_folder, presenting, window, until, tmp_path, monkeypatch
):
    monkeypatch.setattr(user_folders, "studies", lambda: tmp_path)
    canvas = opened(trained_folder).canvas
    figure = figure_of(canvas)
    assert figure.size() == canvas.size() * 2 and not canvas.legend.lines
    assert canvas.legend.isVisible() and canvas.legend.heatmap
    window.commands["hide"].trigger()
    assert not canvas.legend.isVisible()
    window.commands["hide"].trigger()
    canvas.show_legend(in_full=True)
    swatch = canvas.legend.pos() + canvas.legend.rect().topLeft()
    colours = {figure.pixelColor(2 * swatch.x() + 24, 2 * swatch.y() + y).name() for y in range(40)}
    assert window.workspace.session.study.classes[0].colour in colours
    bar = canvas.scale_bar.geometry()
    assert figure.pixelColor(2 * bar.left() + 22, 2 * bar.bottom() - 16).lightness() > 200
    presenting()
    until(lambda: window.workspace.canvas.item)
    window.commands["figure"].trigger()
    assert (tmp_path / "Figures" / "Figure 1.png").exists()
