"""Answers that cross another member's work, and what they may not do to it."""

from threading import Event
from time import time

import pytest

from dubito.errors import OfflineError
from dubito.service.checks import ask_for_checks
from dubito.service.labelling import gallery
from dubito.service.labelling.history import ItemHistory
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.queues import Filter, items, label_queue, review_queue
from dubito.service.team.conversation import inbox
from dubito.service.team.progress import team_agreement
from dubito.service.team.work import assign_items, set_twice_share
from dubito.study.team import leases
from dubito.study.vocabulary import MessageKind, Status, TeamRole, View
from dubito.team import link
from tests.support.team import OWNER, opened, until


def on(session, item_id):
    return opened(WholeImageEditor(session), item_id)


def choose(laptop, editor, class_id):
    editor.choose(class_id, "")
    assert laptop.wait_until_sent(20)


def read_again(team, laptop, item_id, class_id):
    assign_items(team.session, laptop.member.name, [item_id])
    choose(laptop, on(laptop, item_id), class_id)


def test_an_annotator_who_gives_in_neither_raises_the_agreement_nor_ends_the_dispute(images):
    a, b = images.join("A"), images.join("B")
    choose(a, on(a, 170), 1)
    read_again(images, b, 170, 2)
    a.link.forget(None)
    choose(a, on(a, 170), 2)

    item = images.study.items.get(170)
    assert list(images.study.labels.findings(item.revision_id)) == [2] and item.is_disputed
    assert [pair.disagreements for pair in team_agreement(images.session).pairs] == [1]
    history = ItemHistory(images.session, 170)
    history.restore(history.pair_to_compare()[0], OWNER)
    assert not images.study.items.get(170).is_disputed


def test_a_correction_does_not_settle_a_dispute_that_came_after_the_item_was_opened(images):
    a, b = images.join("A"), images.join("B")
    choose(a, on(a, 170), 1)
    slow = on(images.session, 170)
    read_again(images, b, 170, 2)
    slow.choose(3, "")
    item = images.study.items.get(170)
    assert (item.rater, item.is_disputed) == (OWNER, True)

    informed = on(images.session, 170)
    informed.history()
    informed.choose(2, "")
    assert not images.study.items.get(170).is_disputed


def test_a_note_that_crosses_an_amendment_still_reaches_its_rater(images):
    a = images.join("A")
    choose(a, on(a, 170), 1)
    slow = on(a, 170)
    on(images.session, 170).send_back("It is red.", (1, 2), "")
    choose(a, slow, 2)
    (told,) = inbox(a)
    assert (told.kind, told.spot) == (MessageKind.STALE, (1, 2)) and "It is red." in told.text

    on(images.session, 170).send_back("It is still red.", None, "")
    a.link.forget(None)
    choose(a, on(a, 170), 3)
    assert inbox(a) == []


def test_a_label_does_not_undo_anothers_unusable_in_silence(images):
    a, r = images.join("A"), images.join("R", TeamRole.REVIEWER)
    slow = on(a, 170)
    on(r, 170).put_aside(Status.UNUSABLE, "", "Wrong tissue")
    assert r.wait_until_sent(20)
    choose(a, slow, 1)
    (told,) = inbox(r)
    assert told.item_id == 170 and "“A”" in told.text and "unusable" in told.text


def test_undoing_a_confirmation_leaves_the_label_that_a_member_has_given_since(images):
    a = images.join("A")
    group = gallery.ConfidentGroup(images.session.runner.active_id(), (1,), [169, 170])
    assert gallery.confirm(images.session, group, group.item_ids, OWNER) == [169, 170]
    choose(a, on(a, 170), 2)
    gallery.undo_confirmation(images.session, group.item_ids, OWNER)
    assert [item.rater for item in images.study.items.several([169, 170])] == [None, "A"]


def test_a_change_does_not_overtake_the_members_own_gestures(images, monkeypatch):
    owner, is_free = images.join("O", TeamRole.OWNER), Event()
    editor, journal = on(owner, 170), owner._connection.journal
    arguments = journal.arguments
    monkeypatch.setattr(journal, "arguments", lambda entry: is_free.wait(5) and arguments(entry))
    monkeypatch.setattr(link, "CHANGE_SECONDS", 0.05)
    editor.choose(1, "")
    with pytest.raises(OfflineError, match="still being sent"):
        set_twice_share(owner, 1)
    is_free.set()
    assert owner.wait_until_sent(20) and images.study.sharing.get().twice_share == 0


def test_a_reviewer_reads_again_only_what_they_could_not_see(images):
    a, r = images.join("A"), images.join("R", TeamRole.REVIEWER)
    set_twice_share(images.session, 1)
    first, second = (i.id for i in items(a, label_queue(a, Filter()))[:2])
    choose(a, on(a, first), 1)
    assert review_queue(r, Filter(view=View.TO_APPROVE)) == []
    assert label_queue(r, Filter())[0] == first

    images.invite("B")
    choose(a, on(a, second), 1)
    choose(r, on(r, first), 1)
    assert second in review_queue(r, Filter(view=View.TO_APPROVE))
    assert second not in label_queue(r, Filter())


def test_work_in_review_keeps_no_items_from_the_others(images, monkeypatch):
    r, a = images.join("R", TeamRole.REVIEWER), images.join("A")
    parked, later = label_queue(r, Filter()), time() + leases.LEASE_SECONDS + 1
    unasked = next(i.id for i in items(r, [*range(71, 181)]) if i.query is None)
    monkeypatch.setattr(leases, "time", lambda: later)
    choose(r, on(r, unasked), 1)
    assert label_queue(a, Filter()) == parked


def test_a_laptops_copy_of_an_item_follows_its_becoming_a_check(images):
    r = images.join("R", TeamRole.REVIEWER)
    for item_id in (219, 220):
        images.study.labels.withdraw(item_id, OWNER)
    assert not any(item.check for item in items(r, [219, 220]))
    ask_for_checks(images.session)
    until(lambda: all(item.check and item.dhc is None for item in items(r, [219, 220])))
