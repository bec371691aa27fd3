"""Finding and naming cores with nobody looking, so that what is doubtful is refused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dubito.errors import DubitoError, UnreadableFileError
from dubito.exchange.options import Corner, RowNames
from dubito.quantify.microarray.edits import closed_up
from dubito.quantify.microarray.layout import ArrayLayout
from dubito.quantify.microarray.naming import GridNaming
from dubito.service.cases import microarrays
from dubito.service.cases.assigning import slides_at
from dubito.service.session import Session
from dubito.study.cases.slides import Slide
from dubito.study.records import Problem

_NO_ARRAY = "No grid of cores was found in it. If it is an array, find its cores in the window."


@dataclass(frozen=True)
class CoreChoices:
    """None leaves the naming as it is stored, or as the table's headings say."""

    table: Path | None = None
    grid: Path | None = None
    marker: str = ""
    origin: Corner | None = None
    rows: RowNames | None = None
    is_turned: bool | None = None
    closes_gaps: bool = False
    finds_again: bool = False

    def applied_to(self, naming: GridNaming) -> GridNaming:
        if (origin := self.origin) is not None:
            naming = replace(naming, from_bottom="bottom" in origin, from_right="right" in origin)
        if self.rows is not None:
            naming = replace(naming, numbers_rows=self.rows is RowNames.NUMBERS)
        return naming if self.is_turned is None else replace(naming, is_turned=self.is_turned)


def layouts_for(
    session: Session, paths: Sequence[Path] | None, choices: CoreChoices
) -> tuple[dict[Slide, ArrayLayout], list[Problem]]:
    """Of these images, or else of all that look like arrays. It stores nothing."""
    wholes, layouts, problems = _frames_at(session, paths), {}, []
    if choices.grid is not None and len(wholes) > 1:
        raise DubitoError("Name the one image that the grid belongs to.")
    for whole in wholes:
        try:
            layout = _unnamed(session, whole, choices)
        except UnreadableFileError as error:
            problems.append(Problem(whole.image.path, str(error)))
            continue
        if layout is None:
            problems.append(Problem(whole.image.path, _NO_ARRAY))
        else:
            layouts[whole] = _named(session, whole, layout, choices)
    if not layouts:
        raise DubitoError(problems[0].reason if len(problems) == 1 else "No array was found.")
    plans = [layout.plan for layout in layouts.values() if layout.plan]
    if not paths and any(plan in plans[:k] for k, plan in enumerate(plans)):
        raise DubitoError(
            "The study has several arrays. Name those that are sections of the table’s block, or "
            "give the table a column called “file”."
        )
    return layouts, problems


def remove_cores(session: Session, paths: Sequence[Path] | None) -> dict[Slide, ArrayLayout]:
    """Returns the arrays that are scored as one again, each with its empty layout."""
    parted = [whole for whole in _frames_at(session, paths) if session.study.cores.of(whole)]
    if not parted:
        raise DubitoError("There are no cores to remove.")
    for whole in parted:
        microarrays.store_layout(session, whole, ArrayLayout([]))
    return dict.fromkeys(parted, ArrayLayout([]))


def _frames_at(session: Session, paths: Sequence[Path] | None) -> list[Slide]:
    each = {(slide.image.id, slide.frame): slide for slide in slides_at(session, paths)}
    return [microarrays.whole_of(session, slide) for slide in each.values()]


def _unnamed(session: Session, whole: Slide, choices: CoreChoices) -> ArrayLayout | None:
    """Stored cores may have been corrected by hand, so they are not sought again unasked."""
    if choices.grid is not None:
        return microarrays.with_file(session, whole, ArrayLayout([]), choices.grid)
    if (stored := microarrays.stored_layout(session, whole)) and not choices.finds_again:
        return stored
    found = microarrays.found_layout(session, whole, is_supervised=False)
    return found if found.cores else None


def _named(
    session: Session, whole: Slide, layout: ArrayLayout, choices: CoreChoices
) -> ArrayLayout:
    if choices.closes_gaps:
        layout = layout.with_cores(closed_up(layout.cores))
    if choices.table is not None:
        layout = microarrays.with_file(session, whole, layout, choices.table)
    layout = replace(layout, naming=choices.applied_to(layout.naming), marker=choices.marker)
    if layout.misfit:
        raise DubitoError(f"“{whole.name}”: {layout.misfit} Check the grid in the window.")
    if layout.seems_turned and choices.origin is None:
        raise DubitoError(
            f"“{whole.name}”: The table’s blanks fit the array better another way round. Give "
            "the origin, which is the corner of its first core."
        )
    return layout
