"""Costs as a table, in which rows are the truth and columns the decision, and as typed rules."""

from collections.abc import Sequence
from pathlib import Path

from dubito.errors import DubitoError
from dubito.exchange.tables import Table, find_table, loosely, number
from dubito.learning.tasks.whole_image.decider import answer_ids
from dubito.study.options import ABSENT_ID, Cost
from dubito.study.records import StudyClass

_CORNER = "truth \\ decision"
_OF_A_FINDING = "miss", "false alarm"


def class_named(name: str, classes: Sequence[StudyClass]) -> int:
    for study_class in classes:
        if loosely(study_class.name) == loosely(name):
            return study_class.id
    raise DubitoError(f"The study has no class “{name}”.")


def parsed_rule(
    rule: str, is_miss: bool, classes: Sequence[StudyClass], exclusive: bool
) -> list[Cost]:
    """CLASS=COST, for every way of missing that class, or of deciding for it wrongly."""
    name, equals, written = rule.rpartition("=")
    if not equals or (cost := number(written.strip(), point_is_decimal=False)) is None:
        raise DubitoError(
            f"“{rule}” must be a class and a plain number, as in “{classes[-1].name}=5”."
        )
    class_id = class_named(name, classes)
    groups = answer_ids([c.id for c in classes], exclusive)
    others = [k for group in groups if class_id in group for k in group if k != class_id]
    return [(class_id, k, cost) if is_miss else (k, class_id, cost) for k in others]


def cost_rows(
    costs: Sequence[Cost], classes: Sequence[StudyClass], exclusive: bool
) -> list[list[str | float]]:
    """The header, then a row for each class."""
    listed = {(truth, said): cost for truth, said, cost in costs}
    header = [_CORNER, *(c.name for c in classes)] if exclusive else ["finding", *_OF_A_FINDING]
    rows: list[list[str | float]] = [[*header]]
    for c in classes:
        pairs = _pairs(c.id, classes, exclusive)
        rows.append([c.name, *(listed.get(pair, float(pair[0] != pair[1])) for pair in pairs)])
    return rows


def read_costs(path: Path, classes: Sequence[StudyClass], exclusive: bool) -> list[Cost]:
    """From a table like `cost_rows`. The first column that is not a decision names the truth."""
    decisions = [c.name for c in classes] if exclusive else _OF_A_FINDING

    def is_header(table: Table) -> bool:
        return all(table.column(name) is not None for name in decisions)

    table = find_table(path, is_header, f"the columns {', '.join(decisions)}")
    taken = {table.column(name) for name in decisions}
    spare = [
        k for k in range(len(table.header)) if k not in taken and any(r[k] for _, r in table.rows)
    ]
    if not spare:
        raise DubitoError(f"“{path.name}” needs a first column that names each row’s true class.")
    found: dict[int, list[Cost]] = {}
    has_commas = any("," in cell for _, cells in table.cells(*decisions) for cell in cells)
    point_is_decimal = table.point_is_decimal and not has_commas
    for (line, row), (_, cells) in zip(table.rows, table.cells(*decisions), strict=True):
        try:
            if (class_id := class_named(row[spare[0]], classes)) in found:
                raise DubitoError("Its class has a row further up.")
            pairs = zip(_pairs(class_id, classes, exclusive), cells, strict=True)
            found[class_id] = [
                cost for pair, cell in pairs for cost in _cost(pair, cell, point_is_decimal)
            ]
        except DubitoError as error:
            raise DubitoError(f"“{path.name}”, line {line}: {error}") from error
    if missing := [c.name for c in classes if c.id not in found]:
        raise DubitoError(f"“{path.name}” has no row for “{missing[0]}”.")
    return [cost for costs in found.values() for cost in costs]


def _pairs(class_id: int, classes: Sequence[StudyClass], exclusive: bool) -> list[tuple[int, int]]:
    if exclusive:
        return [(class_id, c.id) for c in classes]
    return [(class_id, ABSENT_ID), (ABSENT_ID, class_id)]


def _cost(pair: tuple[int, int], cell: str, point_is_decimal: bool) -> list[Cost]:
    if pair[0] == pair[1]:
        if number(cell):
            raise DubitoError("A right decision costs 0. Is this a table of utilities?")
        return []
    if (cost := number(cell, point_is_decimal)) is None:
        raise DubitoError(f"“{cell}” is no plain number. Write it as in 5, 2.5 or 1200.")
    return [(*pair, cost)]
