"""The Trust menu and its commands."""

import csv
import json
import re

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from dubito import NOT_A_DEVICE
from dubito.editing.findings import with_present
from dubito.study.ranking.queues import Filter
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, View
from dubito_app.privacy_mode import PRIVACY_MODE
from dubito_app.window.trust.view import TrustView
from tests.support.annotator import LEFT, shown
from tests.support.marked import marked, truth
from tests.support.synthetic import blobs, save


def mislabelled(folder, *item_ids):
    with Study(folder) as study:
        exclusive, how = study.settings.exclusive, ("test", Origin.IMPORTED, SelectionReason.IMPORT)
        wrong = {k: with_present(truth(k + 1, exclusive), [1, 2, 3], exclusive) for k in item_ids}
        study.labels.import_many(
            {k: LabelSubmission(findings, *how) for k, findings in wrong.items()}
        )
    return folder


def trust_view(window, workspace, until):
    workspace.trust.show_view()
    until(lambda: shown(window, TrustView))
    return shown(window, TrustView)


@pytest.mark.parametrize("task", ["classify", "multilabel"])
def test_the_view_answers_each_question_and_opens_a_mistake(
    window, opened, well_taught, until, task
):
    workspace = opened(mislabelled(well_taught(task), *range(206, 211)))
    view = trust_view(window, workspace, until)
    page = view.page
    assert "right on 75% (" in view.overview.headline.text() and not page.isVisible()
    QTest.mouseClick(view.overview.links["How much needs a person?"], LEFT)
    plot, words = page.body, page.words.text()
    until(plot.isVisible)

    def at(x, y):
        return plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y)))

    plot.cursor_line.setValue(60)
    assert "sure 28%" in words and "sure 60%" in page.words.text()
    for row in range(1, view.questions.count()):
        view.questions.setCurrentRow(row)
        for _ in range(page.variant.count()):
            said = page.words.text() + page.statistics.text()
            assert said and not re.search(r"\bnan|retinopathy", said)
            QTest.keyClick(page.variant, Qt.Key.Key_Down)
    view.choose("Where are its mistakes?")
    plot = page.body
    until(lambda: plot.isVisible() and plot.getViewBox().width() > 300)
    QTest.mouseClick(plot.viewport(), LEFT, pos=at(*(a[0] for a in plot.marks[1].getData())))
    until(lambda: workspace.editor.item.id in range(206, 211))


def test_presenting_hides_the_names_of_sites(window, opened, well_taught, until, monkeypatch):
    with Study(folder := mislabelled(well_taught("classify"), *range(201, 211))) as study:
        study.sites.store({k: "<b>Whitby" if k > 200 else "Staithes" for k in range(1, 211)})
    workspace = opened(folder)

    def all_text():
        view = trust_view(window, workspace, until)
        view.choose("Is it as good at every site?")
        cells = [view.page.body.item(row, 0) for row in range(2)]
        said = " ".join(each.text() for each in [*view.findChildren(QLabel), *cells])
        view.reject()
        return said

    assert all_text().count("<b>Whitby") == 3
    monkeypatch.setattr(PRIVACY_MODE, "is_on", True)
    said = all_text()
    assert "worse at “Site 1”" in said and not re.search("Whitby|Staithes", said)


def test_a_suspected_label_that_is_confirmed_leaves_the_list(
    window, opened, well_taught, until, hand
):
    workspace = opened(mislabelled(well_taught("classify"), 9))
    workspace.trust.find_suspects()
    until(lambda: workspace.editor.item.id == 9 and workspace.canvas.pyramid.drawn)
    window.activateWindow()
    until(window.isActiveWindow)
    hand.key(Qt.Key.Key_2)
    assert not workspace.session.study.queues.review(Filter(view=View.SUSPECTS))


def test_the_commands(dubito, well_taught, tmp_path):
    folder = well_taught("classify")
    paths = save(tmp_path / "a.png", marked(999, [1])), save(tmp_path / "b.png", blobs(0)[0])
    dubito("predict", folder, *paths, "--out", tmp_path / "p")
    with (tmp_path / "p/predictions.csv").open(encoding="utf-8") as file:
        assert [row["unfamiliar"] for row in csv.DictReader(file)] == ["0", "1"]
    assert "disputes: 1." in dubito("suspects", mislabelled(folder, 9)).out


@pytest.mark.parametrize("task", ["classify", "multilabel"])
def test_a_report_is_one_file_in_which_names_stay_text(dubito, well_taught, tmp_path, task):
    folder = mislabelled(well_taught(task), 210)
    assert ".html or .pdf" in dubito("report", folder, "--out", tmp_path / "r.doc", status=1).err
    for name in ("r.html", "r.pdf"):
        dubito("report", folder, "--out", tmp_path / name)
    page = re.sub(r'src="data:[^"]*"', "", (tmp_path / "r.html").read_text("utf-8"))
    assert "&lt;b&gt;red" in page and NOT_A_DEVICE in page and "on 20 items" in page
    assert not re.search(r"<b>|src=|href=|\bnan|m\d\d\d", page)
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
    figures = json.loads(dubito("evaluate", folder, "--json").out, parse_constant=pytest.fail)
    assert 0 < figures["calibration"]["ece"] < 0.5 and figures["error_detection"]["aurc"] > 0
