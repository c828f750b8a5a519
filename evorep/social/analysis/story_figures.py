"""The pictures of an episode, and of a network's memory cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.colors import to_rgba_array
lazy from matplotlib.figure import Figure
lazy from matplotlib.patches import Patch

from evorep.social.analysis.figures import BIT_COLOURS
from evorep.social.analysis.representation import Representation
from evorep.social.analysis.story import Cell, Life

MOST_STEPS, MOST_LINES, CELLS_IN_A_BAND = 64, 4, 6
OUTCOMES = {"right": "#BFE5D4", "wrong": "#EE7F6B", "nobody could be sure": "#E6E6E6"}


def oriented(lived: Life, found: Representation, bit: int) -> np.ndarray:
    """The members of a bit's set in the first life: from 0 to 1 over all lives, and high where the bit is 1."""
    members = np.flatnonzero(found.sets[bit])[:MOST_LINES]
    means, is_on = np.asarray(found.mean_weights)[:, members], np.arange(len(found.mean_weights)) >> bit & 1 == 1
    values = lived.state[..., members] * np.sign(means[is_on].mean(0) - means[~is_on].mean(0))
    return ((values[0] - values.min((0, 1))) / np.maximum(np.ptp(values, (0, 1)), 1e-9)).T


def episode(lived: Life, found: Representation, per_round: int, parts: str) -> Figure:
    """The first of the lives. `parts` is what the state is made of, in a word."""
    steps, bits = min(lived.action.shape[1], MOST_STEPS // per_round * per_round), len(found.sets)
    life, edges = Life(*(column[0, :steps] for column in lived)), np.arange(steps + 1)
    height = 2.0 + 0.55 * bits
    axes = (figure := Figure((9.5, height))).add_axes((0.15, 0.5 / height, 0.84, 1 - 0.85 / height))
    outcome = np.where(life.is_predictable, life.prediction != life.action, 2)
    axes.pcolormesh(edges, [0.15, 0.6], to_rgba_array([*OUTCOMES.values()])[None, outcome])
    rows = {"environment": 1.35, "partner's action": 0.87, "prediction": 0.37}
    for level, digits in zip(rows.values(), (life.environment, life.action, life.prediction), strict=True):
        for step, digit in enumerate(digits):
            axes.text(step + 0.5, level, digit, ha="center", va="center", fontsize=7 if digits.max() < 10 else 5)
    for bit, members in enumerate(found.sets):
        floor, colour = -1.2 * bit - 1.1, BIT_COLOURS[bit]
        axes.stairs(floor + (life.mental_state >> bit & 1), edges, baseline=floor, fill=True, color=colour, alpha=0.2)
        for levels in oriented(lived, found, bit)[:, :steps]:
            axes.stairs(floor + 0.06 + 0.88 * levels, edges, baseline=None, color=colour, linewidth=1.4)
        rows[f"bit {bit}\n{members.sum() or 'no'} {parts}{'s' * int(members.sum() != 1)}"] = floor + 0.5
    axes.vlines(edges[::per_round], -1.2 * bits, 1.6, "0.45", linewidth=0.6)
    axes.set_yticks([*rows.values()], [*rows], fontsize=9)
    axes.set_xticks(edges[:-1:per_round] + per_round / 2, [*map(str, range(1, steps // per_round + 1))], fontsize=9)
    axes.set(xlabel="round", xlim=(0, steps), ylim=(-1.2 * bits, 1.6))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    keys = [Patch(color=colour, label=label) for label, colour in OUTCOMES.items()]
    axes.legend(handles=keys, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=8)
    return figure


def _grid(axes: Any, values: np.ndarray, left: float, top: float, limit: float) -> None:
    """Environments across and actions down, in a box 1 wide and 0.6 high."""
    environments, actions = values.shape
    across, down = np.linspace(left, left + 1, environments + 1), np.linspace(top, top + 0.6, actions + 1)
    axes.pcolormesh(across, down, values.T, cmap="RdBu_r", vmin=-limit, vmax=limit, edgecolors="0.85", linewidth=0.3)
    for index in range(0, environments, -(-environments // 8)):
        axes.text(across[index : index + 2].mean(), top - 0.06, index, ha="center", va="center", fontsize=6.5)
    for index in range(0, actions, -(-actions // 5)):
        axes.text(left - 0.06, down[index : index + 2].mean(), index, ha="center", va="center", fontsize=6.5)


def circuit(cells: Sequence[Cell]) -> Figure:
    """A column for each cell: what writes it, what it holds, and what it then favours."""
    bands = -(-len(cells) // CELLS_IN_A_BAND)
    columns = -(-len(cells) // bands)
    width, height = 1.25 + 1.3 * columns, 2.5 * bands
    axes = (figure := Figure((1.1 * width + 1, 1.35 * height))).add_axes((0, 0, 1, 1))
    strongest = max(1e-9, float(np.abs([cell.reads for cell in cells]).max()))
    for index, cell in enumerate(cells):
        left, top = 1.3 * (index % columns), 2.5 * (index // columns)
        _grid(axes, cell.writes, left, top, max(1e-9, np.nanmax(abs(cell.writes))))
        _grid(axes, cell.reads, left, top + 1.6, strongest)
        held = f"bit {','.join(map(str, cell.bits))}" if cell.bits else "no one bit"
        others = cell.moved_by[0] if len(cell.moved_by) == 1 else f"{len(cell.moved_by)} more"
        label = f"weight {cell.slot}: {held}" + f"\nmoved by {others}" * bool(cell.moved_by)
        box = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": BIT_COLOURS[cell.bits[0]] if cell.bits else "0.5"}
        axes.text(left + 0.5, top + 1.04, label, ha="center", va="center", fontsize=8, bbox=box | {"lw": 2})
        for start in (0.64, 1.26):
            axes.arrow(left + 0.5, top + start, 0, 0.12, head_width=0.06, head_length=0.06, color="0.3")
    roles = {
        0.3: "Writes\nseeing this action (down)\nin this environment (across)\nraises (red) or\nlowers (blue) it",
        1.04: "Holds",
        1.9: "Reads\na high weight favours (red)\nor opposes (blue) this\nprediction here",
    }
    for band, (level, text) in ((band, role) for band in range(bands) for role in roles.items()):
        title, _, rest = text.partition("\n")
        axes.text(-0.2, 2.5 * band + level - 0.27 * bool(rest), title, ha="right", va="center", weight="bold")
        axes.text(-0.2, 2.5 * band + level - 0.17, rest * (band == 0), ha="right", va="top", fontsize=7.5)
    axes.set(xlim=(-1.62, width - 1.4), ylim=(height - 0.2, -0.2))
    axes.set_axis_off()
    return figure
