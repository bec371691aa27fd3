import os

import pytest

from dubito.demo import samples as searching
from dubito.demo.catalogue import DEMOS
from dubito.demo.downloading import download
from dubito.demo.making import picture_files
from dubito.demo.samples import Samples, SamplesMissingError
from dubito.demo.sources import files_of, listed_files, terms
from dubito.demo.studies import take_samples
from dubito.demo.xrays import patients
from dubito.errors import DubitoError, StorageError
from dubito_app import user_folders
from tests.support.samples import XRAYS, write_samples


def test_the_list_has_what_each_demo_needs(tmp_path):
    needed = [file for demo in DEMOS.values() for file in files_of(demo.sample_sets)]
    assert set(needed) == set(listed_files())
    assert all(file.url.startswith("https://") and file.licence for file in needed)
    counts = [len(picture_files(key, Samples(tmp_path))) for key in ("xray", "ki67", "slide")]
    assert counts == [len(patients(tmp_path)), 2, 2] == [450, 2, 2]
    (words,) = terms(files_of(["chest"]))
    assert all(part in words for part in ("450 images", " MB", "githubusercontent.com", "CC BY"))


def test_a_stopped_download_goes_on_and_nothing_is_fetched_twice(sample_server, tmp_path):
    samples, wanted, heard = Samples(tmp_path), listed_files(), []
    download(samples, wanted[:10])
    samples.path(wanted[0]).write_bytes(b"cut short")
    sample_server.asked.clear()
    download(samples, wanted, lambda *done: heard.append(done) or True)
    assert not samples.missing(wanted) and len(sample_server.asked) == XRAYS - 9
    assert heard == sorted(heard) and 0 < heard[0][0] < heard[0][1]
    download(samples, wanted)
    assert len(sample_server.asked) == XRAYS - 9


def test_stop_ends_a_download(sample_server, tmp_path):
    download(Samples(tmp_path), listed_files(), lambda *_: False)
    assert len(Samples(tmp_path).missing(listed_files())) > XRAYS / 2


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"<p>Sign in to use this network</p>", "not the published image"),
        (bytes(20_000), "not the published image"),
        (404, "error 404"),
        (None, "Is this computer online"),
    ],
    ids=["other", "longer", "gone", "no answer"],
)
def test_a_failed_download_says_why_and_keeps_nothing_wrong(sample_server, tmp_path, answer, words):
    samples, (good, bad) = Samples(tmp_path), listed_files()[:2]
    download(samples, [good])
    sample_server.answers[f"/{bad.name}"] = answer
    with pytest.raises(SamplesMissingError, match=words):
        download(samples, [good, bad])
    assert list(samples.folder.iterdir()) == [samples.path(good)]


def test_samples_are_found_by_content_whatever_lies_around_them(sample_server, tmp_path):
    folder = write_samples(tmp_path / "stick", XRAYS - 1)
    (folder / "same size").write_bytes(bytes(listed_files()[-1].size_bytes))
    if os.name == "posix":
        (folder / "loop").symlink_to(folder)
        (folder / "dangling").symlink_to(tmp_path / "nowhere")
        os.mkfifo(folder / "pipe")
    with pytest.raises(SamplesMissingError, match=f"lacks 1 of the {XRAYS}"):
        take_samples(tmp_path / "home", "xray", folder)
    take_samples(tmp_path / "home", "xray", write_samples(tmp_path / "other"))
    assert not Samples(tmp_path / "home").missing(listed_files()) and not sample_server.asked


def test_a_search_that_cannot_work_is_refused(sample_server, tmp_path, monkeypatch):
    folder = write_samples(tmp_path / "stick")
    with pytest.raises(DubitoError, match="There is no folder"):
        take_samples(tmp_path, "xray", tmp_path / "nowhere")
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="cannot be kept"):
        take_samples(tmp_path / "file", "xray", folder)
    monkeypatch.setattr(searching, "MAX_SEARCHED", 5)
    with pytest.raises(DubitoError, match="more than 5 files"):
        take_samples(tmp_path, "xray", folder)


def test_the_command_downloads_only_when_told_to(sample_server, dubito, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("dubito_app.cli.main._open_window", lambda _, demo: opened.append(demo))
    said = dubito("demo", "xray", "--screenshot", tmp_path / "a.png", status=1).err
    assert all(part in said for part in (f"{XRAYS} images", "127.0.0.1", "CC0", "--download"))
    some = write_samples(tmp_path / "stick", 40)
    assert f"lacks {XRAYS - 40}" in dubito("demo", "xray", "--samples", some, status=1).err
    assert not sample_server.asked and not opened
    assert (
        f"Downloading {XRAYS - 40} images"
        in dubito("demo", "xray", "--samples", some, "--download").err
    )
    assert opened == [("xray", False)] and not Samples(user_folders.demos()).missing(listed_files())
