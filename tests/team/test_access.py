"""Who is let in, what the server takes, and what never leaves the study's computer."""

import logging
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import is_dataclass, replace
from http import HTTPStatus
from pathlib import PurePath
from typing import get_args, get_type_hints

import httpx2
import numpy as np
import psutil
import pytest

from dubito.editing.findings import PRESENT
from dubito.exchange.packing import pack_study
from dubito.learning.schedule import RoundSchedule
from dubito.service.labelling.answers import Remark, save_draft, submit_label
from dubito.service.labelling.mask_editor import MaskEditor
from dubito.service.news import Refused
from dubito.service.session import Session
from dubito.study.labels.stored_drafts import DraftKey
from dubito.study.records import LabelSubmission
from dubito.study.vocabulary import Origin, SelectionReason, Status, TeamRole
from dubito.team import server, tls, wire
from dubito.team.endpoints import USE_CASES
from dubito.team.hosting import Host
from dubito.team.news_socket import NewsEndedError
from dubito.team.remote_session import RemoteSession
from tests.support.team import OWNER, TORCH_THREAD, opened, until
from tests.support.team_calls import NO_SUCH_ID, Caller, example, wrong_access

FAILED = HTTPStatus.INTERNAL_SERVER_ERROR, HTTPStatus.SERVICE_UNAVAILABLE


@pytest.fixture
def owner(masks):
    with closing(Caller(masks.invite("Second owner", TeamRole.OWNER))) as caller:
        yield caller


def errors_in(caplog):
    return [
        f"{r.message}: {r.exc_info and r.exc_info[1]!r}"
        for r in caplog.records
        if r.levelno >= logging.ERROR
    ]


def test_each_role_reaches_exactly_its_endpoints(masks):
    assert wrong_access(masks)[0] == []


def test_no_use_case_takes_a_path():
    def kinds_in(kind):
        yield kind
        is_record = isinstance(kind, type) and (is_dataclass(kind) or issubclass(kind, tuple))
        for part in get_type_hints(kind).values() if is_record else get_args(kind):
            yield from kinds_in(part)

    def has_path(kind):
        return any(isinstance(k, type) and issubclass(k, PurePath) for k in kinds_in(kind))

    assert has_path(USE_CASES["items"].signature.return_annotation)
    taken = ((k, p) for k, case in USE_CASES.items() for p in case.signature.parameters.values())
    assert [name for name, parameter in taken if has_path(parameter.annotation)] == []


def test_the_study_holds_no_token_and_a_pack_nothing_of_the_team(masks, tmp_path):
    a = masks.join("Annotator Alpha")
    opened(MaskEditor(a), 4).remark(Remark(status=Status.REFERRED, comment="A private word"), "")
    assert a.wait_until_sent(20) and masks.study.messages.questions()
    folder = masks.study.folder
    stored = b"".join(path.read_bytes() for path in folder.glob("*.*"))
    assert b"Annotator Alpha" in stored and a.invitation.token.encode() not in stored

    pack_study(masks.study, tmp_path / "team.dubito")
    with zipfile.ZipFile(tmp_path / "team.dubito") as pack:
        packed = b"".join(map(pack.read, pack.namelist()))
        (name,) = (name for name in pack.namelist() if name.endswith("study.db"))
        database = pack.extract(name, tmp_path / "unpacked")
    for secret in (b"PRIVATE KEY", b"Annotator Alpha", b"A private word", b"127.0.0.1"):
        assert secret in stored and secret not in packed
    with closing(sqlite3.connect(database)) as connection:
        for table in ("members", "messages", "activity", "leases", "receipts"):
            assert connection.execute(f"SELECT * FROM {table}").fetchall() == []


def test_nothing_listens_before_sharing_or_after_it(trained_folder):
    def listening():
        found = psutil.Process().net_connections()
        return {tuple(each.laddr) for each in found if each.status == psutil.CONN_LISTEN}

    before = listening()
    with Session.open(trained_folder) as session:
        session.learn_in_background(RoundSchedule(), TORCH_THREAD)
        session.runner.set_paused(True)
        session.loop_runner.start()
        assert listening() <= before
        host = Host(session, OWNER, port=0)
        assert listening() - before == {("127.0.0.1", host.sharing.port)}
        host.stop()
        assert listening() <= before
        Host(session, OWNER)
    assert listening() <= before


def test_there_is_no_plain_http_and_another_certificate_gets_no_token(masks, owner, monkeypatch):
    invitation, tokens = owner.invitation, []
    monkeypatch.setattr(server, "_token_of", tokens.append)
    with pytest.raises(httpx2.TransportError):
        httpx2.post(f"http://{invitation.address}/calls/greet", trust_env=False)
    (elsewhere := masks.home / "another study").mkdir(parents=True)
    with pytest.raises(tls.ImpostorError, match="Nothing was sent"):
        RemoteSession.join(
            replace(invitation, fingerprint=tls.own_fingerprint(elsewhere)), elsewhere
        )
    assert tokens == []


def test_another_version_is_named_on_both_sides(masks, owner, monkeypatch):
    owner.headers[wire.VERSION_HEADER] = "0.0.1 (protocol 0)"
    for _ in range(2):
        answer = owner.call("greet")
    assert answer.status_code == HTTPStatus.UPGRADE_REQUIRED
    assert wire.VERSION in answer.text and "0.0.1 (protocol 0)" in answer.text
    with pytest.raises(NewsEndedError) as refusal:
        owner.news().receive()
    assert refusal.value.code == 403
    told = [deed for deed in masks.study.activity.latest(9) if "0.0.1 (protocol 0)" in deed.words]
    assert [deed.name for deed in told] == ["Second owner"]

    laptop = masks.join("A", network=(network := masks.network()))
    network.set_down(True)
    monkeypatch.setattr(wire, "VERSION", "9.9")  # As if the server had been updated meanwhile.
    network.set_down(False)
    assert "The server runs Dubito 9.9, and this" in until(lambda: laptop.link_state.ending)


def test_sizes_and_rates_are_limited(masks, owner, monkeypatch):
    answer = owner.post("items", bytes(wire.MAX_REQUEST_BYTES + 1))
    assert (answer.status_code, answer.text) == (413, "At most 16 MB can be sent at a time.")
    too_long = (wire.MAX_UNPACKED_REQUEST_BYTES + 1).to_bytes(8)
    assert owner.post("items", too_long).text == "At most 200 MB can be sent at a time."
    understated = (10).to_bytes(8) + wire.encode({"item_ids": [1] * 1000})[8:]
    assert owner.post("items", understated).status_code == HTTPStatus.BAD_REQUEST

    monkeypatch.setattr(server, "REQUESTS_A_SECOND", 0)
    monkeypatch.setattr(server, "REQUESTS_AT_ONCE", 3)
    assert [owner.call("greet").status_code for _ in range(4)] == [200, 200, 200, 429]
    with closing(Caller(masks.invite("B"))) as another:
        assert another.call("greet").status_code == HTTPStatus.OK


def test_a_malformed_body_is_refused_plainly(owner, caplog):
    whole = wire.encode({"item_ids": [1]})
    bodies = b"", b"{}", whole[:-1], bytes(8) + whole[8:], wire.encode([1]), wire.encode({"a": 1})
    for body in (*bodies, wire.encode({"item_ids": "one"}), wire.encode({"item_ids": [2**63]})):
        answer = owner.post("items", body)
        assert (answer.status_code, answer.text) == (400, str(wire.MalformedError())), body
    assert owner.post("no_such_call", whole).status_code == HTTPStatus.NOT_FOUND
    assert errors_in(caplog) == []


@pytest.mark.parametrize("number", [NO_SUCH_ID, -1, 0, 2**63 - 1])
def test_numbers_out_of_range_are_refused_plainly(masks, owner, caplog, number):
    for known in ({}, {"item_id": 4, "image_id": 4, "slide_id": 4}):
        failed = [k for k in USE_CASES if owner.call(k, number, known).status_code in FAILED]
        assert (failed, errors_in(caplog)) == ([], [])


def test_refused_work_holds_up_neither_the_journal_nor_the_training(masks, caplog):
    a, mask = masks.join("A"), np.ones((64, 64), np.int16)
    good = LabelSubmission(mask, "A", Origin.DRAWN, SelectionReason.REVIEW)
    unfit = [
        *(
            replace(good, marks=marks)
            for marks in (mask[0], mask / 2, mask * 9, mask[:0], mask * -2)
        ),
        *(replace(good, objects=objects) for objects in (mask[:9], mask / 2)),
        replace(good, marks={1: PRESENT}),
        replace(good, version_id=NO_SUCH_ID),
    ]
    for answer in unfit:
        submit_label(a, DraftKey(item_id=4), answer, None, 0)
    submit_label(a, DraftKey(item_id=NO_SUCH_ID), good, None, 0)
    save_draft(a, DraftKey(item_id=NO_SUCH_ID), example(get_type_hints(save_draft)["change"], 0))
    for item_id, number in ((5, -7), (6, 2**40)):
        odd = replace(good, objects=mask.astype(np.int64) * number)
        submit_label(a, DraftKey(item_id=item_id), odd, None, 0)
    assert a.wait_until_sent(20)
    until(lambda: sum(isinstance(news, Refused) for news in a.heard) == len(unfit) + 2)
    assert [masks.study.items.get(k).rater for k in (4, 5, 6)] == [None, "A", "A"]

    versions, newest_id = masks.study.versions, masks.study.labels.newest_id()
    masks.session.loop_runner.loop._schedule = RoundSchedule(0.05, 0.05)
    masks.session.runner.train_more(0.05)
    until(lambda: versions.standing().learned_revision_id == newest_id, 60)
    assert errors_in(caplog) == []
