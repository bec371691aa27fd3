"""Names such as A1 for the places of a grid."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, product
from string import ascii_uppercase

from dubito.quantify.microarray.cores import Core, GridPlace, grid_shape

_NAME = re.compile(r"([A-Z]{1,2})[-_ .,:/]*0*([1-9]\d{0,2})|0*([1-9]\d{0,2})[-_ .,:/]*([A-Z]{1,2})")


@dataclass(frozen=True)
class GridNaming:
    """How the array's plan lies on the image. By default A1 is at the top left, and B1 below it."""

    from_bottom: bool = False
    from_right: bool = False
    is_turned: bool = False
    """Whether the plan's rows run down the image."""
    numbers_rows: bool = False
    """Whether the plan's columns have the letters."""

    def in_plan(self, place: GridPlace, shape: GridPlace) -> GridPlace:
        """`place` and `shape` are in rows and columns as the image shows them."""
        row, column = self._mirrored(place, shape)
        return (column, row) if self.is_turned else (row, column)

    def in_image(self, planned: GridPlace, plan_shape: GridPlace) -> GridPlace:
        if self.is_turned:
            return self._mirrored(planned[::-1], plan_shape[::-1])
        return self._mirrored(planned, plan_shape)

    def name(self, planned: GridPlace) -> str:
        letter, number = planned[::-1] if self.numbers_rows else planned
        return f"{letters(letter)}{number + 1}"

    def turned(self) -> "GridNaming":
        """A quarter of a turn clockwise."""
        return GridNaming(
            self.from_right, not self.from_bottom, not self.is_turned, self.numbers_rows
        )

    def _mirrored(self, place: GridPlace, shape: GridPlace) -> GridPlace:
        return (
            shape[0] - 1 - place[0] if self.from_bottom else place[0],
            shape[1] - 1 - place[1] if self.from_right else place[1],
        )


def all_namings() -> Iterator[GridNaming]:
    """The plainest first."""
    for is_turned, numbers_rows, from_bottom, from_right in product((False, True), repeat=4):
        yield GridNaming(from_bottom, from_right, is_turned, numbers_rows)


def named(cores: Sequence[Core], naming: GridNaming) -> list[Core]:
    """A core outside the grid keeps the number that it has, or else takes a free one."""
    shape, taken = grid_shape(cores), {core.name for core in cores if core.place is None}
    free = (name for k in count(1) if (name := f"Extra {k}") not in taken)

    def name_of(core: Core) -> str:
        if core.place is not None:
            return naming.name(naming.in_plan(core.place, shape))
        return core.name if core.name.startswith("Extra") else next(free)

    return [replace(core, name=name_of(core)) for core in cores]


def naming_of(cores: Sequence[Core]) -> GridNaming:
    """The one that gave them their names."""
    return next((n for n in all_namings() if named(cores, n) == list(cores)), GridNaming())


def in_order(cores: Sequence[Core]) -> list[Core]:
    """A1, A2 and so on, and then those outside the grid."""
    return sorted(cores, key=lambda core: (not core.place, parts_of_name(core.name) or (0, 0)))


def letters(index: int) -> str:
    """A to Z, and then AA."""
    return (letters(index // 26 - 1) if index >= 26 else "") + ascii_uppercase[index % 26]


def line_named(written: str) -> int | None:
    """From 0, for a letter or a number."""
    if re.fullmatch(r"[0-9]{1,3}", written):
        return int(written) - 1 if int(written) else None
    if re.fullmatch(r"[A-Z]{1,2}", written := written.upper()):
        *first, last = map(ascii_uppercase.index, written)
        return last + sum(26 * (k + 1) for k in first)
    return None


def parts_of_name(written: str) -> GridPlace | None:
    """Its letter and its number, from 0, however it is spelt: B7, b-07 or 7B."""
    if not (found := _NAME.fullmatch(written.strip().upper())):
        return None
    letter, number = line_named(found[1] or found[4]), line_named(found[2] or found[3])
    return None if letter is None or number is None else (letter, number)
