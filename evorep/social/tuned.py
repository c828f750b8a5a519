"""The CPU schedule: one genome at a time, as a program over 16 episodes x 2 passes in the vector lanes.

The shapes here are chosen for the machine code that they give; docs/performance.md says why.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evorep import loops, xla
from evorep.batching import in_blocks, looped
from evorep.social import equations
from evorep.social import program as code
from evorep.social.genome import NONE, ROLE_PREDICTOR, Genome, Network
from evorep.social.inputs import predictor_inputs
from evorep.social.program import ROW_OF_NEURON_ZERO, Program
from evorep.social.task import Episodes

LANES = 16
ROW = 2 * LANES


class Memory(NamedTuple):
    activations: Array
    weights: Array
    learned: Array  # XLA will not update a weight in place, so new weights pass through here


def _start(neuron: int) -> int:
    return (neuron + ROW_OF_NEURON_ZERO) * ROW


def _as_float(word: Array) -> Array:
    return lax.bitcast_convert_type(word, jnp.float32)


def _at_birth(network: Network, program: Program, weights: Array, always_on: tuple[int, ...], lanes: int) -> Memory:
    """`weights` has shape (connections, 1) or (connections, lanes). Weights that never change need just one lane."""
    row = np.arange(_start(network.neurons)) // ROW - ROW_OF_NEURON_ZERO

    # A loop, since XLA would fuse a gather with the broadcast and repeat it for every lane.
    def fill(slot: Array, flat: Array) -> Array:
        weight = xla.get(weights, xla.get(program.connection_of_slot, slot))
        return xla.write(flat, slot * lanes, jnp.broadcast_to(weight, lanes))

    slots = len(program.connection_of_slot)
    flat = loops.fori_loop(jnp.uint32(1), jnp.uint32(slots), fill, jnp.zeros(slots * lanes, weights.dtype))
    return Memory(jnp.asarray(np.isin(row, always_on), jnp.float32), flat, flat)


def _word(table: Array, index: Array, offset: int) -> Array:
    """XLA clamps every index; in this form the words of one row share a clamp."""
    return lax.dynamic_slice(table, (index, jnp.uint32(offset)), (1, 1)).reshape(())


def _propagate(program: Program, memory: Memory) -> Memory:
    instructions = program.instructions.reshape(-1, code.WIDTH)
    lanes = len(memory.weights) // len(program.connection_of_slot)

    # The store trails the sum by one instruction, which keeps XLA from fusing the two and copying rows one by one.
    def execute(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        activations, total = carry
        word = partial(_word, instructions, index)

        def row(offset: int) -> Array:
            return xla.read(activations, word(offset) * ROW, ROW).reshape(2, LANES)

        finished = xla.ballast(total.reshape(ROW), _as_float(word(code.ONE)), 3)
        finished = equations.activate(finished, _as_float(word(code.FLOOR)), _as_float(word(code.TOP)))
        activations = xla.write(activations, word(code.STORE_ROW) * ROW, finished)
        total = jnp.where(word(code.STARTS) > 0, _as_float(word(code.BIAS)), total)
        for term in range(code.FIRST_TERM, code.WIDTH, 3):
            weight = xla.read(memory.weights, word(term + 2) * lanes, lanes)
            total += equations.transmit(weight[None], row(term), row(term + 1))
        return activations, total

    start = (memory.activations, jnp.zeros((2, LANES), jnp.float32))
    return memory._replace(activations=loops.fori_loop(jnp.uint32(0), program.length, execute, start)[0])


def _learn(network: Network, program: Program, memory: Memory, is_learning: Array) -> Memory:
    rule = equations.rule_of(network)
    one = _as_float(program.instructions[code.ONE])
    updates, end = program.updates.reshape(-1, code.UPDATE_WIDTH), jnp.where(is_learning, program.plastic + 1, 0)

    def update(slot: Array, learned: Array) -> Array:
        rows = (_word(updates, slot, offset) for offset in range(code.UPDATE_WIDTH))
        ends = (xla.read(memory.activations, row * ROW + LANES, LANES) for row in rows)
        weight = xla.ballast(xla.read(memory.weights, slot * LANES, LANES), one, 4)
        return xla.write(learned, slot * LANES, equations.learn(rule, weight, *ends))

    def copy(chunk: Array, weights: Array) -> Array:
        size = code.SLOTS_PER_COPY * LANES
        return xla.write(weights, chunk * size, xla.read(learned, chunk * size, size))

    learned = loops.fori_loop(jnp.uint32(1), end, update, memory.learned)
    chunks = (end + code.SLOTS_PER_COPY - 1) // code.SLOTS_PER_COPY
    return Memory(memory.activations, loops.fori_loop(jnp.uint32(0), chunks, copy, memory.weights), learned)


def pack_cells(inputs: Array) -> Array:
    """Lays (inputs, cells) out as the rows that `respond` copies in."""
    return in_blocks(inputs.T, ROW).transpose(0, 2, 1).reshape(-1, len(inputs) * ROW)


def respond(network: Network, genome: Genome, packed: Array) -> Array:
    """The action, without learning, for each packed cell."""
    program = code.compile_genome(network, genome)

    def one_pass(memory: Memory, inputs: Array) -> tuple[Memory, Array]:
        memory = _propagate(program, memory._replace(activations=xla.write(memory.activations, _start(0), inputs)))
        return memory, equations.decide(memory.activations[_start(network.first_output) :].reshape(-1, ROW))

    return loops.scan(one_pass, _at_birth(network, program, genome.weight[:, None], (NONE,), 1), packed)[1].reshape(-1)


def pack_episodes(network: Network, blocks: Episodes) -> Array:
    """The input rows that change, for every step of every block of 16 episodes."""
    inputs = predictor_inputs(network, blocks.environment, blocks.action)[network.first_environment :]
    return inputs.transpose(2, 4, 5, 0, 1, 3).reshape(len(blocks.action), -1, len(inputs) * ROW)


def live_block(
    network: Network,
    program: Program,
    weights: Array,
    packed: Array,
    learning_rounds: int,
    judge: Callable[[Array, Array], Any],
) -> tuple[Any, Array]:
    """Lives through one block of episodes. What the caller does not use is never computed.

    Returns `judge(outputs, time)` as (rounds, environments, lanes), and the weights as (rounds, lanes, connections).
    """

    def step(memory: Memory, time: Array) -> tuple[Memory, Any]:
        activations = xla.write(memory.activations, _start(network.first_environment), xla.get(packed, time))
        memory = _propagate(program, memory._replace(activations=activations))
        memory = _learn(network, program, memory, time < learning_rounds * network.environments)
        return memory, judge(memory.activations[_start(network.first_output) :].reshape(-1, ROW)[:, :LANES], time)

    def live_round(memory: Memory, times: Array) -> tuple[Memory, tuple[Any, Array]]:
        memory, judged = loops.scan(step, memory, times)
        return memory, (judged, memory.weights.reshape(-1, LANES)[program.slot_of_connection].T)

    times = jnp.arange(len(packed), dtype=jnp.uint32).reshape(-1, network.environments)
    return loops.scan(live_round, _at_birth(network, program, weights, (NONE, ROLE_PREDICTOR), LANES), times)[1]


def live(network: Network, genome: Genome, episodes: Episodes, weights: Array | None = None) -> tuple[Array, Array]:
    """As `batched.live`."""

    def run(genome: Genome, episodes: Episodes, weights: Array | None) -> tuple[Array, Array]:
        program = code.compile_genome(network, genome)

        def one_block(block: tuple[Array, Array | None]) -> tuple[Array, Array]:
            start = genome.weight[:, None] if block[1] is None else block[1].T
            return live_block(
                network, program, start, block[0], episodes.learning_rounds, lambda x, _: equations.decide(x)
            )

        count, rounds, _ = episodes.action.shape
        blocks = (pack_episodes(network, in_blocks(episodes, LANES)), in_blocks(weights, LANES))
        predictions, snapshots = lax.map(one_block, blocks)
        snapshots = snapshots.transpose(0, 2, 1, 3).reshape(-1, rounds, network.connections)[:count]
        return (
            predictions.transpose(0, 3, 1, 2).reshape(-1, rounds, network.environments)[:count],
            jnp.where(genome.active[None, None], snapshots, genome.weight[None, None]),
        )

    return looped(run)(genome, episodes, weights)
