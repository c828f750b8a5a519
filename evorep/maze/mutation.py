"""Mutation of grid networks: nine operators, with new grids arriving already wired in."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from pydantic import Field, StrictBool, validate_call

from evorep import loops, xla
from evorep.batching import choose, conformed, looped
from evorep.dice import Dice
from evorep.maze.genome import (
    ACTIVATORY,
    FIRST_HIDDEN,
    MODULATORY,
    REFLEXIVE,
    WORLD,
    Genome,
    Network,
    empty_genome,
    is_between_grids,
    network_of,
)
from evorep.maze.pruning import grids_at, is_in
from evorep.settings import Share

Mutate = Callable[[Array, Genome], Genome]
Genes = tuple[Array, Array, Array, Array]  # weight, factors, rate and initial
FOUNDER_MUTATIONS = 5


def _grids(genome: Genome) -> Array:
    return (genome.size > 0).sum(dtype=jnp.int32)


def _new_rule(dice: Dice, plastic: Array | float) -> tuple[Array, Array, Array]:
    factors = 4 * (1 + dice.below(3)) + dice.coin(0.25) + 2 * dice.coin(0.25).astype(jnp.int32)
    return jnp.where(dice.coin(plastic), factors, 0), dice.uniform((), -2, 2), dice.coin(0.75)


def _new_genes(dice: Dice, is_within: bool) -> Genes:
    return dice.uniform((), 0 if is_within else -2, 2), *_new_rule(dice, 0.5 if is_within else 0.1)


def _new_size(dice: Dice, large: float) -> Array:
    draw = dice.uniform()
    return jnp.where(draw >= 1 - large, WORLD, jnp.where(draw < (1 - large) / 2, 1, 3)).astype(jnp.int32)


def _any_source(dice: Dice, genome: Genome, target: Array) -> Array:
    return dice.below(jnp.minimum(target, FIRST_HIDDEN + _grids(genome)))


def _any_target(dice: Dice, genome: Genome, source: Array | int) -> Array:
    first, end = jnp.maximum(source + 1, FIRST_HIDDEN), FIRST_HIDDEN + _grids(genome)
    target = first + dice.below(end - first + 2)
    return jnp.where(target < end, target, target - end + network_of(genome).first_output)


def _changed(genome: Genome, slot: Array, **genes: Array | bool) -> Genome:
    return genome._replace(**{name: xla.put(getattr(genome, name), slot, gene) for name, gene in genes.items()})


def _added(
    genome: Genome, kind: Array | int, source: Array, target: Array, genes: Genes, wanted: Array | bool = True
) -> Genome:
    free = jnp.where(genome.active, len(genome.active), jnp.arange(len(genome.active))).min()
    is_there = jnp.asarray(wanted)
    return Genome(
        genome.size, *choose(is_there, xla.put(genome[1:], free, (True, kind, source, target, *genes)), genome[1:])
    )


def _with_grid(dice: Dice, genome: Genome, node: Array, large: float) -> Genome:
    """Makes room at `node` for a new grid, and gives it each kind of inner connection half the time."""
    network = network_of(genome)
    hidden = FIRST_HIDDEN + jnp.arange(network.grids)
    size = jnp.where(
        hidden == node, _new_size(dice, large), jnp.where(hidden > node, jnp.roll(genome.size, 1), genome.size)
    )
    source, target = (end + ((end >= node) & (end < network.first_output)) for end in genome[3:5])
    genome = genome._replace(size=size, source=source, target=target)
    for kind in (REFLEXIVE, REFLEXIVE + 1):
        genome = _added(genome, kind, node, node, _new_genes(dice, True), dice.coin(0.5))
    return genome


def _without_grid(genome: Genome, node: Array) -> Genome:
    network = network_of(genome)
    size = jnp.where(FIRST_HIDDEN + jnp.arange(network.grids) < node, genome.size, jnp.pad(genome.size[1:], (0, 1)))
    source, target = (end - ((end > node) & (end < network.first_output)) for end in genome[3:5])
    active = genome.active & (genome.source != node) & (genome.target != node)
    return genome._replace(size=size, active=active, source=source, target=target)


def _without_loose_grids(genome: Genome) -> Genome:
    def last_loose(genome: Genome) -> Array:
        wired = grids_at(genome.source, is_between_grids(genome)) & grids_at(genome.target, is_between_grids(genome))
        hidden = FIRST_HIDDEN + jnp.arange(len(genome.size), dtype=jnp.int32)
        return jnp.where((genome.size > 0) & ~is_in(wired, hidden), hidden, 0).max()

    return loops.while_loop(lambda genome: last_loose(genome) > 0, lambda x: _without_grid(x, last_loose(x)), genome)


def _change_weight(dice: Dice, genome: Genome) -> Genome:
    slot = dice.among(genome.active)
    weight, kind = xla.get((genome.weight, genome.kind), slot)
    noise, is_within = dice.normal(), kind >= REFLEXIVE
    nudged, scaled = (
        weight + noise * 10 ** (-2 * dice.uniform()),
        weight * jnp.exp(noise * jnp.where(is_within, 0.3, 1.5)),
    )
    return _changed(
        genome, slot, weight=xla.clip(jnp.where(dice.coin(0.5), nudged, scaled), jnp.where(is_within, 0, -2), 2)
    )


def _change_plasticity(dice: Dice, genome: Genome) -> Genome:
    slot = dice.among(genome.active)
    factors, rate, initial = xla.get(genome[6:], slot)
    nudged = (factors, xla.clip(rate + 0.5 * dice.normal(), -2, 2), initial)
    factors, rate, initial = choose((factors != 0) & dice.coin(0.5), nudged, _new_rule(dice, 0.75))
    return _changed(genome, slot, factors=factors, rate=rate, initial=initial)


def _add_connection(dice: Dice, genome: Genome) -> Genome:
    target = _any_target(dice, genome, 0)
    modulates = dice.coin(jnp.where(target >= network_of(genome).first_output, 0.1, 0.5))
    return _added(genome, modulates * MODULATORY, _any_source(dice, genome, target), target, _new_genes(dice, False))


def _delete_connection(dice: Dice, genome: Genome) -> Genome:
    return _changed(genome, dice.among(is_between_grids(genome)), active=False)


def _rewire(dice: Dice, genome: Genome) -> Genome:
    slot, part = dice.among(is_between_grids(genome)), dice.below(3)
    kind, source, target = xla.get(genome[2:5], slot)
    return _changed(
        genome,
        slot,
        source=jnp.where(part == 0, _any_source(dice, genome, target), source),
        target=jnp.where(part == 1, _any_target(dice, genome, source), target),
        kind=jnp.where(part == 2, ACTIVATORY + MODULATORY - kind, kind),
    )


def _change_grid(dice: Dice, genome: Genome, large: float) -> Genome:
    grid, part = dice.below(_grids(genome)), dice.below(5)
    node, kind = FIRST_HIDDEN + grid, REFLEXIVE + part % 2
    existing = genome.active & (genome.kind == kind) & (genome.target == node)
    toggled = _added(
        genome._replace(active=genome.active & ~existing), kind, node, node, _new_genes(dice, True), ~existing.any()
    )
    return choose(part == 4, _changed(genome, grid, size=_new_size(dice, large)), toggled)


def _delete_grid(dice: Dice, genome: Genome) -> Genome:
    return _without_grid(genome, FIRST_HIDDEN + dice.below(_grids(genome)))


def _insert_grid(dice: Dice, genome: Genome, large: float) -> Genome:
    node = FIRST_HIDDEN + dice.below(_grids(genome) + 1)
    genome = _with_grid(dice, genome, node, large)
    genome = _added(genome, ACTIVATORY, _any_source(dice, genome, node), node, _new_genes(dice, False))
    return _added(genome, dice.coin(0.1) * MODULATORY, node, _any_target(dice, genome, node), _new_genes(dice, False))


def _split_connection(dice: Dice, genome: Genome, large: float) -> Genome:
    slot = dice.among(is_between_grids(genome))
    source, target = xla.get(genome[3:5], slot)
    first, last = jnp.maximum(source + 1, FIRST_HIDDEN), jnp.minimum(target, FIRST_HIDDEN + _grids(genome))
    node = first + dice.below(last - first + 1)
    relay = (jnp.float32(1), jnp.int32(0), jnp.float32(0), jnp.bool(True))
    return _changed(_added(_with_grid(dice, genome, node, large), ACTIVATORY, source, node, relay), slot, source=node)


def _operate(dice: Dice, genome: Genome, large: float) -> Genome:
    """One operator, drawn among those that apply."""
    network, between, grids = network_of(genome), is_between_grids(genome).sum(), _grids(genome)
    room, can_grow = network.connections - between, grids < network.grids
    operators = (
        (25, _change_weight, genome.active.any()),
        (7, _change_plasticity, genome.active.any()),
        (20, _add_connection, room >= 1),
        (8, _delete_connection, between > 0),
        (5, _rewire, between > 0),
        (7, partial(_change_grid, large=large), grids > 0),
        (3, _delete_grid, grids > 0),
        (15, partial(_insert_grid, large=large), can_grow & (room >= 2)),
        (10, partial(_split_connection, large=large), can_grow & (room >= 1) & (between > 0)),
    )
    shares, functions, applies = zip(*operators, strict=True)
    drawn = dice.weighted(np.array(shares) * jnp.stack(applies))
    return lax.switch(
        drawn, [lambda genome, operator=operator: operator(dice, genome) for operator in functions], genome
    )


def _modulated(dice: Dice, genome: Genome) -> Genome:
    """Gives a modulatory input to a grid whose inner plasticity has none to act on."""
    hidden = FIRST_HIDDEN + jnp.arange(len(genome.size))
    plastic = grids_at(genome.target, genome.active & (genome.kind >= REFLEXIVE) & (genome.factors != 0))
    lacking = is_in(plastic & ~grids_at(genome.target, genome.active & (genome.kind == MODULATORY)), hidden)
    node, has_room = FIRST_HIDDEN + dice.among(lacking), is_between_grids(genome).sum() < network_of(genome).connections
    source = _any_source(dice, genome, node)
    return _added(genome, MODULATORY, source, node, _new_genes(dice, False), lacking.any() & has_room)


@validate_call
def grid_edits(
    network: Network,
    again: Annotated[float, Field(ge=0, le=0.95, strict=True)] = 0.4,
    large: Share = 0.5,
    modulate: StrictBool = False,
) -> Mutate:
    """One operator, and another while a coin succeeds. Grids left loose are then removed.

    Args:
        again: the chance of a further operator.
        large: the share of new grids that are as wide as the world.
        modulate: whether plasticity within a grid arrives with a modulatory input, from a random source.
    """

    def mutate(key: Array, genome: Genome) -> Genome:
        dice = Dice(key)
        genome = loops.fori_loop(
            0, 1 + dice.successes(again), lambda index, old: _operate(dice.fork(index), old, large), genome
        )
        if not network.lag:
            genome = genome._replace(active=is_between_grids(genome))
        if not network.modulation:
            kind = jnp.where(genome.kind == MODULATORY, ACTIVATORY, genome.kind)
            genome = genome._replace(kind=kind, factors=jnp.zeros_like(genome.factors))
        genome = _without_loose_grids(genome)
        return _modulated(dice, genome) if modulate else genome

    each = looped(mutate)
    return jax.jit(lambda key, genome: each(key, conformed(genome, empty_genome(network), 0)))


def random_genome(key: Array, network: Network = Network(), mutate: Mutate | None = None) -> Genome:
    """A founder: an empty genome mutated five times. `vmap` it over keys for a population."""
    mutate = mutate or grid_edits(network)
    return loops.scan(
        lambda genome, key: (mutate(key, genome), None), empty_genome(network), jax.random.split(key, FOUNDER_MUTATIONS)
    )[0]
