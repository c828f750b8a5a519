"""Ways to run a function over a population on a CPU, where a loop with real trip counts beats `vmap`."""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evorep import loops, xla
from evorep.settings import InputError

Queue = tuple[Array, Array]  # indices, and how many of them count


def count(batch: Any) -> int:
    return jax.tree.leaves(batch)[0].shape[0]


def take(batch: Any, index: Any) -> Any:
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


def in_blocks(batch: Any, size: int) -> Any:
    """Splits the first axis into (blocks, size), filling the last block up with the last item."""

    def split(leaf: Array) -> Array:
        padding = [(0, -len(leaf) % size)] + [(0, 0)] * (leaf.ndim - 1)
        return jnp.pad(leaf, padding, mode="edge").reshape(-1, size, *leaf.shape[1:])

    return jax.tree.map(split, batch)


def _empty_queue(size: int) -> Queue:
    return jnp.zeros(size, jnp.int32), jnp.int32(0)


def _enqueue(queue: Queue, index: Array, condition: Array) -> Queue:
    return xla.put(*queue, index), queue[1] + condition


def true_indices(mask: Array) -> Queue:
    """Where a mask is true, by a scalar loop: `jnp.nonzero` scatters, which a native routine cannot."""
    size = len(mask)
    return loops.fori_loop(0, size, lambda at, queue: _enqueue(queue, at, xla.get(mask, at)), _empty_queue(size))


def looped(function: xla.Function) -> xla.Function:
    """Makes `vmap` of the function one native loop on a CPU. It stays a plain `vmap` elsewhere."""

    def dispatch(*arguments: Any) -> Any:
        if not xla.is_tuned("auto"):
            return function(*arguments)
        each = _over_items(xla.native(lambda items: lax.map(lambda item: function(*item), items)))
        return take(each(repeat(arguments, 1)), 0)

    return cast(xla.Function, dispatch)


def once_each(
    function: Callable[[Any, Any], Any], simplify: Callable[[Any], Any], items: Any, wanted: Array, shared: Any
) -> Any:
    """`function(simplify(item), shared)` for each wanted item, and zeros for the others, as one native loop.

    Items that are equal once simplified are computed once.
    """
    function, simplify = jax.jit(function), jax.jit(simplify)

    def run(batch: tuple[Any, Array], shared: Any) -> Any:
        items, wanted = batch
        size = len(wanted)

        def zeros(shapes: Any) -> Any:
            return jax.tree.map(lambda leaf: jnp.zeros((size, *leaf.shape), leaf.dtype), shapes)

        def find_twin(position: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
            simplified, seen, last, twins, jobs = carry
            seen = xla.put(seen, *last)  # an iteration late: XLA copies an array that is read and then written
            index = xla.get(candidates[0], position)
            item = simplify(xla.get(items, index))
            simplified = xla.put(simplified, index, item)
            bucket = _fingerprint(item) % len(seen)
            other = xla.get(seen, bucket)
            twin = jnp.where((other >= 0) & _same_bits(item, xla.get(simplified, other)), other, index)
            return simplified, seen, (bucket, twin), xla.put(twins, index, twin), _enqueue(jobs, index, twin == index)

        def work(position: Array, results: Any) -> Any:
            index = xla.get(jobs[0], position)
            return xla.put(results, index, function(xla.get(simplified, index), shared))

        candidates = true_indices(wanted)
        shape = jax.eval_shape(simplify, take(items, 0))
        table, no_entry = jnp.full(8 * size + 1, -1, jnp.int32), (jnp.uint32(0), jnp.int32(-1))
        start = (zeros(shape), table, no_entry, jnp.arange(size, dtype=jnp.int32), _empty_queue(size))
        simplified, _, _, twins, jobs = loops.fori_loop(0, candidates[1], find_twin, start)
        return take(loops.fori_loop(0, jobs[1], work, zeros(jax.eval_shape(function, shape, shared))), twins)

    return _over_items(xla.native(run))((items, wanted), shared)


def _words(item: Any) -> list[Array]:
    return [
        lax.bitcast_convert_type(leaf, jnp.uint32) if leaf.dtype.itemsize == 4 else leaf.astype(jnp.uint32)
        for leaf in map(jnp.ravel, jax.tree.leaves(item))
    ]


def _total(words: list[Array], combine: Callable[[Array, Array], Array], reduce: Callable[[Array], Array]) -> Array:
    """Reduces all the words, first combining vectors of equal length, which is far cheaper than reducing each."""
    by_length = ([word for word in words if len(word) == length] for length in sorted({len(word) for word in words}))
    return functools.reduce(combine, [reduce(functools.reduce(combine, group)) for group in by_length])


def _fingerprint(item: Any) -> Array:
    generator = np.random.default_rng(0)
    weighted = [word * (generator.integers(2**32, size=len(word), dtype=np.uint32) | 1) for word in _words(item)]
    return _total(weighted, jnp.add, partial(jnp.sum, dtype=jnp.uint32))


def _same_bits(item: Any, other: Any) -> Array:
    return _total([a ^ b for a, b in zip(_words(item), _words(other), strict=True)], jnp.maximum, jnp.max) == 0


def _over_items(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps a caller's `vmap` out of `function(items, *shared)`, where it would turn loops into masked ones.

    The outer axis is folded into the items' own, or looped over if the shared arguments vary along it too.
    """
    guarded = jax.custom_batching.custom_vmap(function)

    @guarded.def_vmap
    def _(size: int, batched: Any, *arguments: Any) -> tuple[Any, Any]:
        items, *shared = jax.tree.map(lambda has, x: x if has else repeat(x, size), list(batched), list(arguments))
        if any(jax.tree.leaves(batched[1:])):
            results = lax.map(lambda row: guarded(*row), (items, *shared))
        else:
            folded = guarded(jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), items), *arguments[1:])
            results = jax.tree.map(lambda x: x.reshape(size, -1, *x.shape[1:]), folded)
        return results, jax.tree.map(lambda _: True, results)

    return guarded
