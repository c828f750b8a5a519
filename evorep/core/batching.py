"""Pytrees whose leaves share a leading axis: populations, episodes and replicates."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evorep.core.settings import InputError

LANES = 16  # episodes that a kernel lives through at once


def count(batch: Any) -> int:
    return jax.tree.leaves(batch)[0].shape[0]


def take(batch: Any, index: Any) -> Any:
    """Indexes the first axis of every array in a pytree: one genome of a population, or several.

    >>> population = evorep.repeat(social.load("best-first-order").genome, 5)
    >>> evorep.take(population, slice(2)).weight.shape
    (2, 200)
    """
    return jax.tree.map(lambda leaf: leaf[index], batch)


def repeat(item: Any, times: int) -> Any:
    """A batch of copies: `repeat(genome, 1)` is a population of one."""
    return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (times, *jnp.shape(leaf))), item)


def choose(condition: Array, if_true: Any, if_false: Any) -> Any:
    """`jnp.where` over two pytrees. The condition covers the leading axes of every leaf."""

    def where(yes: Array, no: Array) -> Array:
        return jnp.where(jnp.expand_dims(condition, range(jnp.ndim(condition), jnp.ndim(no))), yes, no)

    return jax.tree.map(where, if_true, if_false)


def conformed(genome: Any, blank: Any, batch_axes: int) -> Any:
    """A NamedTuple of genes in the types of a blank one, or an error if its shapes are not the blank's."""
    if type(genome) is not type(blank):
        raise InputError(
            f"expected a {type(blank).__module__}.Genome, not {type(genome).__module__}.{type(genome).__name__}"
        )
    batch = jnp.shape(genome[0])[:-1]
    if len(batch) != batch_axes:
        hint = "a population; use evorep.repeat(genome, 1) for one" if batch_axes else "one genome; use evorep.take"
        raise InputError(f"genome.{blank._fields[0]} has shape {jnp.shape(genome[0])}, but this takes {hint}")
    for name, genes, expected in zip(blank._fields, genome, blank, strict=True):
        if jnp.shape(genes) != batch + expected.shape:
            raise InputError(f"genome.{name} has shape {jnp.shape(genes)}; the network needs {batch + expected.shape}")
    return type(blank)(*(jnp.asarray(genes, expected.dtype) for genes, expected in zip(genome, blank, strict=True)))


def in_blocks(batch: Any, size: int = LANES) -> Any:
    """Splits the first axis into (blocks, size), filling the last block up with the last item."""
    total = count(batch)
    if total % size:  # by indexing, since random keys cannot be padded
        batch = take(batch, np.minimum(np.arange(total - total % -size), total - 1))
    return jax.tree.map(lambda leaf: leaf.reshape(-(-total // size), size, *leaf.shape[1:]), batch)


def in_lanes(batch: Any) -> Any:
    """Blocks of 16 along the first axis, with each block's members along the last."""
    return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, 1, -1), in_blocks(batch))


def from_lanes(blocks: Any, total: int) -> Any:
    """The inverse of `in_lanes`, for a batch of this many."""
    return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, -1, 1).reshape(-1, *leaf.shape[1:-1])[:total], blocks)


def ordered_sum(values: Array) -> Array:
    """Sums the last axis by halves. XLA's own order depends on the other axes and on the device."""
    while (size := values.shape[-1]) > 1:
        values = jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, size % 2)])
        values = values[..., : -(-size // 2)] + values[..., -(-size // 2) :]
    return values[..., 0]
