"""Metrics over generations, for one run or a sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import EngFormatter, MaxNLocator

from evorep.reports.records import Record, conditions

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
MOST_PANELS, MOST_LABELS, MOST_THIN_LINES = 4, 14, 20
CAPTION = (
    "The elites on fresh episodes. With several seeds: the mean of the finished runs and the range of their middle "
    "half, a run that stopped early keeping its last value. Dotted curves are unfinished runs."
)


def _curve_names(records: Sequence[Record]) -> list[str]:
    declared = {name: None for record in records for name in record.presentation.get("curves", ())}
    logged = [name for record in records for name in record.metrics if name not in ("generation", "episodes")]
    return [name for name in declared if name in logged] or list(dict.fromkeys(logged))[:4]


def _draw_condition(axes: Any, records: Sequence[Record], name: str, colour: str, label: str | None) -> None:
    records = [record for record in records if name in record.metrics]
    finished = [*{x.config.get("seed"): x.metrics for x in records if x.status == "finished"}.values()]
    for record in [record for record in records if record.status != "finished"][:MOST_THIN_LINES]:
        axes.plot(record.metrics["generation"], record.metrics[name], ":", color=colour, linewidth=1)
    if not finished:
        return
    grid = max((metrics["generation"] for metrics in finished), key=np.max)
    lines = np.stack([np.interp(grid, metrics["generation"], metrics[name]) for metrics in finished])
    axes.plot(grid, lines.mean(0), color=colour, linewidth=1.3, label=label)
    if len(lines) > 1:
        axes.fill_between(grid, *np.quantile(lines, (0.25, 0.75), 0), color=colour, alpha=0.2, linewidth=0)


def _draw_references(axes: Any, records: Sequence[Record], name: str) -> None:
    levels: dict[str, list[float]] = {}
    for record in records:
        for label, level in record.presentation.get("references", {}).get(name, {}).items():
            levels.setdefault(label, []).append(level)
    means = sorted(((float(np.mean(values)), label) for label, values in levels.items()), reverse=True)
    for level, _ in means:
        axes.axhline(level, color="0.55", linewidth=0.6, linestyle="--", zorder=0)
    ceiling, line = np.inf, 0.052 * np.ptp(axes.get_ylim())
    for level, label in means:
        ceiling = min(level, ceiling - line)  # labels of close levels would overlap
        axes.text(1.01, ceiling, label, transform=axes.get_yaxis_transform(), fontsize=7, color="0.35", va="center")


def plot_curves(records: Sequence[Record]) -> Figure | None:
    """A row for each metric. A few conditions get a column each, with their baselines; more share one."""
    names, groups = _curve_names(records), conditions(records)
    if not names or not groups:
        return None
    apart = len(groups) <= MOST_PANELS
    columns = len(groups) if apart else 1
    figure = Figure((4.8 * columns if columns > 1 else 8, 0.5 + 2.3 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), columns, squeeze=False, sharex="col", sharey="row")
    for row, name in zip(grid, names, strict=True):
        for index, (label, members) in enumerate(groups.items()):
            axes = row[index if apart else 0]
            _draw_condition(axes, members, name, COLOURS[index % len(COLOURS)], as_text(label))
        row[0].set_ylabel(name.replace("_", " "))
        if all(0 <= x.metrics[name].min() <= x.metrics[name].max() <= 1 for x in records if name in x.metrics):
            row[0].set_ylim(-0.03, 1.03)
        for axes, members in zip(row, groups.values() if apart else (), strict=False):
            _draw_references(axes, members, name)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    for top, bottom, label in zip(grid[0], grid[-1], groups, strict=False):
        top.set_title(as_text(label).replace(", ", "\n") if apart else "", fontsize=10)
        bottom.set_xlabel("generation")
        bottom.xaxis.set(major_locator=MaxNLocator(6, integer=True), major_formatter=EngFormatter(sep=""))
    if not apart and len(groups) <= MOST_LABELS:
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right upper", fontsize=7, frameon=False)
    return figure


def as_text(text: str) -> str:
    """Matplotlib would read dollar signs as mathematics."""
    return text.replace("$", r"\$")
