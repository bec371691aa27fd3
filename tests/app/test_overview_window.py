from unittest.mock import Mock

import numpy as np
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QTreeWidgetItem

from dubito.service.overview.table import OverviewColumn
from dubito.study.records import ItemScore
from dubito_app.window.labelling.queues.queue_row import status_words
from dubito_app.window.overview.cells import write
from dubito_app.window.overview.count_table import CountTable
from tests.app.test_cases import Pathologist

LEFT, Keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier


def overview_of(workspace, hand, until):
    workspace.session.runner.set_paused(True)
    hand.key(Qt.Key.Key_4, Keys.ControlModifier)
    until(lambda: workspace.overview.browsing.table is not None)
    return workspace.overview


def middle(view, row, column=0):
    return view.visualRect(view.model().index(row, column)).center()


def test_a_selection_is_shared_relabelled_undone_and_opened(opened, well_taught, hand, until):
    workspace = opened(well_taught("classify"))
    study, overview = workspace.session.study, overview_of(workspace, hand, until)
    browsing, table = overview.browsing, overview.table
    assert status_words(study.items.get(2)) == ("blue", "accent")
    overview.filters.label.setCurrentText("blue")
    QTest.keyClicks(overview.filters.name, "m01")
    assert overview.summary.text() == "3 of 220 items"
    QTest.mouseClick(table.viewport(), LEFT, pos=middle(table, 0))
    QTest.mouseClick(table.viewport(), LEFT, Keys.ShiftModifier, middle(table, 2))
    overview.tabs.setCurrentIndex(1)
    QTest.mouseClick(
        overview.grid.viewport(), LEFT, Keys.ControlModifier, middle(overview.grid, 0, 1)
    )
    assert browsing.selected_ids.tolist() == [11, 17]

    overview.edits.relabel.menu().actions()[0].trigger()
    until(lambda: overview.summary.text() == "1 of 220 items")
    assert study.items.get(11).label_words == "<b>red</b>"
    overview.edits.undo.click()
    until(lambda: overview.summary.text() == "3 of 220 items")
    assert overview.edits.words.text() == "Undid the change to 2 items."

    overview.filters.clear.click()
    overview.tabs.setCurrentIndex(2)
    until(lambda: not overview.map.loader.is_loading)
    canvas = overview.map.canvas
    x, bottom = canvas.width() // 2, canvas.height() - 1
    QTest.mousePress(canvas, LEFT, pos=QPoint(1, 1))
    for corner in (QPoint(x, 1), QPoint(x, bottom), QPoint(1, bottom)):
        QTest.mouseMove(canvas, corner)
    QTest.mouseRelease(canvas, LEFT, pos=QPoint(1, bottom))
    inside = np.flatnonzero(canvas.on_screen()[:, 0] < x).tolist()
    assert inside and overview.map.selection.rows.tolist() == inside
    assert (
        canvas.grab().toImage().pixelColor(*canvas.on_screen()[inside[0]].astype(int)).value() > 99
    )

    study.scores.store(1, {90: ItemScore(0.001, 0, [0.3, 0.3, 0.4])})
    workspace.loop_bridge.scored.emit([90])
    overview.loader.read_now()
    until(lambda: browsing.table.dhc[89] == 0.001)
    overview.tabs.setCurrentIndex(0)
    table.horizontalHeader().sectionClicked.emit(table.columns.index(OverviewColumn.DHC))
    table.repaint()
    assert "Prediction: blue" in table.described(table.model().index(0, 0))
    workspace._preferences.blind = workspace.editor.hides_predictions = True
    QTest.mouseDClick(table.viewport(), LEFT, pos=middle(table, 0))
    assert not overview.isVisible() and workspace.editor.item.id == 90
    workspace.editor.choose(1, "Ann")  # Its prediction was listed, which blind mode cannot undo.
    assert study.labels.history(90)[-1].prediction_shown


def test_the_keys_and_a_range_stay_with_their_items_when_rows_move(
    opened, well_taught, hand, until
):
    workspace = opened(well_taught("classify"))
    overview = overview_of(workspace, hand, until)
    browsing, table = overview.browsing, overview.table
    browsing.sort((OverviewColumn.DHC, False))
    ids = browsing.table.ids[browsing.rows].tolist()
    QTest.mouseClick(table.viewport(), LEFT, pos=middle(table, 2))
    workspace.session.study.scores.store(1, {ids[-1]: ItemScore(0, 0, [0.3, 0.3, 0.4])})
    overview.loader.follow([ids[-1]])
    overview.loader.read_now()
    until(lambda: browsing.table.ids[browsing.rows[0]] == ids[-1])
    QTest.keyClick(table, Qt.Key.Key_Down, Keys.ShiftModifier)
    assert set(browsing.selected_ids.tolist()) == set(ids[2:4])
    browsing.sort(None)
    QTest.keyClick(table, Qt.Key.Key_Return)
    assert workspace.editor.item.id == ids[3]


def test_long_names_take_a_second_line(qtbot):
    counts = CountTable("Counts", "", "Label")
    qtbot.addWidget(counts)
    counts.setFixedWidth(220)
    counts.show()
    names = "Glaucoma", "Age-related macular degeneration"
    counts.fill([QTreeWidgetItem([name, "1"]) for name in names])
    assert counts.sizeHintForRow(1) > 1.5 * counts.sizeHintForRow(0)
    assert counts.verticalScrollBar().maximum() == 0

    drawn, painter = [], Mock(fontMetrics=counts.fontMetrics)
    painter.drawText = lambda box, flags, text: drawn.append(text)
    name = "2026-11-03_screening_clinic_2454_right.jpg"
    box = QRect(0, 0, counts.fontMetrics().horizontalAdvance(name) // 2 - 20, 44)
    write(painter, box, (name, "text"), is_name=True)
    assert drawn[0].startswith("2026-11-03") and drawn[0].endswith("2454_right.jpg")
    box.setWidth(counts.fontMetrics().horizontalAdvance(name[:-1]))
    write(painter, box, (name, "text"), is_name=True)
    assert drawn[1] == "2026-11-03_screening_clinic_2454_right\n.jpg"


def test_it_opens_from_the_score_view_and_leads_back_to_the_case(
    counted_folder, window, hand, until
):
    def overview_from_cases():
        doctor.take_keys()
        doctor.key(Qt.Key.Key_4, Keys.ControlModifier)
        window.turns.finish()
        until(lambda: window.workspace.overview.browsing.table is not None)
        return window.workspace.overview

    doctor = Pathologist(window, hand, until)
    doctor.open(counted_folder)
    doctor.view.controller.open(3)
    doctor.settle()
    overview_from_cases().reject()
    window.turns.finish()
    doctor.settle()
    assert doctor.view.current.slide_id == 3
    table = overview_from_cases().table
    QTest.mouseDClick(table.viewport(), LEFT, pos=middle(table, 0))
    window.turns.finish()
    assert window.workspace.editor.item.id == 1


def test_a_presentation_shows_no_name_or_patient(opened, counted, window, hand, until):
    counted.slides.assign(1, "Maria Secret", "Ki-67")
    overview = overview_of(workspace := opened(counted), hand, until)
    first, name = overview.table.model().index(0, 0), workspace.session.study.items.get(1).name
    assert {f"Image: {name}", "Patient: Maria Secret"} < set(
        overview.table.described(first).split("\n")
    )
    overview.reject()
    window.commands["present"].trigger()
    window.turns.finish()
    try:
        window.commands["overview"].trigger()
        overview = window.workspace.overview
        until(lambda: overview.browsing.table is not None)
        said = overview.table.described(overview.table.model().index(0, 0))
        assert said.startswith("Image: Image 1") and "Secret" not in said
        assert not any(k.isVisible() for k in (overview.filters.patient, overview.filters.rater))
        overview.reject()
    finally:
        window.commands["present"].trigger()
        window.turns.finish()
