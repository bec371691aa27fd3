"""A study's images: adding and removing them, keeping them found, their scale and their pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.imports import add_images as adding
from dubito.images.identity import ImageFile
from dubito.service.session import Session
from dubito.steps import Progress, unwatched
from dubito.study.catalogue import removal, scale_text
from dubito.study.catalogue.additions import AddReport
from dubito.study.catalogue.links import BrokenLinks
from dubito.study.catalogue.namesakes import file_name
from dubito.study.catalogue.removal import RemovalCost
from dubito.study.catalogue.scale_text import ScaleNotes
from dubito.study.catalogue.tiler import MPP_RANGE
from dubito.study.records import Item, Problem, StoredImage
from dubito.study.vocabulary import Split

__all__ = [
    "MPP_RANGE",
    "AddReport",
    "BrokenLinks",
    "RemovalCost",
    "ScaleNotes",
    "file_name",
    "scale_text",
]


@dataclass(frozen=True)
class ImagesChanged:
    count: int
    problems: list[Problem]
    scales: ScaleNotes = field(default_factory=ScaleNotes)


def add_images(
    session: Session,
    paths: Sequence[Path],
    *,
    patient_table: Path | None = None,
    split: Split | None = None,
    columns: Mapping[str, str] | None = None,
    new_patients: bool = False,
    patterns: Sequence[str] = (),
    marker: str | None = None,
    progress: Progress = unwatched,
) -> AddReport:
    """Add files and folders. The patient table may also name images that are there already."""
    report = adding.add_images(
        session.study,
        paths,
        patient_table,
        split,
        progress,
        columns,
        new_patients,
        patterns,
        marker,
    )
    session.items_changed()
    return report


def all_images(session: Session) -> list[StoredImage]:
    """In the order in which they were added."""
    return session.study.catalogue.images()


def newest_image_id(session: Session) -> int:
    return session.study.catalogue.newest_id()


def images_at(session: Session, paths: Sequence[Path]) -> list[StoredImage]:
    """The study's images that are these files, or lie in these folders."""
    named = {path.resolve() for path in paths}
    images = [image for image in all_images(session) if named & {image.path, *image.path.parents}]
    if not images:
        raise DubitoError("No image of the study is there.")
    return images


def scaled_alike(session: Session, image: StoredImage) -> list[StoredImage]:
    """It, and those that have its scale in the same way.

    One whose file states that scale is not like one for which a person has typed it.
    """
    stated = _stated_mpp(image)
    same = (other for other in all_images(session) if other.mpp_x == image.mpp_x)
    return [other for other in same if _stated_mpp(other) == stated]


def _stated_mpp(image: StoredImage) -> float | None:
    try:
        return image.file.open().info.mpp
    except UnreadableFileError:
        return None


def set_scale(
    session: Session,
    images: Sequence[StoredImage],
    mpp: float,
    *,
    with_unscaled: bool = False,
    progress: Progress = unwatched,
) -> ImagesChanged:
    """`with_unscaled` gives the scale also to every image that has none."""
    ids = {image.id for image in images}
    chosen = [i for i in all_images(session) if i.id in ids or (with_unscaled and not i.mpp_x)]
    problems = session.study.tiler.set_scale(chosen, mpp, progress)
    session.items_changed()
    changed = ImagesChanged(len(chosen) - len(problems), problems)
    done = {image.path for image in chosen} - {problem.path for problem in problems}
    for image in all_images(session):
        if image.path in done:
            changed.scales.add(image.path.name, image.scale)
    return changed


def removal_cost(session: Session, images: Sequence[StoredImage]) -> RemovalCost:
    """What `remove_images` would take out of the study, and what it would refuse to."""
    return removal.removal_cost(session.study.database, images)


def remove_images(session: Session, images: Sequence[StoredImage]) -> ImagesChanged:
    """Those that have been worked on are refused. The files stay."""
    problems = session.study.links.remove(images)
    session.items_changed()
    return ImagesChanged(len(images) - len(problems), problems)


def broken_links(session: Session) -> BrokenLinks:
    return session.study.links.broken()


def relink(
    session: Session,
    paths: Sequence[Path],
    *,
    accept_changes: bool = False,
    progress: Progress = unwatched,
) -> ImagesChanged:
    """Look under `paths` for moved images. The problems are those still missing or changed."""
    if found := session.study.links.relink(paths, progress):
        session.items_changed()
    refused = accept_changed_files(session) if accept_changes else []
    by_path = {problem.path: problem for problem in (*broken_links(session).problems(), *refused)}
    return ImagesChanged(found, list(by_path.values()))


def accept_changed_files(session: Session) -> list[Problem]:
    """Take changed files as they are now. Returns those that cannot be taken."""
    refused = session.study.links.accept_changes()
    session.items_changed()
    return refused


def unreadable_files(session: Session) -> list[Problem]:
    """The files that were meant for the study and could not be added."""
    return [Problem(file.path, file.reason) for file in session.study.failed_files.all()]


def forget_unreadable_files(session: Session, problems: Sequence[Problem]) -> None:
    session.study.failed_files.note([problem.path for problem in problems], [], {})


def with_burned_in_text(session: Session) -> list[StoredImage]:
    """The images that may have a name in their pixels, and that nobody has cleared."""
    return session.study.catalogue.captions.suspected()


def may_show_name(session: Session, file: ImageFile) -> bool:
    return session.study.catalogue.captions.is_suspected(file)


def clear_burned_in_text(session: Session, images: Sequence[StoredImage]) -> None:
    """A person has looked at these, and they name nobody."""
    session.study.catalogue.captions.clear(images)


def is_synthetic(session: Session, image: StoredImage) -> bool:
    return image.id <= session.settings.synthetic_images


def first_item(session: Session, image: StoredImage, frame: int) -> Item:
    return session.study.items.first_of(image.id, frame)
