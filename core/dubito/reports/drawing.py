"""Figures on paper, by matplotlib."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.transforms import Bbox

from dubito.reports.figures import FigureTable, Plot
from dubito.reports.lines import width_of

TONES = {
    "good": "#00806b",
    "bad": "#d55e00",
    "plain": "#555555",
    "second": "#0072b2",
    "third": "#cc79a7",
}


def shade(value: float) -> str:
    colour, strength = (
        np.array(to_rgb(TONES["good" if value > 0 else "bad"])),
        0.5 * abs(value) ** 0.5,
    )
    red, green, blue = 1 + strength * (colour - 1)
    return to_hex((red, green, blue))


def draw_plot(axes: Axes, plot: Plot) -> None:
    for s in plot.series:
        colour = TONES[s.tone]
        if s.kind == "steps":
            axes.stairs(s.y, s.x, color=colour, fill=True, alpha=0.45, label=s.name)
        elif s.kind in ("line", "dashes"):
            axes.plot(s.x, s.y, "-" if s.kind == "line" else "--", color=colour, label=s.name)
            if s.interval:
                axes.fill_between(s.x, *s.interval, color=colour, alpha=0.15, lw=0)
        else:
            axes.plot(
                s.x, s.y, "o" if s.kind == "dots" else "x", ms=4.5, color=colour, label=s.name
            )
            if s.interval:
                axes.vlines(s.x, *s.interval, color=colour, lw=1)
    for limit, (low, high) in ((axes.set_xlim, plot.x_range), (axes.set_ylim, plot.y_range)):
        limit(low - 0.03 * (high - low), high + 0.03 * (high - low))
    for axis, ticks in ((axes.xaxis, plot.x_ticks), (axes.yaxis, plot.y_ticks)):
        if ticks:
            axis.set_ticks([*ticks], [*ticks.values()])
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def draw_table(axes: Axes, table: FigureTable, fills: bool = False) -> None:
    axes.axis("off")
    cells = [table.header, *table.rows]
    widths = np.array(
        [
            max(map(width_of, "\n".join(column).split("\n"))) + 2
            for column in zip(*cells, strict=True)
        ]
    )
    height = 1 if fills else min(1, 0.07 * len(cells))
    drawn = axes.table(
        cells,
        colWidths=list(widths / widths.sum()),
        cellLoc="center",
        bbox=Bbox.from_bounds(0, 1 - height, 1, height),
    )
    drawn.auto_set_font_size(False)
    drawn.set_fontsize(min(9, 850 / widths.sum()))
    for (row, column), cell in drawn.get_celld().items():
        cell.set_edgecolor("#cccccc")
        if table.shades is not None and row and column:
            cell.set_facecolor(shade(table.shades[row - 1, column - 1]))
