"""An episode in a Tolman maze, as pure `reset` and `step` functions: explore, then go straight to the goal."""

from functools import partial
from typing import Annotated, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, UInt32
from pydantic import Field, model_validator

from evorep import xla
from evorep.batching import count, looped, take
from evorep.dice import Dice, hashed
from evorep.maze.world import DIRECTIONS, NOWHERE, Mazes, distances, neighbours, only, splits_when_turned, turned
from evorep.settings import InputError, Settings

MIX = (0, 0, 1, 2)  # the conditions of every four episodes: half open, and a quarter blocked at each site
Length = Annotated[int, Field(ge=8, strict=True)]


class Observation(NamedTuple):
    """What the agent senses. `cell` is its position, which a network knows only through its focal areas."""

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


class Task(Settings):
    """The size of the world, and what grows with it. A setting left at None scales from the paper's 7x7 world.

    Attributes:
        exploration_steps: 150 at width 7, growing with the area.
        shortest_route, longest_route: the range of the short route's length; 8 and 14, growing with the width.
        sub_steps: updates within a grid for each step; 24, growing with the width.
    """

    world: Annotated[int, Field(ge=7, le=31, strict=True)] = 7
    exploration_steps: Annotated[int, Field(ge=0, le=100_000, strict=True)] | None = None
    shortest_route: Length | None = None
    longest_route: Length | None = None
    sub_steps: Annotated[int, Field(ge=2, le=120, multiple_of=2, strict=True)] | None = None

    @model_validator(mode="after")
    def _can_hold_a_maze(self) -> Self:
        if self.world % 2 == 0:
            raise ValueError(f"task.world should be odd, so that grids have a centre, not {self.world}")
        shortest, longest = self.route_lengths
        if shortest > longest:
            raise ValueError(f"task.shortest_route ({shortest}) should not exceed task.longest_route ({longest})")
        if shortest > 2 * self.world or longest > 4 * self.world:
            raise ValueError(
                f"routes this long leave no room for detours; task.shortest_route may reach {2 * self.world} "
                f"and task.longest_route {4 * self.world}"
            )
        return self

    @property
    def exploration(self) -> int:
        return round(150 * (self.world / 7) ** 2) if self.exploration_steps is None else self.exploration_steps

    @property
    def route_lengths(self) -> tuple[int, int]:
        return self.shortest_route or round(8 * self.world / 7), self.longest_route or 2 * self.world

    @property
    def settling(self) -> int:
        return self.sub_steps or 2 * round(12 * self.world / 7)

    def reset(self, key: Array, maze: Mazes, condition: Array | int) -> tuple[State, Observation]:
        """Starts an episode. The condition is 0 (open), 1 (short route blocked) or 2 (short and medium blocked)."""
        if maze.open.shape != (self.world, self.world):
            raise InputError(f"the maze has shape {maze.open.shape}, but the task's world is {self.world} wide")
        condition = jnp.asarray(condition, jnp.int32)
        site, approach = (jnp.where(condition > 0, xla.get(x, condition // 2), NOWHERE) for x in maze[3:])
        blocked = maze.open & ~only(self.world, site)
        to_goal, to_approach = (
            x.ravel() for x in jax.vmap(distances, (None, 0))(blocked, jnp.stack([maze.goal, approach]))
        )
        before = jnp.where(approach == NOWHERE, to_goal, to_approach + xla.get(to_goal, jnp.maximum(approach, 0)))
        faces = neighbours(~jnp.stack([maze.open, blocked]), True)
        layout = Layout(
            walls=jnp.ravel(sum(wall.astype(jnp.int32) << direction for direction, wall in enumerate(faces))),
            remaining=jnp.concatenate([before, to_goal]),
            start=jnp.int32(maze.start),
            goal=jnp.int32(maze.goal),
            approach=jnp.int32(approach),
            condition=condition,
            open_cells=maze.open.sum(dtype=jnp.int32),
            seed=Dice(key).bits((2,)),
        )
        has_arrived = layout.start == approach  # only in a drawn maze
        nearest = xla.get(before, layout.start)
        budget = jnp.where(has_arrived, nearest, xla.get(distances(maze.open, maze.goal).ravel(), layout.start))
        no = jnp.bool(False)
        state = State(
            layout, jnp.int32(0), layout.start, budget, has_arrived, nearest, self._as_set(layout.start), no, no
        )
        return state, self.observe(state)

    def _as_set(self, cell: Array) -> Array:
        bit = (cell - 32 * jnp.arange(-(-(self.world**2) // 32))).astype(jnp.uint32)
        return jnp.where(bit < 32, jnp.uint32(1) << bit, 0)

    def _walls(self, state: State) -> Array:
        return xla.get(state.layout.walls, (state.time >= self.exploration) * self.world**2 + state.cell)

    def observe(self, state: State) -> Observation:
        noise = (hashed(state.layout.seed, state.time.astype(jnp.uint32)) >> 8).astype(jnp.int32).astype(jnp.float32)
        return Observation(
            walls=self._walls(state) >> jnp.arange(4, dtype=jnp.int32) & 1 == 1,
            at_start=state.cell == state.layout.start,
            at_goal=state.cell == state.layout.goal,
            is_exploiting=state.time >= self.exploration,
            noise=noise * 2.0**-24,
            cell=state.cell,
        )

    def step(self, state: State, move: Array | int) -> tuple[State, Observation, Outcome]:
        """Moves north, east, south or west (0 to 3), unless into a wall. After the end, only time moves on."""
        layout, is_exploring = state.layout, state.time < self.exploration
        counts = ~is_exploring & ~state.done
        move = jnp.asarray(move, jnp.int32)
        stays = (self._walls(state) >> move & 1 == 1) | state.done | (move < 0) | (move > 3)
        offsets = np.array([dy * self.world + dx for dy, dx in DIRECTIONS], np.int32)
        cell = state.cell + jnp.where(stays, 0, xla.get(jnp.asarray(offsets), move))
        arrives = counts & ~state.has_arrived & (cell == layout.approach)
        has_arrived = state.has_arrived | arrives
        remaining = xla.get(layout.remaining, has_arrived * self.world**2 + cell)
        budget = jnp.where(arrives, remaining, state.budget - counts)
        wins = counts & (cell == layout.goal)
        state = State(
            layout=layout,
            time=state.time + 1,
            cell=jnp.where(state.time + 1 == self.exploration, layout.start, cell),
            budget=budget,
            has_arrived=has_arrived,
            nearest=jnp.where(wins, 0, jnp.where(counts, jnp.minimum(state.nearest, remaining), state.nearest)),
            visited=state.visited | jnp.where(is_exploring, self._as_set(cell), 0),
            has_won=state.has_won | wins,
            done=state.done | wins | (counts & (budget <= 0)),
        )
        return state, self.observe(state), Outcome(wins.astype(jnp.float32), state.done)

    def result(self, state: State) -> Result:
        layout = state.layout
        progress = 1 - state.nearest.astype(jnp.float32) / xla.get(layout.remaining, layout.start).astype(jnp.float32)
        covered = jnp.bitwise_count(state.visited).sum(dtype=jnp.int32).astype(jnp.float32)
        return Result(state.has_won.astype(jnp.float32), progress, covered / layout.open_cells.astype(jnp.float32))

    @partial(jax.jit, static_argnames="self")
    def begin(self, key: Array, mazes: Mazes, conditions: Int[Array, "episodes"]) -> Episodes:
        """An episode for each maze of a batch, in its condition."""
        keys = jax.random.split(key, count(mazes))
        return jax.vmap(looped(lambda *arguments: self.reset(*arguments)[0]))(keys, mazes, conditions)

    @partial(jax.jit, static_argnames=("self", "episodes"))
    def sample(self, key: Array, pool: Mazes, episodes: int = 64) -> Episodes:
        """Episodes in mazes drawn from a pool: half open, and a quarter blocked at each site."""
        draw_key, noise_key = jax.random.split(key)
        return self.begin(noise_key, *draw(draw_key, pool, episodes))


def draw(key: Array, pool: Mazes, episodes: int) -> tuple[Mazes, Array]:
    """Mazes and their conditions. Each is turned or mirrored at random within its split, for more variety."""

    def vary(key: Array, maze: Mazes) -> Mazes:
        splits = splits_when_turned(maze.open)
        return turned(maze, Dice(key).among(splits == splits[0]))

    keys = jax.random.split(key, episodes + 1)
    mazes = take(pool, Dice(keys[0]).below(count(pool), (episodes,)))
    return jax.vmap(looped(vary))(keys[1:], mazes), jnp.resize(jnp.array(MIX, jnp.int32), (episodes,))
