"""Questions and their answers, and reviewers' verdicts."""

import pytest

from dubito.service import queues
from dubito.service.labelling import editor as editing
from dubito.service.labelling.answers import Remark
from dubito.service.labelling.history import ItemHistory
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.queues import Filter, label_queue, review_queue
from dubito.service.session import Session
from dubito.service.team.conversation import RELABELLED, inbox
from dubito.service.team.people import revoke
from dubito.study.records import Review
from dubito.study.vocabulary import MessageKind, Split, Status, TeamRole, View
from tests.support.team import opened, until

REVIEWER = TeamRole.REVIEWER


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(editing, "SETTLE_SECONDS", 0)


def on(session, item_id):
    return opened(WholeImageEditor(session), item_id)


def ask(laptop, item_id, recipient):
    question = Remark(status=Status.REFERRED, comment="Which?", recipient=recipient, spot=(3, 4))
    on(laptop, item_id).remark(question, "")
    assert laptop.wait_until_sent(20)


def refusals(laptop):
    return [news.reason for news in laptop.heard if hasattr(news, "reason")]


def test_a_question_comes_first_for_its_recipient_alone_and_its_answer_goes_back(images):
    a, b = images.join("A"), images.join("B")
    asked, other = images.join("R", REVIEWER), images.join("S", REVIEWER)
    ask(a, 170, "r")
    assert review_queue(asked, Filter())[0] == 170
    assert 170 not in review_queue(other, Filter()) + review_queue(b, Filter())

    on(b, 170).put_aside(Status.OPEN, "", "A guess")
    assert "Only a reviewer" in until(lambda: refusals(b))[0]
    on(asked, 170).choose(2, "")
    (answer,) = until(lambda: inbox(a))
    assert (answer.kind, answer.sender, answer.spot) == (MessageKind.ANSWER, "R", (3, 4))
    assert label_queue(a, Filter())[0] == 170 and inbox(asked) == []

    ask(a, 171, "R")
    revoke(images.session, "R")
    assert review_queue(other, Filter())[0] == 171


def test_a_question_that_is_answered_while_working_alone_still_goes_back(images):
    ask(images.join("A"), 170, None)
    member = images.study.members.named("A")
    images.close()
    with Session.open(images.session.folder) as alone:
        editor = WholeImageEditor(alone)
        editor.open(alone.study.items.get(170))
        editor.put_aside(Status.OPEN, "Lead", "It is blue.")
        assert [message.text for message in alone.study.messages.to(member)] == ["It is blue."]
        assert 170 in alone.study.leases.held_by(member)


def test_a_verdict_holds_only_for_the_label_that_was_seen(images):
    a, r = images.join("A"), images.join("R", REVIEWER)
    on(a, 170).choose(1, "")
    assert a.wait_until_sent(20) and review_queue(r, Filter(view=View.TO_APPROVE)) == [170]
    slow = on(r, 170)
    on(a, 170).choose(2, "")
    assert a.wait_until_sent(20)
    slow.approve("")
    assert until(lambda: refusals(r)) == [RELABELLED]
    assert images.study.items.get(170).review is None

    on(r, 170).send_back("It is red.", (1, 2), "")
    assert r.wait_until_sent(20) and review_queue(r, Filter(view=View.SENT_BACK)) == [170]
    assert 170 not in [label.item_id for label in images.study.labels.in_force(Split.TRAIN)]
    assert until(lambda: queues.items(a, [170])[0].message).text == "It is red."

    on(r, 170).approve("")
    assert r.wait_until_sent(20) and inbox(a) == []
    assert 170 in [label.item_id for label in images.study.labels.in_force(Split.TRAIN)]
    assert review_queue(r, Filter(view=View.TO_APPROVE)) == []
    latest = ItemHistory(a, 170).events[0]
    assert isinstance(latest, Review) and (latest.reviewer, latest.is_approved) == ("R", True)
