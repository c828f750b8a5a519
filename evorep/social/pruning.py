"""Which genes can change what a network does."""

from functools import partial, reduce

import jax.numpy as jnp
from jax import Array, lax

from evorep import loops
from evorep.social.genome import NONE, ROLE_ACTOR, ROLE_PREDICTOR, Genome, Network
from evorep.social.inputs import is_silent


def _as_set(network: Network, neuron: Array) -> Array:
    """Sets of computed neurons are bits, in words along the first axis."""
    first_of_word = network.first_hidden + 32 * jnp.arange(-(-network.computed // 32))
    bit = (neuron[None] - first_of_word[:, None]).astype(jnp.uint32)
    return jnp.where(bit < 32, jnp.uint32(1) << bit, 0)


def _union(sets: Array) -> Array:
    return lax.reduce_or(sets, (1,))[:, None]


def is_connected(genome: Genome, network: Network, neurons: Array) -> Array:
    """Whether any connection ends at, reads or is modulated by each of these computed neurons."""
    ends = reduce(jnp.bitwise_or, [_as_set(network, end) for end in genome[3:7]])
    return (_as_set(network, neurons) & _union(jnp.where(genome.active[None], ends, 0)) != 0).any(0)


def prune(genome: Genome, network: Network = Network(), role: int = ROLE_PREDICTOR) -> Genome:
    """The genome with every gene blanked that cannot reach an output in this role.

    It behaves exactly as before, under any plasticity rule, and genomes that differ in dead genes alone become equal.
    """
    awake = genome.active & ~is_silent(network, genome.input, role) & ~is_silent(network, genome.transmitter, role)
    modulator = jnp.where((role == ROLE_ACTOR) | is_silent(network, genome.modulator, role), NONE, genome.modulator)

    as_set = partial(_as_set, network)
    target = jnp.where(awake[None], as_set(genome.output), 0)
    sources = as_set(genome.input) | as_set(genome.transmitter) | as_set(modulator)

    def feeds(needed: Array) -> Array:
        return (target & needed != 0).any(0)

    outputs = _union(as_set(jnp.arange(network.first_output, network.neurons)))
    needed, _ = loops.while_loop(
        lambda sets: (sets[0] != sets[1]).any(),
        lambda sets: (sets[0] | _union(jnp.where(feeds(sets[0])[None], sources, 0)), sets[0]),
        (outputs, jnp.zeros_like(outputs)),
    )
    live = feeds(needed)
    used = (as_set(jnp.arange(network.first_hidden, network.neurons)) & needed != 0).any(0)
    return Genome(
        bias=jnp.where(used, genome.bias, 0),
        is_step=genome.is_step & used & (jnp.arange(network.computed) < network.hidden),
        active=live,
        input=jnp.where(live, genome.input, 0),
        output=jnp.where(live, genome.output, network.neurons - 1),
        transmitter=jnp.where(live, genome.transmitter, NONE),
        modulator=jnp.where(live, modulator, NONE),
        weight=jnp.where(live, genome.weight, 0),
    )


def is_plastic(genome: Genome) -> Array:
    return genome.active & (genome.modulator != NONE)
