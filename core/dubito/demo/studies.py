"""The demos' folders. Each demo is made once, and a reset copies that first state back."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from dubito.demo.catalogue import DEMOS
from dubito.demo.samples import Samples, SamplesMissingError
from dubito.demo.sources import SampleFile, files_of, listed_files
from dubito.errors import DubitoError, StorageError
from dubito.saving import put_in_place
from dubito.steps import Progress, unwatched
from dubito.study.db.locking import write_lock
from dubito.study.study import is_study

_MARKER = ".dubito-demo"
_GENERATED_TRUTH = ".truth"
"""Release 0.1.0's demo `ki67` has this file, and is now a study like any other."""


def demo_in(folder: Path) -> str | None:
    """The key of the demo that a study is, or is a copy of."""
    try:
        key = (folder / _MARKER).read_text("utf-8")
    except (OSError, ValueError):
        return None
    is_retired = key == "ki67" and (folder / _GENERATED_TRUTH).exists()
    return key if key in DEMOS and not is_retired else None


def demo_folder(home: Path, key: str) -> Path:
    return home / DEMOS[key].title


def must_be_made(home: Path, key: str, afresh: bool = False) -> bool:
    """Whether `prepare_demo` would have to make it from its images, and so run torch."""
    is_there = is_study(demo_folder(home, key)) and not afresh
    return not is_there and not is_study(_first_state(home, key))


def lacking_samples(home: Path, key: str, afresh: bool = False) -> list[SampleFile]:
    """The public images that must be fetched before `prepare_demo` can work."""
    if not must_be_made(home, key, afresh):
        return []
    return Samples(home).missing(files_of(DEMOS[key].sample_sets))


def take_samples(home: Path, key: str, folder: Path, progress: Progress = unwatched) -> None:
    """Keep every demo's images that lie under `folder`, and raise if this demo still lacks any."""
    Samples(home).take_from(folder, listed_files(), progress)
    if lacking := lacking_samples(home, key):
        raise SamplesMissingError(
            f"“{folder}” lacks {len(lacking):,} of the {len(files_of(DEMOS[key].sample_sets)):,} "
            "images of this demo. They may have any names, but must be the published files, "
            "unchanged and not in an archive."
        )


def prepare_demo(
    home: Path,
    key: str,
    afresh: bool = False,
    samples: Path | None = None,
    progress: Progress = unwatched,
) -> Path:
    """The demo's study, in a folder under `home`. It never goes online.

    One that is there is left as it is, unless `afresh` resets it. Only a demo is ever deleted.
    `samples` is a folder to search for its images, and `progress` hears the percent that is made.
    A demo that `has_model` comes with every item predicted, and `ki67` with its slides counted.
    """
    folder, first_state = demo_folder(home, key), _first_state(home, key)
    if folder.exists() and (folder.is_symlink() or demo_in(folder) != key):
        raise DubitoError(f"“{folder}” is not a demo, and is left alone. Move it elsewhere.")
    if is_study(folder) and not afresh:
        return folder
    if samples is not None:
        take_samples(home, key, samples)
    if lacking_samples(home, key, afresh):
        raise SamplesMissingError("The images of this demo are not on this computer yet.")
    with _alone_in(home):
        if folder.exists():
            write_lock(folder).release()
        if not is_study(first_state):
            _fill(first_state, partial(_make, home, key, progress))
        _fill(folder, partial(shutil.copytree, first_state))
    return folder


def _first_state(home: Path, key: str) -> Path:
    return home / ".prepared" / key


def _make(home: Path, key: str, progress: Progress, folder: Path) -> None:
    from dubito.demo.making import make_demo

    make_demo(folder, key, Samples(home), progress)
    (folder / _MARKER).write_text(key, "utf-8")


def _fill(folder: Path, write: Callable[[Path], object]) -> None:
    """What the folder held stays until all that replaces it has been written."""
    new, old = (folder.with_name(f".{folder.name}-{state}") for state in ("unfinished", "old"))
    try:
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        write(new)
        if folder.exists():
            write_lock(folder).release()
            folder.rename(old)
        put_in_place(new, folder)
    finally:
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)


@contextmanager
def _alone_in(home: Path) -> Iterator[None]:
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / ".preparing.lock", timeout=0):
            yield
    except Timeout as error:
        raise DubitoError("Another Dubito window is preparing a demo. Wait for it.") from error
    except OSError as error:
        reason = error.strerror or "a file could not be copied"
        raise StorageError(f"The demo cannot be made in “{home}”: {reason}.") from error
