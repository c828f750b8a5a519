"""Figures of the maze model. Each draws onto the caller's matplotlib axes."""

from typing import Any

import jax
import numpy as np
lazy from matplotlib import colormaps, colors

from evorep.maze.analysis.map_match import edge_efficacies
from evorep.maze.task.drawing import routes
from evorep.maze.task.world import NOWHERE, Floorplan

ROUTE_COLOURS = ("#009E73", "#E69F00", "#CC79A7")
PATH_COLOUR = "#0072B2"


def _mark(axes: Any, maze: Floorplan, blocked: int, colour: str) -> None:
    world = len(maze.open)
    for symbol, cell in zip("SGAB", (maze.start, maze.goal, *maze.sites), strict=True):
        if cell != NOWHERE:
            is_blocked = cell == blocked
            box = {
                "boxstyle": "square" if is_blocked else "circle,pad=0.15",
                "fc": "#B2182B" if is_blocked else "white",
                "lw": 0.6,
            }
            style = {"color": "white" if is_blocked else colour, "fontsize": max(5, 63 / world), "weight": "bold"}
            axes.text(cell % world, cell // world, symbol, ha="center", va="center", bbox=box, zorder=5, **style)
    axes.set(xticks=[], yticks=[], xlim=(-0.5, world - 0.5), ylim=(world - 0.5, -0.5), aspect="equal")


def plot_maze(axes: Any, maze: Floorplan, path: Any = None, blocked: int = NOWHERE) -> None:
    """The maze and its sites, with either its routes or, if given, a path of cells."""
    maze = jax.device_get(maze)
    axes.imshow(maze.open, cmap="gray", vmin=-0.35, vmax=1)
    if path is None:
        for index, (route, label) in enumerate(
            zip(routes(maze), ("short", "detour for A", "detour for B"), strict=False)
        ):
            rows, columns = np.transpose(route) + 0.17 * (index - 1)
            axes.plot(columns, rows, color=ROUTE_COLOURS[index], linewidth=2, label=f"{label}: {len(route) - 1}")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, fontsize=7, columnspacing=1)
    else:
        # Each move keeps to its right, so that going and coming back show apart.
        points = np.stack(np.divmod(np.asarray(path), len(maze.open))[::-1], 1)
        moves = np.diff(points, axis=0)
        starts = points[:-1] + 0.16 * moves[:, ::-1] * [-1, 1] + 0.1 * moves
        axes.quiver(*starts.T, *(0.8 * moves).T, color=PATH_COLOUR, angles="xy", scale_units="xy", scale=1, width=0.012)
    _mark(axes, maze, blocked, "black")


def decades_of(activations: Any) -> int:
    """How many orders of magnitude a colour scale needs. Diffusion fades fast, and decisions rest on what is left."""
    alive = np.abs(np.asarray(activations)).ravel()
    return int(np.clip(-np.log10(np.quantile(alive[alive > 0], 0.05)) + 2, 3, 38)) if alive.any() else 3


def log_magnitudes(activation: Any) -> np.ndarray:
    return np.log10(np.maximum(np.abs(activation), 1e-38))


def shading(decades: int) -> dict[str, Any]:
    """A colour scale for `log_magnitudes` that stays dark enough for white lines."""
    return {
        "cmap": colors.ListedColormap(colormaps["inferno"](np.linspace(0, 0.76, 64))),
        "norm": colors.Normalize(-decades, 0),
    }


def plot_map(
    axes: Any, maze: Floorplan, activation: Any, local: Any, blocked: int = NOWHERE, decades: int | None = None
) -> Any:
    """A world-sized grid: activation as colour, and each edge's efficacy as a line. Returns the image."""
    image = axes.imshow(log_magnitudes(activation), **shading(decades or decades_of(activation)))
    horizontal, vertical = edge_efficacies(local)
    width = 28 / len(activation)
    (rows, columns), strength = np.indices(horizontal.shape).reshape(2, -1), horizontal.ravel()
    axes.hlines(rows, columns, columns + 1, "white", linewidths=width * strength**2)
    (rows, columns), strength = np.indices(vertical.shape).reshape(2, -1), vertical.ravel()
    axes.vlines(columns, rows, rows + 1, "white", linewidths=width * strength**2)
    _mark(axes, jax.device_get(maze), blocked, "black")
    return image
