"""A simulation's learning curves, as a picture and as a table."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from dubito.exchange.tables import write_table
from dubito.learning.simulation.curves import Curve, summarise
from dubito.learning.simulation.measures import Measure
from dubito.learning.simulation.replay import Run
from dubito.study.settings import Settings, Strategy

FILES = PICTURE, TABLE = "curves.png", "curves.csv"
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555555"


def write_curves(folder: Path, runs: Sequence[Run], settings: Settings, measure: Measure) -> None:
    """The table has every measure, and the picture has one."""
    names = [each.name_in(settings).lower().replace(" ", "_") for each in Measure]
    rows = [
        (run.strategy, run.seed, labels, *(round(figures[m], 5) for m in Measure), round(gestures))
        for run in runs
        for labels, figures, gestures in zip(run.labels, run.figures, run.gestures, strict=True)
    ]
    write_table(folder / TABLE, ("strategy", "seed", "labels", *names, "gestures"), rows)
    _draw(folder / PICTURE, summarise(runs, measure), measure.name_in(settings))


def _draw(path: Path, curves: Sequence[Curve], metric: str) -> None:
    figure = Figure((7.5, 4.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    for curve in curves:
        colour = _COLOURS[list(Strategy).index(curve.strategy)]
        axes.fill_between(curve.labels, curve.least, curve.most, color=colour, alpha=0.15, lw=0)
        axes.plot(curve.labels, curve.mean, "o-", color=colour, ms=4, label=curve.strategy)
        if curve.strategy == Strategy.RANDOM:
            axes.axhline(curve.mean[-1], color=colour, ls=":", lw=1)
    # The first rounds are far below the rest, and would flatten what there is to compare.
    low = min(min(curve.least[len(curve.least) // 4 :]) for curve in curves)
    high = max(max(curve.most) for curve in curves)
    axes.set_ylim(max(0, low - (high - low) / 2 - 0.002), high + (high - low) / 10 + 0.002)
    axes.set(xlabel="Labels, with the random checks", ylabel=f"Audit split: {metric}")
    axes.set_title(f"Simulated annotator: mean and range over seeds (n = {curves[0].seeds})")
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.legend(title="Label queue", loc="lower right", frameon=False)
    figure.savefig(path)
