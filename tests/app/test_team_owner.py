"""Sharing, joining and looking after a team, in the window. All of it stays on loopback."""

from contextlib import ExitStack

import pytest
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QLabel, QPushButton

from dubito.service.classes import class_rows, with_added
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.queues import Filter, label_queue
from dubito.service.team import people
from dubito.study.vocabulary import TeamRole
from dubito.team import hosting
from dubito.team.invitation import Invitation
from dubito.team.remote_session import RemoteSession
from dubito_app import user_folders
from dubito_app.window.study.classes_dialog import ClassesDialog
from dubito_app.window.team.confirming import Confirmation
from dubito_app.window.team.joining import JoinDialog
from dubito_app.window.team.owner import log_page, team_window
from dubito_app.window.team.owner.assigning import AssignDialog
from dubito_app.window.team.owner.inviting import InvitationDialog, InviteDialog, RoleDialog
from dubito_app.window.team.owner.team_window import TeamWindow
from dubito_app.window.team.share_dialog import ShareDialog
from dubito_app.window.widgets.dialogs import Message
from tests.support import team as support
from tests.support.annotator import shown


@pytest.fixture
def dialog(window, until):
    def wait_for(kind):
        until(lambda: shown(window, kind))
        return shown(window, kind)

    return wait_for


@pytest.fixture
def status(window, until):
    """Waits until the status line says that, and the window is whole."""
    return lambda words: until(
        lambda: (
            window.status.team.isVisible()
            and window.status.team.text() == words
            and not (window.turns.isActive() or window.jobs.dialog)
        )
    )


@pytest.fixture
def laptop(window, tmp_path):
    with ExitStack() as stack:
        stack.callback(window.close_study)
        yield lambda it: stack.enter_context(RemoteSession.join(it, tmp_path / "laptops"))


@pytest.fixture
def shared(window, well_taught, dialog, status, laptop, monkeypatch):
    """The Team window of a study that the window has just shared."""
    monkeypatch.setattr(hosting, "USUAL_PORTS", [0])
    monkeypatch.setattr(team_window, "_PROGRESS_MILLISECONDS", 100)
    window.open_study(well_taught("classify"))
    window.session.runner.set_paused(True)
    status("Not shared")
    window.commands["share"].trigger()
    asking = dialog(ShareDialog)
    asking.host.setCurrentIndex(asking.host.findData(people.LOOPBACK))
    asking.owner.setText(" ")
    asking.accept()
    asking = dialog(ShareDialog)
    assert "1 to 100 printable" in asking.refusal.text()
    assert asking.host.currentData() == people.LOOPBACK
    asking.owner.setText("Lead")
    asking.accept()
    status("Shared, nobody else connected")
    return dialog(TeamWindow)


@pytest.fixture
def team(window, well_taught, tmp_path):
    with support.Team(well_taught("classify"), tmp_path / "laptops") as team:
        team.callback(window.close_study)
        yield team


def rows(table):
    each = map(table.topLevelItem, range(table.topLevelItemCount()))
    return [[row.text(k) for k in range(table.columnCount())] for row in each]


def paste(window, dialog, text):
    if not shown(window, JoinDialog):
        window.commands["join"].trigger()
    dialog(JoinDialog).invitation.setText(text)
    dialog(JoinDialog).accept()


def press(parent, title):
    next(it for it in parent.findChildren(QPushButton) if it.text() == title).click()


def test_an_owner_invites_assigns_follows_and_revokes(
    window, shared, dialog, status, laptop, until, monkeypatch
):
    members = shared.members
    until(lambda: rows(members.table))
    members.invite.click()
    asking = dialog(InviteDialog)
    asking.name.setText("lead")
    asking.accept()
    assert "has that name already" in asking.refusal.text()
    asking.name.setText("<b>A</b>")
    asking.accept()
    dialog(InvitationDialog).copy.click()
    dialog(InvitationDialog).reject()
    a = laptop(Invitation.read(QGuiApplication.clipboard().text()))
    status("Shared, 1 connected")
    assert not window.commands["rater"].isVisible()

    queues = window.workspace.queues
    queues.setCurrentWidget(queues.review)
    until(lambda: queues.review.model.ids and len(rows(members.table)) == 2)
    members.table.setCurrentItem(members.table.topLevelItem(1))
    members.assign.click()
    assigning = dialog(AssignDialog)
    assigning.count.setValue(7)
    until(lambda: assigning.member.currentText() == "<b>A</b>")
    assigning.accept()
    until(lambda: rows(members.table)[1][7] == "7")
    item_id = label_queue(a, Filter())[0]
    support.opened(WholeImageEditor(a), item_id).choose(1, "")
    until(lambda: rows(members.table)[1][:5] == ["<b>A</b>", "Annotator", "Connected", "1", "1"])

    members.twice.setValue(10)
    members.take_back.click()
    members.role.click()
    dialog(RoleDialog).choice.buttons[TeamRole.REVIEWER].click()
    dialog(RoleDialog).accept()
    until(lambda: a.member.role is TeamRole.REVIEWER and rows(members.table)[1][7] == "0")
    assert people.sharing_of(window.session).twice_share == 0.1
    members.revoke.click()
    dialog(Confirmation).accept()
    until(lambda: a.link_state.ending and rows(members.table)[1][2] == "No access")

    monkeypatch.setattr(log_page, "PAGE", 4)
    shared.tabs.setCurrentWidget(shared.log)
    until(lambda: len(rows(shared.log.table)) == 4)
    assert rows(shared.log.table)[0][1:3] == ["Lead", "took away the access of <b>A</b>"]
    shared.log.older.click()
    until(shared.log.newer.isEnabled)
    name = window.session.study.items.get(item_id).name
    assert rows(shared.log.table)[0][1::2] == ["<b>A</b>", name]
    assert not shared.log.older.isEnabled()


def test_sharing_outlasts_a_change_of_classes_and_is_offered_again(
    window, shared, dialog, status, laptop, until
):
    folder = window.session.folder
    a = laptop(hosting.invite(window.session, "A", TeamRole.ANNOTATOR))
    window.commands["present"].trigger()
    window.turns.finish()
    assert not window.commands["team"].isVisible() and not window.status.isVisible()
    window.commands["present"].trigger()
    status("Shared, 1 connected")

    window.commands["classes"].trigger()
    changing = dialog(ClassesDialog)
    changing.reject()
    changing.chosen.emit(with_added(class_rows(window.session), "grey"))
    until(lambda: len(a.classes) == 4)
    status("Shared, 1 connected")

    assert not window.close()
    assert "1 member is connected" in dialog(Confirmation).words.text()
    dialog(Confirmation).reject()
    window.commands["close"].trigger()
    assert a.link_state.is_online
    dialog(Confirmation).accept()
    until(lambda: not (window.session or window.closer.folders or a.link_state.is_online))

    window.open_study(folder)
    assert dialog(QDialog).windowTitle() == "Share this study again?"
    dialog(QDialog).accept()
    status("Shared, 1 connected")
    window.commands["stop_sharing"].trigger()
    dialog(Confirmation).accept()
    status("Not shared")
    assert window.commands["rater"].isVisible() and window.commands["team"].isEnabled()
    assert not people.sharing_of(window.session).is_on


def test_a_laptop_joins_comes_back_and_never_leaves_unsent_work_in_silence(
    window, team, dialog, status, until
):
    revoked, network = team.invite("Gone"), team.network()
    people.revoke(team.session, "Gone")
    invitation = network.leading(team.invite("A", TeamRole.OWNER))
    for text, cause in (
        ("hello", "no invitation"),
        (invitation.text[:-3], "not whole"),
        (revoked.text, "taken away"),
    ):
        paste(window, dialog, text)
        assert cause in dialog(JoinDialog).refusal.text()
    paste(window, dialog, f"Hello,\n> {invitation.text[:50]}\n> {invitation.text[50:]}")
    status("Connected")
    window.commands["team"].trigger()
    until(lambda: len(rows(dialog(TeamWindow).members.table)) == 3)

    people.change_role(team.session, "A", TeamRole.ANNOTATOR)
    until(lambda: window.status.rater.text() == "Working as A (annotator)")
    status("Connected")
    assert not window.commands["team"].isEnabled()
    until(lambda: window.workspace.editor.item and window.workspace.is_ready)
    item_id = window.workspace.editor.item.id
    network.set_down(True)
    status("Not connected")
    window.commands["class_1"].trigger()
    until(lambda: window.status.team.text().startswith("Not connected, 1 answer"))
    window.commands["leave_team"].trigger()
    assert "You will lose 1 answer" in dialog(Confirmation).words.text()
    dialog(Confirmation).reject()
    window.commands["close"].trigger()
    assert "is sent when you next open" in dialog(Confirmation).words.text()
    dialog(Confirmation).accept()

    assert rows(window.welcome.recent) == [["taught", "Joined as A, at 127.0.0.1"]]
    choose = lambda: window.welcome._choose(window.welcome.recent.topLevelItem(0))  # noqa: E731
    choose()
    assert "does not answer" in dialog(Message).words.text()
    press(dialog(Message), "Leave this team…")
    asked = " ".join(it.text() for it in dialog(Confirmation).findChildren(QLabel))
    assert "Leave “taught”" in asked and "You will lose 1 answer" in asked
    dialog(Confirmation).reject()
    network.set_down(False)
    choose()
    status("Connected")
    assert team.study.items.get(item_id).rater == "A"
    window.commands["leave_team"].trigger()
    dialog(Confirmation).accept()
    until(lambda: not (window.session or rows(window.welcome.recent)))
    assert not list(user_folders.joined().iterdir())
