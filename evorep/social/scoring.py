"""Scores populations as predictors (A1) and tabulates them as partners (A0), on either schedule."""

import functools
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from evorep import loops, xla
from evorep.agent import Agent
from evorep.batching import choose, count, in_blocks, once_each
from evorep.settings import InputError
from evorep.social import batched, equations, program, tuned
from evorep.social.genome import ROLE_ACTOR, Genome, Network, checked, is_valid
from evorep.social.inputs import actor_inputs
from evorep.social.pruning import is_plastic, prune
from evorep.social.task import Episodes, Observation, Table, Task

MARGIN_LIMIT = 0.5
SHORTFALL_LIMIT = 3.0
FAR_BELOW = 1e6  # masks an output by arithmetic, since a choice would compile to branches
BATCHED_VALUES = 2**27  # the plain schedule takes as many genomes at once as keep its arrays below this size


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


def _tally(outputs: Array, action: Array, predictable: Array) -> tuple[Array, ...]:
    """Hits, hits on predictable steps, margins and shortfalls, from (actions, ...) outputs."""
    hit = equations.decide(outputs) == action
    is_right = [(action == index).astype(jnp.float32) for index in range(len(outputs))]
    right = sum(output * flag for output, flag in zip(outputs, is_right, strict=True))
    others = [output - FAR_BELOW * flag for output, flag in zip(outputs, is_right, strict=True)]
    rival = functools.reduce(lambda a, b: jnp.where(a > b, a, b), others)
    margin = xla.clip(right - rival, -MARGIN_LIMIT, MARGIN_LIMIT)
    shortfall = sum(xla.clip(1 + other - right, 0, SHORTFALL_LIMIT) ** 2 for other in others)
    hits, is_sure = hit.astype(jnp.float32), predictable.astype(jnp.float32)
    return hits, hits * is_sure, margin, shortfall * is_sure


def _totals(judged: Sequence[Array], pruned: Genome, episodes: Episodes, total: Callable) -> tuple[Array, ...]:
    """One genome's figures, from `_tally` as (episodes, rounds) sums."""
    counts = (mask.sum(dtype=jnp.int32) for mask in (pruned.active, is_plastic(pruned)))
    return *(total(x[:, episodes.first_scored_round :].ravel()) for x in judged), judged[0], *counts


def _tuned_totals(network: Network, genomes: Genome, episodes: Episodes, wanted: Array) -> tuple[Array, ...]:
    def one_genome(pruned: Genome, script: tuple[Array, Array, Array]) -> tuple[Array, ...]:
        compiled = program.compile_genome(network, pruned)

        def one_block(block: tuple[Array, Array, Array]) -> list[Array]:
            def judge(outputs: Array, time: Array) -> tuple[Array, ...]:
                return _tally(outputs, *xla.get(block[1:], time))

            weights = pruned.weight[:, None]
            judged, _ = tuned.live_block(network, compiled, weights, block[0], episodes.learning_rounds, judge)
            return [xla.total(steps.swapaxes(0, 1)).T for steps in judged]

        judged = [blocks.reshape(-1, blocks.shape[2])[: count(episodes)] for blocks in lax.map(one_block, script)]
        return _totals(judged, pruned, episodes, xla.total)

    blocks = in_blocks(episodes, tuned.LANES)
    truth = (x.reshape(len(x), tuned.LANES, -1).transpose(0, 2, 1) for x in (blocks.action, blocks.predictable))
    script = (tuned.pack_episodes(network, blocks), *truth)
    return once_each(one_genome, partial(prune, network=network), genomes, wanted, script)


def _batched_totals(network: Network, genomes: Genome, episodes: Episodes, wanted: Array) -> tuple[Array, ...]:
    def one_genome(genome: Genome) -> tuple[Array, ...]:
        outputs = batched.outputs(network, batched.trace(genome, episodes, network))
        judged = _tally(outputs, episodes.action.transpose(1, 2, 0), episodes.predictable.transpose(1, 2, 0))
        return _totals([steps.sum(1).T for steps in judged], prune(genome, network), episodes, jnp.sum)

    per_genome = 2 * count(episodes) * network.connections + episodes.action.size * 2 * network.neurons
    totals = lax.map(one_genome, genomes, batch_size=max(1, BATCHED_VALUES // per_genome))
    return choose(wanted, totals, jax.tree.map(jnp.zeros_like, totals))


def check_partner(network: Network, partner: Table) -> None:
    if jnp.shape(partner) != (expected := (network.mental_states, network.environments)):
        raise InputError(f"partner has shape {jnp.shape(partner)}; the network needs {expected}")


@partial(jax.jit, static_argnames=("network", "schedule"))
def score(
    genomes: Genome,
    episodes: Episodes,
    network: Network = Network(),
    wanted: Bool[Array, "genomes"] | None = None,
    schedule: xla.Schedule = "auto",
) -> Scores:
    """Scores a population on given episodes. Genomes that are not `wanted` are skipped and score 0."""
    genomes = checked(network, genomes, 1)
    if episodes.action.shape[-1] != network.environments:
        raise InputError(
            f"the episodes have {episodes.action.shape[-1]} environments, the network {network.environments}"
        )
    wanted = jnp.ones(count(genomes), bool) if wanted is None else wanted
    totals = _tuned_totals if xla.is_tuned(schedule) else _batched_totals
    hits, sure_hits, margins, shortfalls, by_round, live, plastic = totals(network, genomes, episodes, wanted)
    scored = episodes.predictable[:, episodes.first_scored_round :]
    return Scores(
        accuracy=hits / scored.size,
        performance=sure_hits / jnp.maximum(scored.sum(dtype=jnp.float32), 1),
        margin=margins / scored.size,
        by_round=by_round / network.environments,
        connections=genomes.active.sum(-1),
        live_connections=live,
        plastic_connections=plastic,
        valid=is_valid(genomes, network),
        shortfall=shortfalls / scored.size,
    )


@partial(jax.jit, static_argnames=("network", "task", "lifetimes", "schedule"))
def evaluate(
    key: Array,
    genomes: Genome,
    partner: Table,
    network: Network = Network(),
    task: Task = Task(),
    lifetimes: int = 1,
    schedule: xla.Schedule = "auto",
) -> Scores:
    """Scores a population on fresh episodes, the same for all.

    >>> scores = evaluate(key, genomes, paper_partner(4), task=Task(order=1))  # doctest: +SKIP
    """
    check_partner(network, partner)
    return score(genomes, task.sample(key, partner, lifetimes), network, schedule=schedule)


@partial(jax.jit, static_argnames=("network", "schedule"))
def behaviour(
    genomes: Genome, network: Network = Network(), schedule: xla.Schedule = "auto"
) -> Int[Array, "genomes states envs"]:
    """Each genome's base behaviour: its action as A0 in every mental state and environment."""
    genomes = checked(network, genomes, 1)
    inputs = jnp.asarray(actor_inputs(network))
    if xla.is_tuned(schedule):
        as_actor, everyone = partial(prune, network=network, role=ROLE_ACTOR), jnp.ones(count(genomes), bool)
        actions = once_each(partial(tuned.respond, network), as_actor, genomes, everyone, tuned.pack_cells(inputs))
    else:
        activations = jax.vmap(lambda one: batched.propagate(network, one, one.weight[:, None], inputs[:, None]))(
            genomes
        )
        actions = jax.vmap(equations.decide)(activations[:, network.first_output :, 0])
    return actions[:, : inputs.shape[1]].reshape(-1, network.mental_states, network.environments)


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

    def one_episode(key: Array, seen: Observation) -> Array:
        return loops.scan(agent.step, agent.init(key), seen)[1]

    predictions = jax.vmap(one_episode)(jax.random.split(key, count(episodes)), observations(episodes))
    if predictions.ndim != 2:
        raise InputError(f"an agent's step should return one action, not an array of shape {predictions.shape[2:]}")
    hit = (predictions.reshape(episodes.action.shape) == episodes.action)[:, episodes.first_scored_round :]
    sure = episodes.predictable[:, episodes.first_scored_round :]
    return AgentScores(hit.mean(dtype=jnp.float32), (hit & sure).sum() / jnp.maximum(sure.sum(dtype=jnp.float32), 1))
