"""Scores populations and other agents in mazes, and traces an episode."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from evorep.core import loops
from evorep.core.agent import Agent, as_argument
from evorep.core.batching import count, from_lanes, in_lanes, ordered_sum, repeat, take
from evorep.core.settings import InputError
from evorep.kernels import Schedule, first_twins, uses_kernel
from evorep.maze.network import kernel, planning
from evorep.maze.network.batched import as_agent
from evorep.maze.network.genome import FIRST_HIDDEN, Genome, checked, is_valid, network_of
from evorep.maze.task.episode import Episodes, Observation, Result, State
from evorep.maze.task.rules import Task
from evorep.maze.task.world import CONDITIONS, Floorplan

BATCHED_VALUES = 2**26  # the plain schedule takes as many genomes at once as keep its arrays below this size


class Scores(NamedTuple):
    """How each genome did.

    Attributes:
        success, progress, coverage: means over the episodes.
        condition: that of each episode.
        by_episode: the three measures in each episode.
        connections: how many the genome has; `live_connections` can reach an output, and of those
            `plastic_connections` can change.
        valid: whether the genome's genes are all in range.
    """

    success: Float[Array, "*genomes"]
    progress: Float[Array, "*genomes"]
    coverage: Float[Array, "*genomes"]
    condition: Int[Array, "*genomes episodes"]
    by_episode: Result
    connections: Int[Array, "*genomes"]
    live_connections: Int[Array, "*genomes"]
    plastic_connections: Int[Array, "*genomes"]
    valid: Bool[Array, "*genomes"]

    @property
    def by_condition(self) -> Float[Array, "*genomes 3"]:
        """Success when open, with the short route blocked, and with both blocked; NaN if there was no such episode."""
        return by_condition(self.by_episode.success, self.condition)


class Trace(NamedTuple):
    """Each step of an episode: the state that it began in, and the hidden grids once they had settled.

    `local` is the efficacy into each cell from its four neighbours. Steps after the end have `done` set. Where the
    network keeps its own coordinates, the grids are cut to the part that lies over the maze if it keeps them right.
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
    return _score_agent(key, as_argument(agent), episodes, task)


@partial(jax.jit, static_argnames="task")
def _score_agent(key: Array, agent: Agent, episodes: Episodes, task: Task) -> Result:
    def one_episode(key: Array, state: State) -> Result:
        return play(task, agent.init(key), lambda memory, seen, _: agent.step(memory, seen), state)

    return jax.vmap(one_episode)(jax.random.split(key, count(episodes)), episodes)


def by_condition(success: Float[Array, "*batch episodes"], condition: Array) -> Float[Array, "*batch 3"]:
    members = (jnp.broadcast_to(condition == index, success.shape) for index in range(len(CONDITIONS)))
    return jnp.stack([success.mean(-1, where=member) for member in members], -1)


@partial(jax.jit, static_argnames=("task", "schedule"))
def score(genomes: Genome, episodes: Episodes, task: Task = Task(), schedule: Schedule = "auto") -> Scores:
    """Scores a population on given episodes."""
    genomes = checked(genomes, 1)
    _check_world(task, episodes)
    network, plans = network_of(genomes), jax.vmap(lambda genome: planning.make_plan(genome, task.grid_width))(genomes)

    def on_the_kernel(plan: Array, is_wanted: Array) -> kernel.Ending:
        narrow = jax.tree.map(lambda x: x.astype(jnp.int32) if x.dtype.kind == "i" else x, episodes)
        blocks = jax.vmap(partial(kernel.play, task, network, plan, is_wanted))(in_lanes(narrow))
        return from_lanes(blocks, count(episodes))

    def on_the_batched_schedule(genome: Genome) -> Result:
        return score_agent(jax.random.key(0), as_agent(genome, task), episodes, task)

    # A subclass's own rules are not in the kernel.
    if uses_kernel(schedule) and (type(task).step, type(task).observe) == (Task.step, Task.observe):
        twins = first_twins(plans.words, plans.fingerprint, jnp.ones(count(genomes), bool))
        endings = take(jax.vmap(on_the_kernel)(plans.words, twins == jnp.arange(len(twins))), twins)
        results = jax.vmap(lambda ending: jax.vmap(task.result)(episodes._replace(**ending._asdict())))(endings)
    else:
        per_genome = count(episodes) * network.slots * (task.grid_width + 2) ** 2
        results = jax.lax.map(on_the_batched_schedule, genomes, batch_size=max(1, BATCHED_VALUES // per_genome))
    return Scores(
        **{name: ordered_sum(values) / count(episodes) for name, values in results._asdict().items()},
        condition=repeat(episodes.layout.condition, count(genomes)),
        by_episode=results,
        connections=genomes.active.sum(-1),
        live_connections=plans.pruned.active.sum(1, dtype=jnp.int32),
        plastic_connections=(plans.pruned.active & (plans.pruned.factors != 0)).sum(1, dtype=jnp.int32),
        valid=jax.vmap(is_valid)(genomes),
    )


@partial(jax.jit, static_argnames=("task", "episodes", "schedule"))
def evaluate(
    key: Array, genomes: Genome, pool: Floorplan, task: Task = Task(), episodes: int = 64, schedule: Schedule = "auto"
) -> Scores:
    """Scores a population on fresh episodes from a pool of mazes, the same for all: half open, half blocked.

    >>> pool, champion = maze.generate(jax.random.key(0), 32, split="test"), maze.load("best-maze").genome
    >>> print(maze.evaluate(jax.random.key(1), evorep.repeat(champion, 1), pool).by_condition)
    [[1. 1. 1.]]
    """
    return score(genomes, task.sample(key, pool, episodes), task, schedule)


@partial(jax.jit, static_argnames=("task", "steps", "fan_in"))
def trace(genome: Genome, state: State, steps: int, task: Task = Task(), fan_in: int | None = None) -> Trace:
    """Records the first steps of one episode. `longest(episodes, task)` is enough for all of it."""
    agent, corner = as_agent(genome, task, fan_in), [jnp.int32(1)] * 2
    if task.coordinates == "own":
        corner = [task.world - place for place in divmod(state.layout.start, task.world)]

    def over_the_maze(canvases: Array) -> Array:
        rows = jax.lax.dynamic_slice_in_dim(canvases[FIRST_HIDDEN:-2], corner[0], task.world, -2)
        return jax.lax.dynamic_slice_in_dim(rows, corner[1], task.world, -1)

    def step(carry: tuple[Any, State], _: None) -> tuple[tuple[Any, State], tuple[Array, ...]]:
        state = carry[1]
        mind, move = agent.step(carry[0], task.observe(state))
        hidden = map(over_the_maze, (mind.activations, mind.local))
        return (mind, task.step(state, move)[0]), (state.cell, state.has_arrived, state.done, *hidden)

    (_, state), record = loops.scan(step, (agent.init(jax.random.key(0)), state), length=steps)
    return Trace(*record, task.result(state))  # type: ignore[call-arg]


def longest(episodes: Episodes, task: Task = Task()) -> int:
    """A bound on the steps of these episodes, with one to show the end: two budgets follow the exploration."""
    return task.exploration + int(episodes.budget.max()) + int(episodes.nearest.max()) + 1
