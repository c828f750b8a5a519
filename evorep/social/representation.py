"""Representationality: correspondence sets and their transplantation (the paper's section 3), with controls."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from evorep import xla
from evorep.batching import count
from evorep.social import batched, tuned
from evorep.social.genome import Genome, Network, checked
from evorep.social.pruning import is_plastic
from evorep.social.scoring import check_partner
from evorep.social.task import Episodes, Table, Task

LIFETIMES = 32
SMALLEST_GAP = 1e-6
REPRESENTED = 0.5  # the functional importance from which a bit counts as represented


class Representation(NamedTuple):
    """One measurement, which is noisy: a final figure is the median of nine.

    Attributes:
        representationality: the mean of `functional_importance`.
        functional_importance: for each bit, how often transplanting its set flips what the host believes of it.
        sets: the connections whose mean weight alone tells the bit.
        mean_weights: the weights after a round, averaged for each of the partner's mental states.
    """

    representationality: Float[Array, "*genomes"]
    functional_importance: Float[Array, "*genomes bits"]
    sets: Bool[Array, "*genomes bits connections"]
    mean_weights: Float[Array, "*genomes mental_states connections"]


class Controls(NamedTuple):
    """What functional importance should be held against, for each bit.

    Attributes:
        random_set_importance: the importance of a random set of as many plastic connections.
        untouched_importance: that of the host with nothing transplanted. It is high in a network whose predictions
            hardly depend on the bit, however readable its weights are.
        readout: how often the set's weights give the bit away in single held-out episodes; 0.5 is chance.
    """

    random_set_importance: Float[Array, "bits"]
    untouched_importance: Float[Array, "bits"]
    readout: Float[Array, "bits"]


def _bits(network: Network) -> Bool[np.ndarray, "bits mental_states"]:
    return np.arange(network.mental_states) >> np.arange(network.mental_bits)[:, None] & 1 == 1


def _mean_weights(network: Network, episodes: Episodes, snapshots: Array) -> Array:
    """Sums in fixed point: exact in any order, so rounding cannot open a gap, and it needs no float64."""
    states = episodes.mental_state[:, : episodes.learning_rounds].ravel()
    scaled = snapshots[:, : episodes.learning_rounds].reshape(len(states), -1) * 2.0**14
    coarse = jnp.round(scaled)
    parts = (coarse, jnp.round((scaled - coarse) * 2.0**14), jnp.ones((len(states), 1)))
    high, low, visits = (jax.ops.segment_sum(x.astype(jnp.int32), states, network.mental_states) for x in parts)
    return (high // visits + (high % visits + low * 2.0**-14) / visits).astype(jnp.float32) * 2.0**-14


def correspondence_sets(network: Network, mean_weights: Array) -> Bool[Array, "bits connections"]:
    def gap(above: np.ndarray) -> Array:
        return mean_weights[above].min(0) - mean_weights[~above].max(0)

    return jnp.stack([jnp.maximum(gap(is_set), gap(~is_set)) > SMALLEST_GAP for is_set in _bits(network)])


def _importance(live: partial, partner: Table, states: Array, weights: Array, sets: Array) -> Array:
    """Transplants each of (variants, bits, connections) sets between the final `weights` of episodes in `states`.

    The first variant is the true one. A bit for which that is empty scores 0 in all of them.
    """
    total, bits = len(states), sets.shape[1]
    order = jnp.argsort(states)
    first = jnp.searchsorted(states[order], jnp.arange(len(partner) + 1))
    ending_in = jnp.diff(first)
    donors, donor_states = weights[order], states[order]
    host_states = donor_states[None] ^ (1 << jnp.arange(bits))[:, None]
    rank = (jnp.arange(total) - first[donor_states])[None]
    hosts = donors[jnp.minimum(first[host_states] + rank % jnp.maximum(ending_in[host_states], 1), total - 1)]

    environment = jnp.broadcast_to(jnp.arange(partner.shape[1]), (total, 1, partner.shape[1]))
    test = Episodes(environment, partner[donor_states][:, None], donor_states[:, None], environment < 0, 0, 0)
    hybrids = jnp.where(sets[:, :, None], donors[None, None], hosts[None]).reshape(-1, *donors.shape)
    right = jax.lax.map(lambda start: live(test, start)[0] == test.action, jnp.concatenate([donors[None], hybrids]))
    cases = (
        right[:1, :, 0]
        & (partner[host_states] != partner[donor_states][None])
        & (ending_in[host_states] > 0)[..., None]
    )
    hits = (right[1:, :, 0].reshape(-1, *cases.shape) & cases[None]).sum((2, 3))
    return jnp.where(sets[:1].any(2), hits / jnp.maximum(cases.sum((1, 2), dtype=jnp.float32), 1)[None], 0)


def _readout(network: Network, states: Array, weights: Array, sets: Array, held_out: tuple[Array, Array]) -> Array:
    """The accuracy, on held-out episodes, of a ridge regression from each bit's set to the bit."""

    def one_bit(members: Array, is_set: Array) -> Array:
        centre, scale = weights.mean(0, keepdims=True), weights.std(0, keepdims=True) + 1e-9
        train, test = (jnp.where(members[None], (x - centre) / scale, 0) for x in (weights, held_out[1]))
        target = is_set[states] - is_set[states].mean(dtype=jnp.float32)
        slope = jnp.linalg.solve(train.T @ train + jnp.eye(len(members)), train.T @ target)
        guess = test @ slope + is_set[states].mean() > 0.5
        return jnp.where(members.any(), (guess == (is_set[held_out[0]] > 0)).mean(), 0.5)

    return jax.lax.map(lambda pair: one_bit(*pair), (sets, _bits(network).astype(np.float32)))


def _measure(
    key: Array, genome: Genome, partner: Table, network: Network, task: Task, schedule: xla.Schedule, controlled: bool
) -> tuple[Representation, Controls | None]:
    genome, partner = checked(network, genome, 0), jnp.asarray(partner)
    check_partner(network, partner)
    live = partial(tuned.live if xla.is_tuned(schedule) else batched.live, network, genome)
    episodes = task.sample(key, partner, LIFETIMES * (2 if controlled else 1))
    snapshots = live(episodes, None)[1]
    used = LIFETIMES * network.mental_states
    mean_weights = _mean_weights(network, jax.tree.map(lambda x: x[:used], episodes), snapshots[:used])
    sets = correspondence_sets(network, mean_weights)
    states, weights = episodes.mental_state[:, -1], snapshots[:, -1]
    variants = [sets]
    if controlled:
        tickets = jax.random.uniform(jax.random.fold_in(key, count(episodes)), sets.shape) + ~is_plastic(genome)[None]
        variants.append(tickets.argsort(1).argsort(1) < sets.sum(1, keepdims=True))
        variants.append(jnp.zeros_like(sets))
    importance = _importance(live, partner, states[:used], weights[:used], jnp.stack(variants))
    found = Representation(importance[0].mean(), importance[0], sets, mean_weights)
    if not controlled:
        return found, None
    readout = _readout(network, states[:used], weights[:used], sets, (states[used:], weights[used:]))
    return found, Controls(importance[1], importance[2], readout)


@partial(jax.jit, static_argnames=("network", "task", "schedule"))
def representationality(
    key: Array,
    genomes: Genome,
    partner: Table,
    network: Network = Network(),
    task: Task = Task(),
    schedule: xla.Schedule = "auto",
) -> Representation:
    """Measures each genome of a population once, all on the same episodes."""
    genomes = checked(network, genomes, 1)
    return jax.lax.map(lambda genome: _measure(key, genome, partner, network, task, schedule, False)[0], genomes)


@partial(jax.jit, static_argnames=("network", "task", "schedule"))
def controlled_representationality(
    key: Array,
    genome: Genome,
    partner: Table,
    network: Network = Network(),
    task: Task = Task(),
    schedule: xla.Schedule = "auto",
) -> tuple[Representation, Controls]:
    """Measures one genome once, with the controls."""
    found, controls = _measure(key, genome, partner, network, task, schedule, True)
    assert controls is not None
    return found, controls
