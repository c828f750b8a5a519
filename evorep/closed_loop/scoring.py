"""Scores populations and other agents in a closed loop."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from evorep.closed_loop import minds
from evorep.closed_loop.playing import Episodes, play, sample
from evorep.closed_loop.task import Task, World
from evorep.core import resources
from evorep.core.agent import Agent, as_argument
from evorep.core.batching import LANES, count, from_lanes, in_blocks, ordered_sum, take
from evorep.kernels import Schedule, first_twins
from evorep.plastic.genome import Genome, checked, is_valid
from evorep.plastic.planning import DEAD, PLASTIC

BLOCKS_FOR_A_CORE = 64


class Scores(NamedTuple):
    """How each genome did.

    Attributes:
        reward: the mean over episodes of its sum.
        shares: the task's own means, by name; NaN if no step counted.
        by_episode, by_step: the reward's sum in each episode, and its mean in each step.
        margin, shortfall: as in the social task, averaged over all steps, of which those without a target count as 0.
        connections: how many the genome has; `live_connections` can reach an output, and of those
            `plastic_connections` can change.
        valid: whether the genome's genes are all in range.
    """

    reward: Float[Array, "*genomes"]
    shares: dict[str, Float[Array, "*genomes"]]
    by_episode: Float[Array, "*genomes episodes"]
    by_step: Float[Array, "*genomes steps"]
    margin: Float[Array, "*genomes"]
    shortfall: Float[Array, "*genomes"]
    connections: Int[Array, "*genomes"]
    live_connections: Int[Array, "*genomes"]
    plastic_connections: Int[Array, "*genomes"]
    valid: Bool[Array, "*genomes"]


class AgentScores(NamedTuple):
    reward: Array
    shares: dict[str, Array]
    by_episode: Array
    by_step: Array


def _scored(task: Task, mind: minds.Mind, episodes: Episodes) -> tuple[AgentScores, Array, Array]:
    total = count(episodes)
    totals, rewards = from_lanes(jax.vmap(lambda block: play(task, mind, block)[:2])(in_blocks(episodes)), total)
    means = jax.tree.map(lambda sums: ordered_sum(sums) / total, totals)
    shares = {name: _ratio(*means[name]) for name in task.shares}
    scores = AgentScores(means["reward"], shares, totals["reward"], ordered_sum(rewards.T) / total)
    margin, shortfall = (means.get(name, jnp.float32(0)) / task.steps for name in ("margin", "shortfall"))
    return scores, margin, shortfall


def _ratio(values: Array, steps: Array) -> Array:
    return jnp.where(steps > 0, values / jnp.where(steps > 0, steps, 1), jnp.nan)


def _in_turns(work: Callable[..., Any], population: tuple, episodes: int) -> Any:
    """Each step goes through every genome in play, so a CPU plays only as many at once as its caches hold."""
    size, blocks = count(population), -(-episodes // LANES)
    turns = -(-size // max(1, BLOCKS_FOR_A_CORE * resources.cores() // blocks))
    if turns == 1:
        return work(*population)

    def one_by_one(*population: Any) -> Any:
        found = jax.lax.map(lambda part: work(*part), in_blocks(population, -(-size // turns)))
        return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2)[:size], found)

    return jax.lax.platform_dependent(*population, cpu=one_by_one, default=work)


@partial(jax.jit, static_argnames=("task", "schedule"))
def score(genomes: Genome, episodes: Episodes, task: Task, schedule: Schedule = "auto") -> Scores:
    """Scores a population on given episodes."""
    network = task.network
    genomes, everyone = checked(network, genomes, 1), jnp.arange(count(genomes), dtype=jnp.int32)
    plans = jax.vmap(lambda genome: minds.plan_of(network, genome))(genomes)
    twins = everyone if schedule == "batched" else first_twins(plans.words, plans.fingerprint, everyone >= 0)

    def one(genome: Genome, plan: Array, is_wanted: Array) -> Any:
        return _scored(task, minds.of_network(task, genome, plan, schedule, is_wanted), episodes)

    played, *judged = take(_in_turns(jax.vmap(one), (genomes, plans.words, twins == everyone), count(episodes)), twins)
    fates = ((plans.fate != DEAD), (plans.fate == PLASTIC))
    counts = (flags.sum(1, dtype=jnp.int32) for flags in (genomes.active, *fates))
    return Scores._make([*played, *judged, *counts, is_valid(genomes, network)])


@partial(jax.jit, static_argnames=("task", "episodes", "schedule"))
def evaluate(
    key: Array, genomes: Genome, task: Task, world: World | None = None, episodes: int = 16, schedule: Schedule = "auto"
) -> Scores:
    """Scores a population on fresh episodes, the same for all."""
    return score(genomes, sample(key, task, episodes, world), task, schedule)


def score_agent(agent: Agent, episodes: Episodes, task: Task) -> AgentScores:
    """Scores any agent. It gets `Senses` at each step and answers with an action."""
    return _score_agent(as_argument(agent), episodes, task)


@partial(jax.jit, static_argnames="task")
def _score_agent(agent: Agent, episodes: Episodes, task: Task) -> AgentScores:
    return _scored(task, minds.of_agent(agent), episodes)[0]
