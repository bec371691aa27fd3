"""`dubito serve`, and the owner's commands, on a study at rest and through its server."""

import csv
import json
import signal
import subprocess
import sys
from datetime import timedelta

import pytest

from dubito.errors import DubitoError
from dubito.evaluation.rater_agreement import rater_pairs
from dubito.evaluation.team_agreement import RunningAgreement
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.queues import Filter, label_queue
from dubito.service.team import conversation, progress
from dubito.service.team.work import assign_items
from dubito.study.db.backups import backups_in
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, TeamRole
from dubito.team.direct_session import DirectSession
from dubito.team.hosting import Host
from dubito.team.invitation import Invitation
from dubito_app import doctor
from dubito_app.cli import serve_command
from tests.support.team import OWNER, Team, opened, until

SERVE = """
import sys
from dubito_app.cli.main import main

sys.modules["PySide6"] = None
main()
"""


def choose(laptop, item_id, class_id):
    opened(WholeImageEditor(laptop), item_id).choose(class_id, "")
    assert laptop.wait_until_sent(20)


def members(dubito, study):
    listed = json.loads(dubito("team", "list", study, "--json").out)
    return {member["name"]: member for member in listed["members"]}


@pytest.fixture
def serve(dubito, monkeypatch, well_taught):
    """Runs the command in this process, and presses Ctrl+C twice as soon as it waits."""
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    press_twice = lambda _: [signal.raise_signal(signal.SIGINT) for _ in range(2)]  # noqa: E731
    monkeypatch.setattr(serve_command, "sleep", press_twice)
    folder = well_taught("classify")
    return lambda *words, status=0: dubito("serve", folder, *words, status=status)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGTERM")
def test_serving_needs_no_qt_and_ends_with_a_backup(trained_folder):
    words = "serve", trained_folder, "--port", "0", "--owner", "Lead", "--invite", "A=b=Reviewer"
    command = [sys.executable, "-c", SERVE, *words, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            said = json.loads(server.stdout.readline())
            assert said["address"].startswith("127.0.0.1:")
            assert list(said["invitations"]) == ["Lead", "A=b"]
            with DirectSession(Invitation.read(said["invitations"]["A=b"])) as session:
                assert session.member.role is TeamRole.REVIEWER
                assert label_queue(session, Filter())
            before = backups_in(trained_folder)
        finally:
            server.terminate()
        assert server.wait(60) == 0 and not server.stdout.read()
    assert backups_in(trained_folder) != before


def test_serving_again_keeps_the_address_the_owner_and_the_invitations(serve):
    first = serve("--port", "0", "--owner", "Lead").out
    assert "Only this computer can join" in first and "The invitation for Lead" in first
    again = json.loads(serve("--json").out)
    assert again["address"] == Invitation.read(first).address and not again["invitations"]
    moved = serve("--host", "localhost", "--json")
    assert "every member needs a new invitation" in moved.err
    assert list(json.loads(moved.out)["invitations"]) == ["Lead"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--invite", "A"), "needs a name, “=” and one of annotator, reviewer, owner"),
        (("--invite", "A=boss"), "needs a name"),
        (("--invite", "A=owner", "--invite", "a=owner"), "invited twice"),
        (("--port", "70000"), "A port is a number"),
        (("--port", "0", "--owner", " "), "1 to 100 printable"),
    ],
)
def test_serving_refuses_bad_words(serve, words, cause):
    assert cause in serve(*words, status=1).err


def test_a_missing_library_gets_one_message(dubito, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    for words in (("serve",), ("team", "list")):
        assert dubito(*words, tmp_path, status=1).err.strip() == doctor.LACKS_TEAM


def test_a_study_at_rest_is_looked_after_in_its_folder(dubito, well_taught, tmp_path):
    folder = well_taught("classify")
    assert "Share the study first" in dubito("team", "invite", folder, "A", status=1).err
    Team(folder, tmp_path).close()
    dubito("team", "invite", folder, "A", "--role", "reviewer")
    invitation = Invitation.read(dubito("team", "invite", folder, "a").out)
    dubito("team", "invite", folder, "B")
    assert "Assigned 3 items" in dubito("team", "assign", folder, "A", "--next", 3).out
    assert "Assigned 2 items" in dubito("team", "assign", folder, "B", "--next", 2).out
    assert "Left out 1" in dubito("team", "assign", folder, "B", 1, 9999).out
    assert "Nobody in the team" in dubito("team", "assign", folder, "C", 1, status=1).err
    assert "from 0 to 100%" in dubito("team", "twice", folder, "nan", status=1).err
    dubito("team", "twice", folder, 10)
    listed = members(dubito, folder)
    assert [(m["role"], m["in_hand"]) for m in listed.values()] == [
        ("owner", 0),
        ("reviewer", 3),
        ("annotator", 3),
    ]
    dubito("team", "revoke", folder, "B")
    shown = dubito("team", "list", folder).out
    assert "No access" in shown and "10% are read twice" in shown
    assert dubito("team", "log", folder, "--last", 1).out.endswith("took away the access of B\n")

    with Team(folder, tmp_path) as team:
        team.host.stop()
        Host(team.session, OWNER, port=invitation.port)
        assert len(label_queue(team.rejoin(invitation), Filter())) >= 3


def test_a_served_study_is_looked_after_through_its_server(dubito, images, monkeypatch, tmp_path):
    folder, invitation = images.session.folder, images.invite("Deputy", TeamRole.OWNER)
    window, annotator = images.rejoin(invitation), images.invite("A")
    assert "DUBITO_INVITATION" in dubito("team", "revoke", folder, "A", status=1).err
    assert members(dubito, folder)["Deputy"]["connected"] is None
    assert "Save the invitation in a file" in dubito("team", "list", invitation.text, status=1).err

    (file := tmp_path / "invitation.txt").write_text(annotator.text, "utf-16")
    assert "Only the study’s owner" in dubito("team", "log", file, status=1).err
    monkeypatch.setenv("DUBITO_INVITATION", invitation.text)
    dubito("team", "role", folder, "A", "owner")
    dubito("team", "assign", folder, "A", 71, 72)
    assert members(dubito, file)["A"]["in_hand"] == 2
    dubito("team", "take-back", folder, "A")
    assert images.rejoin(Invitation.read(dubito("team", "invite", folder, "B").out))
    dubito("team", "revoke", folder, "A")
    assert "not valid" in dubito("team", "list", file, status=1).err
    assert members(dubito, folder)["Deputy"]["connected"] and window.link_state.is_online
    (last,) = json.loads(dubito("team", "log", folder, "--last", 1, "--json").out)
    assert (last["name"], last["deed"]) == ("Deputy", "took away the access of A")


def test_progress_the_log_and_exports_say_who_did_what(dubito, images, tmp_path):
    a, b, reviewer = images.join("A"), images.join("B"), images.join("R", TeamRole.REVIEWER)
    study, owner = images.study, images.session
    ids = [item.id for item in study.items.several(range(71, 100)) if not item.is_blind][:4]
    for item_id, class_id in zip(ids, (1, 1, 2, 3), strict=True):
        choose(a, item_id, class_id)
    assert not progress.team_agreement(owner).pairs
    assign_items(owner, "B", ids[:3])
    for item_id, class_id in zip(ids, (1, 2, 2), strict=False):
        choose(b, item_id, class_id)
    choose(a, ids[3], 1)
    conversation.approve(reviewer, ids[0], study.items.get(ids[0]).revision_id, "")
    conversation.send_back(reviewer, ids[3], study.items.get(ids[3]).revision_id, "", "Look again")
    assert reviewer.wait_until_sent(20)

    listed, (pair,) = members(dubito, owner.folder), rater_pairs(study)
    figures = "labels", "labels_today", "approved", "sent_back", "agreement_n"
    assert [listed["A"][name] for name in figures] == [4, 4, 1, 1, 3]
    assert listed["A"]["agreement"] == listed["B"]["agreement"] == pair.value == pytest.approx(0.4)
    tomorrow = progress.start_of_today() + timedelta(1)
    assert not any(m.effort.labels_since for m in progress.team_progress(owner, tomorrow).members)

    newest, older = progress.team_log(owner, 2)
    assert (newest.name, newest.subject) == ("R", study.items.get(ids[3]).name)
    assert progress.team_log(owner, 1, newest.id) == [older]
    with pytest.raises(DubitoError, match="1 to 1,000"):
        progress.team_log(owner, 10**6)

    dubito("export", owner.folder, "--format", "csv", "--out", tmp_path / "out")
    with (table := tmp_path / "out/labels.csv").open(encoding="utf-8-sig") as file:
        rows = {int(row["item"]): row for row in csv.DictReader(file)}
    said = [[rows[k][name] for name in ("rater", "review_verdict", "reviewed_by")] for k in ids]
    assert said == [["A", "approved", "R"], ["A", "", ""], ["A", "", ""], ["A", "sent back", "R"]]
    images.close()
    assert "Imported 0 labels" in dubito("import", owner.folder, table).out


def test_times_and_dice_are_those_of_the_labels(dubito, masks, tmp_path):
    study, reviewer = masks.study, masks.join("R", TeamRole.REVIEWER)
    for item_id, seconds in zip((1, 2, 3), (30, 10, 80), strict=True):
        raster = study.labels.raster(study.items.get(item_id).revision_id).copy()
        raster[: 10 * item_id] = 0
        choice = SelectionReason.SECOND_OPINION
        study.labels.submit(
            item_id, LabelSubmission(raster, OWNER, Origin.DRAWN, choice, seconds=seconds)
        )
    effort = progress.team_progress(masks.session, progress.start_of_today()).members[0].effort
    assert (effort.labels, effort.median_seconds, effort.total_seconds) == (3, 30, 120)
    running = RunningAgreement()
    assert running.update(study, -1).uncompared == 3
    found = running.update(study, 20)
    assert not found.uncompared and found.with_others[OWNER].n == 3
    assert found.pairs[0].value == pytest.approx(rater_pairs(study)[0].value)

    conversation.approve(reviewer, 10, study.items.get(10).revision_id, "")
    until(lambda: study.items.get(10).review)
    dubito("export", study.folder, "--format", "masks", "--out", tmp_path / "out")
    table = (tmp_path / "out/provenance-masks.csv").read_text("utf-8-sig").splitlines()
    assert [row["item"] for row in csv.DictReader(table) if row["review_verdict"]] == ["10"]
    with Study.create(tmp_path / "other", ["blob"]) as other:
        other.catalogue.add([study.items.get(k).path for k in (1, 2, 3, 10, 11, 12)])
    assert "Imported 6 labels" in dubito("import", tmp_path / "other", tmp_path / "out/masks").out
