"""Scores populations as predictors (A1) and tabulates them as partners (A0), on either schedule."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from evorep.core import loops
from evorep.core.agent import Agent, as_argument
from evorep.core.batching import count, ordered_sum
from evorep.core.settings import InputError
from evorep.kernels import Schedule
from evorep.plastic import living
from evorep.plastic.genome import Genome, checked
from evorep.plastic.planning import DEAD, PLASTIC
from evorep.plastic.script import Script
from evorep.social.network import Network, actor_patterns, is_valid, predictor_patterns, situation
from evorep.social.task.rules import Episodes, Observation, Partner, Task


class Scores(NamedTuple):
    """How each genome did.

    Attributes:
        accuracy: the share of scored steps predicted right.
        performance: the same over the steps that an ideal observer can be sure of.
        margin: the right output's lead over the best other one, clipped to +-0.5 and averaged. It is differentiable.
        by_round: accuracy in each round of each episode, scored or not.
        connections: how many the genome has; `live_connections` can reach an output, and of those
            `plastic_connections` can change.
        valid: whether the genome's genes are all in range.
        shortfall: by how much the right output fails to lead each other one by 1, clipped at 3, squared, summed over
            the others, and averaged over the scored steps, of which the unpredictable ones count as 0.
    """

    accuracy: Float[Array, "*genomes"]
    performance: Float[Array, "*genomes"]
    margin: Float[Array, "*genomes"]
    by_round: Float[Array, "*genomes episodes rounds"]
    connections: Int[Array, "*genomes"]
    live_connections: Int[Array, "*genomes"]
    plastic_connections: Int[Array, "*genomes"]
    valid: Bool[Array, "*genomes"]
    shortfall: Float[Array, "*genomes"]


class AgentScores(NamedTuple):
    accuracy: Array
    performance: Array


def as_script(network: Network, episodes: Episodes) -> Script:
    if episodes.action.shape[-1] != network.environments:
        raise InputError(
            f"the episodes have {episodes.action.shape[-1]} environments, the network {network.environments}"
        )
    steps = (situation(network, episodes.environment, episodes.action), episodes.action, episodes.predictable)
    return Script(predictor_patterns(network), *steps, episodes.learning_rounds, episodes.first_scored_round)


def check_partner(network: Network, partner: Partner) -> None:
    if jnp.shape(partner) != (expected := (network.mental_states, network.environments)):
        raise InputError(f"partner has shape {jnp.shape(partner)}; the network needs {expected}")


@partial(jax.jit, static_argnames=("network", "schedule"))
def score(
    genomes: Genome,
    episodes: Episodes,
    network: Network = Network(),
    wanted: Bool[Array, "genomes"] | None = None,
    schedule: Schedule = "auto",
) -> Scores:
    """Scores a population on given episodes. Genomes that are not `wanted` are skipped and score 0."""
    genomes = checked(network, genomes, 1)
    wanted = jnp.ones(count(genomes), bool) if wanted is None else jnp.asarray(wanted, bool)
    if wanted.shape != (count(genomes),):
        raise InputError(f"wanted has shape {wanted.shape}; the population needs {(count(genomes),)}")
    tallies, fates = living.tally(network, genomes, as_script(network, episodes), wanted, schedule)
    scored = episodes.predictable[:, episodes.first_scored_round :]
    return Scores(
        accuracy=tallies.hits[..., episodes.first_scored_round :].sum((1, 2)) / scored.size,
        performance=tallies.sure_hits.sum(1) / jnp.maximum(scored.sum(dtype=jnp.float32), 1),
        margin=ordered_sum(tallies.margin) / scored.size,
        by_round=tallies.hits / network.environments,
        connections=genomes.active.sum(-1),
        live_connections=(fates != DEAD).sum(1, dtype=jnp.int32),
        plastic_connections=(fates == PLASTIC).sum(1, dtype=jnp.int32),
        valid=is_valid(genomes, network),
        shortfall=ordered_sum(tallies.shortfall) / scored.size,
    )


@partial(jax.jit, static_argnames=("network", "task", "lifetimes", "schedule"))
def evaluate(
    key: Array,
    genomes: Genome,
    partner: Partner,
    network: Network = Network(),
    task: Task = Task(),
    lifetimes: int = 1,
    schedule: Schedule = "auto",
) -> Scores:
    """Scores a population on fresh episodes, the same for all.

    >>> network, genome, partner = social.load("best-first-order")
    >>> population = evorep.repeat(genome, 2)
    >>> print(social.evaluate(jax.random.key(0), population, partner, network, social.Task(order=1)).performance)
    [1. 1.]
    """
    check_partner(network, partner)
    return score(genomes, task.sample(key, partner, lifetimes), network, schedule=schedule)


@partial(jax.jit, static_argnames=("network", "schedule"))
def behaviour(
    genomes: Genome, network: Network = Network(), schedule: Schedule = "auto"
) -> Int[Array, "genomes states envs"]:
    """Each genome's base behaviour: its action as A0 in every mental state and environment."""
    genomes = checked(network, genomes, 1)
    actions = jax.vmap(lambda genome: living.answer(network, genome, actor_patterns(network), schedule))(genomes)
    return actions.reshape(-1, network.mental_states, network.environments)


def observations(episodes: Episodes) -> Observation:
    """What an agent is shown at each step of recorded episodes, as (episodes, steps) arrays."""
    total, _, per_round = episodes.action.shape
    environment = episodes.environment.reshape(total, -1)
    time = jnp.broadcast_to(jnp.arange(environment.shape[1]), environment.shape)
    shown = jnp.where(time < episodes.learning_rounds * per_round, episodes.action.reshape(total, -1), -1)
    last = (jnp.pad(now[:, :-1], ((0, 0), (1, 0)), constant_values=-1) for now in (environment, shown))
    return Observation(environment, *last, time % per_round == 0)  # type: ignore[call-arg]


def score_agent(key: Array, agent: Agent, episodes: Episodes) -> AgentScores:
    """Scores any predictor. It gets an `Observation` at each step and answers with an action."""
    return _score_agent(key, as_argument(agent), episodes)


@jax.jit
def _score_agent(key: Array, agent: Agent, episodes: Episodes) -> AgentScores:
    def one_episode(key: Array, seen: Observation) -> Array:
        return loops.scan(agent.step, agent.init(key), seen)[1]

    predictions = jax.vmap(one_episode)(jax.random.split(key, count(episodes)), observations(episodes))
    if predictions.ndim != 2:
        raise InputError(f"an agent's step should return one action, not an array of shape {predictions.shape[2:]}")
    hit = (predictions.reshape(episodes.action.shape) == episodes.action)[:, episodes.first_scored_round :]
    sure = episodes.predictable[:, episodes.first_scored_round :]
    return AgentScores(
        hit.mean(dtype=jnp.float32), (hit & sure).sum(dtype=jnp.float32) / jnp.maximum(sure.sum(dtype=jnp.float32), 1)
    )
