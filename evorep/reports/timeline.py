"""A run's champions over time: when each of the task's traits appeared."""

import dataclasses
from pathlib import Path

import numpy as np
from jax import Array
lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import EngFormatter, MaxNLocator

from evorep.core.display import dispensable
from evorep.model import Findings, Model, Picture, Table, listed
from evorep.reports.curves import COLOURS, as_text
from evorep.runs import history

MOST_CHAMPIONS = 24


def appearance(generations: list[int], levels: np.ndarray, threshold: float) -> int | None:
    """The generation from which a trait stays at the threshold or above."""
    absent = np.flatnonzero(~(levels >= threshold))
    first = absent[-1] + 1 if len(absent) else 0
    return generations[first] if first < len(generations) else None


def _spread(kept: list[int]) -> list[int]:
    """The first and the last, and between them more of the early ones, where most happens."""
    shares, spare = np.linspace(0, 1, min(len(kept), MOST_CHAMPIONS)), max(len(kept) - MOST_CHAMPIONS, 0)
    return [kept[index + round(spare * share**2)] for index, share in enumerate(shares)]


def _picture(generations: list[int], traits: dict[str, np.ndarray], threshold: float) -> Picture:
    figure = Figure((8, 0.9 + max(0.5 * len(traits), 1.6)), layout="constrained")
    axes, since = figure.subplots(), {name: appearance(generations, x, threshold) for name, x in traits.items()}
    for row, (name, levels) in enumerate(traits.items()):
        floor, colour = -1.2 * row, COLOURS[row % len(COLOURS)]
        axes.fill_between(generations, floor, floor + levels, color=colour, alpha=0.25, linewidth=0)
        axes.plot(generations, floor + levels, ".-", color=colour, linewidth=1, markersize=3)
        axes.axhline(floor + threshold, color="0.55", linewidth=0.6, linestyle="--")
        if (first := since[name]) is not None:
            axes.vlines(first, floor, floor + 1, color="black", linewidth=1.4)
    axes.set_yticks(0.5 - 1.2 * np.arange(len(traits)), [*map(as_text, traits)])
    axes.set(xlabel="generation", ylim=(1.1 - 1.2 * len(traits), 1.1))
    axes.tick_params("y", length=0)
    axes.xaxis.set(major_locator=MaxNLocator(8, integer=True), major_formatter=EngFormatter(sep=""))
    axes.spines[["top", "right", "left"]].set_visible(False)
    news = [f"{name} {'never' if first is None else f'from generation {first:,}'}" for name, first in since.items()]
    caption = (
        f"The champion over time, at {len(generations)} of the logged generations. Each row runs from 0 to 1, and its "
        f"bar marks from when it stays at {threshold:g} or more: {listed(news)}."
    )
    return Picture("history", caption, figure)


def with_history(findings: Findings, folder: Path, model: Model, key: Array) -> Findings:
    """The findings with a picture of the run's history, if the task has traits to show."""
    if type(model).traits is Model.traits:
        return findings
    if not (folder / history.NAME).exists():
        lack = Table("The champion over time", [], [], "This run has no history: those of version 0.2.0 kept none.")
        return dataclasses.replace(findings, tables=[*findings.tables, lack])
    with dispensable("the picture of the run's history"):
        chosen = _spread(history.generations(folder))
        rows = {when: model.traits(key, document) for when, document in history.champions(folder, chosen)}
        if len(rows) > 1 and (names := rows[chosen[0]]):
            traits = {name: np.array([row[name] for row in rows.values()], float) for name in names}
            picture = _picture([*rows], traits, model.appears_at)
            return dataclasses.replace(findings, pictures=[*findings.pictures[:3], picture, *findings.pictures[3:]])
    return findings
