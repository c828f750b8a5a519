"""Random genomes, the paper's mutation, and small edits of any gene."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field, validate_call

from evorep import loops, xla
from evorep.batching import choose, looped
from evorep.dice import Dice, Shape
from evorep.settings import Settings, Share
from evorep.social.genome import FIRST_MENTAL, NONE, ROLE_PREDICTOR, Genome, Network, checked, in_order

Mutate = Callable[[Array, Genome], Genome]
Chance = Annotated[float, Field(ge=0, le=0.95, strict=True)]
Positive = Annotated[float, Field(gt=0, le=100, strict=True)]
Often = Annotated[float, Field(ge=0, strict=True)]
Connection = tuple[Any, ...]  # the genes from `active` to `weight`


def _or_none(dice: Dice, neuron: Array, allowed: bool) -> Array:
    return jnp.where(dice.coin(0.5, neuron.shape) & allowed, neuron, NONE)


def _any_output(network: Network, dice: Dice, shape: Shape) -> Array:
    return network.first_hidden + dice.below(network.computed, shape)


def _new_connection(network: Network, dice: Dice, shape: Shape = ()) -> Connection:
    output = _any_output(network, dice, shape)
    transmitter = _or_none(dice, dice.below(output, shape), network.transmitters)
    modulator = _or_none(dice, dice.below(network.neurons, shape), network.learns)
    return jnp.ones(shape, bool), dice.below(output, shape), output, transmitter, modulator, dice.uniform(shape, -1, 1)


def varied(dice: Dice, value: Array, fresh: Array, noise: float) -> Array:
    moved = xla.clip(value + noise * dice.normal(value.shape), -1, 1)
    return jnp.where(dice.coin(0.5, value.shape), fresh, moved)


def new_value(dice: Dice, round_values: float) -> Array:
    return jnp.where(dice.coin(round_values), dice.below(5).astype(jnp.float32) / 2 - 1, dice.uniform((), -1, 1))


def with_connection(genome: Genome, slot: Array, connection: Connection, condition: Array) -> Genome:
    connection = choose(condition, connection, xla.get(genome[2:], slot))
    return Genome(*genome[:2], *xla.put(genome[2:], slot, connection))


@partial(jax.jit, static_argnames=("network", "connections"))
def random_genome(key: Array, network: Network = Network(), connections: int = 20) -> Genome:
    """A founder with uniform genes. `vmap` it over keys for a population."""
    dice = Dice(key)
    _, *genes = _new_connection(network, dice, (network.connections,))
    neurons = (dice.uniform((network.computed,), -1, 1), dice.coin(0.5, (network.computed,)))
    return Genome(*neurons, jnp.arange(network.connections) < connections, *genes)


@validate_call
def paper_mutation(
    network: Network, rate_exponent: Positive = 6.0, add: Chance = 0.25, remove: Chance = 0.26, noise: Positive = 0.2
) -> Mutate:
    """The paper's section 2.3: every gene mutates at a rate R ** 6, then connections are added and removed."""

    def mutate(key: Array, genome: Genome) -> Genome:
        dice = Dice(key)
        rate = dice.uniform() ** rate_exponent
        neurons, slots = genome.bias.shape, genome.weight.shape
        redrawn = Genome(
            bias=varied(dice, genome.bias, dice.uniform(neurons, -1, 1), noise),
            is_step=dice.coin(0.5, neurons),
            active=genome.active,
            input=dice.below(network.neurons, slots),
            output=_any_output(network, dice, slots),
            transmitter=_or_none(dice, dice.below(network.neurons, slots), network.transmitters),
            modulator=_or_none(dice, dice.below(network.neurons, slots), network.learns),
            weight=varied(dice, genome.weight, dice.uniform(slots, -1, 1), noise),
        )
        genome = jax.tree.map(lambda new, old: jnp.where(dice.coin(rate, old.shape), new, old), redrawn, genome)

        def add_one(iteration: Array, genome: Genome) -> Genome:
            fork = dice.fork(iteration)
            slot = fork.among(~genome.active)
            return with_connection(genome, slot, _new_connection(network, fork), ~xla.get(genome.active, slot))

        def remove_one(iteration: Array, active: Array) -> Array:
            return xla.put(active, dice.fork(iteration).among(active), False)

        genome = loops.fori_loop(0, dice.successes(add), add_one, genome)
        active = loops.fori_loop(0, dice.successes(remove), remove_one, genome.active)
        return genome._replace(active=active & in_order(genome))

    return finished(network, mutate)


class Edits(Settings):
    """How often each kind of edit is drawn, in proportion.

    `duplicate` copies a connection and changes its input, transmitter or output.
    """

    weight: Often = 15
    bias: Often = 8
    function: Often = 2
    rewire: Often = 22
    add: Often = 25
    duplicate: Often = 12
    delete: Often = 16


@validate_call
def small_edits(
    network: Network,
    edits: Edits = Edits(),
    again: Chance = 0.5,
    round_values: Share = 0.4,
    swap: Share = 0.3,
    noise: Positive = 0.2,
) -> Mutate:
    """One edit, and another while a coin succeeds. Edits stay in order and avoid inputs silent in A1.

    Args:
        again: the chance of a further edit.
        round_values: the share of new values taken from -1, -0.5, 0, 0.5 and 1.
        swap: the chance of also swapping two independent hidden neighbours. That is neutral, but opens new wirings.
    """
    silent = network.first_environment - ROLE_PREDICTOR

    def source(dice: Dice, limit: Array | int) -> Array:
        draw = dice.below(limit - silent)
        return jnp.where(draw == 0, ROLE_PREDICTOR, draw - 1 + FIRST_MENTAL + 2 * network.mental_bits)

    def edit(dice: Dice, genome: Genome) -> Genome:
        drawn = dice.weighted(list(edits.model_dump().values()))
        kind = {name: drawn == index for index, name in enumerate(Edits.model_fields)}
        old, free = dice.among(genome.active), dice.among(~genome.active)
        exists, pre, post, transmitter, modulator, weight = xla.get(genome[2:], old)

        # Rewiring redraws one of the four ends, copying one of the first three, and adding all of them.
        end = jnp.where(kind["rewire"], dice.below(4), jnp.where(kind["duplicate"], dice.below(3), NONE))
        redraws = [kind["add"] | (end == index) for index in range(4)]
        lowest = jnp.maximum(jnp.where(kind["add"], 0, jnp.maximum(pre, transmitter) + 1), network.first_hidden)
        post = jnp.where(redraws[0], lowest + dice.below(network.neurons - lowest), post)
        pre = jnp.where(redraws[1], source(dice, post), pre)
        transmitter = jnp.where(redraws[2], _or_none(dice, source(dice, post), network.transmitters), transmitter)
        modulator = jnp.where(redraws[3], _or_none(dice, source(dice, network.neurons), network.learns), modulator)
        fresh = new_value(dice, round_values)
        weight = jnp.where(kind["add"], fresh, jnp.where(kind["weight"], varied(dice, weight, fresh, noise), weight))
        grows = kind["add"] | kind["duplicate"]
        applies = (exists | kind["add"]) & ~(grows & xla.get(genome.active, free))
        connection = (~kind["delete"], pre, post, transmitter, modulator, weight)
        genome = with_connection(genome, jnp.where(grows, free, old), connection, applies)

        neuron = dice.below(network.computed)
        bias, is_step = xla.get(genome[:2], neuron)
        genes = (jnp.where(kind["bias"], varied(dice, bias, fresh, noise), bias), is_step ^ kind["function"])
        return Genome._make(xla.put(genome[:2], neuron, genes) + genome[2:])

    def mutate(key: Array, genome: Genome) -> Genome:
        dice = Dice(key)
        genome = loops.fori_loop(0, 1 + dice.successes(again), lambda index, old: edit(dice.fork(index), old), genome)
        if network.hidden < 2:
            return genome
        return _swap_hidden(network, genome, network.first_hidden + dice.below(network.hidden - 1), dice.coin(swap))

    return finished(network, mutate)


def _swap_hidden(network: Network, genome: Genome, first: Array, wanted: Array) -> Genome:
    """Swaps a hidden neuron with the next, unless it feeds that one."""
    feeds = genome.active & (genome.output == first + 1) & ((genome.input == first) | (genome.transmitter == first))
    shift = (wanted & ~feeds.any()).astype(jnp.int32)

    def swapped(neuron: Array) -> Array:
        return neuron + jnp.where(neuron == first, shift, jnp.where(neuron == first + 1, -shift, 0))

    order = swapped(jnp.arange(network.first_hidden, network.neurons, dtype=jnp.int32)) - network.first_hidden
    return Genome._make(
        [genome.bias[order], genome.is_step[order], genome.active, *map(swapped, genome[3:7]), genome.weight]
    )


def finished(network: Network, mutate: Mutate) -> Mutate:
    return jax.jit(lambda key, genome: looped(mutate)(key, checked(network, genome, 0)))
