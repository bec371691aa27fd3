"""Guidelines through changes of classes, removals, packs, checks and a team."""

import shutil
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from dubito.errors import DubitoError, NotAllowedError
from dubito.exchange.packing import pack_study
from dubito.geometry import Rect
from dubito.service import guidelines, images
from dubito.service.classes import change_classes, class_rows, with_added
from dubito.service.guidelines import (
    WHOLE_STUDY,
    ExampleSource,
    GuidelineChanges,
    NewExample,
    change_guidelines,
    example_picture,
    stored_guidelines,
)
from dubito.service.news import WorkChanged
from dubito.service.session import Session
from dubito.service.team.work import assign_items
from dubito.study.db.schema import frozen
from dubito.study.db.schema import images as image_rows
from dubito.study.vocabulary import Split, TeamRole
from tests.support.guarantees import answer
from tests.support.team import Team, until

RGB = np.full((20, 30, 3), (200, 40, 90), np.uint8)


@pytest.fixture
def session(study):
    return Session(study)


def cut_from(image_id, caption=""):
    source = ExampleSource(image_id, 0, Rect(0, 0, 9, 9))
    return NewExample(class_id=1, rgb=RGB, caption=caption, source=source)


def write(session, is_public=False, **changes):
    change_guidelines(session, GuidelineChanges(is_public=is_public, **changes))
    return stored_guidelines(session)


def captions(session):
    return [example.caption for example in stored_guidelines(session).examples]


def test_they_outlast_changes_of_classes_and_an_example_goes_with_its_image(session):
    change_classes(session, with_added(class_rows(session), "other"))
    texts = {WHOLE_STUDY: "<b>All</b>\n=1+1", 2: "Ünusual"}
    before = write(session, texts=texts, added=[cut_from(1, "first"), cut_from(2, "second")])
    first, second = class_rows(session)
    change_classes(session, [replace(first, name="new"), replace(second, merged_into=1)])
    assert stored_guidelines(session) == before and before.texts == texts
    picture = guidelines.picture_of(example_picture(session, before.examples[0].id))
    assert np.abs(picture.astype(int) - RGB).max() < 4

    going = images.all_images(session)[:1]
    assert images.removal_cost(session, going) == images.RemovalCost(
        images=1, items=1, slides=1, examples=1
    )
    images.remove_images(session, going)
    assert captions(session) == ["second"]


@pytest.mark.parametrize(
    "bad",
    [
        {"texts": {1: "x" * 10_001}},
        {"texts": {9: "No such class"}},
        {"added": [cut_from(1, "x" * 201)]},
        {"added": [cut_from(99)]},
        {"added": [cut_from(1)] * 100},
        {"added": [NewExample(class_id=1, rgb=np.zeros((801, 2, 3), np.uint8))]},
        {"added": [NewExample(class_id=1, rgb=np.zeros((0, 2, 3), np.uint8))]},
    ],
)
def test_a_change_past_a_limit_changes_nothing(session, bad):
    before = write(session, texts={1: "Kept"}, added=[cut_from(1)])
    with pytest.raises(DubitoError):
        write(session, **{"texts": {1: "Lost"}} | bad)
    assert stored_guidelines(session) == before


def test_only_what_names_nobody_is_packed_or_presented(session, tmp_path):
    note = PngImagePlugin.PngInfo()
    note.add_text("Patient", "Secret")
    Image.new("RGB", (2401, 1000)).save(path := tmp_path / "Secret.png", pnginfo=note)
    added = [guidelines.example_from_file(path, 1), cut_from(1, "plain"), cut_from(2, "suspect")]
    with session.study.database.writing() as connection:
        connection.execute(
            image_rows.update().where(image_rows.c.id == 2), {"caption": "suspected"}
        )

    def packed():
        report = pack_study(session.study, tmp_path / "pack.dubito")
        content = zipfile.ZipFile(report.path).read("study.db")
        assert b"Secret" not in content
        with closing(sqlite3.connect(":memory:")) as copy:
            copy.deserialize(content)
            query = "SELECT text FROM guidelines UNION ALL SELECT caption FROM examples"
            return [text for (text,) in copy.execute(query)], report.lacks_guidelines

    private = write(session, texts={1: "Ask Secret"}, added=added)
    assert guidelines.for_an_audience(private) == replace(private, texts={}, examples=())
    assert packed() == ([], True)
    same = {example.id: example.caption for example in private.examples}
    public = write(session, True, texts={1: "Round"}, captions=same)
    assert guidelines.for_an_audience(public).examples == public.examples[:2]
    assert packed() == (["Round", "", "plain"], False)


def test_taking_the_tick_away_reaches_an_example_that_is_hidden(session):
    write(session, True, added=[cut_from(1)])
    write(session, False)
    assert not stored_guidelines(session).examples[0].is_public


def test_an_example_hides_while_its_picture_is_a_spot_check(well_taught, tmp_path):
    with Session.open(well_taught("classify")) as session:
        study = session.study
        asked, free = study.items.several([80, 1])
        with study.database.writing() as connection:
            connection.execute(frozen.insert(), {"item_id": 80, "is_blind": 1, "is_covered": 0})
        copy = shutil.copy(asked.path, tmp_path / f"copy{asked.path.suffix}")
        from_file = guidelines.example_from_file(copy, 1)
        study.catalogue.add([copy], split=Split.TRAIN)
        added = map(cut_from, (free.image.id, asked.image.id, images.newest_image_id(session)))
        shown = write(session, added=[*added, from_file])
        assert ([e.id for e in shown.examples], shown.withheld) == ([1], 3)
        assert [bool(example_picture(session, k)) for k in (1, 2, 3, 4)] == [True, *[False] * 3]
        answer(study, asked.id, [1])
        assert len(stored_guidelines(session).examples) == 4


def test_the_owner_writes_and_a_second_reader_sees_no_example_of_the_item(trained_folder, tmp_path):
    with Team(trained_folder, tmp_path / "laptops") as team:
        owner, reader = team.join("Owner", TeamRole.OWNER), team.join("Reader", TeamRole.REVIEWER)
        with pytest.raises(NotAllowedError):
            write(reader, texts={1: "Mine"})
        reader.heard.clear()
        write(owner, texts={1: "Round"}, added=[cut_from(1, "first"), cut_from(2, "second")])
        until(lambda: any(isinstance(news, WorkChanged) for news in reader.heard))
        assert stored_guidelines(reader).texts == {1: "Round"} and example_picture(reader, 1)
        assert assign_items(team.session, "Reader", [1]) == 1
        assert captions(reader) == ["second"] and example_picture(reader, 1) is None
