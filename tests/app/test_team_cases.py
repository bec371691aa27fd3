"""A laptop's scoring view, while a colleague works on the same case."""

from PySide6.QtCore import Qt

from dubito.service.cases.referrals import refer
from dubito.service.team.conversation import inbox
from dubito.study.vocabulary import TeamRole
from dubito.team.remote_session import RemoteSession
from dubito_app.window.scoring.sign_dialog import SignDialog
from dubito_app.window.widgets.dialogs import Message
from tests.app.test_cases import Pathologist
from tests.support.ki67 import section, truth
from tests.support.team import Team
from tests.team.test_cases import flip, opened


def test_a_referred_case_is_corrected_through_a_dropped_network_and_signed(
    counted_folder, tmp_path, window, hand, until
):
    def banner():
        return doctor.view.image_area.banner.advice.text

    def has_gained(count):
        return doctor.view.current.scored and doctor.counts[1] == truth("low")[1] + count

    with Team(counted_folder, tmp_path / "laptops") as team:
        network, doctor = team.network(), Pathologist(window, hand, until)
        invitation = network.leading(team.invite("A", TeamRole.REVIEWER))
        refer(team.session, 1, "Lead", "Is the edge right?", "A")
        team.callback(window.close_study)
        window._take_session(RemoteSession.join(invitation, team.home, patience=float("inf")))
        until(lambda: window.workspace)
        window.switch_view(is_scoring=True)
        until(lambda: doctor.view.is_ready and "“Lead” asks: “Is the edge right?”" in banner())
        assert doctor.view.list.rows[0].text().status == "Referred to you"
        assert not any(window.commands[name].isVisible() for name in ("cores", "case_report"))

        network.set_down(True)
        until(lambda: "cannot be reached" in banner())
        cells = section("low").cells
        doctor.drag(cells[cells[:, 2] == 1][100, :2])
        assert has_gained(1)
        doctor.key(Qt.Key.Key_PageDown)
        doctor.settle()
        assert doctor.view.current.slide_id == 1 and has_gained(1)
        flip(colleague := opened(team.session), 101)
        network.set_down(False)
        until(lambda: has_gained(2))

        doctor.key(Qt.Key.Key_Return)
        dialog = doctor.dialog(SignDialog)
        assert dialog.signer.text() == "A" and not dialog.rater.isVisible()
        dialog.type_in(dialog.typed._replace(own_index="7", reason="Pale edge"))
        flip(colleague, 102)
        dialog.accept()
        refusal = doctor.dialog(Message)
        assert "“Lead” corrected nuclei" in refusal.words.text()
        refusal.accept()
        until(lambda: has_gained(3) and not window.findChild(SignDialog))
        window.commands["sign"].trigger()
        doctor.dialog(SignDialog).accept()
        until(lambda: inbox(team.session))
        assert inbox(team.session)[0].text == "I have signed it: 7%, overridden. Pale edge"
