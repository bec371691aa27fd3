"""Leases, drafts, second readings and blindness, from laptops that have joined on loopback."""

from dataclasses import replace
from time import time

import numpy as np
import pytest

from dubito.errors import DubitoError, NotAllowedError
from dubito.geometry import Rect
from dubito.learning.events import Predicted
from dubito.service import queues
from dubito.service.labelling.history import ItemHistory, stored_label
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.labelling.whole_image_editor import WholeImageEditor
from dubito.service.queues import Filter, label_queue, review_queue
from dubito.service.team.conversation import inbox
from dubito.service.team.work import LEASED_AT_ONCE, assign_items, set_twice_share
from dubito.study.team import leases
from dubito.study.vocabulary import MessageKind, SelectionReason, TeamRole, View
from tests.support.team import opened, until


def choose(laptop, item_id, class_id=1, editor=None):
    (editor or opened(WholeImageEditor(laptop), item_id)).choose(class_id, "A false name")
    assert laptop.wait_until_sent(20)


def paint(editor, box):
    editor.draft.paint(box, np.ones(box.shape, bool), 1)
    editor.end_gesture()


def plain(laptop):
    """Of its own queue, those that are no checks."""
    return [i.id for i in queues.items(laptop, label_queue(laptop, Filter())) if not i.is_blind]


def test_each_member_has_items_of_their_own_until_the_lease_runs_out(images, monkeypatch):
    a, b, c = map(images.join, "ABC")
    theirs = [label_queue(session, Filter()) for session in (a, b, images.session)]
    assert len({k for ids in theirs for k in ids}) == 3 * LEASED_AT_ONCE
    assert label_queue(a, Filter()) == theirs[0]
    assert not set(theirs[0]) & set(review_queue(b, Filter()))

    choose(a, first := theirs[0][0])
    assert images.study.items.get(first).rater == "A"
    assert label_queue(a, Filter())[:-1] == theirs[0][1:]

    monkeypatch.setattr(leases, "time", lambda: time() + leases.LEASE_SECONDS + 1)
    assert label_queue(c, Filter())[:4] == theirs[0][1:]
    assert not set(label_queue(a, Filter())) & set(label_queue(c, Filter()))


def test_a_stale_answer_is_kept_beside_the_label_and_its_rater_is_told(images):
    a, b = images.join("A"), images.join("B", TeamRole.REVIEWER)
    choose(a, item_id := plain(a)[0], class_id=1)
    slow = opened(WholeImageEditor(b), item_id)
    choose(a, item_id, class_id=2)
    choose(b, item_id, class_id=3, editor=slow)

    item, history = images.study.items.get(item_id), images.study.labels.history(item_id)
    assert (item.rater, item.is_disputed) == ("A", True)
    assert list(images.study.labels.findings(history[-1].id)) == [3]
    (told,) = inbox(b)
    assert told.kind is MessageKind.STALE and "“A” labelled this item while" in told.text
    assert label_queue(b, Filter())[0] == item_id


def test_an_annotator_cannot_displace_or_withdraw_anothers_label(images):
    a, b = images.join("A"), images.join("B")
    choose(a, item_id := plain(a)[0])
    editor = opened(WholeImageEditor(b), item_id)
    with pytest.raises(DubitoError, match="Only a reviewer"):
        editor.choose(2, "B")

    b.member = replace(b.member, role=TeamRole.OWNER)  # As a changed program might.
    choose(b, item_id, class_id=2)
    opened(editor, item_id).withdraw("B")
    until(lambda: any("Only a reviewer" in getattr(news, "reason", "") for news in b.heard))
    assert images.study.items.get(item_id).rater == "A"
    with pytest.raises(NotAllowedError):
        assign_items(b, "A", [71])


def test_the_share_that_is_read_twice_goes_blind_to_another_member(images):
    a, b = images.join("A"), images.join("B")
    set_twice_share(images.session, 0.5)
    first, second = plain(a)[:2]
    choose(a, first)
    choose(a, second)
    assert second not in label_queue(a, Filter())

    assert label_queue(b, Filter())[0] == second
    (item,) = queues.items(b, [second])
    assert item.is_second_opinion and (item.rater, item.revision_id, item.dhc) == (None,) * 3
    assert ItemHistory(b, second).events == []
    with pytest.raises(DubitoError, match="cannot be shown"):
        stored_label(b, second, images.study.items.get(second).revision_id)
    other = plain(b)[0]
    b.runner.loop.predict_items([second, other])
    predicted = until(lambda: [n.item_id for n in b.heard if isinstance(n, Predicted)])
    assert predicted == [other]

    choose(b, second, class_id=2)
    opinions = [(r.rater, r.choice) for r in images.study.labels.history(second)]
    assert opinions[1] == ("B", SelectionReason.SECOND_OPINION)
    assert images.study.items.get(second).rater == "A" and inbox(b) == []
    assert review_queue(images.session, Filter(view=View.DISPUTES)) == [second]
    assert images.study.leases.second_readings() == []


def test_assigned_items_stay_with_their_member(images, monkeypatch):
    a, b = images.join("A"), images.join("B")
    taken = label_queue(b, Filter())[0]
    assert assign_items(images.session, "a", [taken, 1, 10**6]) == 2
    monkeypatch.setattr(leases, "time", lambda: time() + 10**7)
    assert taken not in label_queue(b, Filter())
    assert label_queue(a, Filter())[:2] == [taken, 1]
    assert queues.items(a, [1])[0].is_second_opinion


def test_drafts_and_undo_belong_to_a_person(masks):
    a, b = masks.join("A"), masks.join("B")
    editors = [opened(MaskEditor(session), 4) for session in (a, b, masks.session)]
    for row, editor in enumerate(editors):
        paint(editor, Rect(0, 10 * row, 8, 8))
        paint(editor, Rect(20, 10 * row, 8, 8))
    editors[0].undo()

    again = [opened(MaskEditor(session), 4).draft for session in (a, b, masks.session)]
    for draft, editor in zip(again, editors, strict=True):
        assert np.array_equal(draft.strokes, editor.draft.strokes)
    assert [(draft.applied, len(draft.patches)) for draft in again] == [(1, 2), (2, 2), (2, 2)]

    assert editors[1].submit("B", accept=False) and b.wait_until_sent(20)
    assert opened(MaskEditor(a), 4).touched
    assert masks.study.drafts.open(masks.study.items.get(4)).draft.touched


def test_a_laptop_gets_pixels_and_predictions_but_no_path(masks):
    a = masks.join("A")
    item, own = queues.items(a, [1])[0], masks.study.items.get(1)
    assert item.name == own.name and str(own.path.parent) not in repr(item)
    for region, downsample in ((item.level0, 1), (Rect(1, 2, 10, 12), 2.5)):
        sent, stored = (s.images.get(i.image.file) for s, i in ((a, item), (masks.session, own)))
        assert np.array_equal(sent.read(0, region, downsample), stored.read(0, region, downsample))
    assert sent.statistics(0) == stored.statistics(0)

    a.runner.loop.predict_items([1])
    (predicted,) = until(lambda: [news for news in a.heard if isinstance(news, Predicted)])
    assert predicted.version_id == a.runner.active_id() == masks.session.runner.active_id()
    assert predicted.prediction.mask.shape == item.working.shape
    assert {path.name for path in a.folder.iterdir()} <= {
        "joined.json",
        "journal.sqlite",
        "journal.sqlite-wal",
    }
