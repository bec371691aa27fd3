"""`dubito demo`: getting a demo's images before its window opens."""

from contextlib import suppress
from pathlib import Path

from dubito.demo.catalogue import DEMOS
from dubito.demo.samples import Samples, SamplesMissingError
from dubito.demo.sources import files_of, listed_files, terms
from dubito.demo.studies import lacking_samples, take_samples
from dubito_app import user_folders
from dubito_app.cli import console


def gather_samples(key: str, folder: Path | None, may_download: bool) -> None:
    """The folder goes first. With a demo that needs no download, that is of all the others."""
    home = user_folders.demos()
    if folder is not None:
        lacks = [SamplesMissingError] if may_download else []
        with console.progress_bar("Looking for the images") as progress, suppress(*lacks):
            take_samples(home, key, folder, progress)
    wanted = files_of(DEMOS[key].sample_sets) or listed_files()
    if may_download and (missing := Samples(home).missing(wanted)):
        from dubito.demo.downloading import download

        for words in terms(missing):
            console.warn(f"Downloading {words}")
        with console.progress_bar("Downloading") as progress:
            download(Samples(home), wanted, progress)


def require_samples(key: str, afresh: bool) -> None:
    """Where nobody can be asked in the window."""
    if lacking := lacking_samples(user_folders.demos(), key, afresh):
        raise SamplesMissingError(
            f"This demo needs {' It also needs '.join(terms(lacking))} "
            "Allow that with --download, or give a folder that has them with --samples."
        )
