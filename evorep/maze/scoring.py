"""Scores populations and other agents in mazes, and traces an episode."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from evorep import loops, xla
from evorep.agent import Agent
from evorep.batching import count, in_blocks, once_each
from evorep.maze import program, tuned
from evorep.maze.batched import as_agent
from evorep.maze.canvas import LANES
from evorep.maze.genome import FIRST_HIDDEN, Genome, checked, is_valid, network_of
from evorep.maze.pruning import prune
from evorep.maze.task import Episodes, Observation, Result, State, Task
from evorep.maze.world import CONDITIONS, Mazes
from evorep.settings import InputError

BATCHED_VALUES = 2**26  # the plain schedule takes as many genomes at once as keep its arrays below this size


class Scores(NamedTuple):
    """How each genome did.

    Attributes:
        success, progress, coverage: means over the episodes.
        by_condition: success when open, with the short route blocked, and with both blocked; NaN if there was none.
        by_episode: the three measures in each episode.
        connections: how many the genome has; `live_connections` can reach an output, and of those
            `plastic_connections` can change.
        valid: whether the genome's genes are all in range.
    """

    success: Float[Array, "*genomes"]
    progress: Float[Array, "*genomes"]
    coverage: Float[Array, "*genomes"]
    by_condition: Float[Array, "*genomes 3"]
    by_episode: Result
    connections: Int[Array, "*genomes"]
    live_connections: Int[Array, "*genomes"]
    plastic_connections: Int[Array, "*genomes"]
    valid: Bool[Array, "*genomes"]


class Trace(NamedTuple):
    """Each step of an episode: the state that it began in, and the hidden grids once they had settled.

    `local` is the efficacy into each cell from its four neighbours. Steps after the end have `done` set.
    """

    cell: Int[Array, "steps"]
    has_arrived: Bool[Array, "steps"]
    done: Bool[Array, "steps"]
    activations: Float[Array, "steps grids world world"]
    local: Float[Array, "steps grids 4 world world"]
    result: Result


def _check_world(task: Task, episodes: Episodes) -> None:
    if episodes.layout.walls.shape[-1] != 2 * task.world**2:
        raise InputError(f"these episodes are not from a world {task.world} wide; pass the task that made them")


def play(task: Task, memory: Any, act: Callable[[Any, Observation, State], tuple[Any, Array]], state: State) -> Result:
    """Plays one episode to its end. `act` may look at the true state, as only a baseline should."""

    def step(carry: tuple[Any, State, Observation]) -> tuple[Any, State, Observation]:
        memory, move = act(carry[0], carry[2], carry[1])
        if jnp.ndim(move):
            raise InputError(f"an agent's step should return one move, not an array of shape {jnp.shape(move)}")
        return memory, *task.step(carry[1], move)[:2]

    return task.result(loops.while_loop(lambda carry: ~carry[1].done, step, (memory, state, task.observe(state)))[1])


def score_agent(key: Array, agent: Agent, episodes: Episodes, task: Task = Task()) -> Result:
    """How any agent does in each episode. It gets an `Observation` at each step and answers with a move."""
    _check_world(task, episodes)

    def one_episode(key: Array, state: State) -> Result:
        return play(task, agent.init(key), lambda memory, seen, _: agent.step(memory, seen), state)

    return jax.vmap(one_episode)(jax.random.split(key, count(episodes)), episodes)


def by_condition(success: Float[Array, "*batch episodes"], episodes: Episodes) -> Float[Array, "*batch 3"]:
    members = (jnp.broadcast_to(episodes.layout.condition == index, success.shape) for index in range(len(CONDITIONS)))
    return jnp.stack([success.mean(-1, where=member) for member in members], -1)


def _totals(results: Result, pruned: Genome, total: Callable) -> tuple[Any, ...]:
    counts = (mask.sum(dtype=jnp.int32) for mask in (pruned.active, pruned.factors != 0))
    return results, Result(*(total(values) / len(values) for values in results)), *counts


@partial(jax.jit, static_argnames=("task", "schedule"))
def score(genomes: Genome, episodes: Episodes, task: Task = Task(), schedule: xla.Schedule = "auto") -> Scores:
    """Scores a population on given episodes."""
    genomes = checked(genomes, 1)
    _check_world(task, episodes)

    def on_the_tuned_schedule(pruned: Genome, blocks: Episodes) -> tuple[Any, ...]:
        results = lax.map(partial(tuned.play_block, task, network_of(pruned), program.compile_genome(pruned)), blocks)
        return _totals(Result(*(values.ravel()[: count(episodes)] for values in results)), pruned, xla.total)

    def on_the_batched_schedule(genome: Genome) -> tuple[Any, ...]:
        return _totals(score_agent(jax.random.key(0), as_agent(genome, task), episodes, task), prune(genome), jnp.sum)

    if xla.is_tuned(schedule):
        totals = once_each(
            on_the_tuned_schedule, prune, genomes, jnp.ones(count(genomes), bool), in_blocks(episodes, LANES)
        )
    else:
        per_genome = count(episodes) * network_of(genomes).slots * (task.world + 2) ** 2
        totals = lax.map(on_the_batched_schedule, genomes, batch_size=max(1, BATCHED_VALUES // per_genome))
    results, means, live, plastic = totals
    conditions = by_condition(results.success, episodes)
    return Scores(*means, conditions, results, genomes.active.sum(-1), live, plastic, jax.vmap(is_valid)(genomes))  # type: ignore[call-arg]


@partial(jax.jit, static_argnames=("task", "episodes", "schedule"))
def evaluate(
    key: Array,
    genomes: Genome,
    pool: Mazes,
    task: Task = Task(),
    episodes: int = 64,
    schedule: xla.Schedule = "auto",
) -> Scores:
    """Scores a population on fresh episodes from a pool of mazes, the same for all: half open, half blocked."""
    return score(genomes, task.sample(key, pool, episodes), task, schedule)


@partial(jax.jit, static_argnames=("task", "steps"))
def trace(genome: Genome, state: State, steps: int, task: Task = Task()) -> Trace:
    """Records the first steps of one episode. `longest(episodes, task)` is enough for all of it."""
    agent = as_agent(checked(genome, 0), task)

    def step(carry: tuple[Any, State], _: None) -> tuple[tuple[Any, State], tuple[Array, ...]]:
        state = carry[1]
        mind, move = agent.step(carry[0], task.observe(state))
        hidden = (x[FIRST_HIDDEN:-2, ..., 1:-1, 1:-1] for x in (mind.activations, mind.local))
        return (mind, task.step(state, move)[0]), (state.cell, state.has_arrived, state.done, *hidden)

    (_, state), record = loops.scan(step, (agent.init(jax.random.key(0)), state), length=steps)
    return Trace(*record, task.result(state))  # type: ignore[call-arg]


def longest(episodes: Episodes, task: Task = Task()) -> int:
    """A bound on the steps of these episodes, with one to show the end: two budgets follow the exploration."""
    return task.exploration + int(episodes.budget.max()) + int(episodes.nearest.max()) + 1
