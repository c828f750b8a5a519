"""The fast search's mutation, which grows a network from nothing by adding parts that arrive already wired in."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import validate_call

from evorep import loops, xla
from evorep.dice import Dice
from evorep.settings import InputError, Settings, Share
from evorep.social.genome import NONE, ROLE_PREDICTOR, Genome, Network
from evorep.social.mutation import (
    Chance,
    Connection,
    Mutate,
    Often,
    Positive,
    finished,
    new_value,
    varied,
    with_connection,
)
from evorep.social.pruning import is_connected


class Growth(Settings):
    """How often each kind of edit is drawn, in proportion.

    A `unit` is a plastic connection with two new neurons: one that shows its weight, and one that modulates it.
    """

    weight: Often = 25
    bias: Often = 3
    add: Often = 50
    delete: Often = 12
    unit: Often = 10


@validate_call
def wired_edits(
    network: Network,
    edits: Growth = Growth(),
    again: Chance = 0.5,
    gated: Share = 0.8,
    round_values: Share = 0.4,
    noise: Positive = 0.2,
) -> Mutate:
    """One edit, and another while a coin succeeds. New connections join only neurons that are in use.

    Args:
        again: the chance of a further edit.
        gated: the share of added connections that have a transmitter.
        round_values: the share of new values taken from -1, -0.5, 0, 0.5 and 1.
    """
    if not network.learns or network.hidden < 2:
        raise InputError(
            "wired edits need a learner with two hidden neurons; raise task.hidden or use search=small_edits"
        )
    # The last entry is never chosen. Dropping it would shift the random draws, and so change every seed's run.
    hidden = np.arange(network.first_hidden, network.first_output + 1, dtype=np.int32)

    def environment(dice: Dice) -> Array:
        return network.first_environment + dice.below(network.environments)

    def action(dice: Dice) -> Array:
        return network.first_action + dice.below(network.actions)

    def sense(dice: Dice) -> Array:
        return network.first_environment + dice.below(network.environments + network.actions)

    def output(dice: Dice) -> Array:
        return network.first_output + dice.below(network.actions)

    def hidden_or(dice: Dice, allowed: Array, other: Array) -> Array:
        return jnp.where(dice.coin(0.5) & allowed.any(), network.first_hidden + dice.among(allowed), other)

    def gate(dice: Dice, pre: Array) -> Array:
        """Inputs of one kind are one-hot, so only the other kind can gate them."""
        other_kind = jnp.where(pre < network.first_action, action(dice), environment(dice))
        return jnp.where(dice.coin(gated), jnp.where(pre < network.first_hidden, other_kind, sense(dice)), NONE)

    def connect(dice: Dice, genes: Connection, _: Array, genome: Genome) -> Genome:
        slot, (pre, post, transmitter, *rest) = dice.among(~genome.active), genes
        connection = (True, pre, post, transmitter if network.transmitters else NONE, *rest)
        return with_connection(genome, slot, connection, ~xla.get(genome.active, slot))

    def edit(dice: Dice, genome: Genome) -> Genome:
        drawn = dice.weighted(list(edits.model_dump().values()))
        kind = {name: drawn == index for index, name in enumerate(Growth.model_fields)}
        is_touched, is_hidden = is_connected(genome, network, jnp.asarray(hidden)), hidden < network.first_output
        in_use, is_free = is_touched & is_hidden, ~is_touched & is_hidden
        # The lowest free neuron shows the weight and the highest modulates it, so any modulator can read any weight.
        shown = jnp.where(is_free, hidden, network.first_output).min()
        modulator = jnp.where(is_free, hidden, network.first_hidden).max()
        adds_unit = kind["unit"] & (shown < modulator) & ((~genome.active).sum() >= 3)

        fresh, post = new_value(dice, round_values), hidden_or(dice, in_use, output(dice))
        pre = hidden_or(dice, in_use & (hidden < post), sense(dice))
        seen, sign = environment(dice), jnp.where(dice.coin(0.5), 1.0, -1.0)
        unit = (
            (ROLE_PREDICTOR, shown, NONE, modulator, 0.0),
            (seen, modulator, action(dice), NONE, sign),
            (shown, output(dice), environment(dice), NONE, fresh),
        )
        added = [(adds_unit, genes) for genes in unit] + [(kind["add"], (pre, post, gate(dice, pre), NONE, fresh))]
        for wanted, genes in added:
            genome = loops.fori_loop(0, wanted.astype(jnp.int32), partial(connect, dice, genes), genome)

        slot = dice.among(genome.active)
        exists, weight = xla.get((genome.active, genome.weight), slot)
        bias = xla.get(genome.bias, post - network.first_hidden)
        bias = jnp.where(kind["bias"], varied(dice, bias, fresh, noise), bias)
        computed = jnp.arange(network.first_hidden, network.neurons)
        is_new = adds_unit & ((computed == shown) | (computed == modulator))
        return genome._replace(
            bias=jnp.where(is_new, 0, xla.put(genome.bias, post - network.first_hidden, bias)),
            is_step=genome.is_step & ~is_new,
            active=xla.put(genome.active, slot, exists & ~kind["delete"]),
            weight=xla.put(genome.weight, slot, jnp.where(kind["weight"], varied(dice, weight, fresh, noise), weight)),
        )

    def mutate(key: Array, genome: Genome) -> Genome:
        dice = Dice(key)
        return loops.fori_loop(0, 1 + dice.successes(again), lambda index, old: edit(dice.fork(index), old), genome)

    return finished(network, mutate)
