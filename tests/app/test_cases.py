import csv

import pytest
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog, QTabWidget

from dubito.errors import DubitoError
from dubito.reports import overlays
from dubito.service.cases.auditing import open_audit
from dubito.service.cases.counting import fields_to_count
from dubito.service.cases.signing import Decision
from dubito.study.db.schema import frozen
from dubito_app.viewer.pyramid import to_qt
from dubito_app.window.files.export_dialog import CaseExportDialog
from dubito_app.window.labelling.segment.workspace import MaskWorkspace
from dubito_app.window.scoring.sign_dialog import SignDialog
from tests.support.annotator import LEFT, NONE, PLAIN, colour_at, shown
from tests.support.clinical import write_slide
from tests.support.ki67 import ki67_study, lymphocytes, section, truth

Key, CTRL, ALT = Qt.Key, Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.AltModifier


class Pathologist:
    def __init__(self, window, hand, until):
        self.window, self.key, self.mouse, self.until = window, hand.key, hand.mouse, until

    @property
    def view(self):
        return self.window.workspace

    @property
    def counts(self):
        return (
            self.view.current.scored.score.whole.nuclei,
            self.view.current.scored.score.whole.positive,
        )

    def open(self, folder):
        self.window.open_study(folder)
        self.until(lambda: self.view.is_ready and len(self.view.list.entries))

    def settle(self):
        self.until(lambda: self.view.controller.is_settled and self.view.current.scored)

    def go_to(self, name):
        for _ in self.view.list.entries:
            if self.view.current.slide.name != f"{name}.svs":
                self.key(Key.Key_PageDown)
        self.settle()

    def drag(self, *points, modifier=PLAIN):
        first, *rest = (self.view.canvas.to_widget(QPointF(*map(float, p))) for p in points)
        self.mouse(QEvent.Type.MouseButtonPress, first, LEFT, LEFT, modifier)
        for point in rest:
            self.mouse(QEvent.Type.MouseMove, point, NONE, LEFT, modifier)
        self.mouse(QEvent.Type.MouseButtonRelease, first, LEFT, NONE, modifier)

    def dialog(self, kind):
        self.until(lambda: shown(self.window, kind))
        return shown(self.window, kind)

    def take_keys(self):
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)


@pytest.fixture
def doctor(window, hand, until, counted_folder):
    doctor = Pathologist(window, hand, until)
    doctor.open(counted_folder)
    return doctor


def test_a_click_flips_adds_or_removes_and_the_score_follows(doctor, until):
    doctor.go_to("low")
    total, positive = truth("low")
    cells = section("low").cells
    first, second = cells[cells[:, 2] == 1][100:102, :2]
    doctor.drag(first)
    assert doctor.counts == (total, positive + 1)
    assert f"{positive + 1} positive of {total}" in doctor.view.scores.meaning.text()
    doctor.drag(second, modifier=ALT)
    doctor.drag((762, 4))
    until(lambda: doctor.counts == (total, positive + 1))
    for expected in ((total - 1, positive + 1), (total, positive + 1), (total, positive)):
        doctor.key(Key.Key_Z, CTRL)
        assert doctor.counts == expected
    doctor.key(Key.Key_Y, CTRL)
    doctor.drag(second, second + 60)
    folder = doctor.view.session.study.folder
    doctor.window.close_study()
    doctor.open(folder)
    assert doctor.counts == (total, positive + 1)


def test_regions_with_a_hole_and_the_hotspot(doctor, until):
    doctor.go_to("near")
    doctor.key(Key.Key_T)
    doctor.drag((500, 400), (300, 300))
    assert doctor.view.current.scored.score.circle[:2] == pytest.approx((300, 300), abs=2)
    doctor.key(Key.Key_R)
    doctor.drag((100, 100), (700, 100), (700, 600), (100, 600))
    doctor.drag((200, 200), (300, 200), (300, 300), (200, 300), modifier=ALT)
    doctor.key(Key.Key_E)
    for corner in ((600, 50), (800, 50), (800, 700), (600, 700)):
        doctor.drag(corner)
    doctor.key(Key.Key_Return)
    doctor.settle()
    assert doctor.view.current.scored.score.whole.area_px == pytest.approx(240_000, rel=0.02)
    assert "Too few nuclei" in doctor.view.scores.caveats.text()

    def line_shows():
        colour = colour_at(doctor.view, QPointF(400, 100))
        return abs(colour - list(bytes.fromhex(overlays.INCLUDED[1:]))).max() < 60

    until(line_shows)
    doctor.key(Key.Key_H)
    assert not line_shows()


def test_thresholds_preview_at_once_and_stains_show_alone(doctor, until):
    doctor.go_to("near")
    cells = section("near").cells
    blue = QPointF(*cells[cells[:, 2] == 1][200, :2])
    doctor.view.stains.sliders[0].setValue(110)
    assert not (doctor.view.current.scored.nuclei()["grade"] > 0).any()
    until(lambda: doctor.counts[1] == 0)
    assert doctor.view.session.study.protocols.of().thresholds == (1.1, 1.1, 1.1)
    assert colour_at(doctor.view, blue).min() < 190
    doctor.key(Key.Key_D, Qt.KeyboardModifier.ShiftModifier)
    until(lambda: colour_at(doctor.view, blue).min() > 235)


def test_doubts_are_answered_by_key_and_lymphocytes_are_learned(doctor, until):
    doctor.go_to("inflamed")
    total, others = doctor.counts[0], lymphocytes("inflamed")
    for place in others[:10]:
        doctor.drag(place, modifier=ALT)
    until(lambda: doctor.counts[0] < total - 0.8 * len(others))
    assert "learned from your corrections" in doctor.view.image_area.banner.advice.text
    doctor.view.stains.sliders[0].setValue(27)
    until(lambda: doctor.view.current.scored.score.basis.thresholds[0] == 0.27)
    doctor.key(Key.Key_V)
    ringed = doctor.view.review.at
    assert doctor.view.doubts.switch.isChecked() and doctor.view.doubts.heatmap is None
    assert doctor.view.current.scored.nucleus_at(*ringed)["doubt"] > 0.5
    doctor.key(Key.Key_3)
    assert (
        doctor.view.current.scored.nucleus_at(*ringed)["grade"] == -1
        and doctor.view.review.at != ringed
    )


def test_from_a_count_to_a_signed_and_amended_export(doctor, until, tmp_path):
    view = doctor.view
    doctor.go_to("near")
    doctor.key(Key.Key_Return)
    dialog = doctor.dialog(SignDialog)
    dialog.accept()
    assert dialog.isVisible() and dialog.error.text().startswith("Choose whether")
    dialog.decisions[Decision.NOT_ASSESSABLE].click()
    dialog.accept()
    assert dialog.error.text() == "Give the reason."
    dialog.decisions[Decision.ACCEPTED].click()
    dialog.accept()
    until(lambda: view.progress == "1 of 3 signed" and view.current.slide.id != 2)
    doctor.take_keys()
    doctor.go_to("near")
    doctor.drag(section("near").cells[100, :2])
    assert doctor.counts == truth("near") and "Signed by" in view.scores.signed.text()

    for name in ("low", "near"):
        doctor.key(Key.Key_F, CTRL)
        QTest.keyClicks(view.list.search, name)
        doctor.key(Key.Key_Return)
        doctor.settle()
        assert view.current.slide.name == f"{name}.svs"

    view.image_area.amend.click()
    question = doctor.dialog(QInputDialog)
    question.setTextValue("recount by eye")
    question.accept()
    until(lambda: view.current.is_editable)
    view.image_area.sign.click()
    dialog = doctor.dialog(SignDialog)
    QTest.keyClicks(dialog.own_index, "22,5")
    dialog.reason.setText("by eye")
    dialog.accept()
    until(lambda: len(view.session.study.results.of(2)) == 2 and not view.file_actions.busy)

    doctor.window.commands["export"].trigger()
    dialog = doctor.dialog(CaseExportDialog)
    dialog.file_names.setChecked(True)
    dialog.folder.setText(str(tmp_path / "out"))
    dialog.accept()
    until(lambda: not view.file_actions.busy)
    row = list(csv.DictReader((tmp_path / "out" / "scores.csv").read_text("utf-8").splitlines()))[1]
    assert (row["positive_percent"], row["amends_result"]) == ("22.5", "1")
    assert len(list((tmp_path / "out").glob("*.pdf"))) == 3


def test_counting_can_be_stopped_and_goes_on_after_a_restart(window, hand, until, tmp_path):
    ki67_study(tmp_path, ["near"], field_side=128).close()
    doctor = Pathologist(window, hand, until)
    window.open_study(tmp_path / "study")
    until(lambda: 0 < doctor.view.worklist.left < doctor.view.worklist.total)
    doctor.key(Key.Key_P, CTRL)
    until(
        lambda: (
            doctor.view.loop_bridge.runner.working.activity != "counting" and doctor.view.is_ready
        )
    )
    assert "stopped" in doctor.view.list.counting.text()
    assert "not counted" in doctor.view.scores.caveats.text()
    window.close_study()
    doctor.open(tmp_path / "study")
    until(lambda: doctor.counts == truth("near"))
    doctor.key(Key.Key_F2)
    assert isinstance(window.workspace, MaskWorkspace)


def test_counting_stops_when_the_view_is_left_and_goes_on_in_it(window, hand, until, tmp_path):
    ki67_study(tmp_path, ["near"], field_side=128).close()
    doctor = Pathologist(window, hand, until)
    window.open_study(tmp_path / "study")
    session = window.session
    until(lambda: 0 < doctor.view.worklist.left < doctor.view.worklist.total)
    doctor.key(Key.Key_F2)
    until(lambda: session.runner.working.activity != "counting")
    assert fields_to_count(session, None)
    doctor.key(Key.Key_F3)
    until(lambda: doctor.view.current.scored and doctor.counts == truth("near"))
    until(lambda: doctor.view.worklist.left == 0)
    assert window.session is session and not fields_to_count(session, None)


def test_scores_with_no_window(dubito, tmp_path):
    study = tmp_path / "study"
    dubito("new", study, "--preset", "ihc-nuclei")
    dubito("add", study, write_slide(tmp_path / "low.svs", section("low").pixels))
    dubito("export", study, "--format", "scores", "--out", tmp_path / "out")
    (row,) = csv.DictReader((tmp_path / "out" / "scores.csv").read_text("utf-8").splitlines())
    assert (int(row["nuclei"]), int(row["positive"])) == truth("low")
    assert "Not checked" in dubito("cases", study, "--cut-off", 4).out
    assert "rising" in dubito("cases", study, "--thresholds", 0.5, 0.4, 0.6, status=1).err


def test_the_first_threshold_stays_automatic_until_it_is_moved(doctor, until):
    doctor.go_to("near")
    panel = doctor.view.stains
    next(
        tabs for tabs in doctor.view.findChildren(QTabWidget) if tabs.isAncestorOf(panel)
    ).setCurrentIndex(1)
    panel.sliders[2].setValue(70)
    until(lambda: doctor.view.session.study.protocols.of().thresholds == (None, 0.4, 0.7))
    panel.sliders[0].setValue(25)
    until(lambda: doctor.view.session.study.protocols.of().thresholds == (0.25, 0.4, 0.7))
    panel.defaults.click()
    until(lambda: doctor.view.session.study.protocols.of().thresholds == (None, 0.4, 0.6))


def test_nothing_of_the_model_shows_where_a_spot_check_waits(doctor, until):
    view, study = doctor.view, doctor.view.session.study
    doctor.settle()
    slide, counts = view.current.slide, doctor.counts
    item_id = study.items.first_of(slide.image.id, slide.frame).id
    with study.database.writing() as connection:
        connection.execute(frozen.insert(), {"item_id": item_id, "is_blind": 1, "is_covered": 0})
    view.controller.reload()
    until(lambda: view.current.spot_checks)
    (place,) = view.current.spot_checks
    view.controller.open(slide.id)
    doctor.settle()
    assert view.canvas.item.crop is None
    view.canvas.show_place(place)
    tiles = view.image_area.marks.tiles_in(view.canvas.item, to_qt(place), view.canvas.zoom)
    cached = view.image_area.marks.pictures.cached
    until(lambda: view.canvas.grab() and view.canvas.is_sharp and all(map(cached, tiles)))
    corners = map(view.canvas.to_widget, (to_qt(place).topLeft(), to_qt(place).bottomRight()))
    inside = QRectF(*corners).toRect().adjusted(2, 2, -2, -2)
    marked = view.canvas.viewport().grab(inside).toImage()
    view.image_area.marks.hide()
    view.image_area.heat.hide()
    assert marked == view.canvas.viewport().grab(inside).toImage()

    rows = view.current.scored.nuclei(place)
    x, y = next((r["x"], r["y"]) for r in rows if view.current.hides_model_at(r["x"], r["y"]))
    doctor.drag((x, y))
    assert doctor.counts == counts and "spot check" in view.image_area.banner.advice.text
    assert "spot check" in view.image_area.describe(QPointF(x, y))[-1]
    with pytest.raises(DubitoError, match="spot check"):
        open_audit(view.session, slide.id)
