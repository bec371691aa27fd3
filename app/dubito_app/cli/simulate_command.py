"""The command that compares ways of choosing queries. It imports only what it needs."""

from typing import Annotated

import typer

from dubito.errors import DubitoError
from dubito.study.settings import Strategy
from dubito.text import folded
from dubito_app.cli import console
from dubito_app.cli.arguments import AsJson, OutFolder, StudyFolder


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
    as_json: AsJson = False,
) -> None:
    """Replay a labelled study from no labels, and draw learning curves beside random choice."""
    from dubito.exchange.exports.curves import FILES, write_curves
    from dubito.exchange.exports.destination import writing_into
    from dubito.learning.simulation import annotator
    from dubito.learning.simulation.curves import summarise
    from dubito.service.session import Session

    with Session.open(study, writable=False) as session:
        settings = session.settings
    names = [folded(name) for name in (strategies or settings.strategy).split(",")]
    if unknown := [name for name in names if name and name not in list(Strategy)]:
        raise DubitoError(f"There is no strategy “{unknown[0]}”. There are: {', '.join(Strategy)}.")
    chosen = [Strategy(name) for name in dict.fromkeys([*names, Strategy.RANDOM]) if name]
    usual = annotator.SimulationSchedule.usual(settings)
    schedule = annotator.SimulationSchedule(labels or usual.labels, every or usual.every, steps)
    annotator.require_answers(study, schedule)
    with (
        writing_into(out, "simulate", FILES) as scratch,
        console.progress_bar("Simulating") as progress,
    ):
        runs = annotator.simulate(study, chosen, range(seeds), schedule, progress)
        curves = summarise(runs)
        write_curves(scratch, runs, curves, settings.metric)
    if as_json:
        console.print_json([vars(curve) for curve in curves])
        return
    for curve in curves:
        spread = f" ({curve.least[-1]:.3f} to {curve.most[-1]:.3f})" if seeds > 1 else ""
        needed = curve.labels_to_match_random
        match = "never reaches" if needed is None else f"needs {needed:.0f} labels to reach"
        against = "" if curve.strategy == Strategy.RANDOM else f", and {match} random choice's"
        console.say(
            f"{curve.strategy}: {settings.metric} {curve.mean[-1]:.3f}{spread} at "
            f"{schedule.labels} labels{against}."
        )
    console.say(f"The annotator was simulated. See curves.png and curves.csv in “{out}”.")
