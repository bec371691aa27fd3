"""Laying a table of whose tissue is where over the grid that was found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from dubito.errors import DubitoError
from dubito.quantify.microarray.cores import Core, Donor, GridPlace, grid_shape
from dubito.quantify.microarray.edits import lines_with_tissue, missing_at
from dubito.quantify.microarray.naming import GridNaming, all_namings, named

UNPLANNED = "It has tissue, but the table has nothing here."
_CLEAR_LEAD = 2
"""By so many cores one reading of a table must fit better than another, to be told from it."""

LineMap = dict[int, int]
"""From rows of the grid to rows of the table, or likewise for columns."""


@dataclass(frozen=True)
class ArrayPlan:
    donors: Mapping[GridPlace, Donor]
    """By row and column, for the places that were given a core."""
    shape: GridPlace
    is_by_name: bool = False
    """Whether its places are a letter and a number, either of which may stand for the row."""
    numbers_rows: bool | None = None
    from_bottom: bool | None = None
    from_right: bool | None = None
    """These three are what its headings say, if they do."""

    def applied_to(self, naming: GridNaming) -> GridNaming:
        stated = {k: getattr(self, k) for k in ("numbers_rows", "from_bottom", "from_right")}
        return replace(naming, **{k: value for k, value in stated.items() if value is not None})


def planned(
    cores: Sequence[Core], naming: GridNaming, plan: ArrayPlan
) -> tuple[list[Core], dict[str, Donor]]:
    """The cores in a grid of the table's size, with their names, and the donors by name."""
    donors, shape = plan.donors, plan.shape
    if plan.is_by_name and naming.numbers_rows:
        donors, shape = {place[::-1]: donor for place, donor in donors.items()}, shape[::-1]
    seen = grid_shape(cores)
    turned = [replace(c, place=c.place and naming.in_plan(c.place, seen)) for c in cores]
    rows, columns = _matched_lines(turned, donors, shape)
    kept = []
    for core in turned:
        if core.place and core.place[0] in rows and core.place[1] in columns:
            place = rows[core.place[0]], columns[core.place[1]]
            is_planned = core.is_missing or place in donors
            doubt = core.doubt.removeprefix(UNPLANNED) if is_planned else UNPLANNED
            kept.append(replace(core, place=place, doubt=doubt))
        elif not core.is_missing:
            kept.append(replace(core, place=None))
    # The corners keep the grid at the table's size.
    wanted = {*donors, (0, 0), (shape[0] - 1, shape[1] - 1)} - {core.place for core in kept}
    kept += missing_at(kept, sorted(wanted))
    placed = [replace(c, place=c.place and naming.in_image(c.place, shape)) for c in kept]
    return named(placed, naming), {naming.name(place): donor for place, donor in donors.items()}


def better_naming(cores: Sequence[Core], naming: GridNaming, plan: ArrayPlan) -> GridNaming | None:
    """One under which no tissue lies at the table's blanks, if some does under this one."""

    def unplanned(other: GridNaming) -> int | None:
        try:
            return sum(core.doubt == UNPLANNED for core in planned(cores, other, plan)[0])
        except DubitoError:
            return None

    if (unplanned(naming) or 0) < _CLEAR_LEAD:
        return None
    others = (other for other in all_namings() if other.numbers_rows == naming.numbers_rows)
    return next((other for other in others if unplanned(other) == 0), None)


def _matched_lines(
    cores: Sequence[Core], donors: Mapping[GridPlace, Donor], shape: GridPlace
) -> tuple[LineMap, LineMap]:
    size, filled = grid_shape(cores), lines_with_tissue(cores)
    present = [core.place for core in cores if core.place and not core.is_missing]
    each = []
    for axis in (0, 1):
        own = [place[axis] for place in present]
        alone = [line for line in filled[axis] if own.count(line) == 1]
        used = sorted({place[axis] for place in donors})
        each.append(_line_maps(size[axis], filled[axis], alone, shape[axis], used))

    def misfits(maps: tuple[LineMap, ...]) -> int:
        return sum(
            (maps[0][row], maps[1][column]) not in donors
            for row, column in present
            if row in maps[0] and column in maps[1]
        )

    ranked = sorted(product(*each), key=misfits) if present else []
    if len(ranked) == 1 or (ranked and misfits(ranked[1]) - misfits(ranked[0]) >= _CLEAR_LEAD):
        return ranked[0][0], ranked[0][1]
    raise DubitoError(
        f"The table has {_size(shape)}, and the grid that was found has {_size(size)}. "
        + (
            "The array may lie on its side."
            if size == shape[::-1]
            else "A row or a column at an edge may be lost, or may not belong to the array."
        )
    )


def _line_maps(
    size: int, filled: list[int], alone: list[int], planned_size: int, used: list[int]
) -> list[LineMap]:
    """The ways in which the lines of the grid may be those of the table."""
    if len(filled) == len(used) and size != planned_size:
        return [dict(zip(filled, used, strict=True))]
    if 0 <= (spare := planned_size - size) <= 3:
        return [{k: k + shift for k in range(size)} for shift in range(spare + 1)]
    # An orientation core may have made a line of its own.
    if len(filled) == len(used) + 1:
        lesser = {filled[0]: filled[1:], filled[-1]: filled[:-1]}
        return [dict(zip(rest, used, strict=True)) for k, rest in lesser.items() if k in alone]
    return []


def _size(shape: GridPlace) -> str:
    rows, columns = shape
    return f"{rows} {'row' if rows == 1 else 'rows'} of {columns}"
