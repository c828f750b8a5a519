"""A maze genome as a diagram. Each connection has a line of its own, so that nothing can cross."""

from typing import Any

import jax
import numpy as np

from evorep.maze.network.genome import FACTORS, FIRST_HIDDEN, KINDS, MODULATORY, REFLEXIVE, WORLD, sizes
from evorep.maze.network.genome_file import Specimen

MODULATION_COLOUR = "#D55E00"
GRID_COLOURS = ("#CFE6F5", "#FBE3B5", "#C7E9DC", "#F1D5E5", "#E9E6B0", "#D9D3F0")
SHORT_FACTORS = dict(zip(FACTORS, ("a_pre", "a_post", "m_pre", "m_post"), strict=True))
INCHES_FOR_A_LINE, GAP, LONGEST_NAME = 0.3, 0.5, 14


def describe_rule(factors: int, rate: float) -> str:
    names = [short for bit, short in enumerate(SHORT_FACTORS.values()) if factors >> bit & 1]
    return " ".join([f"{rate:+.2g}", *names]) if names else "fixed"


def _blocks(specimen: Specimen) -> dict[int, list[int]]:
    """The slots of the connections into each grid that has any."""
    genome = specimen.genome
    slots = sorted(np.flatnonzero(genome.active).tolist(), key=lambda slot: (genome.kind[slot], genome.source[slot]))
    return {node: [x for x in slots if genome.target[x] == node] for node in sorted({*genome.target[slots].tolist()})}


def _lines(specimen: Specimen) -> float:
    return sum(len(slots) + GAP for slots in _blocks(specimen).values()) + GAP


def genome_height(specimen: Specimen) -> float:
    """In inches, for axes 8 wide."""
    return max(_lines(specimen), 2) * INCHES_FOR_A_LINE


def plot_genome(axes: Any, specimen: Specimen) -> None:
    """Grids from top to bottom in the order of propagation, each with an arrow for every connection into it."""
    specimen = specimen._replace(genome=jax.device_get(specimen.genome))
    genome, size, line = specimen.genome, np.asarray(sizes(specimen.genome)), GAP
    names = [name[:LONGEST_NAME].replace("$", r"\$") for name in specimen.node_names]
    colours = ["0.93"] * FIRST_HIDDEN + [*np.resize(GRID_COLOURS, len(genome.size))] + ["0.8"] * 2
    for node, slots in _blocks(specimen).items():
        width = specimen.world if size[node] == WORLD else size[node]
        axes.bar(0.88, len(slots) - 0.1, 0.22, line + 0.05, color=colours[node], edgecolor="0.3", linewidth=0.8)
        axes.text(0.88, line + len(slots) / 2, f"{names[node]}  {width}x{width}", ha="center", va="center", fontsize=8)
        for level, slot in enumerate(slots):
            kind, source, middle = genome.kind[slot], genome.source[slot], line + level + 0.5
            colour, box = MODULATION_COLOUR if kind == MODULATORY else "0.2", {"fc": colours[source], "ec": "0.3"}
            name = "itself" if kind == REFLEXIVE else "its neighbours" if kind > REFLEXIVE else names[source]
            axes.text(
                0.17, middle, name, ha="right", va="center", fontsize=8, bbox=box | {"boxstyle": "round", "lw": 0.6}
            )
            label = f"{KINDS[kind]} {genome.weight[slot]:.2g}"
            if genome.factors[slot]:
                label += (
                    f", from {int(genome.initial[slot])} by {describe_rule(genome.factors[slot], genome.rate[slot])}"
                )
            axes.text(0.2, middle - 0.02, label, color=colour, fontsize=7.5, va="bottom")
            style = {"arrowstyle": "-|>", "color": colour, "linestyle": "--" if genome.factors[slot] else "-"}
            axes.annotate("", (0.77, middle + 0.12), (0.18, middle + 0.12), arrowprops=style | {"linewidth": 0.9})
        line += len(slots) + GAP
    if not genome.active.any():
        axes.text(0.5, 0.5, "no connection reaches an output", ha="center", va="center")
    axes.set(xlim=(0, 1), ylim=(max(line, 2), 0))
    axes.set_axis_off()
