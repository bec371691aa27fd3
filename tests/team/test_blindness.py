"""Whatever a member asks for, nothing that is hidden from them is in the answer or the news."""

import struct
from contextlib import closing
from itertools import product

import imagecodecs
import numpy as np
import pytest
from sqlalchemy import select

from dubito.service.team.work import assign_items
from dubito.study.db.schema import items, revisions, scores
from dubito.study.records import LabelSubmission
from dubito.study.study import Study
from dubito.study.vocabulary import Origin, SelectionReason, Split, TeamRole
from dubito.team import wire
from dubito.team.bulletin import PREDICTION
from dubito.team.endpoints import USE_CASES
from tests.support.synthetic import blobs, save
from tests.support.team import Team, until
from tests.support.team_calls import Caller

FIRST_RATER = "The first rater"


@pytest.fixture
def field(trained_folder, tmp_path):
    """A shared study, and a field of a larger image in it, with its maps."""
    with Study(trained_folder) as study:
        pixels = np.tile(blobs(0)[0], (1, 36))
        study.catalogue.add([save(tmp_path / "strip.png", pixels)], split=Split.TRAIN)
    with Team(trained_folder, tmp_path / "laptops") as team:
        item, runner = team.study.items.get(13), team.session.runner
        assert item.image.grid
        runner.loop.predict_visible_fields([item.id])
        until(lambda: team.study.items.get(item.id).dhc)
        yield team, item.id


def secrets_of(study, item_id):
    """As each would stand in an answer."""
    item = study.items.get(item_id)
    (row,) = study.database.rows_in(*_thumbnails(), [item_id])
    secrets = {
        "DHC": struct.pack(">d", item.dhc),
        "maps": study.maps.get(item_id, item.scored_by).tobytes(),
        "thumbnail": row.predicted,
    }
    if item.revision_id:
        stored = study.stored_drafts.labels(item_id, [item.revision_id])[item.revision_id]
        secrets |= {
            "label": stored.raster,
            "label's pixels": study.labels.raster(item.revision_id).tobytes(),
            "label's thumbnail": row.labelled,
            "rater": FIRST_RATER.encode(),
        }
    return secrets


def _thumbnails():
    columns = scores.c.thumbnail.label("predicted"), revisions.c.thumbnail.label("labelled")
    tables = items.outerjoin(scores).outerjoin(revisions, revisions.c.id == items.c.revision_id)
    return select(*columns).select_from(tables), items.c.id


def found_by(team, invitation, item_id):
    """The secrets that are in the answer of any endpoint that changes nothing, or in the news."""
    item, secrets = team.study.items.get(item_id), secrets_of(team.study, item_id)
    known = {
        "item_id": item_id,
        "item_ids": [item_id],
        "image_id": item.image.id,
        "frame": 0,
        "level0": item.level0,
        "xy": (1, 1),
        "version_id": item.scored_by,
        "known": {item_id: None, 1: None},
        "check": None,
        **dict.fromkeys(("revision_id", "label_id", "proposal_id"), item.revision_id or 0),
    }
    reads = [name for name, use_case in USE_CASES.items() if not use_case.access.changes]
    with closing(Caller(invitation)) as caller, caller.news() as news:
        said = {"news": news.receive()[1:]}
        for name, claim in product(reads, (False, True)):
            claims = dict.fromkeys(("is_blind", "as_second_opinion"), claim)
            if claim and not claims.keys() & USE_CASES[name].signature.parameters.keys():
                continue
            if (answer := caller.call(name, 0, known | claims)).is_success:
                said[name, claim] = answer.content
        predicted = []
        while 1 not in predicted:  # It was asked for last.
            said["news", len(said)] = (message := news.receive())[1:]
            if message.startswith(PREDICTION):
                predicted.append(wire.decode(message[1:], dict)["item_id"])
    unpacked = b"".join(imagecodecs.zstd_decode(content[8:]) for content in said.values())
    found = {name for name, secret in secrets.items() if secret in unpacked}
    return found | ({"prediction"} if item_id in predicted else set())


def test_a_second_reader_gets_neither_the_model_nor_the_first_label(field):
    team, item_id = field
    shape = team.study.items.get(item_id).working.shape
    marks = np.random.default_rng(0).integers(2, size=shape, dtype=np.int16)
    answer = LabelSubmission(marks, FIRST_RATER, Origin.DRAWN, SelectionReason.REVIEW)
    team.study.labels.submit(item_id, answer)
    second, other = (team.invite(name, TeamRole.REVIEWER) for name in ("Second", "Other"))
    assert assign_items(team.session, "Second", [item_id]) == 1

    assert found_by(team, second, item_id) == set()
    assert found_by(team, other, item_id) == {"prediction", *secrets_of(team.study, item_id)}


def test_nobody_gets_what_the_model_says_of_an_open_check(field):
    team, item_id = field
    team.study.queues.ask([], withdraw=[item_id])
    team.study.queues.ask([(item_id, SelectionReason.RANDOM)])
    assert team.study.items.get(item_id).check
    assert found_by(team, team.invite("Second owner", TeamRole.OWNER), item_id) == set()
