import shutil

import pytest
from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QFileDialog

from dubito.demo.catalogue import DEMOS
from dubito.demo.studies import demo_in, prepare_demo
from dubito_app.window.presentation.demo_dialogs import DemoChooser
from dubito_app.window.presentation.demo_samples import DownloadQuestion
from dubito_app.window.presentation.steps.items import ItemStep
from dubito_app.window.presentation.tour_bar import TourInvitation
from tests.support.annotator import shown
from tests.support.samples import XRAYS, write_samples


@pytest.fixture
def opens(window, until):
    def wait(key):
        until(lambda: window.workspace and demo_in(window.session.folder) == key)
        until(lambda: window.workspace.editor.item and window.workspace.is_ready)
        assert window.status.credit.isVisible() and window.status.credit.text() == DEMOS[key].credit
        return window.workspace

    return wait


def test_the_first_demo_has_its_nuclei_and_offers_more(
    window, opens, until, sample_server, monkeypatch
):
    window.commands["demo"].trigger()
    view = opens("ihc")
    items = view.session.study.items.of_image(1)
    assert sum(item.object_count for item in items) > 100 and view.editor.proposals.maps
    assert view.editor.item.dhc == min(item.dhc for item in items)
    assert view.canvas.view.viewRect().contains(QRectF(0, 0, 512, 512))

    window.status.other_demos.click()
    offer = shown(window, DemoChooser).buttons["xray"]
    assert f"{XRAYS} images" in offer.text()
    offer.click()
    question = shown(window, DownloadQuestion)
    assert all(part in question.words.text() for part in (" MB", "127.0.0.1", "CC0"))
    question.reject()
    assert window.workspace is view and not sample_server.asked

    monkeypatch.setattr(ItemStep, "obstacle", lambda _: "Waiting for the model’s answer…")
    invitation = view.findChild(TourInvitation)
    assert invitation.isVisible()
    invitation.begin.click()
    until(lambda: window.tour.bar and "answer…" in window.tour.bar.words.text())
    assert window.workspace.canvas.view.viewRect().contains(QRectF(0, 0, 512, 512))
    window.tour.end()
    window.turns.finish()
    assert window.workspace.findChild(TourInvitation) is None


def test_a_failed_download_leads_on_to_a_folder(window, opens, until, sample_server, tmp_path):
    sample_server.answers = dict.fromkeys(sample_server.answers)
    window.commands["demo_xray"].trigger()
    assert not sample_server.asked
    shown(window, DownloadQuestion).accept()
    until(lambda: shown(window, DownloadQuestion))
    assert "Is this computer online?" in shown(window, DownloadQuestion).trouble.text()
    shown(window, DownloadQuestion).from_folder.click()
    shown(window, QFileDialog).setDirectory(str(write_samples(tmp_path / "stick")))
    shown(window, QFileDialog).accept()
    view = opens("xray")
    assert view.editor.prediction.maps[view.editor.picked_id].max() > 0.4


def test_reset_is_offered_in_a_demo_and_not_in_a_copy(window, opens, until, demos_home, tmp_path):
    window.commands["demo_xray"].trigger()
    view = opens("xray")
    labelled = view.counts.labelled
    window.commands["accept"].trigger()
    until(lambda: view.counts.labelled > labelled)
    window.commands["reset_demo"].trigger()
    until(lambda: window.workspace not in (None, view))
    assert opens("xray").counts.labelled == labelled
    window.close_study()
    assert not window.status.credit.isVisible()
    window.open_study(shutil.copytree(prepare_demo(demos_home, "xray"), tmp_path / "copy"))
    assert opens("xray") and not window.commands["reset_demo"].isEnabled()
