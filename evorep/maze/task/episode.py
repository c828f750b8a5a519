"""What happens in one step of an episode. It is elementwise, so that `Task` and the kernel both run it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, UInt32

from evorep.kernels.dice import hashed
from evorep.kernels.language import as_float, as_int, as_word, clip


class Extent(NamedTuple):
    """The world's width, and how many steps exploring takes."""

    world: int
    exploration: int


class Observation(NamedTuple):
    """What the agent senses. `cell` is its position, or -1 if the task withholds it."""

    walls: Bool[Array, "4"]
    at_start: Array
    at_goal: Array
    is_exploiting: Array
    noise: Array
    cell: Array


class Layout(NamedTuple):
    """The part of the state that stays the same throughout an episode.

    Attributes:
        walls: a bit for each direction in which a cell faces a wall, while exploring and then while exploiting.
        remaining: the moves still needed from each cell, before arriving at the blockage and then after.
    """

    walls: Int[Array, "2*cells"]
    remaining: Int[Array, "2*cells"]
    start: Array
    goal: Array
    approach: Array
    condition: Array
    open_cells: Array
    seed: UInt32[Array, "2"]


class State(NamedTuple):
    """An episode in progress. `budget` is the steps left for reaching the goal."""

    layout: Layout
    time: Array
    cell: Array
    budget: Array
    has_arrived: Array  # at the blockage
    nearest: Array  # the least of `remaining` so far
    visited: UInt32[Array, "words"]  # a bit for each cell
    has_won: Array
    done: Array


class Outcome(NamedTuple):
    reward: Array
    done: Array


class Result(NamedTuple):
    """How an episode went: `progress` toward the goal, and the `coverage` of the maze while exploring."""

    success: Array
    progress: Array
    coverage: Array


Episodes = State
"""A batch of states as `reset` gives them."""


def _at(table: Any, extent: Extent, is_later: Any, cell: Any) -> Any:
    cells = extent.world * extent.world
    return table[clip(cell, 0, cells - 1) + jnp.where(is_later, cells, 0)]


def bit_in_word(cell: Any, word: Any) -> Any:
    """A cell's share of a word of `visited`."""
    return jnp.where(cell >> 5 == word, as_word(1) << as_word(cell & 31), 0)


def observe(extent: Extent, state: State) -> Observation:
    """`walls` is a tuple here."""
    layout, is_exploiting = state.layout, state.time >= extent.exploration
    bits = _at(layout.walls, extent, is_exploiting, state.cell)
    walls: Any = (bits & 1 != 0, bits & 2 != 0, bits & 4 != 0, bits & 8 != 0)
    noise = as_float(as_int(hashed(layout.seed, as_word(state.time)) >> 8)) * 2.0**-24
    return Observation(walls, state.cell == layout.start, state.cell == layout.goal, is_exploiting, noise, state.cell)


def advance(extent: Extent, state: State, move: Any) -> tuple[State, Any, Any]:
    """The next state but for `visited`, the cell that exploring has reached or -1, and whether this move won."""
    layout, is_exploring = state.layout, state.time < extent.exploration
    counts = ~is_exploring & ~state.done
    is_blocked = _at(layout.walls, extent, ~is_exploring, state.cell) >> (move & 3) & 1 == 1
    stride = jnp.where(move & 1 == 1, 1, extent.world)
    offset = jnp.where((move == 1) | (move == 2), stride, 0 - stride)
    cell = state.cell + jnp.where(is_blocked | state.done | (move < 0) | (move > 3), 0, offset)
    arrives = counts & ~state.has_arrived & (cell == layout.approach)
    has_arrived = state.has_arrived | arrives
    remaining = _at(layout.remaining, extent, has_arrived, cell)
    budget = jnp.where(arrives, remaining, state.budget - as_int(counts))
    wins = counts & (cell == layout.goal)
    after = State(
        layout=layout,
        time=state.time + 1,
        cell=jnp.where(state.time + 1 == extent.exploration, layout.start, cell),
        budget=budget,
        has_arrived=has_arrived,
        nearest=jnp.where(wins, 0, jnp.where(counts, jnp.minimum(state.nearest, remaining), state.nearest)),
        visited=state.visited,
        has_won=state.has_won | wins,
        done=state.done | wins | (counts & (budget <= 0)),
    )
    return after, jnp.where(is_exploring, cell, -1), wins
