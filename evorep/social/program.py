"""Compiles a genome into the straight-line program that the tuned schedule interprets. Private to that schedule.

Activations live in rows: row 0 is scratch, row 1 is all ones (an absent transmitter), and neuron n is row n + 2.
Weights live in slots: slot 0 is zero, the plastic connections follow, and the fixed ones fill up from the end.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evorep import loops, xla
from evorep.batching import true_indices
from evorep.social.equations import activation_bounds
from evorep.social.genome import NONE, Genome, Network

ROW_OF_NEURON_ZERO = 2
TERMS = 3  # connections per instruction: fewer pay more for the loop, more pay for padding
SLOTS_PER_COPY = 8

# An instruction first stores the running total, activated, in a row. It then adds its terms to that total or, if it
# starts a neuron, to the bias. All-zero words store to scratch and add nothing. Floats are kept by their bits.
STORE_ROW, FLOOR, TOP, STARTS, BIAS, ONE, FIRST_TERM = range(7)
WIDTH = FIRST_TERM + 3 * TERMS  # each term is an input row, a transmitter row and a slot
UPDATE_WIDTH = 4  # the rows of a plastic connection's input, output, transmitter and modulator

Last = tuple[Array, Array]  # a neuron, and the place of its next term


class Program(NamedTuple):
    instructions: Array
    length: Array
    updates: Array
    plastic: Array
    slot_of_connection: Array
    connection_of_slot: Array


def slot_count(network: Network) -> int:
    return -(-(network.connections + 2) // SLOTS_PER_COPY) * SLOTS_PER_COPY


def _words(*values: Array | int) -> Array:
    arrays = map(jnp.asarray, values)
    return jnp.stack(
        [lax.bitcast_convert_type(x, jnp.uint32) if x.dtype == jnp.float32 else x.astype(jnp.uint32) for x in arrays]
    )


def compile_genome(network: Network, genome: Genome) -> Program:
    """Orders the active connections by output, keeping genome order within a neuron. Scalar loops throughout."""
    capacity = network.computed + network.connections // TERMS + 2
    slots = slot_count(network)
    target = genome.output - network.first_hidden

    def tally(position: Array, fan_in: Array) -> Array:
        neuron = xla.get(target, xla.get(listed, position))
        return xla.put(fan_in, neuron, xla.get(fan_in, neuron) + 1)

    listed, active = (part.astype(jnp.uint32) for part in true_indices(genome.active))
    fan_in = loops.fori_loop(jnp.uint32(0), active, tally, jnp.zeros(network.computed, jnp.uint32))
    floor, top = activation_bounds(network, genome)

    def lay_out(neuron: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        instructions, next_term, start = carry
        terms, bias, *bounds = xla.get((fan_in, genome.bias, floor, top), neuron)
        # Rows start at zero, so a neuron with no input and no bias needs no instruction.
        end = start + jnp.maximum((terms + TERMS - 1) // TERMS, bias != 0)
        row = neuron + network.first_hidden + ROW_OF_NEURON_ZERO
        instructions = xla.write(instructions, start * WIDTH + STARTS, _words(1, bias))
        instructions = xla.write(instructions, jnp.where(end > start, end, capacity - 1) * WIDTH, _words(row, *bounds))
        return instructions, xla.put(next_term, neuron, start * TERMS), end

    blank = np.zeros((capacity, WIDTH), np.uint32)
    blank[:, ONE] = np.float32(1).view(np.uint32)
    start = (blank.ravel(), jnp.zeros(network.computed, jnp.uint32), jnp.uint32(0))
    instructions, next_term, end = loops.fori_loop(0, network.computed, lay_out, start)

    def place(position: Array, carry: tuple[Program, Array, Last]) -> tuple[Program, Array, Last]:
        program, next_term, last = carry
        next_term = xla.put(next_term, *last)  # an iteration late: XLA copies an array that is read and then written
        connection = xla.get(listed, position)
        neuron, *ends = xla.get((target, *genome[3:7]), connection)
        rows = [end + ROW_OF_NEURON_ZERO for end in ends]
        is_plastic = ends[3] != NONE
        plastic = program.plastic + is_plastic
        slot = jnp.where(is_plastic, plastic, slots - 2 - (position - plastic))
        term = xla.get(next_term, neuron)
        start = term // TERMS * WIDTH + FIRST_TERM + term % TERMS * 3
        program = program._replace(
            instructions=xla.write(program.instructions, start, _words(rows[0], rows[2], slot)),
            updates=xla.write(program.updates, slot * UPDATE_WIDTH, _words(*rows)),
            plastic=plastic,
            slot_of_connection=xla.put(program.slot_of_connection, connection, slot),
            connection_of_slot=xla.put(program.connection_of_slot, slot, connection),
        )
        return program, next_term, (neuron, term + 1)

    program = Program(
        instructions=instructions,
        length=end + 1,
        updates=jnp.zeros(slots * UPDATE_WIDTH, jnp.uint32),
        plastic=jnp.uint32(0),
        slot_of_connection=jnp.zeros(network.connections, jnp.uint32),
        connection_of_slot=jnp.zeros(slots, jnp.uint32),
    )
    return loops.fori_loop(jnp.uint32(0), active, place, (program, next_term, (jnp.int32(0), next_term[0])))[0]
