"""The public functions on studies. The examples in the guide test their main way."""

import warnings

import pytest

import dubito as api
from tests.support.ki67 import section
from tests.support.synthetic import save, write_blobs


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


@pytest.mark.parametrize(
    "call",
    [
        lambda study: api.add_images(study, "images"),
        lambda study: api.import_labels(study, "masks", rater="AB"),
        lambda study: api.export(study, "out"),
        lambda study: api.save_model(study, "model"),
        lambda study: api.find_cores(study, "array.svs"),
        *(api.train, api.queue, api.evaluate, api.score_cases),
    ],
)
def test_a_path_or_a_closed_study_is_refused_at_once(session, caplog, call):
    with pytest.raises(api.DubitoError, match="open_study"):
        call(session.folder)
    session.close()
    with pytest.raises(api.StorageError, match="closed"):
        call(session)
    assert not caplog.records


def test_a_value_of_the_wrong_type_is_named(session, tmp_path):
    for options in ({"classes": [0, 1]}, {"mpp": "0.5"}, {"mpp": (0.5, 0.5)}, {"seed": None}):
        with pytest.raises(api.DubitoError, match="must be"):
            api.create_study(tmp_path / "other", **{"classes": ["cell"]} | options)
    with pytest.raises(api.DubitoError, match="rater must be a name"):
        api.import_labels(session, tmp_path, rater=None)
    with pytest.raises(api.DubitoError, match="seconds must be a number"):
        api.train(session, "1")


def test_a_study_for_reading_does_not_train_and_warns_of_uncounted_cases(tmp_path):
    with api.create_study(tmp_path / "study", preset="ihc-nuclei") as writer:
        api.add_images(writer, save(tmp_path / "a.png", section("near").pixels[:128, :128]))
        with api.open_study(writer.folder, writable=False) as reader:
            with pytest.raises(api.StudyInUseError, match="viewing only"):
                api.train(reader)
            with pytest.warns(UserWarning, match="their count: 1"):
                api.score_cases(reader)
            for form in ("reports", "scores"):
                with pytest.warns(UserWarning, match="their count: 1"):
                    api.export(reader, tmp_path / form, form)
            counted = api.score_cases(writer)
            with warnings.catch_warnings(action="error"):
                assert api.score_cases(reader) == counted


def test_the_home_folder_the_starter_and_a_suffix_are_understood(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    write_blobs(tmp_path, 1)
    with api.create_study("~/study", model="starter") as study:
        assert study.folder.samefile(tmp_path / "study")
        assert api.add_images(study, ["~/images"]).images == 1
        assert api.save_model(study, "~/m.onnx") == tmp_path / "m.onnx"
        assert api.save_model(study, "~/m") == tmp_path / "m.dubito-model"
    assert api.load_model("~/m.dubito-model").task == "segment"
