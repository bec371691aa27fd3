"""A laptop's window: labelling, questions and reviews, and a network that drops."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from dubito.learning.events import Failed
from dubito.service.labelling.answers import Remark
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.queues import Filter, label_queue
from dubito.service.team.conversation import inbox, send_back
from dubito.study.vocabulary import MessageKind, Split, Status, TeamRole, View
from dubito.team.remote_session import RemoteSession
from dubito_app.window.labelling.note_dialog import NoteDialog
from dubito_app.window.widgets.dialogs import Message
from tests.support.annotator import shown
from tests.support.team import Team, opened

Key, SHIFT = Qt.Key, Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def joined(window, until):
    def join(team, name, role=TeamRole.ANNOTATOR, network=None):
        invitation = team.invite(name, role)
        invitation = network.leading(invitation) if network else invitation
        team.callback(window.close_study)
        window._take_session(RemoteSession.join(invitation, team.home, patience=np.inf))
        until(lambda: window.workspace and window.workspace.editor.item)
        until(lambda: window.workspace.canvas.is_sharp)
        return window.workspace

    return join


def banner(workspace):
    return workspace.image_area.banner.advice.text


def test_strokes_outlast_a_dropped_network_and_the_quick_fit_runs_on_the_laptop(
    trained_folder, tmp_path, window, hand, until, joined
):
    with Team(trained_folder, tmp_path / "laptops") as team:
        workspace = joined(team, "A", network=(network := team.network()))
        workspace.navigator.go_to(4)
        until(lambda: workspace.editor.shown and workspace.canvas.is_sharp)
        assert not window.commands["export"].isVisible()
        hand.stroke((5, 5), (20, 5))
        until(lambda: workspace.editor.proposals.preview)

        network.set_down(True)
        until(lambda: "cannot be reached" in banner(workspace))
        hand.stroke((5, 30), (20, 30))
        strokes = workspace.editor.draft.strokes.copy()
        hand.key(Key.Key_Return, SHIFT)
        until(lambda: "Waiting on this computer: 1 answer and" in banner(workspace))
        assert team.study.items.get(4).revision_id is None

        network.set_down(False)
        until(lambda: workspace.counts.labelled == 7 and workspace.editor.item)
        item = team.study.items.get(4)
        assert item.rater == "A" and workspace.editor.item.id != 4
        assert np.array_equal(team.study.labels.raster(item.revision_id), strokes)
        assert "cannot be reached" not in banner(workspace) and not shown(window, Message)


def test_without_a_connection_the_view_stays_and_a_rebuilt_one_returns_to_its_item(
    trained_folder, tmp_path, window, hand, until, joined
):
    with Team(trained_folder, tmp_path / "laptops") as team:
        workspace = joined(team, "R", TeamRole.REVIEWER, network := team.network())
        begun = workspace.navigator.ahead(1)[0].id
        workspace.navigator.go_to(begun)
        until(lambda: workspace.canvas.is_sharp)
        network.set_down(True)
        until(lambda: "cannot be reached" in banner(workspace))
        hand.stroke((5, 5), (20, 5))
        window.commands["scoring"].trigger()
        assert window.workspace is workspace and "needs the connection" in banner(workspace)
        workspace.loop_bridge.redefined.emit()
        until(lambda: window.workspace not in (None, workspace))
        until(lambda: window.workspace.queues.label.model.ids)

        network.set_down(False)
        until(lambda: window.workspace.editor.item)
        assert window.workspace.editor.item.id == begun and window.workspace.editor.touched


def test_an_annotator_asks_with_a_pin_and_amends_what_is_sent_back(
    well_taught, tmp_path, window, hand, until, joined
):
    with Team(well_taught("classify"), tmp_path / "laptops") as team:
        reviewer = team.join("<b>R</b>", TeamRole.REVIEWER)
        workspace = joined(team, "A")
        asked = workspace.editor.item.id
        hand.key(Key.Key_A, SHIFT)
        dialog = shown(window, NoteDialog)
        until(lambda: dialog.canvas.is_sharp)
        QTest.keyClicks(dialog.words, "Is this a fold?")
        dialog.to.setCurrentText("<b>R</b>")
        QTest.mouseClick(dialog.canvas.viewport(), Qt.MouseButton.LeftButton)
        spot = dialog.pin.spot
        QTest.keyClick(dialog.words, Key.Key_Return)
        until(lambda: inbox(team.session.for_member(reviewer.member)))
        assert inbox(team.session) == []

        window.activateWindow()
        opened(WholeImageEditor(reviewer), asked).put_aside(Status.OPEN, "", "No, it is red.")
        until(lambda: "has answered your question" in banner(workspace))
        until(lambda: workspace.queues.label.model.ids[0] == asked and workspace.canvas.is_sharp)
        hand.key(Key.Key_2)
        until(lambda: workspace.editor.item.id == asked and workspace.canvas.is_sharp)
        assert banner(workspace) == "“<b>R</b>” answers: “No, it is red.”"
        assert spot is not None and workspace.team.pin.spot == spot
        hand.key(Key.Key_3)
        until(lambda: team.study.items.get(asked).revision_id)
        until(lambda: workspace.queues.tabText(0) == "Label")

        wrong_id = team.study.items.get(asked).revision_id
        send_back(reviewer, asked, wrong_id, "", "I said red.")
        until(lambda: workspace.queues.tabText(0) == "Label (1)")
        assert asked not in [label.item_id for label in team.study.labels.in_force(Split.TRAIN)]
        until(lambda: workspace.queues.label.with_messages(None))
        assert "has sent a label back" in banner(workspace)
        workspace.loop_bridge.runner.failure = Failed("The disk is full.", will_retry=False)
        window.commands["label_queue"].trigger()
        assert "sent this back: “I said red.”" in banner(workspace)
        until(lambda: workspace.canvas.is_sharp)
        hand.key(Key.Key_1)
        until(lambda: workspace.queues.tabText(0) == "Label")
        assert asked in [label.item_id for label in team.study.labels.in_force(Split.TRAIN)]


def test_a_reviewer_finds_the_question_first_and_approves_with_enter(
    trained_folder, tmp_path, window, hand, until, joined
):
    with Team(trained_folder, tmp_path / "laptops") as team:
        annotator = team.join("A")
        label_queue(annotator, Filter())
        editor = opened(MaskEditor(annotator), 5)
        assert editor.submit_empty("A")
        workspace = joined(team, "R", TeamRole.REVIEWER)
        opened(editor, 6).remark(Remark(status=Status.REFERRED, comment="And?", spot=(9, 8)), "A")
        until(lambda: workspace.queues.tabText(1) == "Review (1)")

        workspace.queues.show_view(View.ALL)
        until(lambda: workspace.editor.item.id == 6 and "“A” asks: “And?”" in banner(workspace))
        assert workspace.team.pin.spot == (9, 8)
        workspace.queues.review.view.setFocus()
        window.commands["label_queue"].trigger()
        assert window.focusWidget() is workspace.queues.label.table
        workspace.queues.show_view(View.TO_APPROVE)
        until(lambda: workspace.editor.item.id == 5 and workspace.canvas.is_sharp)
        assert "Press Enter to approve" in banner(workspace)
        hand.key(Key.Key_Return)
        until(lambda: team.study.items.get(5).review)
        assert team.study.items.get(5).review.reviewer == "R"
        assert [m.kind for m in inbox(team.session)] == [MessageKind.QUESTION]
