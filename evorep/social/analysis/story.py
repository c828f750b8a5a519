"""One episode step by step, and what each memory cell of a network does. A cell is a plastic connection."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evorep.core import loops
from evorep.kernels import remembered
from evorep.measures.states import as_vector
from evorep.plastic import batched
from evorep.plastic.genome import Genome, is_plastic
from evorep.social import watching
from evorep.social.analysis.circuit import series_links
from evorep.social.learners.networks import Learner
from evorep.social.network import Network
from evorep.social.scoring import observations
from evorep.social.task.rules import Partner, Task

LIVES, MOST_PROBED, MOST_SHOWN = 16, 48, 12


class Life(NamedTuple):
    """A value for each step. `state` is the predictor's as it predicts: for a network, its weights."""

    mental_state: np.ndarray
    environment: np.ndarray
    action: np.ndarray
    is_predictable: np.ndarray
    prediction: np.ndarray
    state: np.ndarray


class Cell(NamedTuple):
    """The effects are (environments, actions) means over states that the network has lived through.

    Attributes:
        bits: those whose correspondence sets it is in.
        writes: how its weight changes on seeing that action there; NaN where the partner never does that.
        reads: how much more that action is favoured there with its weight at its highest than at its lowest.
        moved_by: the other cells whose weights can reach its update.
    """

    slot: int
    bits: list[int]
    writes: np.ndarray
    reads: np.ndarray
    moved_by: list[int]


@remembered("network", "task")
def _lives(key: Array, genome: Any, partner: Partner, network: Network | Learner, task: Task) -> tuple[Array, ...]:
    agent, keys = watching.as_agent(genome, network), jax.random.split(key, LIVES)
    episodes = task.record(keys, partner, jax.random.randint(key, (LIVES,), 0, len(partner), jnp.int32))

    def step(state: Any, seen: Any) -> tuple[Any, tuple[Array, Array]]:
        state, prediction = agent.step(state, seen)
        return state, (prediction, as_vector(state))

    lived = jax.vmap(lambda key, seen: loops.scan(step, agent.init(key), seen)[1])(keys, observations(episodes))
    shown = (x.reshape(LIVES, -1) for x in (episodes.environment, episodes.action, episodes.predictable))
    return jnp.repeat(episodes.mental_state, partner.shape[1], 1), *shown, *lived


def lives(key: Array, genome: Any, partner: Partner, network: Network | Learner, task: Task) -> Life:
    """Some episodes, along a first axis."""
    return Life(*jax.device_get(_lives(key, genome, partner, network, task)))


@remembered("network")
def _effects(genome: Genome, states: Array, slots: Array, network: Network) -> tuple[Array, Array]:
    def from_every_state(environment: Array, action: Array) -> tuple[Array, Array]:
        inputs = watching.inputs(network, jnp.tile(environment, len(states)), jnp.tile(action, len(states)))
        return jnp.repeat(states, len(action), 0).T, inputs

    def written(action: Array) -> Array:
        before, inputs = from_every_state(everywhere, jnp.full_like(everywhere, action))
        change = batched.interact(network, genome, before, inputs, jnp.bool(True))[0] - before
        return change[slots].reshape(len(slots), len(states), -1).mean(1)

    def read(slot: Array) -> Array:
        weights, inputs = from_every_state(everywhere, 0 * everywhere)
        ends = [weights.at[slot].set(end(states[:, slot])) for end in (jnp.min, jnp.max)]
        outputs = batched.propagate(network, genome, jnp.concatenate(ends, 1), jnp.tile(inputs[:, :1], (1, 1, 2)))
        low, high = outputs[network.first_output :].reshape(network.actions, 2, len(states), -1).mean(2).swapaxes(0, 1)
        return (high - low - (high - low).mean(0, keepdims=True)).T

    everywhere = jnp.arange(network.environments, dtype=jnp.int32)
    writes = jax.lax.map(written, jnp.arange(network.actions, dtype=jnp.int32))
    return writes.transpose(1, 2, 0), jax.lax.map(read, slots)


def cells(genome: Genome, core: Genome, partner: Partner, network: Network, lived: Life, sets: Any) -> list[Cell]:
    """The cells of the `core` that sway the outputs most, in the order of their bits."""
    slots = np.flatnonzero(is_plastic(core))
    slots = slots[np.argsort(~sets[:, slots].any(0), kind="stable")][:MOST_PROBED]
    if not len(slots):
        return []
    last = lived.state[:, -1]
    probed = np.resize(slots, MOST_SHOWN if len(slots) <= MOST_SHOWN else MOST_PROBED)  # each size is compiled for
    writes, reads = jax.device_get(_effects(genome, last, probed.astype(np.int32), network))
    occurs = (np.asarray(partner)[..., None] == np.arange(network.actions)).any(0)
    shown, links = np.argsort(-abs(reads[: len(slots)]).sum((1, 2)))[:MOST_SHOWN], series_links(core, network)
    found = [
        Cell(
            slot=(slot := int(slots[index])),
            bits=np.flatnonzero(sets[:, slot]).tolist(),
            writes=np.where(occurs, writes[index], np.nan),
            reads=reads[index],
            moved_by=[other for other, moved in links if moved == slot and other in slots[shown]],
        )
        for index in shown
    ]
    return sorted(found, key=lambda cell: (not cell.bits, cell.bits, cell.slot))
