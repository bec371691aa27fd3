"""The folder that an export writes into."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dubito.errors import DubitoError

MARKER = ".dubito-export"


@contextmanager
def writing_into(folder: Path, names: Iterable[str], sources: Iterable[Path]) -> Iterator[None]:
    """Refuse a folder where writing these files or subfolders could overwrite others' work.

    Data sets often keep their own `masks` or annotations beside the images.
    """
    try:
        targets = {(folder / name).resolve() for name in names}
        holds_images = any({source, source.parent} & targets for source in sources)
        used = any(t.is_file() or (t.is_dir() and any(t.iterdir())) for t in targets)
        if holds_images or (used and not (folder / MARKER).exists()):
            raise DubitoError(
                f"“{folder}” holds files that this would overwrite. Choose a new folder."
            )
        if not folder.exists() or not any(folder.iterdir()):
            # Only a folder that was empty is known to hold nothing but exports.
            folder.mkdir(parents=True, exist_ok=True)
            (folder / MARKER).touch()
        yield
    except OSError as error:
        raise DubitoError(f"Cannot write into “{folder}”: {error.strerror}.") from error
