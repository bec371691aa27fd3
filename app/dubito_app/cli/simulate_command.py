"""The command that compares ways of choosing queries. It imports only what it needs."""

from typing import TYPE_CHECKING, Annotated

import typer

from dubito.errors import DubitoError
from dubito.learning.simulation.measures import Measure
from dubito.study.settings import Strategy
from dubito.text import counted, folded
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, OutFolder, StudyFolder

if TYPE_CHECKING:
    from dubito.learning.simulation.curves import Curve


def simulate(
    study: StudyFolder,
    out: OutFolder,
    strategies: Annotated[
        str | None,
        typer.Option(help=f"With commas between: {', '.join(Strategy)}. Default: the study's."),
    ] = None,
    labels: Annotated[
        int | None, typer.Option(min=2, max=10_000, help="Default: 40, or 200 for whole images.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How many runs of each.")] = 5,
    every: Annotated[
        int | None, typer.Option(min=1, help="Labels between rounds: 4, or 10 for whole images.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Training steps in a round.")] = 200,
    measure: Annotated[
        Measure,
        typer.Option(
            case_sensitive=False,
            help="The mean over items, over classes (balanced accuracy or mAP), or over folders.",
        ),
    ] = Measure.PLAIN,
    as_json: AsJson = False,
) -> None:
    """Replay a labelled study from no labels, and draw learning curves beside random choice."""
    from dubito.exchange.exports.curves import FILES, write_curves
    from dubito.exchange.exports.destination import writing_into
    from dubito.learning.simulation import replay
    from dubito.learning.simulation.curves import summarise
    from dubito.service.session import Session

    with Session.open(study, writable=False) as session:
        settings = session.settings
    names = [folded(name) for name in (strategies or settings.strategy).split(",")]
    if unknown := [name for name in names if name and name not in list(Strategy)]:
        raise DubitoError(f"There is no strategy “{unknown[0]}”. There are: {', '.join(Strategy)}.")
    chosen = [Strategy(name) for name in dict.fromkeys([*names, Strategy.RANDOM]) if name]
    usual = replay.SimulationSchedule.usual(settings)
    schedule = replay.SimulationSchedule(labels or usual.labels, every or usual.every, steps)
    replay.require_answers(study, schedule)
    with (
        writing_into(out, "simulate", FILES) as scratch,
        console.progress_bar("Simulating") as progress,
    ):
        runs = replay.simulate(study, chosen, range(seeds), schedule, progress)
        write_curves(scratch, runs, settings, measure)
    if as_json:
        name = measure.name_in(settings)
        console.print_json([vars(curve) | {"measure": name} for curve in summarise(runs, measure)])
        return
    console.say(_grounds(max(run.audit_items for run in runs), seeds))
    said = []
    for each in dict.fromkeys([measure, *Measure]):
        curves = summarise(runs, each)
        # With one class, or one folder, a measure says nothing new.
        if (means := [round(value, 3) for curve in curves for value in curve.mean]) not in said:
            said.append(means)
            for curve in curves:
                console.say(_outcome(curve, each.name_in(settings), settings.spec.has_outlines))
    console.say(f"The annotator was simulated. See curves.png and curves.csv in “{out}”.")


def _grounds(audit_items: int, seeds: int) -> str:
    caveat = "Brackets give the lowest and highest seed."
    if seeds == 1:
        caveat = "Another seed may rank the strategies differently."
    return (
        f"These figures rest on {counted(audit_items, 'held-out audit item')} and "
        f"{counted(seeds, 'seed')} for each strategy. {caveat}"
    )


def _outcome(curve: "Curve", metric: str, with_gestures: bool) -> str:
    def cost(labels: float, gestures: float | None) -> str:
        return f"{labels:.0f} labels" + (f" ({gestures:,.0f} gestures)" if with_gestures else "")

    spread = f" ({curve.least[-1]:.3f} to {curve.most[-1]:.3f})" if curve.seeds > 1 else ""
    spent = cost(curve.labels[-1], curve.gestures[-1])
    words = f"{curve.strategy}: {metric} {curve.mean[-1]:.3f}{spread} at {spent}"
    if curve.strategy == Strategy.RANDOM:
        return f"{words}."
    if (needed := curve.labels_to_match_random) is None:
        return f"{words}, and never reaches random choice’s."
    spent = cost(needed, curve.gestures_to_match_random)
    return f"{words}, and reaches random choice’s at {spent}."
