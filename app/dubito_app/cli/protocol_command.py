"""The command that shows and changes how each marker is scored. It imports only what it needs."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito.quantify.protocol import ChosenThresholds, Compartment, Role, Score
from dubito.text import folded
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, StudyFolder

if TYPE_CHECKING:
    from dubito.service.classes import ClassRow

CutOffs = Annotated[
    list[float] | None, typer.Option(metavar="PERCENT", help="A clinical one. May be repeated.")
]
TypedThresholds = Annotated[
    tuple[str, float, float] | None,
    typer.Option(
        metavar="1+ 2+ 3+",
        help="DAB densities. Default: auto 0.4 0.6, where auto follows each slide's stains.",
    ),
]
_Classes = Annotated[list[str] | None, typer.Option(metavar="CLASS", help="May be repeated.")]


def protocol(
    study: StudyFolder,
    marker: Annotated[
        str, typer.Argument(help="The marker to change. Default: slides that have none.")
    ] = "",
    compartment: Annotated[Compartment | None, typer.Option(case_sensitive=False)] = None,
    score: Annotated[
        list[Score] | None, typer.Option(case_sensitive=False, help="May be repeated.")
    ] = None,
    cut_off: CutOffs = None,
    no_cut_off: Annotated[bool, typer.Option("--no-cut-off", help="Remove its cut-offs.")] = False,
    thresholds: TypedThresholds = None,
    enough: Annotated[int | None, typer.Option(help="The fewest cells for a score.")] = None,
    hotspot: Annotated[int | None, typer.Option(help="The nuclei in a hotspot.")] = None,
    negative: _Classes = None,
    positive: _Classes = None,
    counted: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="A class whose cells are graded by their stain."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show or change each marker's protocol, and say which classes count."""
    from dubito.quantify.markers import marker_named
    from dubito.reports import protocol_text as text
    from dubito.service.cases.protocol import changed, protocol_of, protocols, store_protocols
    from dubito.service.classes import class_rows
    from dubito.service.session import Session

    given = {
        "compartment": compartment,
        "scores": score or None,
        "cut_offs": () if no_cut_off else cut_off or None,
        "thresholds": thresholds and chosen_thresholds(thresholds),
        "least_nuclei": enough,
        "hotspot_nuclei": hotspot,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    named = {Role.NEGATIVE: negative, Role.POSITIVE: positive, Role.COUNTED: counted}
    pairs = [(name, role) for role, names in named.items() for name in names or ()]
    with Session.open(study, writable=bool(changes or pairs)) as session:
        known = {folded(name): name for name in protocols(session)}
        marker = known.get(folded(marker_named(marker)), marker_named(marker))
        if changes and marker not in known.values():
            console.warn(f"No slide has the marker “{marker}” yet. Check its spelling.")
        wanted = {marker: changed(protocol_of(session, marker), **changes)} if changes else {}
        store_protocols(session, wanted, _roles(class_rows(session), pairs) if pairs else {})
        found = protocols(session)
        roles = {row.name: row.role for row in class_rows(session) if not row.merged_into}
    if as_json:
        console.print_json({"protocols": {k: asdict(p) for k, p in found.items()}, "roles": roles})
        return
    rows = [
        (name or "(none)", p.compartment, ", ".join(p.scores), text.cut_offs(p), text.thresholds(p))
        for name, p in found.items()
    ]
    console.print_columns([("marker", "compartment", "scores", "cut-offs", "thresholds"), *rows])
    for name, role in roles.items():
        console.say(f"Class “{name}”: {text.ROLES[role].lower() if role else 'no role'}.")


def chosen_thresholds(typed: tuple[str, float, float]) -> ChosenThresholds:
    first, *others = typed
    try:
        return None if first.lower() == "auto" else float(first), *others
    except ValueError:
        raise DubitoError(f"The first threshold is a number or auto, not “{first}”.") from None


def _roles(classes: Sequence["ClassRow"], pairs: Sequence[tuple[str, Role]]) -> dict[int, Role]:
    """A class that is not named does not count."""
    ids = {folded(row.name): row.id for row in classes if not row.merged_into}
    roles: dict[int, Role] = {}
    for name, role in pairs:
        if folded(name) not in ids:
            names = ", ".join(row.name for row in classes if not row.merged_into)
            raise DubitoError(f"There is no class “{name}”. There are: {names}.")
        if roles.setdefault(ids[folded(name)], role) is not role:
            raise DubitoError(f"“{name}” was given two roles.")
    return dict.fromkeys(ids.values(), Role.IGNORED) | roles
