"""An episode in a Tolman maze, as pure `reset` and `step` functions: explore, then go straight to the goal."""

from functools import partial
from typing import Annotated, Literal, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int
from pydantic import Field, model_validator

from evorep.core.batching import count, take
from evorep.core.settings import InputError, Settings
from evorep.kernels.dice import Dice
from evorep.maze.task import episode
from evorep.maze.task.episode import Episodes, Extent, Layout, Observation, Outcome, Result, State
from evorep.maze.task.world import NOWHERE, Floorplan, distances, neighbours, only, splits_when_turned, turned

MIX = (0, 0, 1, 2)  # the conditions of every four episodes: half open, and a quarter blocked at each site
Width = Annotated[int, Field(ge=7, le=31, strict=True)]
Length = Annotated[int, Field(ge=8, strict=True)]


class Task(Settings):
    """The size of the world, and what grows with it. A setting left at None scales from the paper's 7x7 world.

    Attributes:
        exploration_steps: 150 at width 7, growing with the area.
        shortest_route, longest_route: the range of the short route's length; 8 and 14, growing with the width.
        sub_steps: updates within a grid for each step; 24, growing with the width.
        coordinates: "given" ties nt-B to the agent's cell, as in the paper. With "own" the network has to move it.
    """

    world: Width = 7
    exploration_steps: Annotated[int, Field(ge=0, le=100_000, strict=True)] | None = None
    shortest_route: Length | None = None
    longest_route: Length | None = None
    sub_steps: Annotated[int, Field(ge=2, le=120, multiple_of=2, strict=True)] | None = None
    coordinates: Literal["given", "own"] = "given"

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

    @property
    def grid_width(self) -> int:
        """Of a world-sized grid. An agent that does not know where it starts needs room for the world on every side."""
        return 2 * self.world - 1 if self.coordinates == "own" else self.world

    @property
    def extent(self) -> Extent:
        return Extent(self.world, self.exploration)

    @partial(jax.jit, static_argnames="self")
    def reset(self, key: Array, maze: Floorplan, condition: Array | int) -> tuple[State, Observation]:
        """Starts an episode. The condition is 0 (open), 1 (short route blocked) or 2 (short and medium blocked)."""
        if maze.open.shape != (self.world, self.world):
            raise InputError(f"the maze has shape {maze.open.shape}, but the task's world is {self.world} wide")
        condition = jnp.asarray(condition, jnp.int32)
        maze = maze._replace(open=maze.open.astype(bool))
        site, approach = (jnp.where(condition > 0, x[condition // 2], NOWHERE) for x in (maze.sites, maze.approaches))
        blocked = maze.open & ~only(self.world, site)
        to_goal, to_approach = (
            x.ravel() for x in jax.vmap(distances, (None, 0))(blocked, jnp.stack([maze.goal, approach]))
        )
        before = jnp.where(approach == NOWHERE, to_goal, to_approach + to_goal[approach])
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
        nearest = before[layout.start]
        budget = jnp.where(has_arrived, nearest, distances(maze.open, maze.goal).ravel()[layout.start])
        no = jnp.bool(False)
        state = State(
            layout, jnp.int32(0), layout.start, budget, has_arrived, nearest, self._as_set(layout.start), no, no
        )
        return state, self.observe(state)

    def _as_set(self, cell: Array) -> Array:
        return episode.bit_in_word(cell, jnp.arange(-(-(self.world**2) // 32), dtype=jnp.int32))

    @partial(jax.jit, static_argnames="self")
    def observe(self, state: State) -> Observation:
        seen = episode.observe(self.extent, state)
        cell = jnp.full_like(seen.cell, NOWHERE) if self.coordinates == "own" else seen.cell
        return seen._replace(walls=jnp.stack(seen.walls), cell=cell)

    @partial(jax.jit, static_argnames="self")
    def step(self, state: State, move: Array | int) -> tuple[State, Observation, Outcome]:
        """Moves north, east, south or west (0 to 3), unless into a wall. After the end, only time moves on."""
        state, explored, wins = episode.advance(self.extent, state, jnp.asarray(move, jnp.int32))
        state = state._replace(visited=state.visited | self._as_set(explored))
        return state, self.observe(state), Outcome(wins.astype(jnp.float32), state.done)

    @partial(jax.jit, static_argnames="self")
    def result(self, state: State) -> Result:
        layout = jax.lax.optimization_barrier(state.layout)  # XLA would round a division by a constant differently
        progress = 1 - state.nearest.astype(jnp.float32) / layout.remaining[layout.start].astype(jnp.float32)
        covered = jnp.bitwise_count(state.visited).sum(dtype=jnp.int32).astype(jnp.float32)
        return Result(state.has_won.astype(jnp.float32), progress, covered / layout.open_cells.astype(jnp.float32))

    @partial(jax.jit, static_argnames="self")
    def begin(self, key: Array, mazes: Floorplan, conditions: Int[Array, "episodes"]) -> Episodes:
        """An episode for each maze of a batch, in its condition."""
        keys = jax.random.split(key, count(mazes))
        return jax.vmap(self.reset)(keys, mazes, conditions)[0]

    @partial(jax.jit, static_argnames=("self", "episodes"))
    def sample(self, key: Array, pool: Floorplan, episodes: int = 64) -> Episodes:
        """Episodes in mazes drawn from a pool: half open, and a quarter blocked at each site."""
        draw_key, noise_key = jax.random.split(key)
        return self.begin(noise_key, *draw(draw_key, pool, episodes))


def draw(key: Array, pool: Floorplan, episodes: int) -> tuple[Floorplan, Array]:
    """Mazes and their conditions. Each is turned or mirrored at random within its split, for more variety."""

    def vary(key: Array, maze: Floorplan) -> Floorplan:
        splits = splits_when_turned(maze.open)
        return turned(maze, Dice(key).among(splits == splits[0]))

    keys = jax.random.split(key, episodes + 1)
    mazes = take(pool, Dice(keys[0]).below(count(pool), (episodes,)))
    return jax.vmap(vary)(keys[1:], mazes), jnp.resize(jnp.array(MIX, jnp.int32), (episodes,))
