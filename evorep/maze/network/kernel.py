"""The fast schedule: one planned genome in 16 mazes at once.

Most networks of a young population soon stand still or pace to and fro. Once their whole state repeats, the rest of
the exploration can only repeat it too, and is skipped.
"""

from typing import Any, NamedTuple

import numpy as np
from jax import Array

from evorep.core.batching import LANES
from evorep.kernels import Fixed, Lanes, launch, space
from evorep.kernels.language import anywhere, as_float, as_int, clip, fill, first_highest, read, where
from evorep.maze.network import equations, grids, planning
from evorep.maze.network.genome import Network
from evorep.maze.network.grids import Memory
from evorep.maze.network.planning import EXPLOIT, EXPLORE, FIRST_SINGLE, HEADER, WALL, Grid, Header
from evorep.maze.task import episode
from evorep.maze.task.episode import Episodes, Extent, Observation, State
from evorep.maze.task.rules import Task

STRETCH = 4  # steps between looks for a repeat; it finds cycles of 1, 2 and 4
PLANES_IN_A_SNAPSHOT = 24  # a larger state is not watched for repeats
EDGE_CENTRES = (1, 6, 9, 4)  # north, east, south and west in a 3x3 plane


class Ending(NamedTuple):
    """The fields of the last `State` that a result depends on."""

    has_won: Array
    nearest: Array
    visited: Array


def _read_out(memory: Memory, is_exploiting: Any) -> Any:
    for way in range(4):
        edge = EDGE_CENTRES[way]
        memory.drive[way] = where(is_exploiting, memory.rows[EXPLOIT + edge], memory.rows[EXPLORE + edge])
    return memory.drive


def _think(
    plan: Any, width: int, sub_steps: int, seen: Observation, cell: Any, reads_both: bool, memory: Memory
) -> None:
    """One step of the network, with its focal areas around this cell of a grid."""
    rows, (walls, singles) = memory.rows, equations.sense(seen)
    for way in range(4):
        rows[WALL + EDGE_CENTRES[way]] = walls[way]
    for index in range(len(singles)):
        rows[FIRST_SINGLE + index] = singles[index]
    row = as_int((as_float(cell) + 0.5) / width)
    focus = grids.Focus(width, row, cell - row * width, cell + row)
    at, explores, exploits = (
        HEADER,
        reads_both | anywhere(~seen.is_exploiting),
        reads_both | anywhere(seen.is_exploiting),
    )
    while at < plan[0]:
        grid = read(Grid, plan, at)
        # An output that nobody reads can rest, unless it learns for later.
        if (explores or grid.activation != EXPLORE) and (exploits or grid.learns or grid.activation != EXPLOIT):
            grids.visit(plan, at, memory, focus, sub_steps)
        at = grid.end


def _repeats(memory: Memory, end: int, is_taken: bool) -> bool:
    """Whether the state is as in the snapshot, which it then becomes."""
    row = EXPLORE
    while is_taken and row < end and not anywhere(memory.rows[row] != memory.snapshot[row]):
        row += 1
    for stale in range(row, end):
        memory.snapshot[stale] = memory.rows[stale]
    return row == end


def _focus(width: int, bearing: equations.Bearing) -> Any:
    return width * width // 2 + bearing.row * width + bearing.column


def _later(state: State, steps: Any) -> State:
    rest = (state.cell, state.budget, state.has_arrived, state.nearest, state.visited, state.has_won, state.done)
    return State(state.layout, state.time + steps, *rest)


def _play(
    plan: Any, is_wanted: bool, world: int, width: int, exploration: int, sub_steps: int, state: State, ending: Any,
    memory: Memory,
) -> None:  # fmt: skip
    header, at, extent = read(Header, plan, 0), HEADER, Extent(world, exploration)
    for word in range(len(ending.visited)):
        ending.visited[word] = state.visited[word]
    if is_wanted:
        fill(memory.rows, 0, header.rows, 0)
        fill(memory.ones, 0, len(memory.ones), 1)
        while at < header.length:
            grids.be_born(plan, at, memory.rows)
            at = read(Grid, plan, at).end
    reckons, bearing = width != world, equations.Bearing(0 * state.cell, 0 * state.cell, state.done & ~state.done)
    steps, cells, foci, is_taken = 0, state.cell, state.cell, False
    can_repeat = not header.reads_noise and header.rows <= len(memory.snapshot)
    while is_wanted and anywhere(~state.done):
        seen = episode.observe(extent, state)
        bearing = equations.in_phase(bearing, seen.is_exploiting)
        focus = _focus(width, bearing) if reckons else clip(seen.cell, 0, world * world - 1)
        _think(plan, width, sub_steps, seen, focus, reckons, memory)
        if reckons:
            bearing = equations.shifted(bearing, width // 2, _read_out(memory, ~seen.is_exploiting))
        state, explored, _ = episode.advance(extent, state, first_highest(_read_out(memory, seen.is_exploiting), 4))
        for word in range(len(ending.visited)):
            ending.visited[word] |= episode.bit_in_word(explored, word)
        steps += 1
        if can_repeat and steps % STRETCH == 0:
            spare = (extent.exploration - 1 - state.time) & -STRETCH  # the last step moves the agent to the start
            is_back = not anywhere((state.cell != cells) | (_focus(width, bearing) != foci) | (spare <= 0))
            if is_back and _repeats(memory, header.rows, is_taken):
                state = _later(state, spare)
            cells, foci, is_taken = state.cell, _focus(width, bearing), is_back
    ending.has_won[0], ending.nearest[0] = state.has_won, state.nearest


def play(task: Task, network: Network, plan: Array, is_wanted: Array, block: Episodes) -> Ending:
    """Plays a block of episodes to their end, with lanes as the last axis."""
    ending = Ending(*(space(x.dtype, *x.shape) for x in (block.has_won, block.nearest, block.visited)))  # type: ignore[arg-type]
    plane = planning.plane_rows(task.grid_width)
    sizes = (planning.most_rows(network, task.grid_width), plane, plane, 5 * plane, PLANES_IN_A_SNAPSHOT * plane)
    memory = Memory(*(space(np.float32, size, LANES) for size in sizes))
    inputs = (plan, is_wanted, Fixed(task.world), Fixed(task.grid_width), task.exploration, task.settling, Lanes(block))
    return launch(_play, inputs, (Lanes(ending),), (Lanes(memory),))[0]
