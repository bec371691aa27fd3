"""Leaving the rest to the model, in the window and by command."""

import csv
import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from dubito.editing.findings import by_model
from dubito.evaluation import guarantees
from dubito.study.study import Study
from dubito.study.vocabulary import SelectionReason
from dubito_app.window.trust.charts import PlotView
from dubito_app.window.trust.guarantee_dialog import PlanDialog, StatementDialog
from tests.support.annotator import LEFT, shown
from tests.support.guarantees import checked, contradict, covered_ids, with_one_finding_left
from tests.support.marked import label_truly, truth


@pytest.fixture
def ask(window, until):
    def ask(workspace, kind):
        until(lambda: not workspace.file_actions.busy)
        workspace.trust.show_guarantee()
        until(lambda: shown(window, kind))
        return shown(window, kind)

    return ask


@pytest.fixture
def go_to(window, until):
    def go_to(workspace, item_id):
        workspace.loop_bridge.loop.set_paused(True)
        workspace.navigator.go_to(item_id)
        window.activateWindow()
        until(lambda: workspace.editor.item.id == item_id and workspace.canvas.pyramid.drawn)
        until(window.isActiveWindow)

    return go_to


def test_from_an_accepted_error_to_accepted_answers(window, opened, well_taught, until, hand, ask):
    workspace = opened(well_taught("classify"))
    workspace.loop_bridge.loop.set_paused(True)
    plan = ask(workspace, PlanDialog)
    until(plan.begin.isEnabled)
    assert "likely to spare you" in plan.forecast.text()
    QTest.keyClick(plan.error, Qt.Key.Key_Home)
    until(plan.outlook.text)
    assert not plan.begin.isEnabled() and "prove nothing" in plan.outlook.text()
    QTest.keyClick(plan.error, Qt.Key.Key_End)
    until(plan.begin.isEnabled)
    checks = plan.checks.value()
    QTest.mouseClick(plan.begin, LEFT)
    window.activateWindow()
    for _ in range(checks):
        until(
            lambda: (item := workspace.editor.item) and item.is_spot_check and not item.revision_id
        )
        until(lambda: workspace.canvas.pyramid.drawn and window.isActiveWindow())
        item_id = workspace.editor.item.id
        hand.key(Qt.Key(Qt.Key.Key_0 + truth(item_id, True)[0]))
        (revision,) = workspace.session.study.labels.history(item_id)
        assert revision.choice in (SelectionReason.SPOT_CHECK, SelectionReason.RANDOM)
        assert not revision.prediction_shown
    result = ask(workspace, StatementDialog)
    assert "at most 20% are wrong, with 95% confidence" in result.headline.text()
    drawn = result.findChild(PlotView).listDataItems()
    assert any(curve.name().startswith("Cut-off") for curve in drawn)
    before, (title, accept) = workspace.counts.labelled, list(result.buttons.items())[-1]
    QTest.mouseClick(accept, LEFT)
    until(lambda: workspace.counts.labelled == before + int(title.split()[1]))
    QTest.mouseClick(ask(workspace, StatementDialog).buttons["Take the answers back"], LEFT)
    until(lambda: workspace.counts.labelled == before)


def test_the_answer_that_disproves_it_brings_the_offer_to_take_back(
    window, opened, well_taught, until, hand, go_to
):
    with Study(folder := well_taught("classify")) as study:
        allowed = checked(study).passed[0].most_wrong
        guarantees.accept(study)
        last, *others = covered_ids(study)[:allowed]
        contradict(study, others)
    go_to(workspace := opened(folder), last)
    hand.key(Qt.Key(Qt.Key.Key_0 + truth(last + 1, True)[0]))
    until(lambda: shown(window, StatementDialog))
    result = shown(window, StatementDialog)
    assert "no longer holds" in result.headline.text()
    QTest.mouseClick(list(result.buttons.values())[-1], LEFT)
    until(lambda: not guarantees.model_answers(workspace.session.study))


def test_an_image_asks_only_for_the_findings_that_are_left(opened, well_taught, until, hand, go_to):
    with Study(folder := well_taught("multilabel")) as study:
        with_one_finding_left(study)
        guarantees.accept(study)
        item_id = covered_ids(study)[0]
    go_to(workspace := opened(folder), item_id)
    assert "Look only for “<b>red</b>”," in workspace.image_area.banner.advice.text
    assert [row.tag.text() for row in workspace.findings.rows.values()] == ["", *["Accepted"] * 2]
    hand.key(Qt.Key.Key_1)
    hand.key(Qt.Key.Key_Return)
    study = workspace.session.study
    assert set(by_model(study.labels.findings(study.items.get(item_id).revision_id))) == {2, 3}


def test_the_commands(dubito, well_taught, tmp_path):
    folder = well_taught("classify")
    assert "prove nothing" in dubito("guarantee", folder, "--error", 1, status=1).err
    assert "--missed is" in dubito("guarantee", folder, "--forecast", "--missed", "x", status=1).err
    assert json.loads(dubito("guarantee", folder, "--forecast", "--json").out)["spared"] > 0
    assert "0 of 40" in dubito("guarantee", folder, "--error", 20, "--checks", 40).out
    checks = json.loads(dubito("queue", folder, "--show", "checks", "--json").out)
    assert len(checks) == 40 and not any(row["dhc"] for row in checks)
    with Study(folder) as study:
        label_truly(study, [row["item"] for row in checks])
    standing = json.loads(dubito("guarantee", folder, "--json").out)
    assert [k["most_missed"] <= k["found"] / 2 for k in standing["cut_offs"][0]["missed"]] == [
        1
    ] * 3
    assert str(standing["acceptable"]) in dubito("guarantee", folder, "--accept").err
    dubito("export", folder, "--format", "csv", "--out", tmp_path / "e")
    with (tmp_path / "e/labels.csv").open(encoding="utf-8") as file:
        assert (
            sum(row["origin"] == "model" for row in csv.DictReader(file)) == standing["acceptable"]
        )
    dubito("report", folder, "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Where are the cut-offs?" in page and "misses “&lt;b&gt;red&lt;/b&gt;” in" in page
