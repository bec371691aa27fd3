"""The public functions on studies. The examples in the guide test their main way."""

import pytest

import dubito as api
from tests.support.synthetic import write_blobs


@pytest.fixture
def session(tmp_path):
    with api.create_study(tmp_path / "study", ["cell"]) as session:
        yield session


def test_a_file_that_is_left_out_is_a_warning_at_the_callers_line(session, tmp_path):
    write_blobs(tmp_path, 2)
    (tmp_path / "images" / "broken.png").write_bytes(b"no picture")
    with pytest.warns(UserWarning, match="broken.png") as caught:
        report = api.add_images(session, str(tmp_path / "images"))
    assert report.images == 2 and [warning.filename for warning in caught] == [__file__]


def test_an_unknown_word_is_refused_with_those_that_would_do(session, tmp_path):
    with pytest.raises(api.DubitoError, match="train, tune, audit"):
        api.add_images(session, tmp_path, split="test")


def test_one_string_is_not_taken_for_a_list_of_letters(tmp_path):
    with pytest.raises(api.DubitoError, match="list of names"):
        api.create_study(tmp_path / "study", "cell")


def test_a_study_in_use_opens_only_for_reading(session):
    with pytest.raises(api.StudyInUseError):
        api.open_study(session.folder)
    with api.open_study(session.folder, writable=False) as reader:
        assert [each.name for each in reader.classes] == ["cell"]
