"""The folder that an export writes into."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dubito.errors import DubitoError


@contextmanager
def writing_into(
    folder: Path, table: str, subfolders: Iterable[str], sources: Iterable[Path]
) -> Iterator[None]:
    """Refuse a folder where the export could overwrite anything but an earlier one of its kind.

    Data sets often keep their own `masks` folder beside the images. The export's `table` is
    what marks a folder as Dubito's, so it is made first.
    """
    targets = [(folder / name).resolve() for name in subfolders]
    try:
        holds_images = any(source.resolve().parent in targets for source in sources)
        foreign = not (folder / table).exists() and any(
            target.exists() and any(target.iterdir()) for target in targets
        )
        if holds_images or foreign:
            raise DubitoError(
                f"“{folder}” holds files that this would overwrite. Choose a new folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / table).touch()
        yield
    except OSError as error:
        raise DubitoError(f"Cannot write into “{folder}”: {error.strerror}.") from error
