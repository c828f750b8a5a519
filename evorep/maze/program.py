"""Compiles a pruned genome into the list of operations that the tuned schedule runs. Private to that schedule.

Each grid has two stages: one sums its modulation and then learns, the other sums its input and then settles.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evorep import loops, xla
from evorep.maze.genome import (
    ACTIVATION_PRE,
    ACTIVATORY,
    INPUTS,
    LOCAL,
    MODULATION_PRE,
    REFLEXIVE,
    WORLD,
    Genome,
    is_between_grids,
    network_of,
    sizes,
)
from evorep.maze.pruning import grids_at, is_in

FIRST_PLASTIC = 3  # planes of efficacies; before it are the footprints of the three sizes, for fixed connections


class Code(IntEnum):
    """Operations, in their order within a stage.

    A window connection has a small grid at one end, and so at most nine live synapses. A dense one has a synapse in
    every cell: between two world-sized grids, or within a grid.
    """

    ADD_FIXED_WINDOW = 0
    ADD_PLASTIC_WINDOW = 1
    OUTPUT = 2
    COLLAPSE = 3
    SPREAD = 4
    ADD_DENSE = 5
    KEEP_MODULATION = 6
    LEARN_WINDOW = 7
    LEARN_DENSE = 8
    SETTLE_FIXED = 9
    SETTLE_PLASTIC = 10
    DIFFUSE_SMALL = 11
    DIFFUSE_UNIFORM = 12
    DIFFUSE_UNIFORM_RETAINING = 13
    DIFFUSE_DIRECTED = 14
    DIFFUSE_DIRECTED_RETAINING = 15
    PUBLISH = 16
    STOP = 17


class Operation(NamedTuple):
    """`link` is a connection's slot. `detail` is a direction, a count of lanes, or a grid's reflexive slot."""

    code: Any
    node: Any
    size: Any
    link: Any
    detail: Any


class Link(NamedTuple):
    """A connection. It has `planes` of efficacies from `plane` on: none if fixed, four if direction matters."""

    source: Any
    source_size: Any
    footprint: Any
    plane: Any
    planes: Any
    rule: Any
    initial: Any
    weight: Any
    rate: Any


class Program(NamedTuple):
    """Rows of operations and of links, as flat words.

    Attributes:
        length: how many operations run while exploring, and while exploiting.
        planes: how many planes of efficacies are in use.
    """

    operations: Array
    links: Array
    length: Array
    planes: Array
    reads_noise: Array

    def operation(self, index: Array) -> Operation:
        width = len(Operation._fields)
        return Operation(*(xla.get(self.operations, index * width + field) for field in range(width)))

    def link(self, slot: Array) -> Link:
        width = len(Link._fields)
        *whole, weight, rate = (xla.get(self.links, slot * width + field) for field in range(width))
        return Link(*whole, *(lax.bitcast_convert_type(word, jnp.float32) for word in (weight, rate)))


def footprint_of(size: Array) -> Array:
    return (size > 1).astype(jnp.int32) + (size > 3)


def _sorted_rows(columns: Operation, keys: Array, key_count: int) -> tuple[Array, Array]:
    """A stable counting sort, as scalar loops. Also gives where each key's rows begin."""

    def tally(index: Array, counts: Array) -> Array:
        key = xla.get(keys, index)
        return xla.put(counts, key, xla.get(counts, key) + 1)

    def place(
        index: Array, carry: tuple[Array, Array, tuple[Array, Array]]
    ) -> tuple[Array, Array, tuple[Array, Array]]:
        rows, next_row, last = carry
        next_row = xla.put(next_row, *last)  # an iteration late: XLA copies an array that is read and then written
        key = xla.get(keys, index)
        row = xla.get(next_row, key)
        return xla.write(rows, row * len(columns), jnp.stack(xla.get(columns, index))), next_row, (key, row + 1)

    counts = loops.fori_loop(0, len(keys), tally, jnp.zeros(key_count, jnp.int32))
    starts = loops.scan(lambda start, count: (start + count, start), jnp.int32(0), counts)[1]
    start = (jnp.zeros(len(keys) * len(columns), jnp.int32), starts, (jnp.int32(0), jnp.int32(0)))
    return loops.fori_loop(0, len(keys), place, start)[0], starts


def compile_genome(genome: Genome) -> Program:
    network, size = network_of(genome), sizes(genome)
    node, slot = np.arange(network.nodes, dtype=np.int32), np.arange(network.slots, dtype=np.int32)
    source_size, target_size = size[genome.source], size[genome.target]
    is_between, is_plastic, acts = is_between_grids(genome), genome.factors != 0, genome.kind == ACTIVATORY
    is_window = is_between & ((source_size != WORLD) | (target_size != WORLD))
    is_directed = (genome.kind == LOCAL) & (genome.factors & (ACTIVATION_PRE | MODULATION_PRE) != 0)
    planes = is_plastic * jnp.where(is_directed, 4, 1).astype(jnp.int32)
    footprint = footprint_of(jnp.maximum(source_size, target_size))
    first_planes = loops.scan(lambda first, count: (first + count, first), jnp.int32(FIRST_PLASTIC), planes)[1]
    links = Link(
        genome.source, source_size, footprint, jnp.where(is_plastic, first_planes, footprint), planes, genome.factors,
        genome.initial.astype(jnp.int32),
        *(lax.bitcast_convert_type(x, jnp.int32) for x in (genome.weight, genome.rate)),
    )  # fmt: skip

    def ends_at(connections: Array) -> Array:
        return is_in(grids_at(genome.target, connections), node)

    def note_slot(index: Array, slots: Array) -> Array:
        kind, target = xla.get((genome.kind, genome.target), index)
        return xla.put(slots, target * 4 + kind, index)

    # The slot after the last is a blank link, of weight 0, that stands in for an absent one.
    by_kind = loops.fori_loop(0, network.slots, note_slot, jnp.full(network.nodes * 4, network.slots, jnp.int32))
    reflexive, local = by_kind[REFLEXIVE::4], by_kind[LOCAL::4]
    diffusion = jnp.where(ends_at(is_directed), Code.DIFFUSE_DIRECTED, Code.DIFFUSE_UNIFORM) + (
        reflexive < network.slots
    )
    alone = jnp.where(ends_at(is_plastic & (genome.kind == REFLEXIVE)), Code.SETTLE_PLASTIC, Code.SETTLE_FIXED)
    settling = jnp.where(local == network.slots, alone, jnp.where(size == WORLD, diffusion, Code.DIFFUSE_SMALL))
    adding = jnp.where(is_window, jnp.where(is_plastic, Code.ADD_PLASTIC_WINDOW, Code.ADD_FIXED_WINDOW), Code.ADD_DENSE)
    learning = jnp.where(is_window, Code.LEARN_WINDOW, Code.LEARN_DENSE)
    is_output, is_driven, is_modulated = (
        node >= network.first_output,
        ends_at(is_between & acts),
        ends_at(is_between & ~acts),
    )
    settles = is_driven & ~is_output

    # Every operation that could be needed: whether it is, whether it is of a grid's second stage, and its fields.
    candidates = [
        (is_between, acts, Operation(adding, genome.target, target_size, slot, 0)),
        *((planes > way, 0, Operation(learning, genome.target, target_size, slot, way)) for way in range(4)),
        (is_modulated & (size == 1), 0, Operation(Code.COLLAPSE, node, size, 0, 0)),
        (is_modulated, 0, Operation(Code.SPREAD, node, size, 0, ends_at(is_window & ~acts))),
        (is_modulated, 0, Operation(Code.KEEP_MODULATION, node, size, 0, 0)),
        (settles & (size == 1), 1, Operation(Code.COLLAPSE, node, size, 0, 0)),
        (settles, 1, Operation(Code.SPREAD, node, size, 0, ends_at(is_window & acts))),
        (is_driven, 1, Operation(jnp.where(is_output, Code.OUTPUT, settling), node, size, local, reflexive)),
        (settles & is_in(grids_at(genome.source, is_window), node), 1, Operation(Code.PUBLISH, node, size, 0, 0)),
    ]
    spread = [jnp.broadcast_arrays(*(jnp.asarray(x, jnp.int32) for x in (*row[:2], *row[2]))) for row in candidates]
    is_needed, is_second, *fields = (jnp.concatenate(column) for column in zip(*spread, strict=True))
    columns, last_key = Operation(*fields), 2 * network.nodes * Code.STOP
    keys = jnp.where(is_needed > 0, (2 * columns.node + is_second) * Code.STOP + columns.code, last_key)
    operations, starts = _sorted_rows(
        columns._replace(code=jnp.where(is_needed > 0, columns.code, Code.STOP)), keys, last_key + 1
    )
    # The exploit output is not read while exploring, so it can wait unless it learns.
    learns, drives = (starts[last_key - stages * Code.STOP] for stages in (2, 1))
    length = jnp.stack([jnp.where(learns == drives, learns, starts[last_key]), starts[last_key]])
    rows = jnp.pad(jnp.stack(links, 1), ((0, 1), (0, 0))).ravel()
    reads_noise = is_in(grids_at(genome.source, is_between), INPUTS.index("noise"))
    return Program(operations, rows, length, first_planes[-1] + planes[-1], reads_noise)
