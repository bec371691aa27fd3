"""A lost network, restarts, a full disk and a new invitation lose no work, and repeat none."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from dubito.errors import OfflineError, StudyInUseError
from dubito.geometry import Rect
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.labelling.navigation import item_to_open
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.news import ItemsChanged, Refused
from dubito.service.queues import Filter, label_queue
from dubito.service.session import Session
from dubito.service.team.people import revoke
from dubito.study.db import schema
from dubito.team import connection
from dubito.team.joined import JOURNAL_FILE
from dubito.team.transport import Transport
from tests.support.team import Team, opened, until


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(connection, "RETRY_SECONDS", (0.02, 0.02))


def in_hand(laptop):
    """An editor on item 4, with item 5 made ready as a window would."""
    item_to_open(laptop, 5, laptop.member.name, False)
    return opened(MaskEditor(laptop), 4)


def work(editor):
    """It answers the item in hand, and begins item 5."""
    for item_id in (4, 5):
        for row in (3, 9):
            editor.draft.paint(box := Rect(0, row, 8, 1), np.ones(box.shape, bool), 1)
            editor.end_gesture()
        if item_id == 4:
            assert editor.submit("A", accept=False)
            opened(editor, 5)


def assert_stored_once(team, laptop):
    assert laptop.wait_until_sent(20)
    study = team.study.for_member(laptop.member.id)
    (revision,) = study.labels.history(4)
    draft = study.drafts.open(study.items.get(5)).draft
    assert (revision.rater, len(draft.patches)) == ("A", 2)
    for raster in (study.labels.raster(revision.id), draft.strokes):
        assert (raster == 1).sum() == 16 and (raster[[3, 9], :8] == 1).all()
    assert [deed.words for deed in study.activity.latest(99)].count("submitted a label") == 1
    assert not any(isinstance(news, Refused) for news in laptop.heard)


def test_work_waits_while_the_network_is_down(masks):
    a = masks.join("A", network=(network := masks.network()))
    editor = in_hand(a)
    network.set_down(True)
    work(editor)
    until(lambda: not a.link_state.is_online)
    assert (a.link_state.answers, a.link_state.gestures) == (1, 4)
    network.set_down(False)
    assert_stored_once(masks, a)


def test_a_laptop_finds_a_restarted_server_by_itself(trained_folder, tmp_path):
    with Team(trained_folder, tmp_path / "laptops") as team:
        a = team.join("A")
        editor = in_hand(a)
        team.session.close(back_up=False)
        work(editor)
        with Team(trained_folder, team.home, port=None) as again:
            assert_stored_once(again, a)


def test_a_restarted_laptop_sends_its_journal(masks):
    a = masks.join("A", network=(network := masks.network()))
    editor = in_hand(a)
    with pytest.raises(StudyInUseError, match="another window"):
        masks.rejoin(a.invitation)
    network.set_down(True)
    until(lambda: not a.link_state.is_online)
    work(editor)
    a.close()
    network.set_down(False)
    assert_stored_once(masks, masks.rejoin(a.invitation))


def test_an_entry_whose_receipt_was_lost_is_applied_once(masks, monkeypatch):
    post, sent = Transport.post, []

    def losing_each_first_receipt(self, name, content, seconds, journal_entry=""):
        answer = post(self, name, content, seconds, journal_entry)
        sent.append(journal_entry)
        if journal_entry and sent.count(journal_entry) == 1:
            raise OfflineError("Lost")
        return answer

    a = masks.join("A")
    editor = in_hand(a)
    monkeypatch.setattr(Transport, "post", losing_each_first_receipt)
    work(editor)
    assert_stored_once(masks, a)
    assert len(list(filter(None, sent))) == 2 * 5


def test_work_waits_while_the_servers_disk_is_full(masks):
    def allow_pages(count):
        with masks.study.database.reading() as reader:
            reader.exec_driver_sql(f"PRAGMA max_page_count = {count}")

    a = masks.join("A")
    editor = in_hand(a)
    with masks.study.database.writing() as writer:  # So that any gesture needs new pages.
        writer.exec_driver_sql("CREATE TABLE filling (bytes)")
        writer.exec_driver_sql(
            "CREATE TRIGGER fill AFTER INSERT ON receipts "
            "BEGIN INSERT INTO filling VALUES (zeroblob(1000000)); END"
        )
    allow_pages(1)
    work(editor)
    until(lambda: "is full" in a.link_state.hold_up)
    assert (a.link_state.answers, a.link_state.gestures) == (1, 4)
    allow_pages(10**6)
    assert_stored_once(masks, a)
    assert a.link_state.hold_up == ""


def test_work_in_the_journal_outlasts_a_loss_of_access(masks):
    a = masks.join("A")
    editor = in_hand(a)
    revoke(masks.session, "A")
    work(editor)
    assert "taken away" in until(lambda: a.link_state.ending)
    assert masks.study.labels.history(4) == []
    a.close()
    assert_stored_once(masks, masks.join("A"))


def test_a_refused_entry_stays_in_the_journal_with_its_reason(masks):
    a = masks.join("A")
    editor = in_hand(a)
    with masks.study.database.writing() as writer:
        for table in (t for t in schema.metadata.sorted_tables if "item_id" in t.c):
            writer.execute(table.delete().where(table.c.item_id == 4))
        writer.execute(schema.items.delete().where(schema.items.c.id == 4))
    work(editor)
    assert a.wait_until_sent(20) and opened(editor, 5).touched
    a.close()
    with closing(sqlite3.connect(a.folder / JOURNAL_FILE)) as journal:
        kept = journal.execute("SELECT item_id, refusal FROM entries").fetchall()
    assert [item_id for item_id, _ in kept] == [4, 4, 4]
    assert kept[-1][1] == "That item is no longer in the study."


def test_the_owners_window_hears_of_a_label_only_once_it_can_read_it(masks):
    def read_beside(news):
        if news == ItemsChanged((4,)):
            with closing(sqlite3.connect(masks.study.folder / "study.db")) as reader:
                counts.extend(reader.execute("SELECT count(*) FROM revisions WHERE item_id = 4"))

    counts, a = [], masks.join("A")
    masks.session.runner.listen(read_beside)
    work(in_hand(a))
    assert a.wait_until_sent(20) and counts == [(1,)]


def test_a_released_study_is_shared_and_then_opens_alone(shared_data, tmp_path):
    folder = shutil.copytree(shared_data / "released/format-2/classify", tmp_path / "released")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o700)
    with Team(folder, tmp_path / "laptops") as team:
        a = team.join("A")
        item_id, *_ = label_queue(a, Filter())
        assert opened(WholeImageEditor(a), item_id).choose(1, "A") and a.wait_until_sent(20)
        waiting, backups = label_queue(a, Filter()), set(folder.glob("backups/*"))
    with Session.open(folder) as alone:
        assert alone.member is None and set(folder.glob("backups/*")) == backups
        assert alone.study.items.get(item_id).rater == "A"
        assert set(waiting) <= set(label_queue(alone, Filter()))
