"""Finding and naming the cores of a tissue microarray, and scoring them one by one."""

from pathlib import Path
from typing import NamedTuple

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.imports import assigning
from dubito.exchange.imports.array_grids import read_grid
from dubito.exchange.imports.array_plans import read_plan
from dubito.images.display import render
from dubito.images.fluorescence import is_fluorescence
from dubito.quantify.microarray.cores import Core, Donor
from dubito.quantify.microarray.layout import ArrayLayout
from dubito.quantify.microarray.naming import GridNaming, in_order, named, naming_of
from dubito.service.session import Session
from dubito.study.cases.cores import same_cores
from dubito.study.cases.slides import Slide

_OVERVIEW_SIDE = 3000
_GLANCE_SIDE = 1200
_LARGEST_FIELD_UM = 1500
_GRID_SUFFIXES = ".geojson", ".json"


class _Search(NamedTuple):
    cores: list[Core]
    is_array: bool


def whole_of(session: Session, slide: Slide) -> Slide:
    return session.study.slides.whole_of(slide)


def looks_like_array(session: Session, whole: Slide) -> bool:
    """A quick look, for an image that nobody has asked about. A small field is not even read."""
    image = whole.image
    if image.mpp_x and max(image.bounds.shape) * image.mpp_x < _LARGEST_FIELD_UM:
        return False
    return _search(session, whole, _GLANCE_SIDE).is_array


def stored_layout(session: Session, whole: Slide) -> ArrayLayout | None:
    if not (slides := session.study.cores.of(whole)):
        return None
    cores = [slide.core for slide in slides if slide.core]
    return ArrayLayout(cores, naming_of(cores), {s.core_name: _donor(s) for s in slides})


def found_layout(session: Session, whole: Slide, is_supervised: bool = True) -> ArrayLayout:
    """It reads the image, and stores nothing. It has no cores if none was found.

    What does not look like an array is given only to a person who will check it.
    """
    stored, found = stored_layout(session, whole), _search(session, whole, _OVERVIEW_SIDE)
    cores = found.cores if found.is_array or is_supervised else []
    return _layout(session, whole, cores, stored.naming if stored else GridNaming())


def with_file(session: Session, whole: Slide, layout: ArrayLayout, path: Path) -> ArrayLayout:
    """With the patients of a table, or else with the cores of a grid from QuPath."""
    if path.suffix.lower() in _GRID_SUFFIXES:
        try:
            return _layout(session, whole, *read_grid(path, whole.image.bounds))
        except UnreadableFileError as error:
            raise DubitoError(f"“{path.name}” cannot be read. {error}") from error
    return layout.with_plan(read_plan(path, whole.image.path))


def signed_cores(session: Session, whole: Slide) -> list[Core]:
    """They can no longer be moved or named otherwise."""
    signed = session.study.cores.with_results(whole)
    return [s.core for s in session.study.cores.of(whole) if s.core and s.id in signed]


def store_layout(session: Session, whole: Slide, layout: ArrayLayout) -> None:
    """Each core becomes a slide. With no cores, the array is scored as one again."""
    if layout.misfit:
        raise DubitoError(layout.misfit)
    bounds = whole.image.bounds
    for core in layout.cores:
        if not (core.is_missing or core.bounds.clipped(bounds).area):
            raise DubitoError(f"Core {core.name} lies outside the image. Mark it as missing.")
    if any(donor.marker for donor in layout.donors.values()):
        assigning.require_markers(session.study)
    session.study.cores.store(whole_of(session, whole), in_order(layout.cores), layout.donors)
    session.items_changed()


def slide_to_open(session: Session, whole: Slide, wanted_id: int | None) -> int:
    """The wanted one if the frame still has it, and else its first."""
    ids = [s.id for s in session.study.slides.touching(whole.image.id, whole.frame, whole.bounds)]
    return wanted_id if wanted_id in ids else ids[0]


def _search(session: Session, whole: Slide, side: int) -> _Search:
    from dubito.quantify.microarray.finding import find_cores
    from dubito.quantify.microarray.recognition import is_array

    source = session.study.images.get(whole.image.file)
    downsample = max(1, max(whole.image.bounds.shape) / side)
    pixels = render(source, whole.frame, whole.image.bounds.reduced(downsample), downsample)
    overview = ~pixels if is_fluorescence(source) else pixels
    cores = find_cores(overview, downsample)
    return _Search(cores, is_array(cores, overview, downsample, whole.image.scale.mpp))


def _layout(session: Session, whole: Slide, cores: list[Core], naming: GridNaming) -> ArrayLayout:
    """Patients stay with their tissue, and a core that has been signed stays where it is."""
    cores, signed = named(cores, naming), signed_cores(session, whole)
    known = {}
    for k, slide in enumerate(same_cores(cores, session.study.slides.of_frame(whole))):
        if slide is not None and slide.core is not None:
            known[cores[k].name] = _donor(slide)
            if slide.core in signed and slide.core.place == cores[k].place:
                cores[k] = slide.core
    return ArrayLayout(cores, naming, known)


def _donor(slide: Slide) -> Donor:
    return Donor(slide.patient, slide.marker)
