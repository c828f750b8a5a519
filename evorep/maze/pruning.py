"""Which genes can change what a grid network does."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from evorep import loops
from evorep.maze.genome import (
    ACTIVATORY,
    FIRST_HIDDEN,
    LOCAL,
    MODULATION_POST,
    MODULATION_PRE,
    MODULATORY,
    Genome,
    is_between_grids,
    network_of,
    sizes,
)


def grids_at(end: Array, connections: Array) -> Array:
    """The grids at this end of the given connections, as a set of bits."""
    return lax.reduce_or(jnp.where(connections, jnp.uint32(1) << end.astype(jnp.uint32), 0), (0,))


def is_in(grids: Array, node: Any) -> Array:
    return grids >> jnp.asarray(node, jnp.uint32) & 1 == 1


def _simplified(genome: Genome) -> Genome:
    source, target, factors = genome.source, genome.target, genome.factors
    reads_pre, reads_post = (genome.active & (factors & bit != 0) for bit in (MODULATION_PRE, MODULATION_POST))
    modulated = grids_at(target, genome.active & (genome.kind == MODULATORY))
    read = grids_at(source, reads_pre) | grids_at(target, reads_post)
    driven = grids_at(target, genome.active & (genome.kind == ACTIVATORY))
    heard = grids_at(source, is_between_grids(genome))
    lacks_modulation = (reads_pre & ~is_in(modulated, source)) | (reads_post & ~is_in(modulated, target))
    is_frozen = (factors != 0) & (lacks_modulation | (genome.rate == 0))
    is_dead = (
        (genome.weight == 0)
        | (is_frozen & ~genome.initial)
        | ((source >= FIRST_HIDDEN) & ~is_in(driven, source))
        | ((target < network_of(genome).first_output) & ~is_in(heard, target))
        | ((genome.kind == MODULATORY) & ~is_in(read, target))
        | ((genome.kind == LOCAL) & (sizes(genome)[target] == 1))
    )
    return genome._replace(active=genome.active & ~is_dead, factors=jnp.where(is_frozen, 0, factors))


def prune(genome: Genome) -> Genome:
    """The genome with every gene blanked that cannot reach an output, and rules dropped that can never act.

    It behaves exactly as before, and genomes that differ in dead genes alone become equal.
    """

    def has_changed(pair: tuple[Genome, Genome]) -> Array:
        return ((pair[0].active != pair[1].active) | (pair[0].factors != pair[1].factors)).any()

    genome = jax.tree.map(jnp.asarray, genome)
    unlike = genome._replace(active=~genome.active)
    genome = loops.while_loop(has_changed, lambda pair: (_simplified(pair[0]), pair[0]), (genome, unlike))[0]
    is_plastic = genome.active & (genome.factors != 0)
    is_used = is_in(grids_at(genome.target, genome.active), FIRST_HIDDEN + jnp.arange(len(genome.size)))
    live = Genome(genome.size, *(jnp.where(genome.active, genes, jnp.zeros_like(genes)) for genes in genome[1:]))
    return live._replace(
        size=jnp.where(is_used, genome.size, 0),
        rate=jnp.where(is_plastic, live.rate, 0),
        initial=is_plastic & live.initial,
    )
