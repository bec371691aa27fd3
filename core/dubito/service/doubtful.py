"""Taking the least sure images of a table of predictions into a study, for review."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.imports.doubtful import ListedImage, least_sure, locate
from dubito.exchange.options import MAX_DOUBTFUL
from dubito.learning.tasks.segment.nuclear_size import measure_nuclei
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.records import Problem
from dubito.study.study import Study
from dubito.study.vocabulary import Split
from dubito.text import counted


@dataclass(frozen=True, kw_only=True)
class DoubtfulReport:
    """What `add_doubtful` did.

    Attributes
    ----------
    images, already_there : int
        Of the least sure images, how many were added, and how many the study had already.
    rows : int
        How many rows the table has.
    highest_dhc : float
        The DHC of the surest of the images that were chosen.
    least_sure_id : int or None
        The id of the least sure image that was added.
    problems : list
        The ``path`` and ``reason`` of each one that was left out.
    """

    images: int
    already_there: int
    rows: int
    highest_dhc: float
    least_sure_id: int | None
    problems: list[Problem]

    def sentence(self) -> str:
        words = f"Added {counted(self.images, 'image')} with a DHC of up to {self.highest_dhc:.3f}"
        words += f", from a table of {counted(self.rows, 'row')}."
        if self.already_there:
            words += f" The study had {self.already_there:,} of the least sure already."
        return words


def add_doubtful(
    session: Session,
    table: Path,
    folders: Sequence[Path],
    count: int,
    progress: Progress = unwatched,
) -> DoubtfulReport:
    """They are added least sure first, which is how Review lists what it has not yet scored.

    They go into the train split, since images that were picked for being hard measure no model.
    """
    if not 1 <= count <= MAX_DOUBTFUL:
        raise DubitoError(f"The number of images must be from 1 to {MAX_DOUBTFUL:,}.")
    if absent := next((folder for folder in folders if not folder.is_dir()), None):
        raise DubitoError(f"There is no folder “{absent}”.")
    session.require_open(for_writing=True)
    study, chosen = session.study, least_sure(table, count, progress)
    found, problems = locate(list(chosen.images), folders, progress)
    if not found:
        raise DubitoError(
            f"None of the table’s least sure images, such as “{problems[0].path.as_posix()}”, is "
            "there as it was when it was predicted on. Choose the folder that holds the images."
        )
    found |= _held_already(study, found)
    newest_id = study.catalogue.newest_id()
    added = study.catalogue.add(
        list(found.values()),
        split=Split.TRAIN,
        progress=progress,
        folder_depths={path: image.name.count("/") for image, path in found.items()},
        measure_nuclei=partial(measure_nuclei, channel=study.nuclear_channel),
    )
    session.items_changed()
    new_ids = (image.id for image in study.catalogue.each_image() if image.id > newest_id)
    return DoubtfulReport(
        images=added.images,
        already_there=added.already_there + added.relinked,
        rows=chosen.rows,
        highest_dhc=max(chosen.images.values()),
        least_sure_id=next(new_ids, None),
        problems=problems + added.problems,
    )


def _held_already(study: Study, images: Iterable[ListedImage]) -> dict[ListedImage, Path]:
    """The study's own copies of them. A second copy would be reviewed and learned from twice."""
    listed = {image.fingerprint: image for image in images}
    return {
        listed[stored.file.fingerprint]: stored.path
        for stored in study.catalogue.each_image()
        if stored.file.fingerprint in listed and stored.path.exists()
    }
